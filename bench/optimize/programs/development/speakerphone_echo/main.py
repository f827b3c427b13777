"""Acoustic echo cancellation with a normalised LMS filter, for several step sizes."""

import numpy as np
from scipy import signal

FS = 8000
SECONDS = 5
TAPS = 256


class EchoCanceller:
    def __init__(self, taps, mu, eps=1e-2):
        self.weights = np.zeros(taps)
        self.buffer = np.zeros(taps)
        self.mu = mu
        self.eps = eps

    def update(self, far_sample, mic_sample):
        self.buffer = np.roll(self.buffer, 1)
        self.buffer[0] = far_sample
        error = mic_sample - np.dot(self.weights, self.buffer)
        power = np.dot(self.buffer, self.buffer)
        self.weights += self.mu * error * self.buffer / (power + self.eps)
        return error

    def process(self, far, mic):
        out = np.zeros(len(mic))
        for n in range(len(mic)):
            out[n] = self.update(far[n], mic[n])
        return out


def speech_like(n, rng):
    """Coloured noise with a syllable-rate envelope."""
    t = np.arange(n) / FS
    voice = signal.lfilter([1.0], [1.0, -1.1, 0.45], rng.standard_normal(n))
    envelope = 0.2 + np.abs(np.sin(2 * np.pi * 1.7 * t) * np.sin(2 * np.pi * 0.31 * t))
    return 0.1 * voice * envelope


def room_response(rng):
    h = rng.standard_normal(TAPS) * np.exp(-np.arange(TAPS) / 45)
    h[:12] = 0  # flight time from the loudspeaker
    return 0.5 * h / np.linalg.norm(h)


def erle_db(mic, residual):
    """Echo return loss enhancement in frames of a quarter of a second."""
    frame = FS // 4
    values = []
    for start in range(0, len(mic), frame):
        before = np.sum(mic[start : start + frame] ** 2)
        after = np.sum(residual[start : start + frame] ** 2)
        values.append(10 * np.log10(before / after))
    return np.array(values)


rng = np.random.default_rng(77)
n_samples = FS * SECONDS
far = speech_like(n_samples, rng)

# somebody moves the phone half way through the call
room_a = room_response(rng)
room_b = 0.8 * room_a + 0.6 * room_response(rng)
half = n_samples // 2
echo = np.concatenate(
    [signal.lfilter(room_a, 1, far)[:half], signal.lfilter(room_b, 1, far)[half:]]
)
mic = echo + 1e-3 * rng.standard_normal(n_samples)

print(f"{SECONDS} s at {FS} Hz, {TAPS} taps")
for mu in (0.3, 0.8):
    canceller = EchoCanceller(TAPS, mu)
    erle = erle_db(mic, canceller.process(far, mic))
    recovery = (np.argmax(erle[len(erle) // 2 :] > 20) + 1) / 4
    misalignment = np.linalg.norm(canceller.weights - room_b) / np.linalg.norm(room_b)
    print(
        f"mu {mu:.1f}: final ERLE {erle[-8:].mean():.2f} dB, back to 20 dB in {recovery:.2f} s, "
        f"misalignment {20 * np.log10(misalignment):.2f} dB"
    )
