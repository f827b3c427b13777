"""Distances by a matrix product; the sums are updated only for points that changed cluster."""

import numpy as np

N_CUSTOMERS = 11000


def kmeans(X, k, rng, max_iter=40):
    centroids = X[rng.choice(len(X), k, replace=False)]
    padded = np.column_stack([X, np.ones(len(X))])
    scores = np.empty((len(X), k))
    member = np.eye(k + 1, k)
    previous = np.full(len(X), k)
    sums = np.zeros((k, padded.shape[1]))
    for _ in range(max_iter):
        np.matmul(padded, np.vstack([-2 * centroids.T, (centroids**2).sum(axis=1)]), out=scores)
        labels = scores.argmin(axis=1)
        moved = np.flatnonzero(labels != previous)
        sums += (member[labels[moved]] - member[previous[moved]]).T @ padded[moved]
        previous = labels
        new_centroids = sums[:, :-1] / sums[:, -1:]
        if np.allclose(new_centroids, centroids):
            break
        centroids = new_centroids
    return labels, np.sum((X - centroids[labels]) ** 2)


rng = np.random.default_rng(3)
profiles = rng.normal(0, 1.5, (9, 16))
X = profiles[rng.integers(9, size=N_CUSTOMERS)] + rng.normal(size=(N_CUSTOMERS, 16))
X = (X - X.mean(axis=0)) / X.std(axis=0)
for k in range(4, 15, 2):
    labels, inertia = kmeans(X, k, rng)
    print(f"k={k:2d}  inertia={inertia:10.1f}  largest segment={np.bincount(labels).max()}")
