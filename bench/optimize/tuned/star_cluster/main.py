"""Distances and forces by matrix products; one inverse distance serves force and energy."""

import numpy as np

N_STARS = 320
DT = 0.005
N_STEPS = 100
SOFTENING = 0.05

rng = np.random.default_rng(7)
mass = rng.lognormal(0.0, 0.5, N_STARS)
mass /= mass.sum()
pos = rng.normal(0, 0.6, (N_STARS, 3))
vel = rng.normal(0, 0.15, (N_STARS, 3))
ones = np.ones(N_STARS)
squared = np.empty((N_STARS, N_STARS))
inverse = np.empty_like(squared)


def gravity():
    norms = np.einsum("ij,ij->i", pos, pos) + SOFTENING**2 / 2
    np.matmul(
        np.column_stack([pos, norms, ones]), np.vstack([-2 * pos.T, ones, norms]), out=squared
    )
    np.sqrt(squared, out=inverse)
    np.reciprocal(inverse, out=inverse)
    np.fill_diagonal(inverse, 0)
    potential = -0.5 * mass @ (inverse @ mass)
    np.divide(inverse, squared, out=inverse)
    pull = inverse @ np.column_stack([pos * mass[:, None], mass])
    return pull[:, :3] - pos * pull[:, 3:], potential


def half_mass_radius():
    r = np.linalg.norm(pos - np.average(pos, axis=0, weights=mass), axis=1)
    order = np.argsort(r)
    enclosed = np.cumsum(mass[order])
    return r[order][np.searchsorted(enclosed, 0.5 * enclosed[-1])]


acc, _ = gravity()
energies = []
for step in range(1, N_STEPS + 1):
    vel += 0.5 * DT * acc
    pos += DT * vel
    acc, potential = gravity()
    vel += 0.5 * DT * acc
    energies.append(0.5 * np.sum(mass @ vel**2) + potential)
    if step % 25 == 0:
        print(f"step {step}: E = {energies[-1]:.6f}, r_half = {half_mass_radius():.4f}")
print(f"energy spread: {np.ptp(energies):.2e}")
