"""Gaussian process regression of wheat yield, with one length scale for each input.

The hyperparameters are fitted by gradient ascent on the log marginal likelihood.
"""

from itertools import pairwise

import numpy as np

INPUTS = ["rainfall", "temperature", "nitrogen", "soil pH", "sowing day"]
params = {"n_train": 600, "n_test": 1500, "iterations": 40, "rate": 0.08, "momentum": 0.7}
BLOCK = 50


def field_trials(n, rng):
    X = rng.uniform(-1, 1, (n, len(INPUTS)))
    rain, temp, nitrogen, ph, _ = X.T
    tonnes = 6 + 1.5 * np.tanh(2 * rain) - 1.2 * temp**2 + np.sin(2.5 * nitrogen) * (1 + rain) / 2
    return X, tonnes - 0.4 * (ph - 0.2) ** 2 + rng.normal(0, 0.25, n)


def factors(X, lengths, amplitude):
    """Two matrices such that the kernel is exp(left @ right.T)."""
    Z = X / lengths
    own = np.log(amplitude) - 0.5 * np.sum(Z**2, axis=1)
    one = np.ones(len(X))
    return np.column_stack([Z, own, one]), np.column_stack([Z, one, own])


def unpack(theta):
    return np.exp(theta[:-2]), np.exp(theta[-2]), np.exp(theta[-1])


class Workspace:
    """Works on block rows of lower triangles, in arrays that are allocated once."""

    def __init__(self, X):
        n = len(X)
        self.X = X
        self.spans = [(a, min(a + BLOCK, n)) for a in range(0, n, BLOCK)]
        self.K = [np.empty((b - a, b)) for a, b in self.spans]
        self.R = np.zeros((n, n))

    def factorise(self, theta):
        """Fill K and R, the inverse of the Cholesky factor of K plus noise."""
        lengths, amplitude, noise = unpack(theta)
        left, right = factors(self.X, lengths, amplitude)
        R = self.R
        for (a, b), K in zip(self.spans, self.K, strict=True):
            np.dot(left[a:b], right[:b].T, out=K)
            np.exp(K, out=K)
            cuts = [0, a] if a <= 2 * BLOCK else [0, a // 3, 2 * a // 3, a]  # to skip R's zeros
            L = np.empty((b - a, a))
            for c, d in pairwise(cuts):
                np.matmul(K[:, :d], R[c:d, :d].T, out=L[:, c:d])
            schur = K[:, a:] - L @ L.T + noise**2 * np.eye(b - a)
            R[a:b, a:b] = corner = np.tril(np.linalg.inv(np.linalg.cholesky(schur)))
            L = -corner @ L
            for c, d in pairwise(cuts):
                np.matmul(L[:, c:], R[c:a, c:d], out=R[a:b, c:d])
        return R


def log_likelihood(theta, work, y):
    """The log marginal likelihood and its gradient in the log hyperparameters."""
    lengths, _, noise = unpack(theta)
    X, R = work.X, work.factorise(theta)
    alpha = (R @ y) @ R
    value = -0.5 * y @ alpha + np.log(R.diagonal()).sum() - 0.5 * len(y) * np.log(2 * np.pi)

    # With M = W * K, the sum of M[i, j] (x[i] - x[j])^2 expands into matrix products.
    powers = np.column_stack([np.ones(len(y)), X, X**2])
    moments = np.zeros((powers.shape[1], powers.shape[1]))
    trace = 0.0
    for (a, b), K in zip(work.spans, work.K, strict=True):
        W = alpha[a:b, None] * alpha[:b]
        W -= R[a:, a:b].T @ R[a:, :b]
        trace += np.trace(W[:, a:])
        W[:, a:] *= 0.5
        W *= K
        moments += powers[a:b].T @ (W @ powers[:b])
    moments = moments + moments.T
    d = len(lengths)
    slopes = (moments[0, d + 1 :] - moments.diagonal()[1 : d + 1]) / lengths**2
    return value, np.append(slopes, [moments[0, 0], noise**2 * trace])


def predict(theta, work, y, X_new):
    lengths, amplitude, noise = unpack(theta)
    R = work.factorise(theta)
    K_cross = factors(work.X, lengths, amplitude)[0] @ factors(X_new, lengths, amplitude)[1].T
    np.exp(K_cross, out=K_cross)
    mean = ((R @ y) @ R) @ K_cross
    variance = np.full(len(X_new), amplitude**2 + noise**2)
    for a, b in work.spans:
        part = R[a:b, :b] @ K_cross[:b]
        variance -= np.einsum("ij,ij->j", part, part)
    return mean, np.sqrt(variance)


def main():
    rng = np.random.default_rng(11)
    X, y = field_trials(params["n_train"], rng)
    X_test, y_test = field_trials(params["n_test"], rng)
    offset = y.mean()
    work = Workspace(X)

    theta = np.log([1.0] * len(INPUTS) + [1.0, 0.5])
    velocity = np.zeros_like(theta)
    for it in range(params["iterations"]):
        value, grad = log_likelihood(theta, work, y - offset)
        velocity = params["momentum"] * velocity + params["rate"] * grad / np.sqrt(len(y)) / 4
        theta = theta + velocity
        if it % 10 == 0:
            print(f"iteration {it:2d}: log likelihood {value:.2f}")

    lengths, amplitude, noise = unpack(theta)
    for name, length in zip(INPUTS, lengths, strict=True):
        print(f"  {name:12s} length scale {length:.3f}")
    print(f"amplitude {amplitude:.3f}, noise {noise:.3f} t/ha")

    mean, std = predict(theta, work, y - offset, X_test)
    error = mean + offset - y_test
    print(f"test RMSE {np.sqrt(np.mean(error**2)):.4f} t/ha")
    print(f"inside the 95 % interval: {100 * np.mean(np.abs(error) < 1.96 * std):.1f} %")


if __name__ == "__main__":
    main()
