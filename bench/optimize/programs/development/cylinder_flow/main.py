# Flow past a cylinder with the D2Q9 lattice Boltzmann method (BGK collisions).
import numpy as np

nx, ny = 240, 80
tau = 0.6
u0 = 0.08
steps = 480

cx = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
cy = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
weights = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)
opposite = [0, 3, 4, 1, 2, 7, 8, 5, 6]

X, Y = np.meshgrid(range(nx), range(ny))
solid = (X - nx / 4) ** 2 + (Y - ny / 2 - 1) ** 2 < (ny / 8) ** 2

f = np.ones((ny, nx, 9)) * weights * (1 + 3 * cx * u0)

for it in range(1, steps + 1):
    # streaming
    for i in range(9):
        f[:, :, i] = np.roll(f[:, :, i], (cy[i], cx[i]), axis=(0, 1))
    bounced = f[solid][:, opposite]

    rho = np.sum(f, axis=2)
    ux = np.sum(f * cx, axis=2) / rho
    uy = np.sum(f * cy, axis=2) / rho

    # collision
    feq = np.zeros(f.shape)
    for i in range(9):
        cu = cx[i] * ux + cy[i] * uy
        feq[:, :, i] = rho * weights[i] * (1 + 3 * cu + 4.5 * cu**2 - 1.5 * (ux**2 + uy**2))
    f += -(f - feq) / tau
    f[solid] = bounced

    if it % 120 == 0:
        speed = np.sqrt(ux**2 + uy**2)[~solid]
        print(f"iteration {it}: mean speed {speed.mean():.6f}, max speed {speed.max():.6f}")

print(f"density range: {rho[~solid].min():.5f} to {rho[~solid].max():.5f}")
