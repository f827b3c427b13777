"""Choose the number of customer segments with k-means and the elbow method."""

import numpy as np

N_CUSTOMERS = 11000


def kmeans(X: np.ndarray, k: int, rng, max_iter: int = 40):
    centroids = X[rng.choice(len(X), k, replace=False)]
    for _ in range(max_iter):
        distances = np.linalg.norm(X[:, None, :] - centroids[None, :, :], axis=2)
        labels = np.argmin(distances, axis=1)
        new_centroids = np.array([X[labels == c].mean(axis=0) for c in range(k)])
        if np.allclose(new_centroids, centroids):
            break
        centroids = new_centroids
    inertia = np.sum((X - centroids[labels]) ** 2)
    return labels, inertia


def load_customers(rng) -> np.ndarray:
    profiles = rng.normal(0, 1.5, (9, 16))
    X = profiles[rng.integers(9, size=N_CUSTOMERS)] + rng.normal(size=(N_CUSTOMERS, 16))
    return (X - X.mean(axis=0)) / X.std(axis=0)


def main() -> None:
    rng = np.random.default_rng(3)
    X = load_customers(rng)
    for k in range(4, 15, 2):
        labels, inertia = kmeans(X, k, rng)
        print(f"k={k:2d}  inertia={inertia:10.1f}  largest segment={np.bincount(labels).max()}")


if __name__ == "__main__":
    main()
