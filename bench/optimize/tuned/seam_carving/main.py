"""Seam carving, tuned: row-wise recurrence and energy updated only beside the seam."""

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


def energy_at(image, y, x):
    rows, cols = image.shape

    def pixels(i, j):
        return image[i % rows, j % cols].view(np.uint8).reshape(*x.shape, 4).astype(np.int32)

    dx = pixels(y, x + 1) - pixels(y, x - 1)
    dy = pixels(y + 1, x) - pixels(y - 1, x)
    return np.sqrt((dx * dx + dy * dy).sum(axis=2))


def main():
    rgb, mask = make_picture(np.random.default_rng(8))
    balloon_pixels = mask.sum()
    image = np.dstack([rgb, np.zeros_like(rgb[..., 0])]).view(np.uint32)[..., 0]
    energy = energy_at(image, *np.mgrid[:HEIGHT, :WIDTH])
    print(f"Original: {WIDTH} x {HEIGHT}, mean energy {energy.mean():.2f}")

    cost = np.full((HEIGHT, WIDTH + 2), np.inf)
    views = [
        (cost[i - 1, :-2], cost[i - 1, 1:-1], cost[i - 1, 2:], cost[i, 1:-1])
        for i in range(1, HEIGHT)
    ]
    best = np.empty(WIDTH)
    y = np.arange(HEIGHT)[:, None]
    for n in range(1, SEAMS + 1):
        cols = WIDTH - n + 1
        cost[:, 1 : cols + 1] = energy
        cost[:, cols + 1] = np.inf
        for left, middle, right, row in views:
            np.minimum(left, middle, out=best)
            np.minimum(best, right, out=best)
            row += best
        j = int(cost[-1].argmin())
        total = cost[-1, j]
        path = [j]
        for i in range(HEIGHT - 2, -1, -1):
            a, b, c = cost[i, j - 1 : j + 2].tolist()
            if c < a and c < b:
                j += 1
            elif a < b:
                j -= 1
            path.append(j)
        seam = np.array(path[::-1])[:, None] - 1
        keep = np.arange(cols) != seam
        image, mask, energy = (a[keep].reshape(HEIGHT, -1) for a in (image, mask, energy))
        x = (seam + np.arange(-2, 2)) % (cols - 1)
        energy[y, x] = energy_at(image, y, x)
        # The first and last rows are neighbours, and their seam positions are unrelated.
        ends, x = np.meshgrid([0, HEIGHT - 1], np.arange(cols - 1))
        energy[ends, x] = energy_at(image, ends, x)
        if n % 15 == 0:
            print(f"  seam {n:3d}: cost {total:.1f}, starts at column {seam[0, 0]}")

    height, width = mask.shape
    print(f"Carved: {width} x {height}, mean energy {energy.mean():.2f}")
    print(f"Balloon area kept: {mask.sum() / balloon_pixels:.1%} (rescaling: {width / WIDTH:.1%})")


if __name__ == "__main__":
    main()
