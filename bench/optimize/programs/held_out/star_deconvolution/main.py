"""Sharpen a simulated star field by Richardson-Lucy deconvolution and measure the stars."""

import numpy as np
from scipy import ndimage, signal
from scipy.spatial import KDTree

SIZE = 400
N_STARS = 400
SKY = 50.0
ITERATIONS = 75


def moffat_psf(fwhm, beta=3.0, half_width=15):
    alpha = fwhm / (2 * np.sqrt(2 ** (1 / beta) - 1))
    y, x = np.mgrid[-half_width : half_width + 1, -half_width : half_width + 1]
    psf = (1 + (x**2 + y**2) / alpha**2) ** -beta
    return psf / psf.sum()


def make_cluster(rng):
    """A star cluster with a power-law distribution of brightness."""
    positions = rng.normal(SIZE / 2, SIZE / 6, (N_STARS, 2))
    positions = np.clip(positions, 20, SIZE - 21).astype(int)
    fluxes = 1500 * (1 + rng.pareto(1.5, N_STARS))
    scene = np.zeros((SIZE, SIZE))
    for (row, col), flux in zip(positions, fluxes, strict=True):
        scene[row, col] += flux
    return scene, positions, fluxes


def richardson_lucy(observed, psf, iterations):
    estimate = np.full(observed.shape, observed.mean() - SKY)
    mirrored = psf[::-1, ::-1]
    for i in range(1, iterations + 1):
        model = signal.fftconvolve(estimate, psf, mode="same") + SKY
        estimate *= signal.fftconvolve(observed / model, mirrored, mode="same")
        if i % 25 == 0:
            chi2 = np.mean((observed - model) ** 2 / model)
            print(f"iteration {i:3d}: reduced chi-square {chi2:.4f}")
    return estimate


def find_stars(image, threshold):
    smooth = ndimage.gaussian_filter(image, 0.8)
    peaks = (smooth == ndimage.maximum_filter(smooth, size=3)) & (smooth > threshold)
    return np.argwhere(peaks)


def aperture_flux(image, row, col, radius=3):
    y, x = np.ogrid[:SIZE, :SIZE]
    return image[(y - row) ** 2 + (x - col) ** 2 <= radius**2].sum()


def report(label, image, positions, fluxes):
    found = find_stars(image, threshold=15.0)
    distance, nearest = KDTree(found).query(positions)
    matched = distance < 1.5
    measured = np.array([aperture_flux(image, row, col) for row, col in found[nearest[matched]]])
    ratio = np.median(measured / fluxes[matched])
    print(
        f"{label}: {len(found)} detections, {matched.mean():.1%} of stars recovered, "
        f"median flux in aperture {ratio:.1%}"
    )


def main():
    rng = np.random.default_rng(1974)
    scene, positions, fluxes = make_cluster(rng)
    psf = moffat_psf(fwhm=5.0)
    observed = rng.poisson(signal.fftconvolve(scene, psf, mode="same") + SKY).astype(float)

    restored = richardson_lucy(observed, psf, ITERATIONS)
    report("observed", observed - SKY, positions, fluxes)
    report("restored", restored, positions, fluxes)
    print(f"total flux restored / true: {restored.sum() / scene.sum():.3f}")


if __name__ == "__main__":
    main()
