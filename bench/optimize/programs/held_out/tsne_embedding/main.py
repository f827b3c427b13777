"""Exact t-SNE of simulated single-cell expression profiles."""

import numpy as np

N_CELLS = 700
N_GENES = 400
N_TYPES = 7
PERPLEXITY = 30.0
ITERATIONS = 400


def simulate_cells(rng):
    baseline = rng.normal(0.5, 1.0, N_GENES)
    markers = rng.normal(0, 0.9, (N_TYPES, N_GENES)) * (rng.random((N_TYPES, N_GENES)) < 0.1)
    labels = rng.integers(N_TYPES, size=N_CELLS)
    depth = rng.lognormal(0, 0.3, (N_CELLS, 1))
    counts = rng.poisson(depth * np.exp(baseline + markers[labels]))
    return np.log1p(1000 * counts / counts.sum(axis=1, keepdims=True)), labels


def pca(x, n_components):
    u, s, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    return u[:, :n_components] * s[:n_components]


def squared_distances(x):
    norms = np.sum(x**2, axis=1)
    return np.maximum(norms[:, None] + norms[None, :] - 2 * x @ x.T, 0)


def joint_probabilities(x, perplexity):
    """Bisect each point's kernel width until its neighbourhood has the given perplexity."""
    n = len(x)
    distances = squared_distances(x)
    conditional = np.zeros((n, n))
    for i in range(n):
        others = np.arange(n) != i
        d = distances[i, others]
        low, high, beta = 0.0, np.inf, 1.0
        for _ in range(50):
            p = np.exp(-beta * (d - d.min()))
            p /= p.sum()
            excess = -np.sum(p * np.log(p + 1e-300)) - np.log(perplexity)
            if abs(excess) < 1e-5:
                break
            if excess > 0:
                low = beta
                beta = beta * 2 if high == np.inf else (beta + high) / 2
            else:
                high = beta
                beta = (beta + low) / 2
        conditional[i, others] = p
    return np.maximum((conditional + conditional.T) / (2 * n), 1e-12)


def tsne(p, rng, learning_rate=25.0):
    y = rng.normal(0, 1e-2, (len(p), 2))
    velocity = np.zeros_like(y)
    for it in range(1, ITERATIONS + 1):
        exaggeration, momentum = (4.0, 0.5) if it <= 100 else (1.0, 0.8)
        kernel = 1 / (1 + squared_distances(y))
        np.fill_diagonal(kernel, 0)
        q = np.maximum(kernel / kernel.sum(), 1e-12)
        forces = (exaggeration * p - q) * kernel
        gradient = 4 * (forces.sum(axis=1)[:, None] * y - forces @ y)
        velocity = momentum * velocity - learning_rate * gradient
        y = y + velocity
        y -= y.mean(axis=0)
        if it % 100 == 0:
            print(f"iteration {it}: KL divergence {np.sum(p * np.log(p / q)):.3f}")
    return y


def neighbours(x, k=10):
    return np.argsort(squared_distances(x), axis=1)[:, 1 : k + 1]


def main():
    rng = np.random.default_rng(5)
    expression, labels = simulate_cells(rng)
    x = pca(expression, 20)
    y = tsne(joint_probabilities(x, PERPLEXITY), rng)

    before, after = neighbours(x), neighbours(y)
    kept = np.mean([len(set(a) & set(b)) for a, b in zip(before, after, strict=True)])
    print(f"Neighbours of the same type, PCA:   {np.mean(labels[before] == labels[:, None]):.1%}")
    print(f"Neighbours of the same type, t-SNE: {np.mean(labels[after] == labels[:, None]):.1%}")
    print(f"Of 10 nearest neighbours, {kept:.1f} are kept on average")


if __name__ == "__main__":
    main()
