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

print("    g   energy       mu    mu_TF  width x  width y  peak density")
for g in couplings:
    psi = np.exp(-(X**2 + Y**2) / 8).astype(complex)
    psi /= np.sqrt(np.sum(np.abs(psi) ** 2) * dx**2)

    for _ in range(n_steps):
        psi = psi * np.exp(-0.5 * dt * (V + g * np.abs(psi) ** 2))
        psi_k = np.fft.fft2(psi)
        psi_k = psi_k * np.exp(-0.5 * dt * K2)
        psi = np.fft.ifft2(psi_k)
        psi = psi * np.exp(-0.5 * dt * (V + g * np.abs(psi) ** 2))
        norm = np.sum(np.abs(psi) ** 2) * dx**2
        psi = psi / np.sqrt(norm)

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
