"""The simulated floor, robot and sensor."""

import numpy as np

FLOOR_SIZE = 100.0
SENSOR_RANGE = 25.0
SPEED_SD = 0.15
TURN_SD = 0.03
RANGE_SD = 0.8
BEARING_SD = 0.08


def wrap_angle(angle):
    return (angle + np.pi) % (2 * np.pi) - np.pi


def make_beacons(n, rng):
    return rng.uniform(0, FLOOR_SIZE, (n, 2))


class Robot:
    def __init__(self, x, y, heading, rng):
        self.pose = np.array([x, y, heading])
        self.rng = rng

    def move(self, speed, turn_rate, dt):
        speed += self.rng.normal(0, SPEED_SD)
        turn_rate += self.rng.normal(0, TURN_SD)
        self.pose[2] = wrap_angle(self.pose[2] + turn_rate * dt)
        self.pose[0] += speed * dt * np.cos(self.pose[2])
        self.pose[1] += speed * dt * np.sin(self.pose[2])

    def sense(self, beacons):
        """Noisy (beacon index, range, bearing) for each beacon within reach."""
        observations = []
        for index, beacon in enumerate(beacons):
            dx, dy = beacon - self.pose[:2]
            distance = np.hypot(dx, dy)
            if distance < SENSOR_RANGE:
                distance += self.rng.normal(0, RANGE_SD)
                bearing = np.arctan2(dy, dx) - self.pose[2] + self.rng.normal(0, BEARING_SD)
                observations.append((index, distance, wrap_angle(bearing)))
        return observations
