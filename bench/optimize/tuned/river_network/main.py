"""River network, tuned: flooding, routing and stream order in one Numba kernel."""

import numpy as np
from numba import njit

SIZE = 540
CELL = 30.0  # metres
CHANNEL_CELLS = 100


def fractal_terrain(size, relief, rng):
    """Power-law filtered noise on a plane that dips to the south."""
    k = np.hypot(*np.meshgrid(np.fft.rfftfreq(size), np.fft.fftfreq(size)))
    k[0, 0] = np.inf
    surface = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(size, size))) / k**1.9)
    surface = (surface - surface.min()) / np.ptp(surface)
    tilt = np.linspace(1, 0, size)[:, None]
    return relief * (0.4 * surface + 0.6 * tilt)


def slope(dem, cell):
    dz_dy, dz_dx = np.gradient(dem, cell)
    return np.hypot(dz_dx, dz_dy)


@njit(inline="always")
def push(keys, items, size, key, item):
    while size > 0 and keys[(size - 1) >> 1] > key:
        parent = (size - 1) >> 1
        keys[size], items[size] = keys[parent], items[parent]
        size = parent
    keys[size], items[size] = key, item


@njit(cache=True, error_model="numpy")
def route(dem, edge):
    """Cells leave the flood's heap lowest first, which also orders the accumulation."""
    n = len(dem)
    offsets = (-SIZE - 1, -SIZE, -SIZE + 1, -1, 1, SIZE - 1, SIZE, SIZE + 1)
    root = 2**0.5
    lengths = (root, 1.0, root, 1.0, 1.0, root, 1.0, root)
    filled, visited = dem.copy(), edge.copy()
    keys, items, sequence = np.empty(n), np.empty(n, np.int32), np.empty(n, np.int32)
    size = 0
    for cell in range(n):
        if edge[cell]:
            push(keys, items, size, filled[cell], cell)
            size += 1
    for k in range(n):
        level, cell = keys[0], items[0]
        sequence[k] = cell
        size -= 1
        hole, child = 0, 1
        while child < size:
            child += keys[child + 1] < keys[child]
            keys[hole], items[hole] = keys[child], items[child]
            hole, child = child, 2 * child + 1
        if hole != size:
            push(keys, items, hole, keys[size], items[size])
        for offset in offsets:
            other = cell + offset  # a step off the side lands on a visited edge cell
            if 0 <= other < n and not visited[other]:
                visited[other] = True
                filled[other] = max(filled[other], level + 1e-4)
                push(keys, items, size, filled[other], other)
                size += 1

    receiver = np.full(n, -1, np.int32)
    for cell in range(n):
        if not edge[cell]:
            steepest, best = 0.0, -1
            for k in range(8):
                drop = (filled[cell] - filled[cell + offsets[k]]) / lengths[k]
                if drop > steepest:
                    steepest, best = drop, cell + offsets[k]
            receiver[cell] = best

    cells = np.ones(n, np.int32)
    order, top, ties = np.zeros(n, np.int8), np.zeros(n, np.int8), np.zeros(n, np.int8)
    for cell in sequence[::-1]:
        below = receiver[cell]
        if cells[cell] >= CHANNEL_CELLS:
            order[cell] = max(top[cell], 1) + (ties[cell] > 1)
            if below >= 0 and order[cell] > top[below]:
                top[below], ties[below] = order[cell], 1
            elif below >= 0 and order[cell] == top[below]:
                ties[below] += 1
        if below >= 0:
            cells[below] += cells[cell]
    return filled, cells, order


def main():
    dem = fractal_terrain(SIZE, relief=600.0, rng=np.random.default_rng(17))
    edge = np.ones(dem.shape, dtype=bool)
    edge[1:-1, 1:-1] = False
    filled, cells, order = (a.reshape(dem.shape) for a in route(dem.ravel(), edge.ravel()))
    depth = filled - dem
    print(f"Lakes cover {np.mean(depth > 0.1):.1%} of the map, deepest {depth.max():.1f} m")

    row, col = np.unravel_index(cells.argmax(), cells.shape)
    print(f"Largest basin: {cells.max() * CELL**2 / 1e6:.2f} km2, outlet at ({row}, {col})")

    channels = cells >= CHANNEL_CELLS
    print(f"Drainage density: {channels.mean() / CELL * 1000:.2f} km/km2")
    gradient = slope(filled, CELL)
    for k in range(1, order.max() + 1):
        reach = order == k
        length = reach.sum() * CELL / 1000
        print(f"  order {k}: {length:6.1f} km, mean slope {gradient[reach].mean():.3f}")

    wetness = np.log(cells * CELL / np.maximum(gradient, 0.001))
    print(f"Wetness index: mean {wetness.mean():.2f}, 95th pct {np.percentile(wetness, 95):.2f}")


if __name__ == "__main__":
    main()
