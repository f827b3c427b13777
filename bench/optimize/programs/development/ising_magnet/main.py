# 2D Ising model with the Metropolis algorithm (statistical physics, problem set 4)
import numpy as np


class IsingLattice:
    def __init__(self, size, temperature, J=1.0, seed=0):
        self.size = size
        self.T = temperature
        self.J = J
        self.rng = np.random.default_rng(seed)
        self.spins = np.ones((size, size), dtype=int)

    def neighbour_sum(self, i, j):
        n = self.size
        s = self.spins
        return s[(i + 1) % n, j] + s[(i - 1) % n, j] + s[i, (j + 1) % n] + s[i, (j - 1) % n]

    def sweep(self):
        for i in range(self.size):
            for j in range(self.size):
                dE = 2 * self.J * self.spins[i, j] * self.neighbour_sum(i, j)
                if dE <= 0 or self.rng.random() < np.exp(-dE / self.T):
                    self.spins[i, j] *= -1

    def energy(self):
        s = self.spins
        return -self.J * np.sum(s * (np.roll(s, 1, axis=0) + np.roll(s, 1, axis=1))) / s.size

    def magnetisation(self):
        return abs(self.spins.mean())


SIZE = 24
WARMUP = 50
SWEEPS = 160

print("   T      <E>     <|M|>      C")
for T in [1.8, 2.2, 2.4, 3.0]:
    lattice = IsingLattice(SIZE, T, seed=1)
    E, M = [], []
    for sweep in range(WARMUP + SWEEPS):
        lattice.sweep()
        if sweep >= WARMUP:
            E.append(lattice.energy())
            M.append(lattice.magnetisation())
    C = np.var(E) * SIZE**2 / T**2
    print(f"{T:5.2f}  {np.mean(E):8.4f}  {np.mean(M):7.4f}  {C:7.3f}")
