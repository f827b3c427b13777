# Travel times between all towns of a region by vertex elimination,
# before and after a motorway is built.

import heapq
import math

import numpy as np

N_TOWNS = 650
NEIGHBOURS = 5
REGION_KM = 300
MOTORWAY_KMH = 120


def cdist(a, b):
    squared = np.subtract.outer(a[:, 0], b[:, 0]) ** 2
    squared += np.subtract.outer(a[:, 1], b[:, 1]) ** 2
    return np.sqrt(squared, out=squared)


def all_pairs(roads):
    """Remove towns, fewest roads first, adding shortcuts; then put them back in reverse."""
    n = len(roads)
    graph = [dict(links) for links in roads]
    heap = sorted((len(links), town) for town, links in enumerate(graph))
    place, removed = [-1] * n, []
    while len(removed) < n:
        degree, town = heapq.heappop(heap)
        if place[town] >= 0 or degree != len(graph[town]):
            continue
        removed.append(town)
        place[town] = n - len(removed)
        links = list(graph[town].items())
        for k, (a, to_a) in enumerate(links):
            from_a = graph[a]
            del from_a[town]
            for b, to_b in links[k + 1 :]:
                if to_a + to_b < from_a.get(b, math.inf):
                    from_a[b] = graph[b][a] = to_a + to_b
            heapq.heappush(heap, (len(from_a), a))

    dist = np.zeros((n, n))
    for k, town in enumerate(reversed(removed)):
        via = dist[[place[other] for other in graph[town]], :k]
        via += np.array(list(graph[town].values()))[:, None]
        dist[k, :k] = dist[:k, k] = via.min(axis=0, initial=np.inf)
    return dist.take(place, axis=0).take(place, axis=1)


def route(roads, dist, start, end):
    path = [start]
    while path[-1] != end:
        links = roads[path[-1]].items()
        path.append(min((time + dist[town, end], town) for town, time in links)[1])
    return path


def report(title, roads, population):
    dist = all_pairs(roads)
    start, end = sorted(np.unravel_index(np.argmax(dist), dist.shape))
    print(title)
    print(f"  mean trip {population @ dist @ population / population.sum() ** 2:.2f} min")
    print(f"  longest trip {dist.max():.1f} min, from town {start} to town {end}")
    print(f"  it passes {len(route(roads, dist, start, end)) - 2} other towns")
    print(f"  best site for a hospital: town {np.argmin(dist @ population)}")
    return dist


rng = np.random.default_rng(6)
towns = rng.uniform(0, REGION_KM, (N_TOWNS, 2))
population = np.round(rng.lognormal(8, 1.1, N_TOWNS))
km = cdist(towns, towns)

# country roads join each town to its nearest neighbours
nearest = np.argpartition(km, NEIGHBOURS, axis=1)[:, : NEIGHBOURS + 1]
own = np.arange(N_TOWNS)[:, None]
nearest = nearest[own, km[own, nearest].argsort(axis=1)[:, 1:]]
minutes = 60 * km[own, nearest] / rng.uniform(45, 80, nearest.shape)
roads = [{} for _ in range(N_TOWNS)]
for i in range(N_TOWNS):
    for j, time in zip(nearest[i].tolist(), minutes[i].tolist(), strict=True):
        roads[i][j] = roads[j][i] = time
today = report("Today", roads, population)

# the motorway runs along the diagonal, with a junction at the town nearest each waypoint
waypoints = np.linspace([20, 20], [REGION_KM - 20, REGION_KM - 20], 9)
junctions = cdist(waypoints, towns).argmin(axis=1).tolist()
for k in range(len(junctions) - 1):
    a, b = junctions[k], junctions[k + 1]
    roads[a][b] = roads[b][a] = float(60 * km[a, b] / MOTORWAY_KMH)
planned = report("With the motorway", roads, population)

saved = today - planned
print(f"{100 * np.mean(saved > 10):.1f} % of town pairs save over 10 min")
print(f"largest saving {saved.max():.1f} min")
