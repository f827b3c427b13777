"""How often is a faint sonar echo detected? Matched filter and a moving noise threshold."""

import numpy as np

FS = 48_000
N_SAMPLES = 24_000
PINGS = 34
WINDOW = 801

t = np.arange(2400) / FS
chirp = np.hanning(t.size) * np.exp(2j * np.pi * (2000 * t + 0.5 * 120_000 * t**2))


def receive(amplitude, delay):
    signal = np.random.randn(N_SAMPLES) + 1j * np.random.randn(N_SAMPLES)
    signal[delay : delay + chirp.size] += amplitude * chirp
    return signal


def detect(signal):
    power = np.abs(np.correlate(signal, chirp, mode="valid")) ** 2
    noise_floor = np.convolve(power, np.ones(WINDOW) / WINDOW, mode="same")
    ratio = power / noise_floor
    return np.argmax(ratio), np.max(ratio)


np.random.seed(6)
for amplitude in (0.1, 0.15, 0.2):
    hits = 0
    peaks = []
    for _ in range(PINGS):
        delay = np.random.randint(1000, 20_000)
        found, peak = detect(receive(amplitude, delay))
        peaks.append(peak)
        if abs(found - delay) < 20:
            hits += 1
    print(f"amplitude {amplitude:.2f}: {hits}/{PINGS} detected, mean peak {np.mean(peaks):.3f}")
