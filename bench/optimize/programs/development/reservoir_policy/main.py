"""Best release policy for a hydropower reservoir, by backward dynamic programming."""

import numpy as np

config = {
    "weeks": 52,
    "capacity": 70,
    "max_release": 24,
    "inflows": [0, 3, 6, 9, 12, 16, 20, 26],
    "discount": 0.998,
}


def inflow_probabilities(week, inflows):
    expected = 10 + 7 * np.sin(2 * np.pi * week / 52)
    p = np.exp(-0.5 * ((np.array(inflows) - expected) / 5) ** 2)
    return p / p.sum()


def revenue(week, level, release, capacity):
    price = 40 + 15 * np.cos(2 * np.pi * week / 52)
    head = 0.6 + 0.4 * level / capacity
    return price * head * release**0.9


def solve(cfg):
    weeks, capacity = cfg["weeks"], cfg["capacity"]
    value = np.zeros((weeks + 1, capacity + 1))
    value[weeks] = 30.0 * np.arange(capacity + 1)
    policy = np.zeros((weeks, capacity + 1), dtype=int)

    for week in range(weeks - 1, -1, -1):
        probs = inflow_probabilities(week, cfg["inflows"])
        for level in range(capacity + 1):
            best = -np.inf
            for release in range(min(level, cfg["max_release"]) + 1):
                future = 0.0
                for k, inflow in enumerate(cfg["inflows"]):
                    next_level = min(level - release + inflow, capacity)
                    future += probs[k] * value[week + 1, next_level]
                total = revenue(week, level, release, capacity) + cfg["discount"] * future
                if total > best:
                    best = total
                    policy[week, level] = release
            value[week, level] = best
    return value, policy


def main():
    for turbine in (12, 24, 36, 48):
        value, policy = solve({**config, "max_release": turbine})
        half = config["capacity"] // 2
        print(f"turbine {turbine}: value {value[0, half]:.2f}, mean release {policy.mean():.3f}")


if __name__ == "__main__":
    main()
