"""Nagel-Schreckenberg traffic on a ring road with road works: flow against density."""

import numpy as np

ROAD_CELLS = 1000  # 7.5 m each
V_MAX = 5
WORKS = (600, 650)
V_WORKS = 2
P_DAWDLE = 0.15
P_SLOW_START = 0.45
WARM_UP = 300
STEPS = 700


class Road:
    def __init__(self, density, rng):
        self.rng = rng
        self.n_cars = round(density * ROAD_CELLS)
        self.position = np.sort(rng.choice(ROAD_CELLS, self.n_cars, replace=False))
        self.speed = np.zeros(self.n_cars, dtype=int)
        self.passed = 0

    def speed_limit(self, cell):
        if WORKS[0] <= cell < WORKS[1]:
            return V_WORKS
        return V_MAX

    def gap(self, i):
        ahead = (i + 1) % self.n_cars
        return (self.position[ahead] - self.position[i] - 1) % ROAD_CELLS

    def step(self):
        for i in range(self.n_cars):
            p = P_SLOW_START if self.speed[i] == 0 else P_DAWDLE
            v = min(self.speed[i] + 1, self.speed_limit(self.position[i]))
            v = min(v, self.gap(i))
            if v > 0 and self.rng.random() < p:
                v -= 1
            self.speed[i] = v

        for i in range(self.n_cars):
            self.position[i] += self.speed[i]
            if self.position[i] >= ROAD_CELLS:
                self.position[i] -= ROAD_CELLS
                self.passed += 1

    def longest_queue(self):
        longest = current = 0
        for v in self.speed:
            if v == 0:
                current += 1
                longest = max(longest, current)
            else:
                current = 0
        return longest


def measure(density, seed):
    road = Road(density, np.random.default_rng(seed))
    for _ in range(WARM_UP):
        road.step()
    road.passed = 0

    speeds, stopped, queues = [], [], []
    for _ in range(STEPS):
        road.step()
        speeds.append(road.speed.mean())
        stopped.append(np.mean(road.speed == 0))
        queues.append(road.longest_queue())
    return {
        "flow": road.passed / STEPS * 3600,
        "speed": np.mean(speeds) * 7.5 * 3.6,
        "stopped": np.mean(stopped),
        "queue": max(queues),
    }


if __name__ == "__main__":
    densities = [0.04, 0.08, 0.12, 0.16, 0.2, 0.3, 0.4]
    flows = []
    print("density  cars/h   km/h  stopped  longest queue")
    for k, density in enumerate(densities):
        r = measure(density, seed=100 + k)
        flows.append(r["flow"])
        print(
            f"{density:7.2f} {r['flow']:7.0f} {r['speed']:6.1f} {r['stopped']:8.3f} {r['queue']:6d}"
        )
    print(f"capacity {max(flows):.0f} cars/h at density {densities[np.argmax(flows)]}")
