"""Construction of regular low-density parity-check codes."""

import numpy as np


def parity_check_matrix(n, column_weight, row_weight, rng):
    """Stack a banded block and random column permutations of it."""
    band = np.zeros((n // row_weight, n), dtype=int)
    for i in range(len(band)):
        band[i, i * row_weight : (i + 1) * row_weight] = 1
    shuffled = [band[:, rng.permutation(n)] for _ in range(column_weight - 1)]
    return np.vstack([band, *shuffled])


def generator_matrix(h):
    """A basis of the null space of h over GF(2), by Gauss-Jordan elimination."""
    a = h.copy()
    m, n = a.shape
    pivots = []
    for col in range(n):
        row = len(pivots)
        candidates = np.flatnonzero(a[row:, col])
        if len(candidates) == 0:
            continue
        other = row + candidates[0]
        a[[row, other]] = a[[other, row]]
        for r in range(m):
            if r != row and a[r, col]:
                a[r] ^= a[row]
        pivots.append(col)

    free = [col for col in range(n) if col not in pivots]
    g = np.zeros((len(free), n), dtype=int)
    for i, col in enumerate(free):
        g[i, col] = 1
        g[i, pivots] = a[: len(pivots), col]
    return g
