"""Compiled projection, each rotation serving two angles; the three scans share one pass."""

import numpy as np
from numba import njit

SIZE = 300
N_ANGLES = 270
NOISES = (0.0, 0.5, 2.0)
ELLIPSES = [
    (0.0, 0.0, 0.7, 0.85, 1.0),
    (0.0, 0.0, 0.64, 0.79, -0.7),
    (0.25, 0.1, 0.12, 0.3, -0.2),
    (-0.2, -0.3, 0.1, 0.1, 0.3),
]
MID = (SIZE - 1) / 2


@njit(cache=True)
def radon(image, cos, sin, out):
    for a in range(N_ANGLES // 2):
        c, s = cos[a], sin[a]
        for i in range(SIZE):
            across = 0.0
            for j in range(SIZE):
                y = MID + c * (i - MID) + s * (j - MID)
                x = MID - s * (i - MID) + c * (j - MID)
                if 0 <= x < SIZE - 1 and 0 <= y < SIZE - 1:
                    p, q = np.uint32(y), np.uint32(x)
                    top = image[p, q] + (x - q) * (image[p, q + 1] - image[p, q])
                    low = image[p + 1, q] + (x - q) * (image[p + 1, q + 1] - image[p + 1, q])
                    value = top + (y - p) * (low - top)
                    out[a, j] += value
                    across += value
            out[a + N_ANGLES // 2, i] = across


@njit(cache=True)
def back_project(scans, cos, sin, out):
    for a in range(N_ANGLES):
        c, s = cos[a], sin[a]
        for i in range(SIZE):
            for j in range(SIZE):
                at = (j - MID) * c + (i - MID) * s
                if -MID <= at <= MID:
                    k = np.uint32(at + MID)
                    w = at + MID - k
                    for m in range(3):
                        out[m, i, j] += scans[m, a, k] + w * (scans[m, a, k + 1] - scans[m, a, k])


x, y = np.meshgrid(np.linspace(-1, 1, SIZE), np.linspace(-1, 1, SIZE))
phantom = np.zeros((SIZE, SIZE))
for x0, y0, a, b, density in ELLIPSES:
    phantom[((x - x0) / a) ** 2 + ((y - y0) / b) ** 2 <= 1] += density
theta = np.radians(np.linspace(0, 180, N_ANGLES, endpoint=False))
sinogram = np.zeros((N_ANGLES, SIZE))
radon(phantom, np.cos(theta), np.sin(theta), sinogram)
print(f"sinogram {sinogram.shape}, peak {sinogram.max():.3f}")

rng = np.random.default_rng(8)
measured = np.array([sinogram + noise * rng.standard_normal(sinogram.shape) for noise in NOISES])
filtered = np.fft.irfft(np.fft.rfft(measured, 2 * SIZE) * np.fft.rfftfreq(2 * SIZE))
images = np.zeros((3, SIZE, SIZE))
back_project(filtered, np.cos(theta), np.sin(theta), images)
for noise, image in zip(NOISES, images * np.pi / N_ANGLES, strict=True):
    print(f"noise {noise}: rms error {np.sqrt(np.mean((image - phantom) ** 2)):.5f}")
