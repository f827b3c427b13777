"""Monte Carlo localisation, tuned: fused Numba kernels and one exponential per particle."""

import numpy as np
from numba import njit

N_PARTICLES = 5000
N_STEPS = 700
DT = 0.5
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
        dx, dy = (beacons - self.pose[:2]).T
        distance = np.hypot(dx, dy)
        near = np.flatnonzero(distance < SENSOR_RANGE)
        noise = self.rng.standard_normal((len(near), 2))
        bearing = np.arctan2(dy[near], dx[near]) - self.pose[2] + BEARING_SD * noise[:, 1]
        return np.column_stack([near, distance[near] + RANGE_SD * noise[:, 0], bearing])


# Taylor coefficients of atan(t) / t: exact to double precision for |t| < 0.25.
ATAN = tuple((-1) ** k / (2 * k + 1) for k in range(12, -1, -1))


@njit(cache=True, error_model="numpy", fastmath={"contract", "reassoc", "arcp"})
def advance(state, weights, rng, speed, turn_rate, observations, beacons):
    n = len(weights)
    x, y, heading = state[0], state[1], state[2]
    cos, sin, cost, tangent = np.empty(n), np.empty(n), np.zeros(n), np.empty(n)
    for i in range(n):
        tangent[i] = speed + SPEED_SD * rng.standard_normal()
    for i in range(n):
        heading[i] += (turn_rate + TURN_SD * rng.standard_normal()) * DT
    for i in range(n):
        h = heading[i]
        c, s = np.cos(h), np.sin(h)
        cos[i], sin[i] = c, s
        x[i] += tangent[i] * DT * c
        y[i] += tangent[i] * DT * s

    for k in range(len(observations)):
        index, distance, bearing = int(observations[k, 0]), observations[k, 1], observations[k, 2]
        bx, by = beacons[index, 0], beacons[index, 1]
        cb, sb = np.cos(bearing), np.sin(bearing)
        wide = 0
        for i in range(n):
            dx, dy = bx - x[i], by - y[i]
            ux, uy = cos[i] * cb - sin[i] * sb, sin[i] * cb + cos[i] * sb
            r = np.sqrt(dx * dx + dy * dy)
            t = (dx * uy - dy * ux) / (r + dx * ux + dy * uy)  # tan(bearing error / 2)
            tangent[i] = t
            cost[i] += ((distance - r) / RANGE_SD) ** 2
        for i in range(n):
            t = tangent[i]
            series = 0.0
            for j in range(13):
                series = series * (t * t) + ATAN[j]
            small = abs(t) < 0.25
            cost[i] += (2 * t * series / BEARING_SD) ** 2 if small else 0.0
            wide += not small
        if wide:
            for i in range(n):
                if abs(tangent[i]) >= 0.25:
                    cost[i] += (2 * np.arctan(tangent[i]) / BEARING_SD) ** 2

    constant = (2 * np.pi * RANGE_SD * BEARING_SD) ** -float(len(observations))
    total = 0.0
    for i in range(n):
        weights[i] = weights[i] * constant * np.exp(-0.5 * cost[i]) + 1e-300
        total += weights[i]
    mx = my = ms = mc = squares = 0.0
    for i in range(n):
        w = weights[i] / total
        weights[i] = w
        mx += w * x[i]
        my += w * y[i]
        ms += w * sin[i]
        mc += w * cos[i]
        squares += w * w

    resample = 1 / squares < n / 2
    if resample:
        old = state.copy()
        u = rng.random()
        j, cumulative = 0, weights[0]
        for i in range(n):
            while cumulative < (u + i) / n and j < n - 1:
                j += 1
                cumulative += weights[j]
            x[i], y[i], heading[i] = old[0, j], old[1, j], old[2, j]
        weights[:] = 1 / n
    return mx, my, np.arctan2(ms, mc), resample


def main():
    rng = np.random.default_rng(3)
    beacons = make_beacons(30, rng)
    robot = Robot(50.0, 20.0, 0.0, rng)
    state = rng.normal(robot.pose, [2.0, 2.0, 0.3], (N_PARTICLES, 3)).T.copy()
    weights = np.full(N_PARTICLES, 1 / N_PARTICLES)
    resamples = 0

    position_errors = []
    heading_errors = []
    sightings = 0
    for step in range(N_STEPS):
        speed = 1.5
        turn_rate = 0.05 + 0.04 * np.sin(step * DT / 10)
        robot.move(speed, turn_rate, DT)
        observations = robot.sense(beacons)
        sightings += len(observations)

        x, y, heading, resampled = advance(
            state, weights, rng, speed, turn_rate, observations, beacons
        )
        resamples += resampled
        position_errors.append(np.hypot(x - robot.pose[0], y - robot.pose[1]))
        heading_errors.append(abs(wrap_angle(heading - robot.pose[2])))

    print(f"Beacons seen per step: {sightings / N_STEPS:.1f}")
    print(f"Resampled {resamples} times in {N_STEPS} steps")
    print(f"Position RMSE: {np.sqrt(np.mean(np.square(position_errors))):.3f} m")
    print(f"Largest position error: {max(position_errors):.2f} m")
    print(f"Mean heading error: {np.degrees(np.mean(heading_errors)):.2f} deg")
    print(f"Final estimate: ({x:.2f}, {y:.2f}), true ({robot.pose[0]:.2f}, {robot.pose[1]:.2f})")


if __name__ == "__main__":
    main()
