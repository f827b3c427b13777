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


class Stepper:
    """Steps the flattened grid in place. What lands in the ghost cells is overwritten later."""

    def __init__(self, U):
        self.n = U.shape[1]
        self.state = U.reshape(3, -1)
        self.work = np.zeros((10, U[0].size))
        self.seed = np.empty(U[0].size, dtype=np.float32)

    def stable_dt(self, dx, cfl):
        """Also finds the wave speeds and momentum fluxes, once for each cell."""
        h, hu, hv = self.state
        ax, ay, fxx, fxy, fyy, c, pressure = self.work[:7]
        np.multiply(h, G, out=c)
        np.multiply(c, h, out=pressure)
        pressure *= 0.5
        np.sqrt(c, out=c)
        np.divide(hu, h, out=ax)
        np.multiply(hv, ax, out=fxy)
        np.divide(hv, h, out=ay)
        for a, q, flux in ((ax, hu, fxx), (ay, hv, fyy)):
            np.multiply(q, a, out=flux)
            flux += pressure
            np.abs(a, out=a)
            a += c
        return cfl * dx / self.work[:2].max()

    def step(self, dx, dt, manning):
        n = self.n
        h, hu, hv = self.state
        ax, ay, fxx, fxy, fyy, face_x, face_y, Fx, Fy, change = self.work
        face_x = np.maximum(ax[:-n], ax[n:], out=face_x[:-n])
        face_y = np.maximum(ay[:-1], ay[1:], out=face_y[:-1])
        change = change[n:-n]
        for q, fx, fy in ((h, hu, hv), (hu, fxx, fxy), (hv, fxy, fyy)):
            for F, flux, a, shift in ((Fx[:-n], fx, face_x, n), (Fy[:-1], fy, face_y, 1)):
                np.subtract(q[:-shift], q[shift:], out=F)
                F *= a
                F += flux[:-shift]
                F += flux[shift:]
            np.subtract(Fx[: -2 * n], Fx[n:-n], out=change)
            change += Fy[n - 1 : -n - 1]
            change -= Fy[n:-n]
            change *= 0.5 * dt / dx
            q[n:-n] += change
        self.friction(dt * G * manning**2)

    def friction(self, strength):
        h, hu, hv = self.state
        y, factor, drag = self.work[7:]

        # A rough y = h ** (-1 / 3) has the error e = h y^3 - 1, and h ** (-7 / 3) is then
        # y^7 (1 - 7 e / 3), which leaves the damping right to double precision.
        self.seed[:] = h
        np.log(self.seed, out=self.seed)
        self.seed *= -1 / 3
        y[:] = np.exp(self.seed, out=self.seed)
        np.square(y, out=factor)
        factor *= y
        y *= factor
        y *= factor
        factor *= h
        factor *= -7 / 3 * strength
        factor += 10 / 3 * strength
        factor *= y

        np.square(hu, out=drag)
        drag += np.square(hv, out=y)
        np.sqrt(drag, out=drag)
        drag *= factor
        drag += 1
        hu /= drag
        hv /= drag


def energy(U, dx):
    h, hu, hv = U[:, 1:-1, 1:-1]
    return np.sum(0.5 * (hu**2 + hv**2) / h + 0.5 * G * h**2) * dx**2
