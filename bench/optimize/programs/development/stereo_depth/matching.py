"""Block matching. A cost volume has the shape (height, width, disparities)."""

import numpy as np
from scipy import ndimage


def sad_cost(left, right, window):
    return ndimage.uniform_filter(np.abs(left - right), window)


def zncc_cost(left, right, window):
    mean_l = ndimage.uniform_filter(left, window)
    mean_r = ndimage.uniform_filter(right, window)
    var_l = ndimage.uniform_filter(left**2, window) - mean_l**2
    var_r = ndimage.uniform_filter(right**2, window) - mean_r**2
    cov = ndimage.uniform_filter(left * right, window) - mean_l * mean_r
    return 1 - cov / np.sqrt(var_l * var_r + 1e-6)


def cost_volume(left, right, cost, window, max_disparity):
    left = left / 255.0
    right = right / 255.0
    costs = [cost(left, np.roll(right, d, axis=1), window) for d in range(max_disparity)]
    return np.stack(costs, axis=-1)


def best_disparity(volume):
    """Winner takes all, refined by a parabola through the neighbouring costs."""
    best = np.clip(np.argmin(volume, axis=-1), 1, volume.shape[-1] - 2)
    rows, cols = np.indices(best.shape)
    before = volume[rows, cols, best - 1]
    centre = volume[rows, cols, best]
    after = volume[rows, cols, best + 1]
    curvature = np.maximum(before - 2 * centre + after, 1e-9)
    return best + np.clip(0.5 * (before - after) / curvature, -0.5, 0.5)
