"""Each frequency is a coarse one plus a fine one, so the sums become matrix products."""

import numpy as np

N_STARS = 7
N_VISITS = 600
N_FREQUENCIES = 5000
FINE = 50


def lomb_scargle(t, y, freqs):
    y = y - y.mean()
    coarse = np.exp(2j * np.pi * np.outer(freqs[::FINE], t))
    fine = np.exp(2j * np.pi * np.outer(t, freqs[:FINE] - freqs[0]))
    doubled = ((coarse * coarse) @ (fine * fine)).ravel()
    signal = ((coarse * y) @ fine).ravel() * np.exp(-0.5j * np.angle(doubled))
    size = np.abs(doubled)
    return 2 * (signal.real**2 / (len(t) + size) + signal.imag**2 / (len(t) - size)) / (y @ y)


rng = np.random.default_rng(5)
freqs = np.linspace(0.01, 2.0, N_FREQUENCIES)
for star in range(N_STARS):
    period = rng.uniform(0.6, 20)
    t = np.sort(rng.uniform(0, 400.0, N_VISITS))
    phase = 2 * np.pi * t / period
    mag = 15 + 0.2 * np.sin(phase) + 0.06 * np.sin(2 * phase + 1) + rng.normal(0, 0.15, t.size)
    power = lomb_scargle(t, mag, freqs)
    found = 1 / freqs[np.argmax(power)]
    print(f"star {star}: true {period:7.3f} d, found {found:7.3f} d, power {power.max():.4f}")
