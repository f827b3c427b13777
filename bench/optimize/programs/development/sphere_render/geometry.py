from dataclasses import dataclass

import numpy as np


def dot(a, b):
    return np.sum(a * b, axis=-1)


def normalize(v):
    return v / np.linalg.norm(v, axis=-1, keepdims=True)


@dataclass
class Sphere:
    center: np.ndarray
    radius: float
    color: np.ndarray

    def intersect(self, origins, directions):
        """Distance along each ray to the sphere, or infinity for a miss."""
        oc = origins - self.center
        b = dot(oc, directions)
        disc = b**2 - (dot(oc, oc) - self.radius**2)
        t = -b - np.sqrt(np.maximum(disc, 0))
        return np.where((disc > 0) & (t > 1e-6), t, np.inf)
