"""Sweeps on Python lists, with a table of probabilities and random numbers drawn in bulk."""

import numpy as np

SIZE = 24
WARMUP = 50
SWEEPS = 160


def simulate(T):
    draws = np.random.default_rng(1).random((WARMUP + SWEEPS) * SIZE**2)
    draw = iter(memoryview(draws)).__next__
    chance = np.exp(-2.0 * np.arange(5) / T).tolist()
    spins = [[1] * SIZE for _ in range(SIZE)]
    sites = [
        (spins[i], spins[i - 1], spins[(i + 1) % SIZE], j, (j - 1) % SIZE, (j + 1) % SIZE)
        for i in range(SIZE)
        for j in range(SIZE)
    ]
    energy, total = -2 * SIZE**2, SIZE**2
    E, M = [], []
    for _ in range(WARMUP + SWEEPS):
        for row, up, down, j, left, right in sites:
            s = row[j]
            aligned = s * (up[j] + down[j] + row[left] + row[right])
            if aligned <= 0 or draw() < chance[aligned]:
                row[j] = -s
                energy += 2 * aligned
                total -= 2 * s
        E.append(energy / SIZE**2)
        M.append(abs(total) / SIZE**2)
    return E[WARMUP:], M[WARMUP:]


print("   T      <E>     <|M|>      C")
for T in [1.8, 2.2, 2.4, 3.0]:
    E, M = simulate(T)
    C = np.var(E) * SIZE**2 / T**2
    print(f"{T:5.2f}  {np.mean(E):8.4f}  {np.mean(M):7.4f}  {C:7.3f}")
