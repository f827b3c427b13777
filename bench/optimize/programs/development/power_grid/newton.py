"""Newton-Raphson load flow in polar form. Bus 0 is the slack bus."""

import numpy as np


def injections(V, theta, G, B):
    n = len(V)
    P = np.zeros(n)
    Q = np.zeros(n)
    for i in range(n):
        for k in range(n):
            d = theta[i] - theta[k]
            P[i] += V[i] * V[k] * (G[i, k] * np.cos(d) + B[i, k] * np.sin(d))
            Q[i] += V[i] * V[k] * (G[i, k] * np.sin(d) - B[i, k] * np.cos(d))
    return P, Q


def jacobian(V, theta, G, B, P, Q):
    n = len(V)
    H, N, M, L = (np.zeros((n, n)) for _ in range(4))
    for i in range(n):
        for k in range(n):
            if i == k:
                H[i, i] = -Q[i] - B[i, i] * V[i] ** 2
                N[i, i] = P[i] / V[i] + G[i, i] * V[i]
                M[i, i] = P[i] - G[i, i] * V[i] ** 2
                L[i, i] = Q[i] / V[i] - B[i, i] * V[i]
            else:
                d = theta[i] - theta[k]
                L[i, k] = V[i] * (G[i, k] * np.sin(d) - B[i, k] * np.cos(d))
                N[i, k] = V[i] * (G[i, k] * np.cos(d) + B[i, k] * np.sin(d))
                H[i, k] = V[k] * L[i, k]
                M[i, k] = -V[k] * N[i, k]
    return np.block([[H, N], [M, L]])


def load_flow(Y, P_set, Q_set, V_set, pq, tol=1e-9, max_iter=20):
    n = len(V_set)
    V, theta = V_set.copy(), np.zeros(n)
    unknown = list(range(1, n)) + [n + i for i in pq]
    for _ in range(max_iter):
        P, Q = injections(V, theta, Y.real, Y.imag)
        mismatch = np.concatenate([P_set - P, Q_set - Q])[unknown]
        if np.max(np.abs(mismatch)) < tol:
            return V, theta, P.sum()
        J = jacobian(V, theta, Y.real, Y.imag, P, Q)
        delta = np.linalg.solve(J[np.ix_(unknown, unknown)], mismatch)
        theta[1:] += delta[: n - 1]
        V[pq] += delta[n - 1 :]
    raise RuntimeError("load flow did not converge")
