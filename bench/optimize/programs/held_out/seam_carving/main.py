"""Content-aware narrowing of a synthetic landscape picture by seam carving."""

import numpy as np

HEIGHT, WIDTH = 160, 240
SEAMS = 60


def make_picture(rng):
    """Sky, a grassy hill and a few balloons. Also returns a mask of the balloons."""
    y, x = np.mgrid[0:HEIGHT, 0:WIDTH]
    image = np.zeros((HEIGHT, WIDTH, 3))
    image[..., 0] = 90 + 80 * y / HEIGHT
    image[..., 1] = 140 + 60 * y / HEIGHT
    image[..., 2] = 235
    ground = y > HEIGHT * (0.75 + 0.08 * np.sin(x / 30))
    image[ground] = (60, 130, 50)

    mask = np.zeros((HEIGHT, WIDTH), dtype=bool)
    for _ in range(6):
        cy = rng.uniform(0.15, 0.55) * HEIGHT
        cx = rng.uniform(0.1, 0.9) * WIDTH
        radius = rng.uniform(8, 16)
        inside = (y - cy) ** 2 + (x - cx) ** 2 < radius**2
        image[inside] = rng.uniform(30, 220, 3)
        image[inside & (x % 6 < 3)] *= 0.7
        mask |= inside

    image += rng.normal(0, 3, image.shape)
    return np.clip(image, 0, 255).astype(np.uint8), mask


def energy_map(image):
    """Dual-gradient energy, wrapping around at the borders."""
    rgb = image.astype(float)
    dx = np.roll(rgb, -1, axis=1) - np.roll(rgb, 1, axis=1)
    dy = np.roll(rgb, -1, axis=0) - np.roll(rgb, 1, axis=0)
    return np.sqrt(np.sum(dx**2, axis=2) + np.sum(dy**2, axis=2))


def find_seam(energy):
    """Cheapest connected path from the top row to the bottom row."""
    rows, cols = energy.shape
    cost = energy.copy()
    parent = np.zeros((rows, cols), dtype=int)
    for i in range(1, rows):
        for j in range(cols):
            best = j
            if j > 0 and cost[i - 1, j - 1] < cost[i - 1, best]:
                best = j - 1
            if j < cols - 1 and cost[i - 1, j + 1] < cost[i - 1, best]:
                best = j + 1
            parent[i, j] = best
            cost[i, j] += cost[i - 1, best]

    seam = np.zeros(rows, dtype=int)
    seam[-1] = np.argmin(cost[-1])
    for i in range(rows - 1, 0, -1):
        seam[i - 1] = parent[i, seam[i]]
    return seam, cost[-1, seam[-1]]


def remove_seam(array, seam):
    return np.array([np.delete(row, j, axis=0) for row, j in zip(array, seam, strict=True)])


def main():
    image, mask = make_picture(np.random.default_rng(8))
    balloon_pixels = mask.sum()
    print(f"Original: {WIDTH} x {HEIGHT}, mean energy {energy_map(image).mean():.2f}")

    for n in range(1, SEAMS + 1):
        seam, cost = find_seam(energy_map(image))
        image = remove_seam(image, seam)
        mask = remove_seam(mask, seam)
        if n % 15 == 0:
            print(f"  seam {n:3d}: cost {cost:.1f}, starts at column {seam[0]}")

    height, width = mask.shape
    print(f"Carved: {width} x {height}, mean energy {energy_map(image).mean():.2f}")
    print(f"Balloon area kept: {mask.sum() / balloon_pixels:.1%} (rescaling: {width / WIDTH:.1%})")


if __name__ == "__main__":
    main()
