"""Steady groundwater flow through an uneven aquifer, with linear triangular elements."""

import numpy as np
from scipy.sparse import lil_matrix
from scipy.sparse.linalg import spsolve

params = {"n": 88, "head_left": 10.0, "head_right": 4.0, "recharge": 2.0}


def build_mesh(n):
    nodes = np.array([[i / n, j / n] for i in range(n + 1) for j in range(n + 1)])
    triangles = []
    for i in range(n):
        for j in range(n):
            a = i * (n + 1) + j
            b = a + n + 1
            triangles.append([a, b, b + 1])
            triangles.append([a, b + 1, a + 1])
    return nodes, np.array(triangles)


def conductivity(x, y):
    return np.exp(1.5 * np.sin(7 * x) * np.cos(5 * y))


def assemble(nodes, triangles, recharge):
    K = lil_matrix((len(nodes), len(nodes)))
    f = np.zeros(len(nodes))
    for tri in triangles:
        coords = nodes[tri]
        M = np.column_stack([np.ones(3), coords])
        area = 0.5 * abs(np.linalg.det(M))
        B = np.linalg.inv(M)[1:]
        Ke = conductivity(*coords.mean(axis=0)) * area * B.T @ B
        for a in range(3):
            f[tri[a]] += recharge * area / 3
            for b in range(3):
                K[tri[a], tri[b]] += Ke[a, b]
    return K.tocsr(), f


nodes, triangles = build_mesh(params["n"])
print(f"{len(nodes)} nodes, {len(triangles)} elements")
K, f = assemble(nodes, triangles, params["recharge"])

left, right = nodes[:, 0] == 0, nodes[:, 0] == 1
free = ~(left | right)
head = params["head_left"] * left + params["head_right"] * right
head[free] = spsolve(K[free][:, free], (f - K @ head)[free])

flux = K @ head - f
print(f"mean head: {head.mean():.5f} m")
print(f"inflow: {flux[left].sum():.5f}, outflow: {-flux[right].sum():.5f}")
