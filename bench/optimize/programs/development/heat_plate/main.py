# Transient heat conduction in an aluminium plate with a steel insert, heated by a laser spot.
import numpy as np

L = 0.2  # side of the plate, m
n = 300
dx = L / (n - 1)
nsteps = 1000
T_air = 293.0
cooling = 0.02  # Newton cooling rate, 1/s

x = np.linspace(0, L, n)
X, Y = np.meshgrid(x, x)

alpha = np.full((n, n), 9.7e-5)
alpha[(X - 0.12) ** 2 + (Y - 0.1) ** 2 < 0.03**2] = 1.2e-5
laser = 400.0 * np.exp(-((X - 0.06) ** 2 + (Y - 0.1) ** 2) / (2 * 0.008**2))

dt = 0.2 * dx**2 / alpha.max()
T = np.ones((n, n)) * T_air

for step in range(1, nsteps + 1):
    Tn = T.copy()
    d2x = (Tn[1:-1, 2:] - 2 * Tn[1:-1, 1:-1] + Tn[1:-1, :-2]) / dx**2
    d2y = (Tn[2:, 1:-1] - 2 * Tn[1:-1, 1:-1] + Tn[:-2, 1:-1]) / dx**2
    T[1:-1, 1:-1] = Tn[1:-1, 1:-1] + dt * (
        alpha[1:-1, 1:-1] * (d2x + d2y) + laser[1:-1, 1:-1] - cooling * (Tn[1:-1, 1:-1] - T_air)
    )

    # left edge is clamped to a heat sink, the others are insulated
    T[:, 0] = T_air
    T[:, -1] = T[:, -2]
    T[0, :] = T[1, :]
    T[-1, :] = T[-2, :]

    change = np.abs(T - Tn).max()
    if step % 200 == 0:
        print(f"t = {step * dt:6.3f} s   Tmax = {T.max():8.3f} K   change = {change:.3e}")

print(f"mean temperature: {T.mean():.4f} K")
print(f"area above 350 K: {np.sum(T > 350) * dx**2 * 1e4:.2f} cm^2")
