# Plan a delivery round: nearest neighbour tour, then improve it with 2-opt.
import numpy as np

np.random.seed(12)
N = 340
stops = np.random.rand(N, 2) * 30  # km

dist = np.zeros((N, N))
for i in range(N):
    for j in range(N):
        dist[i][j] = np.sqrt((stops[i][0] - stops[j][0]) ** 2 + (stops[i][1] - stops[j][1]) ** 2)


def tour_length(tour):
    return sum(dist[tour[k - 1], tour[k]] for k in range(N))


def nearest_neighbour(start):
    tour = [start]
    todo = [c for c in range(N) if c != start]
    while todo:
        closest = min(todo, key=lambda c: dist[tour[-1], c])
        todo.remove(closest)
        tour.append(closest)
    return tour


def two_opt(tour):
    improved = True
    while improved:
        improved = False
        for i in range(1, N - 1):
            for j in range(i + 1, N):
                a, b, c, d = tour[i - 1], tour[i], tour[j], tour[(j + 1) % N]
                if dist[a, c] + dist[b, d] < dist[a, b] + dist[c, d] - 1e-9:
                    tour[i : j + 1] = tour[i : j + 1][::-1]
                    improved = True
    return tour


for start in range(0, N, 50):
    tour = nearest_neighbour(start)
    before = tour_length(tour)
    print(f"start {start:3d}: {before:.2f} km -> {tour_length(two_opt(tour)):.2f} km")
