"""Focusing of a 10 GHz plane wave by a plastic lens: 2-D FDTD, TM polarisation."""

import numpy as np

c0 = 299792458.0
mu0 = 4e-7 * np.pi
eps0 = 1 / (mu0 * c0**2)

frequency = 10e9
wavelength = c0 / frequency
dx = wavelength / 20
steps_per_period = 32
dt = 1 / (frequency * steps_per_period)
nx, ny = 300, 220
periods = 30
averaged_periods = 5

x = np.arange(nx) * dx
y = (np.arange(ny) - (ny - 1) / 2) * dx
X, Y = np.meshgrid(x, y, indexing="ij")

# Biconvex lens: the overlap of two discs, with a little scatter in the moulded material
rng = np.random.default_rng(10)
lens_x, curvature, thickness = 0.13, 0.15, 0.07
offset = curvature - thickness / 2
lens = (np.hypot(X - lens_x - offset, Y) < curvature) & (
    np.hypot(X - lens_x + offset, Y) < curvature
)
eps_r = np.ones((nx, ny))
eps_r[lens] = rng.normal(2.3, 0.03, lens.sum())

# Graded absorbing layer, with matched electric and magnetic loss
layer = 30
loss = np.zeros((nx, ny))
for k in range(layer):
    value = 0.25 * ((layer - k) / layer) ** 3
    loss[k, :] += value
    loss[-1 - k, :] += value
    loss[:, k] += value
    loss[:, -1 - k] += value

decay = (1 - loss) / (1 + loss)
e_coef = dt / (eps0 * eps_r * dx) / (1 + loss)
h_coef = dt / (mu0 * dx) / (1 + loss)

source_i = layer + 5
profile = np.exp(-((y / 0.10) ** 8))

Ez = np.zeros((nx, ny))
Hx = np.zeros((nx, ny))
Hy = np.zeros((nx, ny))
phasor = np.zeros((nx, ny), dtype=complex)

n_steps = periods * steps_per_period
n_averaged = averaged_periods * steps_per_period
for n in range(n_steps):
    Hx[:, :-1] = decay[:, :-1] * Hx[:, :-1] - h_coef[:, :-1] * (Ez[:, 1:] - Ez[:, :-1])
    Hy[:-1, :] = decay[:-1, :] * Hy[:-1, :] + h_coef[:-1, :] * (Ez[1:, :] - Ez[:-1, :])

    curl = (Hy[1:-1, 1:-1] - Hy[:-2, 1:-1]) - (Hx[1:-1, 1:-1] - Hx[1:-1, :-2])
    Ez[1:-1, 1:-1] = decay[1:-1, 1:-1] * Ez[1:-1, 1:-1] + e_coef[1:-1, 1:-1] * curl

    phase = 2 * np.pi * frequency * n * dt
    ramp = 1 - np.exp(-((n / (3 * steps_per_period)) ** 2))
    Ez[source_i, :] += ramp * np.sin(phase) * profile

    if n >= n_steps - n_averaged:
        phasor += Ez * np.exp(-1j * phase)

    if (n + 1) % (10 * steps_per_period) == 0:
        energy = 0.5 * np.sum(eps0 * eps_r * Ez**2 + mu0 * (Hx**2 + Hy**2)) * dx**2
        print(f"t = {(n + 1) * dt * 1e9:.1f} ns: stored energy {energy * 1e12:.4f} pJ/m")

intensity = np.abs(2 * phasor / n_averaged) ** 2
axis = intensity[:, ny // 2]
incident = axis[source_i + 5 : source_i + 25].mean()
behind = np.searchsorted(x, lens_x + thickness / 2)
focus = behind + np.argmax(axis[behind:])
cut = intensity[focus]
spot = cut > cut.max() / 2

print(f"Focus {(x[focus] - lens_x) * 1000:.1f} mm behind the centre of the lens")
print(f"Gain at the focus: {10 * np.log10(axis[focus] / incident):.2f} dB")
print(f"Spot width (FWHM): {spot.sum() * dx / wavelength:.2f} wavelengths")
print(f"Share of the focal-plane intensity in the spot: {cut[spot].sum() / cut.sum():.1%}")
