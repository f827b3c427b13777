# Travel times between all towns of a region by Floyd-Warshall,
# before and after a motorway is built.

import numpy as np
from scipy.spatial.distance import cdist

N_TOWNS = 650
NEIGHBOURS = 5
REGION_KM = 300
MOTORWAY_KMH = 120


def floyd_warshall(minutes):
    n = len(minutes)
    dist = minutes.copy()
    next_town = np.tile(np.arange(n), (n, 1))
    for k in range(n):
        through_k = dist[:, k, None] + dist[None, k, :]
        shorter = through_k < dist
        dist = np.where(shorter, through_k, dist)
        next_town = np.where(shorter, next_town[:, k, None], next_town)
    return dist, next_town


def route(next_town, start, end):
    path = [start]
    while path[-1] != end:
        path.append(next_town[path[-1], end])
    return path


def report(title, minutes, population):
    dist, next_town = floyd_warshall(minutes)
    trips = np.outer(population, population)
    start, end = sorted(np.unravel_index(np.argmax(dist), dist.shape))
    print(title)
    print(f"  mean trip {np.sum(trips * dist) / trips.sum():.2f} min")
    print(f"  longest trip {dist.max():.1f} min, from town {start} to town {end}")
    print(f"  it passes {len(route(next_town, start, end)) - 2} other towns")
    print(f"  best site for a hospital: town {np.argmin(dist @ population)}")
    return dist


rng = np.random.default_rng(6)
towns = rng.uniform(0, REGION_KM, (N_TOWNS, 2))
population = np.round(rng.lognormal(8, 1.1, N_TOWNS))
km = cdist(towns, towns)

# country roads join each town to its nearest neighbours
minutes = np.full((N_TOWNS, N_TOWNS), np.inf)
for i in range(N_TOWNS):
    for j in np.argsort(km[i])[1 : NEIGHBOURS + 1]:
        minutes[i, j] = minutes[j, i] = 60 * km[i, j] / rng.uniform(45, 80)
np.fill_diagonal(minutes, 0)
today = report("Today", minutes, population)

# the motorway runs along the diagonal, with a junction at the town nearest each waypoint
waypoints = np.linspace([20, 20], [REGION_KM - 20, REGION_KM - 20], 9)
junctions = cdist(waypoints, towns).argmin(axis=1)
for k in range(len(junctions) - 1):
    a, b = junctions[k], junctions[k + 1]
    minutes[a, b] = minutes[b, a] = 60 * km[a, b] / MOTORWAY_KMH
planned = report("With the motorway", minutes, population)

saved = today - planned
print(f"{100 * np.mean(saved > 10):.1f} % of town pairs save over 10 min")
print(f"largest saving {saved.max():.1f} min")
