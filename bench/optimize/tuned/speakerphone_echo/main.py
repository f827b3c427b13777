"""Acoustic echo cancellation with a normalised LMS filter, for several step sizes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

FS = 8000
SECONDS = 5
TAPS = 256
BLOCK = 20  # divides FS


def cancel_echo(far, mic, mus, eps=1e-2):
    """The same sample-by-sample recursion, for all step sizes and a block at a time.

    Within a block the gains g solve (D + L) g = mic - X w, where L is the strict lower triangle
    of X X' and D = (power + eps) / mu. None of that depends on the weights.
    """
    padded = np.concatenate([np.zeros(TAPS - 1), far])
    blocks = sliding_window_view(padded, TAPS).reshape(-1, BLOCK, TAPS)
    n_blocks = len(blocks)

    # X X' from running sums of lagged products
    gram = np.zeros((BLOCK, BLOCK, n_blocks))
    running = np.zeros(len(padded) + 1)
    for lag in range(BLOCK):
        running[: lag + 1] = 0
        np.cumsum(padded[lag:] * padded[: len(padded) - lag], out=running[lag + 1 :])
        sums = (running[TAPS:] - running[:-TAPS]).reshape(n_blocks, BLOCK).T
        row = np.arange(lag, BLOCK)
        gram[row, row - lag] = sums[lag:]
    power = gram[np.arange(BLOCK), np.arange(BLOCK)] + eps

    # forward substitution, across all blocks at once
    inverses = np.empty((n_blocks, len(mus), BLOCK, BLOCK))
    inverse = np.zeros_like(gram)
    for m, mu in enumerate(mus):
        for i in range(BLOCK):
            inverse[i, i] = step = mu / power[i]
            inverse[i, :i] = -step * np.einsum("kb,kjb->jb", gram[i, :i], inverse[:i, :i])
        inverses[:, m] = inverse.transpose(2, 0, 1)

    weights = np.zeros((len(mus), TAPS))  # oldest sample first
    gains = np.empty((n_blocks, len(mus), BLOCK))
    X = np.empty((BLOCK, TAPS))
    for block, target, solve, gain in zip(
        blocks, mic.reshape(-1, BLOCK), inverses, gains, strict=True
    ):
        X[:] = block
        np.matmul(solve, (target - weights.dot(X.T))[:, :, None], out=gain[:, :, None])
        weights += gain.dot(X)
    errors = [(gains[:, m] * power.T).ravel() / mu for m, mu in enumerate(mus)]
    return errors, weights[:, ::-1]


def resonate(noise):
    out, y1, y2 = [], 0.0, 0.0
    for x in noise.tolist():
        y1, y2 = x + (1.1 * y1 - 0.45 * y2), y1
        out.append(y1)
    return np.array(out)


def speech_like(n, rng):
    """Coloured noise with a syllable-rate envelope."""
    t = np.arange(n) / FS
    voice = resonate(rng.standard_normal(n))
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
    [np.convolve(far[:half], room_a)[:half], np.convolve(far[half - TAPS + 1 :], room_b, "valid")]
)
mic = echo + 1e-3 * rng.standard_normal(n_samples)

print(f"{SECONDS} s at {FS} Hz, {TAPS} taps")
mus = (0.3, 0.8)
for mu, residual, weights in zip(mus, *cancel_echo(far, mic, mus), strict=True):
    erle = erle_db(mic, residual)
    recovery = (np.argmax(erle[len(erle) // 2 :] > 20) + 1) / 4
    misalignment = np.linalg.norm(weights - room_b) / np.linalg.norm(room_b)
    print(
        f"mu {mu:.1f}: final ERLE {erle[-8:].mean():.2f} dB, back to 20 dB in {recovery:.2f} s, "
        f"misalignment {20 * np.log10(misalignment):.2f} dB"
    )
