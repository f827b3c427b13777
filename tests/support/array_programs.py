"""Ordinary array code for the kernel rule, and code that is written to break it.

`CALLS` gives each function's usual arguments. The tests import this file as it is and as patched.
"""

import numpy as np

GRAVITY = 9.81


def burgers(u, v, dt, dx):
    old = u.copy()
    centre = u[1:-1, 1:-1]
    # The right side reads neighbours of the very cells that are written.
    centre -= dt / dx * v[1:-1, 1:-1] * (u[1:-1, 2:] - u[:-2, 1:-1])
    u[0, :] = u[1, :]
    u[:, -1] = 0
    return np.abs(u - old).max()


def laplacian(field, spacing=1.0):
    around = np.roll(field, 1, 0) + np.roll(field, -1, 0) + np.roll(field, (1, 0), (1, 0))
    return (around + np.roll(field, -1, axis=1) - 4 * field) / spacing**2


def gray_scott(u, v, feed):
    reaction = u * v * v
    u += 0.16 * laplacian(u) - reaction + feed * (1 - u)
    v += 0.08 * laplacian(v, spacing=2.0) + reaction - feed * v


def pull(pos, mass):
    diff = pos[None, :, :] - pos[:, np.newaxis]
    dist = np.linalg.norm(diff, axis=2)
    np.fill_diagonal(dist, np.inf)
    return GRAVITY * np.sum(mass[None, :, None] * diff / dist[..., None] ** 3, axis=1)


def nearest(points, centres):
    distances = ((points[:, None] - centres) ** 2).sum(axis=-1)
    return distances.argmin(axis=1), distances.min(axis=1)


def softmax(logits, temperature):
    weights = np.exp((logits - logits.max(axis=1, keepdims=True)) / temperature)
    return weights / weights.sum(axis=1, keepdims=True)


def escape(z, c, counts):
    alive = np.abs(z) < 1
    z[alive] = z[alive] ** 2 + c[alive]
    counts[alive] += 1
    counts[z * np.conj(z) > 2] += 5
    counts[~alive & (counts > 100)] = 0


def life(board):
    count = sum(np.roll(board, shift, 1) for shift in (-1, 0, 1) if shift)
    for axis, weight in enumerate([100, 3]):
        count += np.flip(board, axis) * weight
    return np.where(
        (count == 44) | (board > 200), board - 7 * np.sign(board), np.clip(count, 3, 90)
    )


class Adam:
    def __init__(self, moment):
        self.moments, self.square = [moment], np.ones_like(moment)
        self.settings, self.steps, self.decay = {"rate": 0.01}, 0, None

    @property
    def rate(self):
        return self.settings["rate"] / self.steps

    def update(self, weights, gradient):
        self.moments[0] = 0.9 * self.moments[0] + 0.1 * gradient
        self.steps += 1
        self.square = 0.99 * self.square + 0.01 * gradient**2
        if self.decay:
            weights *= self.decay
        unbiased = self.moments[0] / (1 - 0.9**self.steps)
        weights -= self.rate * unbiased / (np.sqrt(self.square) + 1e-8)


def adam(optimizer, weights, gradient):
    for _ in range(20):
        optimizer.update(weights, gradient)


def walk(prices, mix, seed):
    rng, log = np.random.default_rng(seed), []
    drift = 0.5 * prices + np.dot(prices, mix)
    noise = rng.normal(size=prices.shape)
    moved = drift * (1 + 0.1 * noise) + rng.random(prices.shape)
    log.append(float(np.mean(moved * moved)))
    return log, rng.random()


def decay(y):
    return -0.5 * y * y


def growth(y):
    return 2.0 * y + 1


def midpoint(slope, y, h):
    k1 = slope(y)
    k2 = slope(y + h / 2 * k1)
    return y + h * k2


def sweep(u, start, stop):
    u[start + 1 : stop] = 0.5 * (u[start : stop - 1] + u[start + 1 : stop])
    u[1:-1:2] += u[:-2:2] * u[2::2]


def phases(angles, weights):
    pull = np.sin(angles[:, None] - angles[None]) * weights
    return pull.sum(axis=1), np.cos(angles).max()


def trellis(best, moves, seen, t):
    before, now = best[t - 1], best[t]
    now[:] = np.max(before[:, None] + moves, axis=0)
    now += moves[:, seen[t]]
    return before, now.sum()


def advect(field, speed, cells):
    x = np.clip(np.arange(field.shape[1]) - speed, 0, 9)
    left = x.astype(int)
    return (1 - (x - left)) * field[cells[:, None], left] + (x - left) * field[0, left + 1]


SHIFTS, WEIGHTS, OPPOSITE = np.array([0, 1, -1, 2, -2]), np.linspace(1, 2, 5), [0, 2, 1, 4, 3]


def lattice(f, solid, shifts, opposite):
    for i, shift in enumerate(shifts):
        f[:, :, i] = np.roll(f[:, :, i], shift, axis=1)
    bounced = f[solid][:, opposite]
    density = f.sum(axis=2)
    for i, weight in enumerate(WEIGHTS):
        f[..., i] += 0.1 * (weight * density - f[..., i])
    f[solid, :] = bounced
    f[0, :, [1, 2]] = f[1, :, [2, 1]]


