"""Functions for a patch that fit, bin and select, where Numba lacks them or differs."""

STATISTICS = '''
def polynomial_at(coefficients, x):
    """Return np.polyval(coefficients, x)."""
    y = 0.0 * x + coefficients[0]
    for each in coefficients[1:]:
        y = y * x + each
    return y

def fitted_polynomial(x, y, degree):
    """Return np.polyfit(x, y, degree), or raise unless the fit is well conditioned."""
    count = $within(degree, 0, len(x) - 1) + 1
    columns, triangle, scales = $np.ones((count + 1, len(x))), $np.eye(count + 1), $np.ones(count)
    columns[count] = $masked(x, y)
    for k in range(count - 2, -1, -1):
        columns[k] = columns[k + 1] * x
    for k in range(count):
        scales[k] = $inner(columns[k], columns[k])
    for k in range(count):
        square = $within($inner(columns[k], columns[k]), 1e-8 * scales[k], 1e300)
        for j in range(k + 1, count + 1):
            triangle[k, j] = $finite($inner(columns[k], columns[j]) / square)
            columns[j] -= triangle[k, j] * columns[k]
    result = triangle[:count, count].copy()
    for k in range(count - 2, -1, -1):
        result[k] -= $inner(triangle[k, k + 1 : count], result[k + 1 :])
    return result

def covariance(rows):
    """Return np.cov(rows) for two or more rows of two or more numbers."""
    centred, result = rows.copy(), $np.empty(($within(len(rows), 2, $np.inf), len(rows)))
    for i in range(len(rows)):
        centred[i] -= centred[i].mean()
        for j in range(i + 1):
            result[i, j] = result[j, i] = $inner(centred[i], centred[j]) / (rows.shape[1] - 1)
    return result

def correlation(rows):
    """Return np.corrcoef(rows)."""
    result = $covariance(rows)
    deviations = $np.sqrt($positive($np.diag(result)))
    return $np.minimum($np.maximum(result / deviations[:, None] / deviations, -1.0), 1.0)

def trapezoid_sum(y, steps):
    """Return np.trapezoid(y), given the steps between the points."""
    return $np.sum(steps * (y[1:] + y[:-1]) / 2.0)

def slopes(y, step):
    """Return np.gradient(y, step)."""
    result = $np.empty($within(len(y), 2, $np.inf))
    result[1:-1] = (y[2:] - y[:-2]) / (2.0 * step)
    result[0], result[-1] = (y[1] - y[0]) / step, (y[-1] - y[-2]) / step
    return result

def binned(values, edges):
    """Return np.histogram(values, edges)."""
    $positive(edges[1:] - edges[:-1])
    counts = $np.zeros($within(len(edges) - 1, 1, $np.inf), $np.int64)
    for each in $ordered(values):
        if edges[0] <= each <= edges[-1]:
            counts[min($np.searchsorted(edges, each, "right"), len(counts)) - 1] += 1
    return counts, edges

def evenly_binned(values, count, limits):
    """Return np.histogram(values, count, limits)."""
    low, high = limits
    return $binned(values, $evenly_spaced(low, high, count + 1))

def weights_by_value(values, weights, least):
    """Return np.bincount(values, weights, least)."""
    sums = $np.zeros(len($counts_of($not_empty(values), least)))
    for value, weight in zip(values, $masked(values, weights)):
        sums[value] += weight
    return sums

def running_extreme(a, is_greatest):
    """Return np.maximum.accumulate(a) or np.minimum.accumulate(a)."""
    result = a.copy()
    for i in range(1, len(a)):
        last = result[i - 1]
        result[i] = $np.maximum(last, a[i]) if is_greatest else $np.minimum(last, a[i])
    return result

def are_among(values, others):
    """Return np.isin(values, others) for integers."""
    known = set(others)
    return $np.array([each in known for each in values], $np.bool_)

def values_but(values, others):
    """Return np.setdiff1d(values, others) for integers."""
    return $np.unique(values[~$are_among(values, others)])

def symmetric(a):
    """Return the matrix that NumPy's eigvalsh takes one for, by its lower triangle."""
    return $np.tril(a) + $np.conj($np.tril(a, -1).T)

def without_nans(a):
    """Return an array's other items, or raise if there are none."""
    items = a.ravel()
    return $not_empty($selected(items, items == items))

def selected(a, mask):
    """Return a[mask] for vectors. This has no branch for the processor to guess wrong."""
    result, count = $np.empty($masked(a, mask).sum() + 1, a.dtype), $np.uint64(0)
    for i in range(len(a)):
        result[count] = a[i]
        count += $np.uint64(mask[i])
    return result[:-1]

def quick_sum(a):
    """Return the sum of a vector as a float, added in any order."""
    total = 0.0
    for i in range(len(a)):
        total += a[i]
    return total

def quick_mean(a):
    """Return np.mean(a) for a vector."""
    return $quick_sum(a) / len(a)

def least_squares(a, b):
    """Return np.linalg.lstsq(a, b, rcond=None)."""
    x, residuals, rank, values = $np.linalg.lstsq(a, b, 2.0**-52 * max(a.shape))
    return x, residuals, $np.int32(rank), values

def percentiles_of(a, percents):
    """Return np.percentile(a, percents) for finite numbers."""
    return $np.array([$percentile_of(a, each) for each in percents])

def add_at(a, positions, values):
    """Do what np.add.at(a, positions, values) would."""
    amounts = $np.empty(len(positions))
    amounts[:] = values
    for position, amount in zip(positions, amounts):
        a[position] += amount

def end_to_end(vectors):
    """Return np.concatenate(vectors), for a list of them."""
    result, start = $np.empty(sum([len(each) for each in vectors]), vectors[0].dtype), 0
    for each in vectors:
        result[start : start + len(each)] = each
        start += len(each)
    return result

def convolution(a, v, mode):
    """Return np.convolve(a, v) in the mode "full", "same" or "valid", given as 0, 1 or 2."""
    long, short = max(len(a), len(v)), $within(min(len(a), len(v)), 1, $np.inf)
    start = (0, (short - 1) // 2, short - 1)[mode]
    result = $np.empty((long + short - 1, long, long - short + 1)[mode])
    items, flipped = $np.ascontiguousarray(a), $np.ascontiguousarray(v[::-1])
    for i in range(len(result)):
        shift = start + i - len(v) + 1
        low, high = max(shift, 0), min(start + i + 1, len(a))
        result[i] = $inner(items[low:high], flipped[low - shift : high - shift])
    return result

def all_close(a, b, rtol, atol):
    """Return np.allclose(a, b, rtol, atol), or raise unless all the numbers are finite."""
    gaps = $np.abs(a - b)
    $finite(gaps.sum())
    return bool($np.all(gaps <= $within(atol, 0, 1e300) + $within(rtol, 0, 1e300) * $np.abs(b)))
'''
