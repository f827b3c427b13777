"""Functions for a patch that compute products, sums and statistics in compiled code."""

NUMERICAL = '''
def dot(a, b):
    """Return a @ b. Numba's wants its operands in one piece."""
    return $np.dot($np.ascontiguousarray(a), $np.ascontiguousarray(b))

def inner(a, b):
    """Return a @ b for two vectors."""
    if len(a) != len(b):
        raise ValueError
    total = a.dtype.type(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total

def matrix_vector(a, x):
    """Return a @ x, going through the matrix in the order of its memory."""
    if a.shape[1] != len(x):
        raise ValueError
    result, x = $np.zeros(len(a), a.dtype), $np.ascontiguousarray(x)
    if a.strides[0] < a.strides[1]:
        columns = $np.ascontiguousarray(a.T)
        for j in range(len(x)):
            for i in range(len(a)):
                result[i] += columns[j, i] * x[j]
    else:
        rows = $np.ascontiguousarray(a)
        for i in range(len(a)):
            result[i] = $inner(rows[i], x)
    return result

def vector_matrix(x, a):
    """Return x @ a."""
    return $matrix_vector(a.T, x)

def matrix_product(a, b):
    """Return a @ b for matrices that are small, or have one column."""
    if b.shape[1] == 1:
        return $matrix_vector(a, b[:, 0]).reshape(len(a), 1)
    if a.shape[1] != len(b):
        raise ValueError
    result, rows = $np.zeros((len(a), b.shape[1]), a.dtype), $np.ascontiguousarray(b)
    for i in range(len(a)):
        for k in range(len(b)):
            factor = a[i, k]
            for j in range(b.shape[1]):
                result[i, j] += factor * rows[k, j]
    return result

def solution(matrix, values):
    """Return np.linalg.solve(matrix, values), or raise if the matrix is nearly singular."""
    a, result, n = matrix.copy(), values.copy(), len(matrix)
    if a.shape[1] != n or len(values) != n:
        raise ValueError
    b, least = result.reshape(n, -1), 1e-12 * max(a.max(), -a.min())
    for k in range(n):
        best = k
        for i in range(k, n):
            best = i if abs(a[i, k]) > abs(a[best, k]) else best
        if not abs(a[best, k]) > least:
            raise ValueError
        for rows in a, b:
            for j in range(rows.shape[1]):
                rows[k, j], rows[best, j] = rows[best, j], rows[k, j]
        for i in range(k + 1, n):
            factor = a[i, k] / a[k, k]
            for rows in a, b:
                for j in range(rows.shape[1]):
                    rows[i, j] -= factor * rows[k, j]
    for k in range(n - 1, -1, -1):
        for j in range(b.shape[1]):
            for i in range(k + 1, n):
                b[k, j] -= a[k, i] * b[i, j]
            b[k, j] /= a[k, k]
    return result

def inverse(matrix):
    """Return np.linalg.inv(matrix)."""
    return $solution(matrix, $np.eye(len(matrix)))

def cross_product(a, b):
    """Return np.cross(a, b) for two vectors of three items."""
    (p, q, r), (x, y, z) = a, b
    return $np.array((q * z - r * y, r * x - p * z, p * y - q * x))

def vector_norm(a):
    """Return np.linalg.norm(a)."""
    total = 0.0
    for item in a.flat:
        total += $np.float64(item) ** 2
    return $np.sqrt(total)

def norm_by_blas(a):
    """Return np.linalg.norm(a), with NumPy's own rounding."""
    items = a.astype($np.float64).ravel()
    return $np.sqrt($np.dot(items, items))

def sum_by_eights(x):
    """Return the sum of up to 128 items, added in NumPy's order."""
    total, end = 0.0, len(x) - len(x) % 8
    if end:
        s = x[:8].copy()
        for i in range(8, end):
            s[i % 8] += x[i]
        total = ((s[0] + s[1]) + (s[2] + s[3])) + ((s[4] + s[5]) + (s[6] + s[7]))
    for i in range(end, len(x)):
        total += x[i]
    return total

def pairwise_sum(a):
    """Return np.sum(a), with NumPy's own rounding. It halves long arrays and adds the halves."""
    items = a.ravel()
    if len(items) <= 128:
        return $sum_by_eights(items)
    waiting, sums = [(0, len(items))], [0.0]
    while waiting:
        start, count = waiting.pop()
        if count > 128:
            half = count // 16 * 8
            waiting.extend([(0, 0), (start + half, count - half), (start, half)])
        elif count:
            sums.append($sum_by_eights(items[start : start + count]))
        else:
            sums.append(sums.pop() + sums.pop())
    return sums[-1]

def pairwise_mean(a):
    """Return np.mean(a), with NumPy's own rounding."""
    return $pairwise_sum(a) / a.size

def variance(a, ddof):
    """Return np.var(a, ddof=ddof), which Numba lacks."""
    return $np.sum((a - a.mean()) ** 2) / $within(a.size - ddof, 1, $np.inf)

def extent(a):
    """Return np.ptp(a)."""
    return a.max() - a.min()

def quantile_of(a, share):
    """Return np.quantile(a, share) for finite numbers."""
    values, position = $np.sort(a), $within(share, 0, 1) * (len(a) - 1)
    $finite(values[-1] - values[0])
    low = int(position)
    high, part = min(low + 1, len(a) - 1), position - low
    gap = values[high] - values[low]
    return values[low] + gap * part if part < 0.5 else values[high] - gap * (1 - part)

def percentile_of(a, percent):
    """Return np.percentile(a, percent) for finite numbers."""
    return $quantile_of(a, percent / 100)

def distance_between(a, b):
    """Return math.dist(a, b), which Numba lacks."""
    if len(a) != len(b):
        raise ValueError
    total = 0.0
    for x, y in zip(a, b):
        total += ($np.float64(x) - y) ** 2
    return $np.sqrt($finite(total))

def weighted_mean(a, weights):
    """Return np.average(a, weights=weights)."""
    return $inner(a, weights) / weights.sum()

def normal_density(x, mean, deviation):
    """Return scipy.stats.norm.pdf(x, mean, deviation)."""
    z = (x - mean) / $positive(deviation)
    return $np.exp(-(z**2) / 2.0) / $np.sqrt(2 * $np.pi) / deviation

def normal_log_density(x, mean, deviation):
    """Return scipy.stats.norm.logpdf(x, mean, deviation)."""
    z = (x - mean) / $positive(deviation)
    return -(z**2) / 2.0 - $np.log($np.sqrt(2 * $np.pi)) - $np.log(deviation)

def positive(x):
    """Raise unless a number, or each in an array, is above zero."""
    if not $np.all($np.asarray(x > 0)):
        raise ValueError
    return x

def log_sum_exp(a):
    """Return scipy.special.logsumexp(a), if the largest item is finite."""
    largest, place, rest = $finite(a.max()), a.argmax(), 0.0
    for i, item in enumerate(a.ravel()):
        rest += $np.exp(item - largest) if i != place else 0.0
    return $np.log1p(rest) + largest
'''
