"""One plane per direction; moments and equilibrium are small matrix products into buffers."""

import numpy as np

nx, ny = 240, 80
tau = 0.6
u0 = 0.08
steps = 480

cx = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1])
cy = np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
weights = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)
opposite = np.array([0, 3, 4, 1, 2, 7, 8, 5, 6])
X, Y = np.meshgrid(range(nx), range(ny))
solid = ((X - nx / 4) ** 2 + (Y - ny / 2 - 1) ** 2 < (ny / 8) ** 2).ravel()
cells = np.flatnonzero(solid)


def wrapped(shift):
    """Pairs of target and source slices that roll an axis by `shift`."""
    if shift == 0:
        return [(slice(None), slice(None))]
    return [(slice(shift, None), slice(None, -shift)), (slice(None, shift), slice(-shift, None))]


# Rows 0-8 hold the streamed populations, and the rest the moments that equilibrium needs.
state = np.empty((15, ny * nx))
rho, jx, jy, xx, xy, yy = state[9:]
f = np.outer(weights * (1 + 3 * cx * u0), np.ones(ny * nx))
copies = [
    (state[i].reshape(ny, nx)[ty, tx], f[i].reshape(ny, nx)[sy, sx])
    for i in range(9)
    for ty, sy in wrapped(cy[i])
    for tx, sx in wrapped(cx[i])
]
moments = np.array([np.ones(9), cx, cy])
terms = [np.ones(9), 3 * cx, 3 * cy, 4.5 * cx**2 - 1.5, 9 * cx * cy, 4.5 * cy**2 - 1.5]
collide = np.hstack([(1 - 1 / tau) * np.eye(9), (np.array(terms) * weights / tau).T])
ux, uy = np.empty((2, ny * nx))

for it in range(1, steps + 1):
    for target, source in copies:
        target[...] = source
    np.matmul(moments, state[:9], out=state[9:12])
    np.divide(jx, rho, out=ux)
    np.divide(jy, rho, out=uy)
    np.multiply(jx, ux, out=xx)
    np.multiply(jx, uy, out=xy)
    np.multiply(jy, uy, out=yy)
    np.matmul(collide, state, out=f)
    f[:, cells] = state[opposite[:, None], cells]
    if it % 120 == 0:
        speed = np.sqrt(ux**2 + uy**2)[~solid]
        print(f"iteration {it}: mean speed {speed.mean():.6f}, max speed {speed.max():.6f}")

print(f"density range: {rho[~solid].min():.5f} to {rho[~solid].max():.5f}")
