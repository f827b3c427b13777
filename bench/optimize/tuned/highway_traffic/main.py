"""Nagel-Schreckenberg traffic on a ring road with road works: flow against density."""

import numpy as np

ROAD_CELLS = 1000  # 7.5 m each
V_MAX = 5
WORKS = (600, 650)
V_WORKS = 2
P_DAWDLE = 0.15
P_SLOW_START = 0.45
WARM_UP = 300
STEPS = 700


def simulate(densities, first_seed):
    """Drive all the roads together, their cars end to end in one array."""
    rngs = [np.random.default_rng(first_seed + k) for k in range(len(densities))]
    sizes = [round(density * ROAD_CELLS) for density in densities]
    position = np.concatenate(
        [np.sort(g.choice(ROAD_CELLS, n, replace=False)) for g, n in zip(rngs, sizes, strict=True)]
    )
    ends = np.cumsum(sizes)
    starts = ends - sizes
    ahead = np.arange(1, ends[-1] + 1)
    ahead[ends - 1] = starts

    # Positions keep growing, so that a step takes no remainders.
    offset = np.full(ends[-1], -1)
    offset[ends - 1] += ROAD_CELLS
    limit = np.full(ROAD_CELLS, V_MAX)
    limit[WORKS[0] : WORKS[1]] = V_WORKS
    limit = np.tile(limit, 2 + (WARM_UP + STEPS) * V_MAX // ROAD_CELLS)
    chance = np.array([P_SLOW_START] + [P_DAWDLE] * V_MAX)

    speed = np.zeros_like(position)
    history = np.empty((STEPS, len(position)), dtype=np.int8)
    for t in range(-WARM_UP, STEPS):
        if t == 0:
            laps = position // ROAD_CELLS
        v = np.minimum(speed + 1, limit[position])
        np.minimum(v, position[ahead] - position + offset, out=v)
        moving = (v > 0).nonzero()[0]
        draws, done = np.empty(len(moving)), 0
        for g, stop in zip(rngs, moving.searchsorted(ends).tolist(), strict=True):
            g.random(out=draws[done:stop])
            done = stop
        v[moving] -= draws < chance[speed[moving]]
        speed = v
        position += v
        if t >= 0:
            history[t] = v
    passed = position // ROAD_CELLS - laps
    return [measure(history[:, a:b], passed[a:b].sum()) for a, b in zip(starts, ends, strict=True)]


def measure(speeds, passed):
    moving = np.ones((STEPS, speeds.shape[1] + 1), dtype=bool)
    moving[:, 1:] = speeds
    return {
        "flow": passed / STEPS * 3600,
        "speed": speeds.mean() * 7.5 * 3.6,
        "stopped": 1 - np.count_nonzero(speeds) / speeds.size,
        "queue": np.diff(np.flatnonzero(moving), append=moving.size).max() - 1,
    }


if __name__ == "__main__":
    densities = [0.04, 0.08, 0.12, 0.16, 0.2, 0.3, 0.4]
    flows = []
    print("density  cars/h   km/h  stopped  longest queue")
    for density, r in zip(densities, simulate(densities, 100), strict=True):
        flows.append(r["flow"])
        print(
            f"{density:7.2f} {r['flow']:7.0f} {r['speed']:6.1f} {r['stopped']:8.3f} {r['queue']:6d}"
        )
    print(f"capacity {max(flows):.0f} cars/h at density {densities[np.argmax(flows)]}")
