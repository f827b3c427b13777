"""Morlet wavelet analysis of an EEG experiment: power and phase locking after a stimulus."""

from dataclasses import dataclass

import numpy as np
from scipy import signal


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
    """Returns an array of (trials, channels, samples) in microvolts."""
    shape = (cfg.n_trials, cfg.n_channels, len(t))
    eeg = 4 * signal.lfilter([1], [1, -0.92], rng.standard_normal(shape), axis=-1)
    front = np.linspace(1, 0.1, cfg.n_channels)[None, :, None]
    phases = rng.uniform(0, 2 * np.pi, (3, cfg.n_trials, 1, 1))

    def bump(centre, width):
        return np.exp(-0.5 * ((t - centre) / width) ** 2)

    eeg += 9 * front * bump(0.25, 0.12) * np.sin(2 * np.pi * 6 * t)
    eeg += 12 * (1.1 - front) * (1 - 0.7 * bump(0.5, 0.2)) * np.sin(2 * np.pi * 10 * t + phases[0])
    eeg += 4 * front * bump(0.4, 0.1) * np.sin(2 * np.pi * 38 * t + phases[1])
    eeg += 6 * np.sin(2 * np.pi * 50 * t + phases[2])  # mains
    return eeg


def preprocess(eeg, fs):
    b, a = signal.iirnotch(50, 30, fs)
    eeg = signal.filtfilt(b, a, eeg, axis=-1)
    return eeg - eeg.mean(axis=-1, keepdims=True)


def morlet(freq, cycles, fs):
    sigma = cycles / (2 * np.pi * freq)
    half = int(4 * sigma * fs)
    t = np.arange(-half, half + 1) / fs
    wavelet = np.exp(2j * np.pi * freq * t) * np.exp(-(t**2) / (2 * sigma**2))
    return wavelet / np.sum(np.abs(wavelet))


def time_frequency(eeg, freqs, fs):
    power = np.zeros((len(freqs), *eeg.shape[1:]))
    locking = np.zeros_like(power)
    cycles = np.linspace(3, 9, len(freqs))
    for i, freq in enumerate(freqs):
        wavelet = morlet(freq, cycles[i], fs)
        analytic = signal.fftconvolve(eeg, wavelet[None, None, :], mode="same", axes=-1)
        power[i] = np.mean(np.abs(analytic) ** 2, axis=0)
        locking[i] = np.abs(np.mean(np.exp(1j * np.angle(analytic)), axis=0))
    return power, locking


def main():
    cfg = Settings()
    t = np.arange(cfg.t_start * cfg.fs, cfg.t_stop * cfg.fs) / cfg.fs
    eeg = preprocess(simulate_eeg(cfg, t, np.random.default_rng(2)), cfg.fs)
    freqs = np.geomspace(4, 45, cfg.n_freqs)
    power, locking = time_frequency(eeg, freqs, cfg.fs)

    before = (t >= cfg.baseline[0]) & (t < cfg.baseline[1])
    after = (t >= cfg.window[0]) & (t < cfg.window[1])
    change_db = 10 * np.log10(power / power[:, :, before].mean(axis=-1, keepdims=True))

    print(f"{cfg.n_trials} trials, {cfg.n_channels} channels, {len(freqs)} frequencies")
    for name, (low, high) in BANDS.items():
        in_band = (freqs >= low) & (freqs < high)
        band_db = change_db[in_band].mean(axis=0)[:, after]
        channel, sample = np.unravel_index(np.argmax(np.abs(band_db)), band_db.shape)
        peak_locking = locking[in_band].mean(axis=0)[:, after].max()
        print(
            f"{name:5s} largest change {band_db[channel, sample]:+6.2f} dB on channel {channel:2d} "
            f"at {1000 * t[after][sample]:3.0f} ms, peak phase locking {peak_locking:.3f}"
        )


if __name__ == "__main__":
    main()
