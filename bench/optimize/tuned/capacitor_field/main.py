"""Cells on one anti-diagonal are independent, so the same sweep runs a diagonal at a time."""

import numpy as np


def solve_laplace(V, fixed, omega=1.8, tol=1e-6):
    n = len(V)
    flat = V.ravel()
    rate = np.where(fixed, 0, omega).ravel()
    diagonals = []
    for total in range(2, 2 * n - 3):
        first, last = max(1, total - n + 2), min(n - 2, total - 1)
        a, b = total + first * (n - 1), total + last * (n - 1) + 1
        views = [flat[a + k : b + k : n - 1] for k in (0, n, -n, 1, -1)]
        diagonals.append((rate[a : b : n - 1].copy(), *views))
    for iteration in range(1, 10000):
        V_old = V.copy()
        for w, here, below, above, right, left in diagonals:
            here += w * (0.25 * (below + above + right + left) - here)
        if np.max(np.abs(V - V_old)) < tol:
            return iteration
    raise RuntimeError("did not converge")


n = 57
for gap in [6, 12, 18, 24]:
    V = np.zeros((n, n))
    V[28 - gap // 2, 14:43] = 1.0
    V[28 + gap // 2, 14:43] = -1.0
    iterations = solve_laplace(V, V != 0)

    Ey, Ex = np.gradient(-V)
    energy = 0.5 * np.sum(Ex**2 + Ey**2)
    print(f"gap {gap}: {iterations} iterations, energy {energy:.5f}, field {Ey[28, 28]:.5f}")
