"""Grain sizes from a noisy micrograph of a powder: clean, threshold, label, measure."""

import numpy as np

SIZE = 400
N_GRAINS = 120
MICRONS_PER_PIXEL = 0.8
MIN_AREA = 20


def make_micrograph(rng):
    image = np.full((SIZE, SIZE), 60.0)
    for _ in range(N_GRAINS):
        cy, cx = rng.uniform(0, SIZE, 2)
        a = rng.lognormal(2.1, 0.35)
        b = a * rng.uniform(0.6, 1.0)
        top, bottom = max(int(cy - b), 0), min(int(cy + b) + 1, SIZE)
        left, right = max(int(cx - a), 0), min(int(cx + a) + 1, SIZE)
        y, x = np.arange(top, bottom)[:, None], np.arange(left, right)
        inside = ((x - cx) / a) ** 2 + ((y - cy) / b) ** 2 <= 1
        image[top:bottom, left:right][inside] = rng.uniform(150, 200)
    image += rng.normal(0, 18, image.shape)
    dust = rng.random(image.shape)
    image[dust < 0.02] = 0
    image[dust > 0.98] = 255
    return np.clip(image, 0, 255).astype(np.uint8)


def middle(a, b, c):
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def median_filter(image):
    """The 3 x 3 median, from sorted columns of three."""
    padded = np.pad(image, 1, mode="edge")
    a, b, c = padded[:-2], padded[1:-1], padded[2:]
    low, mid, high = (
        np.minimum(np.minimum(a, b), c),
        middle(a, b, c),
        np.maximum(np.maximum(a, b), c),
    )
    return middle(
        np.maximum(np.maximum(low[:, :-2], low[:, 1:-1]), low[:, 2:]),
        middle(mid[:, :-2], mid[:, 1:-1], mid[:, 2:]),
        np.minimum(np.minimum(high[:, :-2], high[:, 1:-1]), high[:, 2:]),
    )


def otsu_threshold(image):
    hist = np.bincount(image.ravel(), minlength=256)
    weight, moment = hist.cumsum(), (np.arange(256) * hist).cumsum()
    w0, w1 = weight[:-1], weight[-1] - weight[:-1]
    m0, m1 = moment[:-1] / np.maximum(w0, 1), (moment[-1] - moment[:-1]) / np.maximum(w1, 1)
    return np.argmax(w0 * w1 * (m0 - m1) ** 2) + 1


def label_regions(mask):
    """Label horizontal runs by union-find. Returns each set pixel's row, column and label."""
    stride = mask.shape[1] + 1
    flat = np.pad(mask, ((0, 0), (1, 0))).ravel()
    starts, stops = np.flatnonzero(np.diff(flat, prepend=False, append=False)).reshape(-1, 2).T
    first = stops.searchsorted(starts - stride, side="right").tolist()
    last = starts.searchsorted(stops - stride).tolist()
    parent = list(range(len(starts)))
    for run in range(len(parent)):
        root = run
        for other in range(first[run], last[run]):
            while parent[other] != other:
                other = parent[other]
            parent[max(root, other)] = min(root, other)
            root = min(root, other)
    count = 0
    for run, above in enumerate(parent):  # a parent always precedes its children
        parent[run] = count if above == run else parent[above]
        count += above == run
    rows, cols = np.divmod(np.flatnonzero(flat), stride)
    return rows, cols - 1, np.repeat(parent, stops - starts), count


def measure_grains(rows, cols, labels):
    area = np.bincount(labels)
    border = (np.minimum(rows, cols) == 0) | (np.maximum(rows, cols) == SIZE - 1)
    keep = (area >= MIN_AREA) & (np.bincount(labels, border) == 0)
    y, x = (v - (np.bincount(labels, v) / area)[labels] for v in (rows, cols))
    yy, xx, xy = (np.bincount(labels, v)[keep] for v in (y * y, x * x, x * y))
    spread = np.hypot(yy - xx, 2 * xy)
    aspect = np.sqrt((yy + xx + spread) / (yy + xx - spread))
    return 2 * np.sqrt(area[keep] / np.pi) * MICRONS_PER_PIXEL, aspect


def main():
    image = median_filter(make_micrograph(np.random.default_rng(5)))
    threshold = otsu_threshold(image)
    mask = image >= threshold
    rows, cols, labels, count = label_regions(mask)
    diameter, aspect = measure_grains(rows, cols, labels)

    d10, d50, d90 = np.interp([10, 50, 90], np.linspace(0, 100, len(diameter)), np.sort(diameter))
    print(f"threshold {threshold}, coverage {100 * mask.mean():.2f} %")
    print(f"{count} regions, {len(diameter)} whole grains")
    print(f"D10 {d10:.2f}, D50 {d50:.2f}, D90 {d90:.2f} microns")
    print(f"mean aspect ratio {aspect.mean():.3f}")


if __name__ == "__main__":
    main()
