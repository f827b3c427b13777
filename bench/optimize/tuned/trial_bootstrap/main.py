"""Resamples are handled in blocks, and Welch's t is written out so SciPy is not imported."""

import numpy as np

rng = np.random.default_rng(2024)
n = 400
n_resamples = 600
BLOCK = 50

age = rng.normal(60, 12, n)
control = rng.lognormal(1.8 + 0.01 * (age - 60), 0.5)
treated = rng.lognormal(1.72, 0.5, n)


def median(rows):
    return np.sort(rows, axis=1)[:, n // 2 - 1 : n // 2 + 1].mean(axis=1)


def welch(rows):
    a, b = rows[..., :n], rows[..., n:]
    return (a.mean(-1) - b.mean(-1)) / np.sqrt((a.var(-1, ddof=1) + b.var(-1, ddof=1)) / n)


median_diffs = []
correlations = []
for _ in range(n_resamples // BLOCK):
    picks = rng.integers(0, n, (BLOCK, 2, n))
    a, c = age[picks[:, 0]], control[picks[:, 0]]
    median_diffs.append(median(c) - median(treated[picks[:, 1]]))
    a -= a.mean(axis=1, keepdims=True)
    c -= c.mean(axis=1, keepdims=True)
    correlations.append(np.vecdot(a, c) / np.sqrt(np.vecdot(a, a) * np.vecdot(c, c)))

low, high = np.percentile(median_diffs, [2.5, 97.5])
print(f"difference of medians, 95% CI: [{low:.3f}, {high:.3f}] days")
low, high = np.percentile(correlations, [2.5, 97.5])
print(f"correlation of age and stay, 95% CI: [{low:.3f}, {high:.3f}]")

pooled = np.concatenate([control, treated])
observed = welch(pooled)
block = np.tile(pooled, (BLOCK, 1))
null = [welch(rng.permuted(block, axis=1)) for _ in range(n_resamples // BLOCK)]
print(f"t = {observed:.3f}, permutation p = {np.mean(np.abs(null) >= abs(observed)):.4f}")
