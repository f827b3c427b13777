import numpy as np


def gaussian_kernel(size, sigma):
    ax = np.arange(size) - size // 2
    kernel = np.exp(-(ax[:, None] ** 2 + ax[None, :] ** 2) / (2 * sigma**2))
    return kernel / kernel.sum()


def convolve(image, kernel):
    kh, kw = kernel.shape
    padded = np.pad(image, ((kh // 2, kh // 2), (kw // 2, kw // 2)), mode="edge")
    output = np.zeros_like(image)
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            output[y, x] = np.sum(padded[y : y + kh, x : x + kw] * kernel)
    return output


def sobel(image):
    kx = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]])
    gx = convolve(image, kx)
    gy = convolve(image, kx.T)
    return np.hypot(gx, gy), np.degrees(np.arctan2(gy, gx)) % 180


def non_max_suppression(mag, angle):
    rows, cols = mag.shape
    out = np.zeros((rows, cols))
    for i in range(1, rows - 1):
        for j in range(1, cols - 1):
            if angle[i, j] < 22.5 or angle[i, j] >= 157.5:
                p, q = mag[i, j - 1], mag[i, j + 1]
            elif angle[i, j] < 67.5:
                p, q = mag[i - 1, j - 1], mag[i + 1, j + 1]
            elif angle[i, j] < 112.5:
                p, q = mag[i - 1, j], mag[i + 1, j]
            else:
                p, q = mag[i - 1, j + 1], mag[i + 1, j - 1]
            if mag[i, j] >= p and mag[i, j] >= q:
                out[i, j] = mag[i, j]
    return out