def paths(noise, start, shift):
    prices = np.tile(start, (len(noise), 1)) * np.cumprod(1 + np.roll(noise, shift, 1) / 7, axis=1)
    return (np.maximum.accumulate(prices, axis=0) - prices).std(axis=1, ddof=1)


def neurons(v, drive, labels):
    fired = np.where(v > 0.5)
    v[fired] = drive[fired] * 0.1
    v[range(len(labels)), labels] -= 1
    np.add.at(drive, labels, v * v)
    return np.divide(v, drive, out=np.zeros_like(v), where=drive > 0.5).argmax()


def affinities(points, squares):
    near = 1 / (1 + (squares + np.dot(points, points.T)).T * 2)
    return near, np.sum(near * near, axis=0)


def project(x, y, grid, values):
    return np.interp(x * 14 - y, grid, values, left=-1) * y


def rays(b, c, normals):
    hit = b > c
    near = np.sqrt(b[hit] - c[hit])
    same = near
    near -= 0.4
    near[near < 0] = np.inf
    normals[hit] /= np.linalg.norm(normals[hit], axis=-1)[:, None]
    c[hit] = same
    np.putmask(b, b < 0.2, 1)
    np.multiply(b, np.round(b, 2), b)


opening = lambda v, rate=0.1: rate * (v + GRAVITY) / (1 + v * v)  # noqa: E731


def gates(v, m, period):
    m += 0.01 * (opening(v) * (1 - m) - opening(m, rate=2) * m)
    return (9 * v - 4) % period


inner, MIDDLE = np.s_[1:-1, 1:-1], slice(1, -1)


def bounce(state, floor, inner):
    x, v = tuple(each * 0.9 for each in state)
    below = x < floor
    if below.any():
        depth = floor - x[below]
        v[below] *= -depth
    moved = [a[inner] + 0.1 * b[MIDDLE, 2:] for a, b in zip((x, v), state)]  # noqa: B905
    return [each + 1 for each in moved]


def photons(place, alive, draws, turns):
    steps = 1 - 2 * draws
    place[alive] += steps[:, None] * turns
    spent = np.sum(place[alive, 0] * steps)
    alive &= place[..., 1] < 0.9
    return spent


def frames(turns, y, size):
    first, second = np.split(y, 2)
    rows, columns = np.mgrid[: len(y) // 2, :11]
    pooled = (first * rows - second * columns).reshape(-1, size, 11).max(axis=1)
    return pooled, np.trace(turns @ turns, axis1=1, axis2=2), turns[0] @ turns


def grids(count, rows=12, columns=11, dtype=float):
    rng = np.random.default_rng(0)
    scale = 255 if np.dtype(dtype).kind in "iu" else 1
    return [(rng.random((rows, columns)) * scale).astype(dtype) for _ in range(count)]


CALLS = {
    "burgers": lambda: [*grids(2), 0.01, 0.1],
    "gray_scott": lambda: [*grids(2), 0.04],
    "pull": lambda: [*grids(1, 20, 3), grids(1, 20)[0][:, 0].copy()],
    "nearest": lambda: [*grids(1, 20), grids(2, 10)[1]],
    "softmax": lambda: [*grids(1, dtype="float32"), 0.7],
    "escape": lambda: [grids(1)[0] * (1 + 1j), grids(1)[0] * 0.5j, *grids(1, dtype="int32")],
    "life": lambda: grids(1, dtype="uint8"),
    "adam": lambda: [Adam(grids(3)[2]), *grids(2)],
    "walk": lambda: [*grids(2, 11), 5],
    "midpoint": lambda: [decay, *grids(1), 0.1],
    "advect": lambda: [*grids(2), np.arange(12) - 6],
    "trellis": lambda: [*(x % 4 for x in grids(2, 11, dtype="int64")), np.arange(11), 3],
    "phases": lambda: [*grids(1, 12, 3), 0.5],
    "lattice": lambda: [np.dstack(grids(5)), grids(1)[0] > 0.7, SHIFTS.copy(), list(OPPOSITE)],
    "paths": lambda: [*grids(1), np.arange(11.0), 3],
    "neurons": lambda: [*grids(2, 40), np.arange(40) % 7 - 2],
    "affinities": lambda: [*grids(1, 12, 2), *grids(1, 12, 12)],
    "project": lambda: [*grids(2), np.arange(11.0) ** 1.1, np.cos(np.arange(11))],
    "rays": lambda: [*grids(2), np.dstack(grids(3))],
    "gates": lambda: [*grids(2), 1.5],
    "bounce": lambda: [tuple(grids(2)), 0.3, inner],
    "photons": lambda: [
        np.dstack(grids(2)),
        np.arange(132).reshape(12, 11) % 3 > 0,
        np.linspace(0, 1, 88),
        *grids(1, 88, 2),
    ],
    "frames": lambda: [grids(1, 12, 9)[0].reshape(12, 3, 3), *grids(1, 24), 2],
    "sweep": lambda: [np.arange(21.0), 2, 15],
}

if __name__ == "__main__":
    for name, arguments in CALLS.items():
        globals()[name](*arguments())
