"""Grain sizes from a noisy micrograph of a powder: clean, threshold, label, measure."""

from collections import deque

import numpy as np

SIZE = 400
N_GRAINS = 120
MICRONS_PER_PIXEL = 0.8
MIN_AREA = 20


def make_micrograph(rng):
    y, x = np.mgrid[:SIZE, :SIZE]
    image = np.full((SIZE, SIZE), 60.0)
    for _ in range(N_GRAINS):
        cy, cx = rng.uniform(0, SIZE, 2)
        a = rng.lognormal(2.1, 0.35)
        b = a * rng.uniform(0.6, 1.0)
        image[((x - cx) / a) ** 2 + ((y - cy) / b) ** 2 <= 1] = rng.uniform(150, 200)
    image += rng.normal(0, 18, image.shape)
    dust = rng.random(image.shape)
    image[dust < 0.02] = 0
    image[dust > 0.98] = 255
    return np.clip(image, 0, 255).astype(np.uint8)


def median_filter(image, size=3):
    padded = np.pad(image, size // 2, mode="edge")
    out = np.zeros_like(image)
    for i in range(image.shape[0]):
        for j in range(image.shape[1]):
            out[i, j] = np.median(padded[i : i + size, j : j + size])
    return out


def otsu_threshold(image):
    hist, _ = np.histogram(image, bins=256, range=(0, 256))
    levels = np.arange(256)
    best_t, best_variance = 0, 0.0
    for t in range(1, 256):
        w0, w1 = hist[:t].sum(), hist[t:].sum()
        if w0 == 0 or w1 == 0:
            continue
        m0 = (levels[:t] * hist[:t]).sum() / w0
        m1 = (levels[t:] * hist[t:]).sum() / w1
        variance = w0 * w1 * (m0 - m1) ** 2
        if variance > best_variance:
            best_t, best_variance = t, variance
    return best_t


def label_regions(mask):
    height, width = mask.shape
    labels = np.zeros(mask.shape, dtype=int)
    count = 0
    for i in range(height):
        for j in range(width):
            if not mask[i, j] or labels[i, j]:
                continue
            count += 1
            labels[i, j] = count
            queue = deque([(i, j)])
            while queue:
                r, c = queue.popleft()
                for nr, nc in ((r - 1, c), (r + 1, c), (r, c - 1), (r, c + 1)):
                    if 0 <= nr < height and 0 <= nc < width and mask[nr, nc] and not labels[nr, nc]:
                        labels[nr, nc] = count
                        queue.append((nr, nc))
    return labels, count


def measure_grains(labels, count):
    grains = []
    for k in range(1, count + 1):
        rows, cols = np.where(labels == k)
        on_border = min(rows.min(), cols.min()) == 0 or max(rows.max(), cols.max()) == SIZE - 1
        if len(rows) < MIN_AREA or on_border:
            continue
        minor, major = np.linalg.eigvalsh(np.cov(rows, cols))
        diameter = 2 * np.sqrt(len(rows) / np.pi) * MICRONS_PER_PIXEL
        grains.append({"diameter": diameter, "aspect": np.sqrt(major / minor)})
    return grains


def main():
    image = median_filter(make_micrograph(np.random.default_rng(5)))
    threshold = otsu_threshold(image)
    mask = image >= threshold
    labels, count = label_regions(mask)
    grains = measure_grains(labels, count)

    d10, d50, d90 = np.percentile([g["diameter"] for g in grains], [10, 50, 90])
    print(f"threshold {threshold}, coverage {100 * mask.mean():.2f} %")
    print(f"{count} regions, {len(grains)} whole grains")
    print(f"D10 {d10:.2f}, D50 {d50:.2f}, D90 {d90:.2f} microns")
    print(f"mean aspect ratio {np.mean([g['aspect'] for g in grains]):.3f}")


if __name__ == "__main__":
    main()
