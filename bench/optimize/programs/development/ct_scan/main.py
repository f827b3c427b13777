"""Simulate a CT scan of a phantom and reconstruct it by filtered back-projection."""

import numpy as np
from phantom import make_phantom
from tomography import back_project, radon, ramp_filter

SIZE = 300
N_ANGLES = 270


def main():
    phantom = make_phantom(SIZE)
    angles = np.linspace(0, 180, N_ANGLES, endpoint=False)
    sinogram = radon(phantom, angles)
    print(f"sinogram {sinogram.shape}, peak {sinogram.max():.3f}")

    rng = np.random.default_rng(8)
    for noise in (0.0, 0.5, 2.0):
        measured = sinogram + noise * rng.standard_normal(sinogram.shape)
        image = back_project(ramp_filter(measured), angles)
        print(f"noise {noise}: rms error {np.sqrt(np.mean((image - phantom) ** 2)):.5f}")


if __name__ == "__main__":
    main()
