"""Potential around a parallel plate capacitor in an earthed box, by over-relaxation."""

import numpy as np


def solve_laplace(V, fixed, omega=1.8, tol=1e-6):
    ny, nx = V.shape
    for iteration in range(1, 10000):
        V_old = V.copy()
        for i in range(1, ny - 1):
            for j in range(1, nx - 1):
                if not fixed[i, j]:
                    average = 0.25 * (V[i + 1, j] + V[i - 1, j] + V[i, j + 1] + V[i, j - 1])
                    V[i, j] += omega * (average - V[i, j])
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
