"""Cold collapse of a star cluster, by direct summation and leapfrog."""

import numpy as np
from cluster import make_cluster
from gravity import accelerations, potential_energy

N_STARS = 320
DT = 0.005
N_STEPS = 100


def leapfrog(stars, acc, dt):
    stars.vel += 0.5 * dt * acc
    stars.pos += dt * stars.vel
    acc = accelerations(stars.pos, stars.mass)
    stars.vel += 0.5 * dt * acc
    return acc


def main():
    stars = make_cluster(N_STARS, seed=7)
    acc = accelerations(stars.pos, stars.mass)
    energies = []
    for step in range(1, N_STEPS + 1):
        acc = leapfrog(stars, acc, DT)
        energies.append(stars.kinetic_energy() + potential_energy(stars.pos, stars.mass))
        if step % 25 == 0:
            print(f"step {step}: E = {energies[-1]:.6f}, r_half = {stars.half_mass_radius():.4f}")
    print(f"energy spread: {np.ptp(energies):.2e}")


if __name__ == "__main__":
    main()
