"""Finite volumes with Rusanov fluxes. The state is U = (h, hu, hv)."""

import numpy as np

G = 9.81


def apply_walls(U):
    U[:, 0, :] = U[:, 1, :]
    U[:, -1, :] = U[:, -2, :]
    U[:, :, 0] = U[:, :, 1]
    U[:, :, -1] = U[:, :, -2]
    U[1, 0, :] *= -1
    U[1, -1, :] *= -1
    U[2, :, 0] *= -1
    U[2, :, -1] *= -1


def flux_x(U):
    h, hu, hv = U
    return np.array([hu, hu**2 / h + 0.5 * G * h**2, hu * hv / h])


def flux_y(U):
    h, hu, hv = U
    return np.array([hv, hu * hv / h, hv**2 / h + 0.5 * G * h**2])


def wave_speed(U, axis):
    return np.abs(U[axis + 1] / U[0]) + np.sqrt(G * U[0])


def stable_dt(U, dx, cfl):
    return cfl * dx / max(wave_speed(U, 0).max(), wave_speed(U, 1).max())


def rusanov(left, right, flux, axis):
    a = np.maximum(wave_speed(left, axis), wave_speed(right, axis))
    return 0.5 * (flux(left) + flux(right)) - 0.5 * a * (right - left)


def step(U, dx, dt, manning):
    Fx = rusanov(U[:, :-1, 1:-1], U[:, 1:, 1:-1], flux_x, 0)
    Fy = rusanov(U[:, 1:-1, :-1], U[:, 1:-1, 1:], flux_y, 1)
    new = U.copy()
    new[:, 1:-1, 1:-1] -= dt / dx * (np.diff(Fx, axis=1) + np.diff(Fy, axis=2))

    # bed friction, semi-implicit
    h, hu, hv = new
    speed = np.sqrt(hu**2 + hv**2) / h
    new[1:] /= 1 + dt * G * manning**2 * speed / h ** (4 / 3)
    return new


def energy(U, dx):
    h, hu, hv = U[:, 1:-1, 1:-1]
    return np.sum(0.5 * (hu**2 + hv**2) / h + 0.5 * G * h**2) * dx**2
