"""FDTD lens, tuned: in-place updates of flat arrays, in strips that stay in the cache."""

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

# A zero coefficient keeps the boundary values at zero, so whole rows can be updated.
hx_coef, hy_coef = h_coef.copy(), h_coef
hx_coef[:, -1] = hy_coef[-1] = 0
e_coef[[0, -1]] = e_coef[:, [0, -1]] = 0
fields = np.zeros((3, nx + 2, ny))
Ez, Hx, Hy = fields[:, 1:-1]
ez, hx, hy = fields.reshape(3, -1)
rows = 50
scratch = np.empty(rows * ny)
strips = []
for i in range(0, nx, rows):
    a, b = (i + 1) * ny, (i + rows + 1) * ny
    coefficients = [c[i : i + rows].ravel() for c in (decay, hx_coef, hy_coef, e_coef)]
    strips.append(
        (
            i,
            ez[a:b],
            ez[a + 1 : b + 1],
            ez[a + ny : b + ny],
            hx[a:b],
            hx[a - 1 : b - 1],
            hy[a:b],
            hy[a - ny : b - ny],
            *coefficients,
        )
    )

n_steps = periods * steps_per_period
n_averaged = averaged_periods * steps_per_period
half = steps_per_period // 2
folded = np.zeros((half, nx, ny))
for n in range(n_steps):
    for i, e, e_right, e_below, p, p_left, q, q_above, d, cp, cq, ce in strips:
        if i > source_i + n:
            break
        np.subtract(e_right, e, out=scratch)
        scratch *= cp
        p *= d
        p -= scratch
        np.subtract(e_below, e, out=scratch)
        scratch *= cq
        q *= d
        q += scratch
        np.subtract(q, q_above, out=scratch)
        scratch -= p
        scratch += p_left
        scratch *= ce
        e *= d
        e += scratch

    phase = 2 * np.pi * frequency * n * dt
    ramp = 1 - np.exp(-((n / (3 * steps_per_period)) ** 2))
    Ez[source_i, :] += ramp * np.sin(phase) * profile

    if n >= n_steps - n_averaged:
        if n % steps_per_period < half:
            folded[n % half] += Ez
        else:
            folded[n % half] -= Ez

    if (n + 1) % (10 * steps_per_period) == 0:
        energy = 0.5 * np.sum(eps0 * eps_r * Ez**2 + mu0 * (Hx**2 + Hy**2)) * dx**2
        print(f"t = {(n + 1) * dt * 1e9:.1f} ns: stored energy {energy * 1e12:.4f} pJ/m")

angles = np.pi * np.arange(half) / half
phasor = np.tensordot([np.cos(angles), np.sin(angles)], folded, axes=1)
intensity = np.sum((2 * phasor / n_averaged) ** 2, axis=0)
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
