"""Extract the river network of a synthetic elevation model and describe it."""

import numpy as np
from routing import accumulate, fill_depressions, flow_directions, strahler_order
from terrain import fractal_terrain, slope

SIZE = 540
CELL = 30.0  # metres
CHANNEL_CELLS = 100


def main():
    dem = fractal_terrain(SIZE, relief=600.0, rng=np.random.default_rng(17))
    filled = fill_depressions(dem)
    depth = filled - dem
    print(f"Lakes cover {np.mean(depth > 0.1):.1%} of the map, deepest {depth.max():.1f} m")

    receiver = flow_directions(filled)
    cells = accumulate(filled, receiver)
    row, col = np.unravel_index(cells.argmax(), cells.shape)
    print(f"Largest basin: {cells.max() * CELL**2 / 1e6:.2f} km2, outlet at ({row}, {col})")

    channels = cells >= CHANNEL_CELLS
    order = strahler_order(filled, receiver, channels)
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
