"""SciPy's densities, unusual draws, blocks of a matrix, and arithmetic that wraps."""

import sys

import numpy as np
from scipy import special, stats
from showing import show


def compiled_densities(a, width):
    total = 0.0
    for t in np.arange(0.1, 1, 0.3):
        total += stats.norm.pdf(t, scale=width) + np.sum(stats.norm(a[0], width).logpdf(t))
        total += special.logsumexp(a) + special.expit(t) + np.average(a[0], weights=a[1])
    return total


def compiled_draws(a, width):
    rng, cov = GENERATOR, np.array([[2.0, 0.5], [0.5, width]])
    for _ in range(3):
        np.random.shuffle(a)
        rows, mean = rng.permutation(a), a[0, :2]
        points = np.random.multivariate_normal(mean, cov), rng.multivariate_normal(mean, cov)
        picks = np.random.choice(range(3), 4, p=a[0] / a[0].sum())
    return rows, points, picks


def compiled_blocks(a, width):
    for (i, j), value in np.ndenumerate(a.copy()):
        a[np.ix_([i, 0], [j, -1])] += value * np.where(value > 0.5, 1, -1) * width
        row = np.insert(a[i], -j, width)
    return row


def compiled_windows(a, width):
    pixels = (a * 255).astype(np.uint8)
    for i in range(2):
        window = pixels[i : i + 2, 1:]
        wrapped = (window - window[0, 0]) ** 2 * int(width) // 3
        flat, column = window.reshape(-1), a[:, i].ravel()
        flat[0] = column[0] = 0
    return wrapped, pixels


GENERATOR = np.random.default_rng(0)
data = np.random.default_rng(1)
for function in compiled_densities, compiled_draws, compiled_blocks, compiled_windows:
    show(function, data.random((3, 3)), 2.0)
    if sys.argv[1:]:
        for shape, width in ((3, 3), -1.0), ((3, 3), 300.0), ((3, 2), 1.0), ((1, 3), 1.0):
            show(function, data.random(shape), width)
