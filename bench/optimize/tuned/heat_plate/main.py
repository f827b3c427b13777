"""In-place updates on the flattened grid; the change is found only when it is printed."""

import numpy as np

L = 0.2
n = 300
dx = L / (n - 1)
nsteps = 1000
T_air = 293.0
cooling = 0.02

x = np.linspace(0, L, n)
X, Y = np.meshgrid(x, x)
alpha = np.full((n, n), 9.7e-5)
alpha[(X - 0.12) ** 2 + (Y - 0.1) ** 2 < 0.03**2] = 1.2e-5
laser = 400.0 * np.exp(-((X - 0.06) ** 2 + (Y - 0.1) ** 2) / (2 * 0.008**2))
dt = 0.2 * dx**2 / alpha.max()
T = np.full((n, n), T_air)
flat = T.ravel()
inner = flat[n:-n]
diffusion = (alpha * dt / dx**2).ravel()[n:-n]
keep = 1 - dt * cooling - 4 * diffusion
source = (dt * (laser + cooling * T_air)).ravel()[n:-n]
around = np.empty_like(inner)

for step in range(1, nsteps + 1):
    if step % 200 == 0:
        old = T.copy()
    np.add(flat[n - 1 : -n - 1], flat[n + 1 : -n + 1], out=around)
    around += flat[: -2 * n]
    around += flat[2 * n :]
    around *= diffusion
    around += source
    inner *= keep
    inner += around
    T[:, 0] = T_air
    T[:, -1] = T[:, -2]
    T[0, :] = T[1, :]
    T[-1, :] = T[-2, :]
    if step % 200 == 0:
        change = np.abs(T - old).max()
        print(f"t = {step * dt:6.3f} s   Tmax = {T.max():8.3f} K   change = {change:.3e}")

print(f"mean temperature: {T.mean():.4f} K")
print(f"area above 350 K: {np.sum(T > 350) * dx**2 * 1e4:.2f} cm^2")
