"""Richardson-Lucy, tuned: one PSF transform, minimal padding, reused buffers, no SciPy."""

import numpy as np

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


def convolver(psf):
    """The PSF is symmetric, so its transform is real and it is its own mirror image."""
    half = len(psf) // 2
    size = 420  # a fast length of at least SIZE + half
    kernel = np.roll(np.pad(psf, (0, size - len(psf))), (-half, -half), axis=(0, 1))
    transfer = np.repeat(np.fft.rfft2(kernel).real, 2, axis=1)
    padded = np.zeros((SIZE, size))
    result = np.empty((SIZE, size))
    spectrum = np.empty((size, size // 2 + 1), dtype=complex)
    parts = spectrum.view(float)

    def convolve(image):
        padded[:, :SIZE] = image
        np.fft.rfft(padded, out=spectrum[:SIZE])
        spectrum[SIZE:] = 0
        np.fft.fft(spectrum, axis=0, out=spectrum)
        np.multiply(parts, transfer, out=parts)
        np.fft.ifft(spectrum, axis=0, out=spectrum)
        return np.fft.irfft(spectrum[:SIZE], size, out=result)[:, :SIZE]

    return convolve


def richardson_lucy(observed, convolve, iterations):
    estimate = np.full(observed.shape, observed.mean() - SKY)
    model = np.empty_like(estimate)
    for i in range(1, iterations + 1):
        np.add(convolve(estimate), SKY, out=model)
        if i % 25 == 0:
            chi2 = np.mean((observed - model) ** 2 / model)
            print(f"iteration {i:3d}: reduced chi-square {chi2:.4f}")
        estimate *= convolve(np.divide(observed, model, out=model))
    return estimate


def find_stars(image, threshold):
    taps = np.exp(-0.5 * (np.arange(-3, 4) / 0.8) ** 2)
    taps /= taps.sum()
    a = np.pad(image, 3, mode="symmetric")
    a = sum(w * a[k : k + SIZE] for k, w in enumerate(taps))
    smooth = sum(w * a[:, k : k + SIZE] for k, w in enumerate(taps))
    a = np.pad(smooth, 1, mode="edge")
    a = np.maximum(np.maximum(a[:-2], a[1:-1]), a[2:])
    a = np.maximum(np.maximum(a[:, :-2], a[:, 1:-1]), a[:, 2:])
    return np.argwhere((smooth == a) & (smooth > threshold))


def report(label, image, positions, fluxes):
    found = find_stars(image, threshold=15.0)
    squared = (positions[:, :1] - found[:, 0]) ** 2 + (positions[:, 1:] - found[:, 1]) ** 2
    matched = squared.min(axis=1) < 1.5**2
    centres = found[squared.argmin(axis=1)[matched]]
    dy, dx = np.mgrid[-3:4, -3:4]
    disc = dy**2 + dx**2 <= 9
    measured = image[centres[:, :1] + dy[disc], centres[:, 1:] + dx[disc]].sum(axis=1)
    ratio = np.median(measured / fluxes[matched])
    print(
        f"{label}: {len(found)} detections, {matched.mean():.1%} of stars recovered, "
        f"median flux in aperture {ratio:.1%}"
    )


def main():
    rng = np.random.default_rng(1974)
    scene, positions, fluxes = make_cluster(rng)
    convolve = convolver(moffat_psf(fwhm=5.0))
    observed = rng.poisson(convolve(scene) + SKY).astype(float)

    restored = richardson_lucy(observed, convolve, ITERATIONS)
    report("observed", observed - SKY, positions, fluxes)
    report("restored", restored, positions, fluxes)
    print(f"total flux restored / true: {restored.sum() / scene.sum():.3f}")


if __name__ == "__main__":
    main()
