import numpy as np

# centre x, centre y, half-width, half-height, added density
ELLIPSES = [
    (0.0, 0.0, 0.7, 0.85, 1.0),
    (0.0, 0.0, 0.64, 0.79, -0.7),
    (0.25, 0.1, 0.12, 0.3, -0.2),
    (-0.2, -0.3, 0.1, 0.1, 0.3),
]


def make_phantom(size):
    x, y = np.meshgrid(np.linspace(-1, 1, size), np.linspace(-1, 1, size))
    image = np.zeros((size, size))
    for x0, y0, a, b, density in ELLIPSES:
        image[((x - x0) / a) ** 2 + ((y - y0) / b) ** 2 <= 1] += density
    return image
