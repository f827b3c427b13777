"""The same moves in the same order, with each search for the next move done on arrays."""

import numpy as np

np.random.seed(12)
N = 340
stops = np.random.rand(N, 2) * 30
x, y = stops.T
dist = np.sqrt((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2)


def nearest_neighbour(start):
    tour = [start]
    visited = np.zeros(N)
    for _ in range(N - 1):
        visited[tour[-1]] = np.inf
        tour.append((dist[tour[-1]] + visited).argmin())
    return np.array([*tour, start])


def two_opt(tour):
    legs = dist[tour[:-1], tour[1:]]
    improved = True
    while improved:
        improved = False
        for i in range(1, N - 1):
            j = i + 1
            while j < N:
                new = dist[tour[i - 1]].take(tour[j:N]) + dist[tour[i]].take(tour[j + 1 :])
                better = new < legs[j:] + (legs[i - 1] - 1e-9)
                first = better.argmax()
                if not better[first]:
                    break
                j += first + 1
                tour[i:j] = tour[i:j][::-1]
                legs[i - 1 : j] = dist[tour[i - 1 : j], tour[i : j + 1]]
                improved = True
    return legs.sum()


for start in range(0, N, 50):
    tour = nearest_neighbour(start)
    before = dist[tour[:-1], tour[1:]].sum()
    print(f"start {start:3d}: {before:.2f} km -> {two_opt(tour):.2f} km")
