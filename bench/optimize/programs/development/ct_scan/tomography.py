import numpy as np
from scipy import ndimage


def radon(image, angles):
    return np.array([ndimage.rotate(image, a, reshape=False, order=1).sum(axis=0) for a in angles])


def ramp_filter(sinogram):
    n = sinogram.shape[1]
    ramp = np.abs(np.fft.fftfreq(2 * n))
    return np.real(np.fft.ifft(np.fft.fft(sinogram, 2 * n, axis=1) * ramp, axis=1))[:, :n]


def back_project(sinogram, angles):
    n = sinogram.shape[1]
    detector = np.arange(n) - (n - 1) / 2
    x, y = np.meshgrid(detector, detector)
    image = np.zeros((n, n))
    for projection, theta in zip(sinogram, np.radians(angles), strict=True):
        s = x * np.cos(theta) + y * np.sin(theta)
        image += np.interp(s, detector, projection, left=0, right=0)
    return image * np.pi / len(angles)
