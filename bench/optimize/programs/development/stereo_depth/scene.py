"""A synthetic rectified stereo pair with known disparity."""

import numpy as np
from scipy import ndimage


def make_pair(height, width, max_disparity, rng):
    rows, cols = np.mgrid[:height, :width]
    truth = (4 + 0.3 * max_disparity * rows / height).astype(int)  # the floor
    for d in np.sort(rng.integers(max_disparity // 2, max_disparity - 2, size=7)):
        cy, cx = rng.uniform(0.15, 0.85, size=2) * (height, width)
        radius = rng.uniform(0.06, 0.16) * height
        truth[(rows - cy) ** 2 + (cols - cx) ** 2 < radius**2] = d

    right = ndimage.gaussian_filter(rng.standard_normal((height, width)), 1.0)
    right = 128 + 35 * right / right.std()
    left = right[rows, (cols - truth) % width]
    left = 0.9 * left + 15 + rng.normal(0, 6, left.shape)  # another exposure
    right = right + rng.normal(0, 6, right.shape)
    return np.clip(left, 0, 255).astype(np.uint8), np.clip(right, 0, 255).astype(np.uint8), truth
