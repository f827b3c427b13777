"""Exact t-SNE, tuned: cache-sized blocks of the upper triangle, sums done by BLAS."""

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
    x = x - x.mean(axis=0)
    return x @ np.linalg.eigh(x.T @ x)[1][:, -n_components:]


def squared_distances(x):
    norms = np.sum(x**2, axis=1)
    return np.maximum(norms[:, None] + norms[None, :] - 2 * x @ x.T, 0)


def joint_probabilities(x, perplexity):
    n = len(x)
    others = ~np.eye(n, dtype=bool)
    distances = squared_distances(x)[others].reshape(n, n - 1)
    distances -= distances.min(axis=1, keepdims=True)
    result = np.empty_like(distances)
    for start in range(0, n, 50):
        rows = np.arange(start, min(start + 50, n))
        d = distances[rows]
        low, high, beta = np.zeros(len(d)), np.full(len(d), np.inf), np.ones(len(d))
        for attempt in range(50):
            p = np.exp(-beta[:, None] * d)
            total = p.sum(axis=1)
            excess = np.log(total / perplexity) + beta * np.vecdot(p, d) / total
            done = (np.abs(excess) < 1e-5) | (attempt == 49)
            if done.any():
                result[rows[done]] = p[done] / total[done, None]
                rows, d, low, high, beta, excess = (
                    a[~done] for a in (rows, d, low, high, beta, excess)
                )
                if len(rows) == 0:
                    break
            low, high = np.where(excess > 0, beta, low), np.where(excess > 0, high, beta)
            beta = np.where(high == np.inf, beta * 2, (low + high) / 2)
    conditional = np.zeros((n, n))
    conditional[others] = result.ravel()
    return np.maximum((conditional + conditional.T) / (2 * n), 1e-12)


def tsne(p, rng, learning_rate=25.0, block=70):
    n = len(p)
    y = rng.normal(0, 1e-2, (n, 2))
    velocity = np.zeros_like(y)
    scratch = np.empty(2 * block * n)
    strips = []
    for a in range(0, n, block):
        strip = p[a : a + block, a:].copy()
        strips.append((a, a + block, strip, scratch[: 2 * strip.size].reshape(2, *strip.shape)))
    left, right, ext = np.ones((n, 4)), np.ones((4, n)), np.ones((3, n))
    for it in range(1, ITERATIONS + 1):
        exaggeration, momentum = (4.0, 0.5) if it <= 100 else (1.0, 0.8)
        norms = np.vecdot(y, y)
        left[:, :2], left[:, 2] = -2 * y, norms + 1
        right[:2], right[3], ext[:2] = y.T, norms, y.T
        sums = np.zeros((2, 3, n))
        divergence = 0.0
        for a, b, strip, work in strips:
            kernel = work[1]
            np.matmul(left[a:b], right[:, a:], out=kernel)
            np.divide(1.0, kernel, out=kernel)
            if it % 100 == 0:
                terms = strip * np.log(strip / kernel)
                divergence += terms.sum() + terms[:, block:].sum()
            kernel.ravel()[:: n - a + 1] = 0
            np.multiply(strip, kernel, out=work[0])
            np.square(kernel, out=kernel)
            sums[:, :, a:] += ext[:, a:b] @ work
            sums[:, :, a:b] += ext[:, b:] @ work[:, :, block:].transpose(0, 2, 1)
        pull, push = sums
        # The kernel's sum follows from its square: k = k^2 (1 + d^2).
        total = push[2] @ (1 + 2 * norms) - 2 * np.sum(push[:2] * y.T)
        forces = exaggeration * pull - push / total
        gradient = 4 * (forces[2, :, None] * y - forces[:2].T)
        velocity = momentum * velocity - learning_rate * gradient
        y = y + velocity
        y -= y.mean(axis=0)
        if it % 100 == 0:
            print(f"iteration {it}: KL divergence {divergence + p.sum() * np.log(total):.3f}")
    return y


def neighbours(x, k=10):
    distances = squared_distances(x)
    np.fill_diagonal(distances, np.inf)
    return np.argpartition(distances, k, axis=1)[:, :k]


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
