"""Synthetic elevation models."""

import numpy as np


def fractal_terrain(size, relief, rng):
    """Power-law filtered noise on a plane that dips to the south."""
    k = np.hypot(*np.meshgrid(np.fft.fftfreq(size), np.fft.fftfreq(size)))
    k[0, 0] = np.inf
    surface = np.fft.ifft2(np.fft.fft2(rng.normal(size=(size, size))) / k**1.9).real
    surface = (surface - surface.min()) / np.ptp(surface)
    tilt = np.linspace(1, 0, size)[:, None]
    return relief * (0.4 * surface + 0.6 * tilt)


def slope(dem, cell):
    dz_dy, dz_dx = np.gradient(dem, cell)
    return np.hypot(dz_dx, dz_dy)
