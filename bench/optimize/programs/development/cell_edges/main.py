"""Find the outlines of cells in a synthetic microscope image."""

import filters
import numpy as np

SIZE = 360


def synthetic_cells(size, count, rng):
    yy, xx = np.mgrid[:size, :size]
    image = np.full((size, size), 0.2)
    for _ in range(count):
        cy, cx = rng.uniform(0, size, 2)
        radius = rng.uniform(8, 22)
        image[(yy - cy) ** 2 + (xx - cx) ** 2 < radius**2] += rng.uniform(0.2, 0.5)
    return image + rng.normal(0, 0.05, image.shape)


def main():
    image = synthetic_cells(SIZE, 60, np.random.default_rng(11))
    smooth = filters.convolve(image, filters.gaussian_kernel(7, 1.4))
    magnitude, direction = filters.sobel(smooth)
    thin = filters.non_max_suppression(magnitude, direction)
    edges = thin > 0.2

    print(f"noise removed (rms): {np.std(image - smooth):.5f}")
    print(f"strongest gradient: {magnitude.max():.4f}")
    print(f"edge pixels: {edges.sum()}, mean strength {thin[edges].mean():.4f}")


if __name__ == "__main__":
    main()
