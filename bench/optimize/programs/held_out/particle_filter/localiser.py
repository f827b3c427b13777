"""Sampling-importance-resampling filter over (x, y, heading)."""

import numpy as np
from world import BEARING_SD, RANGE_SD, SPEED_SD, TURN_SD, wrap_angle


def gaussian(error, sd):
    return np.exp(-0.5 * (error / sd) ** 2) / (sd * np.sqrt(2 * np.pi))


class ParticleFilter:
    def __init__(self, n, guess, beacons, rng):
        self.n = n
        self.beacons = beacons
        self.rng = rng
        self.particles = rng.normal(guess, [2.0, 2.0, 0.3], (n, 3))
        self.weights = np.full(n, 1 / n)
        self.n_resamples = 0

    def predict(self, speed, turn_rate, dt):
        v = self.rng.normal(speed, SPEED_SD, self.n)
        omega = self.rng.normal(turn_rate, TURN_SD, self.n)
        self.particles[:, 2] = wrap_angle(self.particles[:, 2] + omega * dt)
        self.particles[:, 0] += v * dt * np.cos(self.particles[:, 2])
        self.particles[:, 1] += v * dt * np.sin(self.particles[:, 2])

    def update(self, observations):
        for index, distance, bearing in observations:
            offset = self.beacons[index] - self.particles[:, :2]
            expected_range = np.linalg.norm(offset, axis=1)
            expected_bearing = np.arctan2(offset[:, 1], offset[:, 0]) - self.particles[:, 2]
            self.weights *= gaussian(distance - expected_range, RANGE_SD)
            self.weights *= gaussian(wrap_angle(bearing - expected_bearing), BEARING_SD)
        self.weights += 1e-300
        self.weights /= self.weights.sum()

    def effective_size(self):
        return 1 / np.sum(self.weights**2)

    def resample(self):
        """Systematic resampling."""
        positions = (self.rng.random() + np.arange(self.n)) / self.n
        cumulative = np.cumsum(self.weights)
        cumulative[-1] = 1.0
        self.particles = self.particles[np.searchsorted(cumulative, positions)]
        self.weights = np.full(self.n, 1 / self.n)
        self.n_resamples += 1

    def estimate(self):
        x, y = np.average(self.particles[:, :2], weights=self.weights, axis=0)
        sin = np.sum(self.weights * np.sin(self.particles[:, 2]))
        cos = np.sum(self.weights * np.cos(self.particles[:, 2]))
        return x, y, np.arctan2(sin, cos)
