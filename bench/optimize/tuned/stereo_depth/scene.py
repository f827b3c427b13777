"""A synthetic rectified stereo pair with known disparity."""

import numpy as np


def blur(image):
    """A Gaussian filter of unit width with reflected edges."""
    weights = np.exp(-0.5 * np.arange(-4, 5) ** 2)
    weights /= weights.sum()
    for _ in range(2):
        padded = np.pad(image, ((0, 0), (4, 4)), mode="symmetric")
        flat = np.convolve(padded.ravel(), weights, mode="same")
        image = np.ascontiguousarray(flat.reshape(padded.shape)[:, 4:-4].T)
    return image


def make_pair(height, width, max_disparity, rng):
    rows, cols = np.ogrid[:height, :width]
    truth = (4 + 0.3 * max_disparity * rows / height).astype(int).repeat(width, axis=1)  # the floor
    for d in np.sort(rng.integers(max_disparity // 2, max_disparity - 2, size=7)):
        cy, cx = rng.uniform(0.15, 0.85, size=2) * (height, width)
        radius = rng.uniform(0.06, 0.16) * height
        truth[(rows - cy) ** 2 + (cols - cx) ** 2 < radius**2] = d

    right = blur(rng.standard_normal((height, width)))
    right = 128 + 35 * right / right.std()
    left = right[rows, (cols - truth) % width]
    left = 0.9 * left + 15 + rng.normal(0, 6, left.shape)  # another exposure
    right = right + rng.normal(0, 6, right.shape)
    return np.clip(left, 0, 255).astype(np.uint8), np.clip(right, 0, 255).astype(np.uint8), truth
