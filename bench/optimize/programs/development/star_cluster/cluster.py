from dataclasses import dataclass

import numpy as np


@dataclass
class Cluster:
    pos: np.ndarray
    vel: np.ndarray
    mass: np.ndarray

    def kinetic_energy(self):
        return 0.5 * np.sum(self.mass * np.sum(self.vel**2, axis=1))

    def half_mass_radius(self):
        centre = np.average(self.pos, axis=0, weights=self.mass)
        r = np.linalg.norm(self.pos - centre, axis=1)
        order = np.argsort(r)
        enclosed = np.cumsum(self.mass[order])
        return r[order][np.searchsorted(enclosed, 0.5 * enclosed[-1])]


def make_cluster(n, seed):
    rng = np.random.default_rng(seed)
    mass = rng.lognormal(0.0, 0.5, n)
    return Cluster(rng.normal(0, 0.6, (n, 3)), rng.normal(0, 0.15, (n, 3)), mass / mass.sum())
