"""Separable filters on shifted slices; only pixels above the threshold are thinned."""

import numpy as np

SIZE = 360


def separable(image, down, across):
    padded = np.pad(image, len(down) // 2, mode="edge")
    rows = sum(w * padded[k : k + SIZE] for k, w in enumerate(down) if w)
    return sum(w * rows[:, k : k + SIZE] for k, w in enumerate(across) if w)


rng = np.random.default_rng(11)
image = np.full((SIZE, SIZE), 0.2)
for _ in range(60):
    cy, cx = rng.uniform(0, SIZE, 2)
    radius = rng.uniform(8, 22)
    box = tuple(slice(max(int(c) - 23, 0), min(int(c) + 24, SIZE)) for c in (cy, cx))
    yy, xx = np.ogrid[box]
    image[box][(yy - cy) ** 2 + (xx - cx) ** 2 < radius**2] += rng.uniform(0.2, 0.5)
image += rng.normal(0, 0.05, image.shape)

bell = np.exp(-(np.arange(-3, 4) ** 2) / (2 * 1.4**2))
bell /= bell.sum()
smooth = separable(image, bell, bell)
gx = separable(smooth, [1, 2, 1], [-1, 0, 1])
gy = separable(smooth, [-1, 0, 1], [1, 2, 1])
magnitude = np.sqrt(gx * gx + gy * gy)

i, j = np.argwhere(magnitude[1:-1, 1:-1] > 0.2).T + 1
sector = np.digitize(np.degrees(np.arctan2(gy[i, j], gx[i, j])) % 180, [22.5, 67.5, 112.5, 157.5])
di, dj = np.array([[0, 1, 1, 1, 0], [1, 1, 0, -1, 1]])[:, sector]
strength = magnitude[i, j]
edges = strength[(strength >= magnitude[i - di, j - dj]) & (strength >= magnitude[i + di, j + dj])]

print(f"noise removed (rms): {np.std(image - smooth):.5f}")
print(f"strongest gradient: {magnitude.max():.4f}")
print(f"edge pixels: {edges.size}, mean strength {edges.mean():.4f}")
