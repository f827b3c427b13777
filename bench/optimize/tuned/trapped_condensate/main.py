# Ground state of a 2D Bose-Einstein condensate in a harmonic trap with a speckle potential.
# Solves the Gross-Pitaevskii equation by split-step propagation in imaginary time.
# Units: hbar = m = omega_x = 1.

import numpy as np

np.random.seed(21)

N = 128
L = 20.0
dt = 0.004
n_steps = 500
omega_y = 1.4
couplings = [50, 200, 500]

dx = L / N
x = np.arange(N) * dx - L / 2
X, Y = np.meshgrid(x, x)
k = 2 * np.pi * np.fft.fftfreq(N, d=dx)
KX, KY = np.meshgrid(k, k)
K2 = KX**2 + KY**2

# laser speckle: random phases behind a circular aperture
aperture = K2 < 2.0**2
field = np.fft.ifft2(aperture * np.exp(2j * np.pi * np.random.rand(N, N)))
speckle = np.abs(field) ** 2
V = 0.5 * (X**2 + omega_y**2 * Y**2) + 0.8 * speckle / speckle.mean()

# The wave function stays real, and the kinetic step is one circulant matrix along each axis.
kinetic = np.fft.ifft(np.exp(-0.5 * dt * k**2)).real[np.arange(N)[:, None] - np.arange(N)]
trap = np.exp(-0.5 * dt * V)


def half_step(psi, scratch, factor, strength):
    np.multiply(psi, psi, out=scratch)
    scratch *= strength
    np.exp(scratch, out=scratch)
    psi *= scratch
    psi *= factor


def support(profile):
    inside = np.flatnonzero(profile > 1e-17 * profile.max())
    return slice(inside[0], inside[-1] + 1)


def relax(psi, g, steps):
    """Propagate the rectangle outside which the density is lost in rounding."""
    density = psi**2
    rows, cols = support(density.max(axis=1)), support(density.max(axis=0))
    part, factor = psi[rows, cols].copy(), trap[rows, cols].copy()
    along_y, along_x = kinetic[rows, rows].copy(), kinetic[cols, cols].copy()
    scratch = np.empty_like(part)
    for _ in range(steps):
        half_step(part, scratch, factor, -0.5 * dt * g)
        np.dot(along_y, part, out=scratch)
        np.dot(scratch, along_x, out=part)
        half_step(part, scratch, factor, -0.5 * dt * g)
        part *= 1 / (np.sqrt(np.vdot(part, part)) * dx)
    psi[:] = 0
    psi[rows, cols] = part


print("    g   energy       mu    mu_TF  width x  width y  peak density")
for g in couplings:
    psi = np.exp(-(X**2 + Y**2) / 8)
    psi /= np.sqrt(np.sum(np.abs(psi) ** 2) * dx**2)

    for done in range(0, n_steps, 20):
        relax(psi, g, min(20, n_steps - done))

    density = np.abs(psi) ** 2
    E_kin = 0.5 * np.sum(K2 * np.abs(np.fft.fft2(psi)) ** 2) * dx**2 / N**2
    E_pot = np.sum(V * density) * dx**2
    E_int = 0.5 * g * np.sum(density**2) * dx**2
    mu = E_kin + E_pot + 2 * E_int
    mu_tf = np.sqrt(g * omega_y / np.pi)  # Thomas-Fermi, without the speckle

    x_mean = np.sum(X * density) * dx**2
    y_mean = np.sum(Y * density) * dx**2
    width_x = np.sqrt(np.sum((X - x_mean) ** 2 * density) * dx**2)
    width_y = np.sqrt(np.sum((Y - y_mean) ** 2 * density) * dx**2)
    print(
        f"{g:5d} {E_kin + E_pot + E_int:8.4f} {mu:8.4f} {mu_tf:8.4f} "
        f"{width_x:8.4f} {width_y:8.4f} {density.max():10.5f}"
    )
