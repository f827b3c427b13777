"""Search unevenly sampled light curves for periods with the Lomb-Scargle periodogram."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Survey:
    n_stars: int = 7
    n_visits: int = 600
    baseline_days: float = 400.0
    noise_mag: float = 0.15
    n_frequencies: int = 5000


def lomb_scargle(t, y, freqs):
    y = y - np.mean(y)
    w = 2 * np.pi * freqs[:, None]
    tau = np.arctan2(np.sum(np.sin(2 * w * t), axis=1), np.sum(np.cos(2 * w * t), axis=1))
    tau = tau[:, None] / (2 * w)
    c = np.cos(w * (t - tau))
    s = np.sin(w * (t - tau))
    power = np.sum(y * c, axis=1) ** 2 / np.sum(c**2, axis=1)
    power += np.sum(y * s, axis=1) ** 2 / np.sum(s**2, axis=1)
    return power / np.sum(y**2)


def observe(survey, period, rng):
    t = np.sort(rng.uniform(0, survey.baseline_days, survey.n_visits))
    phase = 2 * np.pi * t / period
    mag = 15 + 0.2 * np.sin(phase) + 0.06 * np.sin(2 * phase + 1)
    return t, mag + rng.normal(0, survey.noise_mag, t.size)


if __name__ == "__main__":
    survey = Survey()
    rng = np.random.default_rng(5)
    freqs = np.linspace(0.01, 2.0, survey.n_frequencies)
    for star in range(survey.n_stars):
        period = rng.uniform(0.6, 20)
        t, mag = observe(survey, period, rng)
        power = lomb_scargle(t, mag, freqs)
        found = 1 / freqs[np.argmax(power)]
        print(f"star {star}: true {period:7.3f} d, found {found:7.3f} d, power {power.max():.4f}")
