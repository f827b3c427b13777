"""Morlet wavelet analysis of an EEG experiment: power and phase locking after a stimulus."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Settings:
    fs: int = 250
    n_trials: int = 48
    n_channels: int = 16
    t_start: float = -1.0
    t_stop: float = 2.0
    n_freqs: int = 25
    baseline: tuple = (-0.5, -0.2)
    window: tuple = (0.1, 0.7)


BANDS = {"theta": (4, 8), "alpha": (8, 13), "beta": (13, 30), "gamma": (30, 46)}


def simulate_eeg(cfg, t, rng):
    """Returns an array of (samples, trials, channels) in microvolts."""
    shape = (cfg.n_trials, cfg.n_channels, len(t))
    eeg = rng.standard_normal(shape).transpose(2, 0, 1).copy()
    for i in range(1, len(t)):
        eeg[i] += 0.92 * eeg[i - 1]
    eeg *= 4
    front = np.linspace(1, 0.1, cfg.n_channels)
    phases = rng.uniform(0, 2 * np.pi, (3, cfg.n_trials, 1))

    def bump(centre, width):
        return np.exp(-0.5 * ((t - centre) / width) ** 2)

    # each rhythm is a time course for each trial times a weight for each channel
    t = t[:, None, None]
    courses = np.broadcast_arrays(
        bump(0.25, 0.12) * np.sin(2 * np.pi * 6 * t),
        (1 - 0.7 * bump(0.5, 0.2)) * np.sin(2 * np.pi * 10 * t + phases[0]),
        bump(0.4, 0.1) * np.sin(2 * np.pi * 38 * t + phases[1]),
        np.sin(2 * np.pi * 50 * t + phases[2]),  # mains
    )
    weights = np.array([9 * front, 12 * (1.1 - front), 4 * front, np.full_like(front, 6)])
    eeg += np.concatenate(courses, axis=2) @ weights
    return eeg


def preprocess(eeg, fs):
    """A 50 Hz notch with Q = 30, run forwards and backwards over an odd extension."""
    w0 = 2 * np.pi * 50 / fs
    gain = 1 / (1 + np.tan(w0 / 60))
    a1, a2 = -2 * gain * np.cos(w0), 2 * gain - 1
    pad = 9
    x = np.concatenate([2 * eeg[0] - eeg[pad:0:-1], eeg, 2 * eeg[-1] - eeg[-2 : -pad - 2 : -1]])
    for rows in (x, x[::-1]):
        z1 = z2 = (1 - gain) * rows[0]  # the steady state
        for row in rows:
            scaled = gain * row
            y = scaled + z1
            z1 = a1 * (row - y) + z2
            z2 = scaled - a2 * y
            row[:] = y
    eeg = x[pad:-pad]
    eeg -= eeg.mean(axis=0)
    return eeg


def morlet(freq, cycles, fs):
    sigma = cycles / (2 * np.pi * freq)
    half = int(4 * sigma * fs)
    t = np.arange(-half, half + 1) / fs
    wavelet = np.exp(2j * np.pi * freq * t) * np.exp(-(t**2) / (2 * sigma**2))
    return wavelet / np.sum(np.abs(wavelet))


def time_frequency(eeg, freqs, fs, before, after, block=25):
    """Transform only the samples that are reported, as products with a banded matrix."""
    n_samples, n_trials, n_channels = eeg.shape
    series = eeg.reshape(n_samples, -1)
    power = np.ones((len(freqs), n_samples, n_channels))
    locking = np.zeros_like(power)
    cycles = np.linspace(3, 9, len(freqs))
    average = np.full(n_trials, 1 / n_trials)
    parts = np.empty((2, block, n_trials, n_channels))
    squared = np.empty_like(parts[0])
    for i, freq in enumerate(freqs):
        wavelet = morlet(freq, cycles[i], fs)[::-1]
        half = len(wavelet) // 2
        band = np.zeros((block, block + 2 * half), dtype=complex)
        row = np.arange(block)[:, None]
        band[row, row + np.arange(len(wavelet))] = wavelet
        band = np.concatenate([band.real, band.imag])
        for wanted in (before, after):
            for start in np.flatnonzero(wanted)[::block]:
                stop = start + block
                np.dot(band, series[start - half : stop + half], out=parts.reshape(2 * block, -1))
                np.einsum("pstc,pstc->stc", parts, parts, out=squared)
                power[i, start:stop] = average @ squared
                if wanted is after:
                    np.sqrt(squared, out=squared)
                    parts /= squared
                    locking[i, start:stop] = np.hypot(*(average @ parts))
    return power.transpose(0, 2, 1), locking.transpose(0, 2, 1)


def main():
    cfg = Settings()
    t = np.arange(cfg.t_start * cfg.fs, cfg.t_stop * cfg.fs) / cfg.fs
    eeg = preprocess(simulate_eeg(cfg, t, np.random.default_rng(2)), cfg.fs)
    freqs = np.geomspace(4, 45, cfg.n_freqs)

    before = (t >= cfg.baseline[0]) & (t < cfg.baseline[1])
    after = (t >= cfg.window[0]) & (t < cfg.window[1])
    power, locking = time_frequency(eeg, freqs, cfg.fs, before, after)
    change_db = 10 * np.log10(power[:, :, after] / power[:, :, before].mean(axis=-1, keepdims=True))

    print(f"{cfg.n_trials} trials, {cfg.n_channels} channels, {len(freqs)} frequencies")
    for name, (low, high) in BANDS.items():
        in_band = (freqs >= low) & (freqs < high)
        band_db = change_db[in_band].mean(axis=0)
        channel, sample = np.unravel_index(np.argmax(np.abs(band_db)), band_db.shape)
        peak_locking = locking[in_band].mean(axis=0)[:, after].max()
        print(
            f"{name:5s} largest change {band_db[channel, sample]:+6.2f} dB on channel {channel:2d} "
            f"at {1000 * t[after][sample]:3.0f} ms, peak phase locking {peak_locking:.3f}"
        )


if __name__ == "__main__":
    main()
