import numpy as np

G = 1.0
SOFTENING = 0.05


def accelerations(pos, mass):
    diff = pos[np.newaxis, :, :] - pos[:, np.newaxis, :]
    dist = np.sqrt(np.sum(diff**2, axis=-1) + SOFTENING**2)
    return G * np.sum(mass[np.newaxis, :, np.newaxis] * diff / dist[:, :, np.newaxis] ** 3, axis=1)


def potential_energy(pos, mass):
    diff = pos[np.newaxis, :, :] - pos[:, np.newaxis, :]
    dist = np.sqrt(np.sum(diff**2, axis=-1) + SOFTENING**2)
    return -G * np.sum(np.triu(np.outer(mass, mass) / dist, k=1))
