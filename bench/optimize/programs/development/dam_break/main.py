"""A circular dam collapses in a square basin: when does the wave reach each gauge?"""

import numpy as np
from shallow_water import apply_walls, energy, stable_dt, step

config = {
    "cells": 200,
    "length": 100.0,  # m
    "dam_centre": (35.0, 45.0),
    "dam_radius": 12.0,
    "depth_inside": 4.0,
    "depth_outside": 1.0,
    "manning": 0.02,
    "cfl": 0.4,
    "t_end": 20.0,  # s
}
gauges = {"pier": (60.0, 45.0), "slipway": (85.0, 80.0), "corner": (5.0, 5.0)}


def initial_state(cfg, rng):
    n = cfg["cells"]
    dx = cfg["length"] / n
    x = (np.arange(n + 2) - 0.5) * dx  # one ghost cell on each side
    X, Y = np.meshgrid(x, x, indexing="ij")
    r = np.sqrt((X - cfg["dam_centre"][0]) ** 2 + (Y - cfg["dam_centre"][1]) ** 2)
    U = np.zeros((3, n + 2, n + 2))
    U[0] = np.where(r < cfg["dam_radius"], cfg["depth_inside"], cfg["depth_outside"])
    U[0] += 0.002 * rng.standard_normal(X.shape)  # ripples
    return U, dx


def main():
    rng = np.random.default_rng(3)
    U, dx = initial_state(config, rng)
    volume0 = U[0, 1:-1, 1:-1].sum() * dx**2
    energy0 = energy(U, dx)

    t = 0.0
    times = []
    records = {name: [] for name in gauges}
    while t < config["t_end"]:
        apply_walls(U)
        dt = min(stable_dt(U, dx, config["cfl"]), config["t_end"] - t)
        U = step(U, dx, dt, config["manning"])
        t += dt
        times.append(t)
        for name, (gx, gy) in gauges.items():
            records[name].append(U[0, int(gx / dx) + 1, int(gy / dx) + 1])

    volume = U[0, 1:-1, 1:-1].sum() * dx**2
    print(f"{len(times)} steps to t = {t:.1f} s")
    print(f"volume {volume0:.2f} -> {volume:.2f} m^3")
    print(f"energy left: {100 * energy(U, dx) / energy0:.2f} %")
    for name, record in records.items():
        depth = np.array(record)
        arrival = times[np.argmax(depth > 1.05 * config["depth_outside"])]
        print(f"{name:8s} arrival {arrival:6.2f} s, peak depth {depth.max():.3f} m")


if __name__ == "__main__":
    main()
