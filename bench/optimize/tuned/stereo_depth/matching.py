"""Block matching in exact integer sums, one image row of (width, disparities) at a time."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def box(a, window):
    """Sums of `window` consecutive entries along the first axis, by doubling."""
    n = len(a) - window + 1
    total, done, span = None, 0, 1
    while True:
        if window & span:
            total = a[done : done + n] if total is None else total + a[done : done + n]
            done += span
        if done == window:
            return total
        a = a[:-span] + a[span:]
        span *= 2


def shifted_columns(width, window, max_disparity):
    columns = np.pad(np.arange(width), window // 2, mode="symmetric")
    return (columns[:, None] - np.arange(max_disparity)) % width


def window_sums(left, right, combine, dtype, window, max_disparity):
    """Yield the window sums of combine(left, shifted right) for each row."""
    half = window // 2
    columns = shifted_columns(left.shape[1], window, max_disparity)
    left = np.pad(left, half, mode="symmetric").astype(dtype)
    right = np.pad(right, ((half, half), (0, 0)), mode="symmetric").astype(dtype)
    backwards = np.hstack([right[:, 1 - max_disparity :], right])[:, ::-1].copy()
    shifted = sliding_window_view(backwards, max_disparity, axis=1)[:, ::-1]
    ring = np.zeros((window, *columns.shape), dtype)
    total = np.zeros(columns.shape, dtype)
    for i in range(len(left)):
        slot = ring[i % window]
        total -= slot
        slot[half:-half] = shifted[i]
        slot[:half] = slot[2 * half - 1 : half - 1 : -1]
        slot[-half:] = slot[-half - 1 : -2 * half - 1 : -1]
        combine(slot, left[i, :, None])
        total += slot
        if i >= window - 1:
            yield box(total, window)


def absolute_difference(a, b):
    a -= b
    np.abs(a, out=a)


def product(a, b):
    a *= b


def sad_cost(left, right, window, max_disparity):
    return window_sums(left, right, absolute_difference, np.int16, window, max_disparity)


def zncc_cost(left, right, window, max_disparity):
    half, n, width = window // 2, window**2, left.shape[1]
    padded = np.pad(left, half, mode="symmetric").astype(np.int32)
    sum_l, square_l = (box(box(a, window).T, window).T for a in (padded, padded**2))
    var_l = (n * square_l - sum_l**2).astype(float)

    # A window of the right image depends only on x - d, except where an edge reflects it.
    columns = shifted_columns(width, window, max_disparity)
    padded = np.pad(right, ((half, half), (0, 0)), mode="symmetric").astype(np.int32)
    tables = []
    for a in (padded, padded**2):
        tall = box(a, window).T.copy()
        parts = [np.arange(-half, width + half) % width, columns[: 3 * half], columns[-3 * half :]]
        sums = [box(tall[part], window).reshape(-1, len(left)) for part in parts]
        tables.append(np.concatenate(sums).T.copy())
    sum_r, square_r = tables
    var_r = (n * square_r - sum_r**2).astype(float)
    entry = columns[half:-half].copy()
    edges = width + np.arange(2 * half * max_disparity).reshape(2, half, max_disparity)
    entry[:half], entry[-half:] = edges

    floor = 1e-6 * (255.0 * n) ** 4
    for i, cross in enumerate(window_sums(left, right, product, np.int32, window, max_disparity)):
        means = sum_r[i].take(entry, mode="wrap")
        means *= sum_l[i, :, None]
        cross *= n
        means -= cross
        cost = var_r[i].take(entry, mode="wrap")
        cost *= var_l[i, :, None]
        cost += floor
        np.sqrt(cost, out=cost)
        yield np.divide(means, cost, out=cost)  # less the constant 1


def best_disparity(cost_rows, shape, max_disparity):
    """Winner takes all, refined by a parabola through the neighbouring costs."""
    best = np.empty(shape, dtype=int)
    near = np.empty((3, *shape))
    around = np.arange(shape[1]) * max_disparity + np.array([[-1], [0], [1]])
    inner = np.clip(np.arange(max_disparity), 1, max_disparity - 2)
    for i, cost in enumerate(cost_rows):
        best[i] = inner[cost.argmin(axis=1)]
        near[:, i] = cost.take(around + best[i])
    before, centre, after = near
    curvature = np.maximum(before - 2 * centre + after, 1e-9)
    return best + np.clip(0.5 * (before - after) / curvature, -0.5, 0.5)


def median_filter(image, size):
    # Each window is one contiguous run in a strip of `size` rows stored column by column.
    padded = np.pad(image, size // 2, mode="symmetric")
    strips = sliding_window_view(padded, size, axis=0).reshape(len(image), -1)
    windows = sliding_window_view(strips, size**2, axis=1)[:, ::size]
    out = np.empty_like(image)
    for i, row in enumerate(windows):
        out[i] = np.sort(row, axis=1)[:, size**2 // 2]
    return out
