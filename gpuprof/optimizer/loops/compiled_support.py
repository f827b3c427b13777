"""Functions for a patch that compiled code calls, where Numba lacks something or differs."""

COMPILED = '''
def whole(x):
    """Return int(x), or raise if that is not an integer of 64 bits."""
    return int($within(x, -9e18, 9e18))

def finite(x):
    """Raise where Python would, and compiled code would give an infinity or a NaN."""
    if not $np.isfinite(x):
        raise OverflowError
    return x

def within(x, low, high):
    """Raise where Python or NumPy would, and compiled code would carry on with a wrong number."""
    if not low <= x <= high:
        raise OverflowError
    return x

def checked_add(a, b):
    """Add, and raise if Python's integers would outgrow 64 bits."""
    if 9e18 < abs($np.float64(a) + b) < $np.inf:
        raise OverflowError
    return a + b

def checked_subtract(a, b):
    """Subtract, and raise if Python's integers would outgrow 64 bits."""
    if 9e18 < abs($np.float64(a) - b) < $np.inf:
        raise OverflowError
    return a - b

def checked_multiply(a, b):
    """Multiply, and raise if Python's integers would outgrow 64 bits."""
    if 9e18 < abs($np.float64(a) * b) < $np.inf:
        raise OverflowError
    return a * b

def checked_power(a, b):
    """Raise to a power, and raise if the result would not be an integer of 64 bits."""
    if not 0 <= b < 65536 or not abs($np.float64(a)) ** b <= 9e18:
        raise OverflowError
    return a**b

def checked_sum(values):
    """Add up, and raise if Python's integers would outgrow 64 bits."""
    total = 0
    for value in values:
        total = $checked_add(total, value)
    return total

def exact_power(x, y):
    """Return x**y from the C library, as Python does. Numba's own differs in the last bit."""
    return $finite(x ** (y + 0.0 * x))  # The compiler cannot see this exponent's value.

def assigned(value, is_assigned):
    """Raise if a variable has not been assigned, which compiled code would not notice."""
    if not is_assigned:
        raise UnboundLocalError
    return value

def list_of_rows(rows):
    """Return the list of lists that was copied into two arrays."""
    numbers, ends = rows
    return [list(numbers[ends[i] : ends[i + 1]]) for i in range(len(ends) - 1)]

def backwards(steps):
    """Return reversed(steps) for a range."""
    last = steps.start + (len(steps) - 1) * steps.step
    return range(last, steps.start - steps.step, -steps.step)

def known_tuple(value):
    """Raise if a tuple is None. Numba cannot index one that may be."""
    return value + ()

def pairs(values):
    """Return itertools.combinations(values, 2)."""
    return [(a, b) for i, a in enumerate(values) for b in values[i + 1 :]]

def not_empty(values):
    """Raise if a list is empty, since NumPy would take it for floats."""
    if len(values) == 0:
        raise ValueError
    return values

def not_whole(array):
    """Raise if all the numbers are whole, since NumPy might then have been given integers."""
    if $np.all(array == $np.floor(array)):
        raise ValueError
    return array

def stacked(arrays):
    """Return np.array(arrays) for arrays of one shape."""
    result = $np.empty((len(arrays),) + arrays[0].shape, arrays[0].dtype)
    for i, array in enumerate(arrays):
        if array.shape != arrays[0].shape:
            raise ValueError
        result[i] = array
    return result

def sum_of_arrays(arrays):
    """Return sum(arrays)."""
    total = 0 + arrays[0]
    for array in arrays[1:]:
        total = total + array
    return total

def any_true(values):
    """Return any(values)."""
    for value in values:
        if value:
            return True
    return False

def all_true(values):
    """Return all(values)."""
    for value in values:
        if not value:
            return False
    return True

def ordered(values):
    """Raise if there is a NaN, since its place after sorting depends on the method."""
    for value in values:
        if value != value:
            raise ValueError
    return values

def order_without_ties(a):
    """Return np.argsort(a), or raise if the order depends on the method."""
    order = $np.argsort(a)
    for i in range(1, len(a)):
        if not a[order[i - 1]] < a[order[i]]:
            raise ValueError
    return order

def clip_number(x, low, high):
    """Return np.clip of one number."""
    return $np.minimum($np.maximum(x, low), high)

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

def flat_positions(a, rows, columns):
    """Return where the items of a[rows, columns] are in a.ravel()."""
    if len(rows) != len(columns):
        raise IndexError
    positions, (m, n) = $np.empty(len(rows), $np.int64), a.shape
    for k in range(len(rows)):
        i, j = $within($np.int64(rows[k]), -m, m - 1), $within($np.int64(columns[k]), -n, n - 1)
        positions[k] = (i + m * (i < 0)) * n + j + n * (j < 0)
    return positions

def items_by(a, positions):
    """Return a[positions], where the positions have several dimensions."""
    return a[positions.ravel()].reshape(positions.shape + a.shape[1:])

def row_and_column(index, shape):
    """Return np.unravel_index(index, shape) for two dimensions."""
    return divmod($within($np.int64(index), 0, shape[0] * shape[1] - 1), shape[1])

def counts_of(values, least):
    """Return np.bincount(values, minlength=least)."""
    counts = $np.zeros($within(least, 0, $np.inf), $np.int64)
    if len(values) and values.max() >= least:
        counts = $np.zeros($np.int64(values.max()) + 1, $np.int64)
    for value in values:
        counts[$within(value, 0, $np.inf)] += 1
    return counts

def values_and_counts(a):
    """Return np.unique(a, return_counts=True)."""
    values = $np.unique($ordered(a))
    return values, $counts_of($np.searchsorted(values, a), 0)

def evenly_spaced(start, stop, count):
    """Return np.linspace(start, stop, count), with NumPy's own rounding."""
    step = $finite(($np.float64(stop) - start) / ($within(count, 2, $np.inf) - 1))
    values = $np.arange(count) * step + start
    values[-1] = stop
    return values

def rounded(x, digits):
    """Return round(x, digits), or raise near a tie, where Python works in decimal."""
    scale = 10.0 ** $within(digits, 0, 15)
    nearest = $np.rint($within(x * scale, -1e9, 1e9))
    if abs(x * scale - nearest) > 0.499999:
        raise ValueError
    return nearest / scale

def value_or(keys, values, key, default):
    """Return table.get(key, default), for a table that was copied into two lists."""
    return values[keys.index(key)] if key in keys else default

def push(heap, item):
    """Do what heapq.heappush would. Numba's takes only items of the heap's very type."""
    heap.append(item)
    $heapq.heappush(heap, heap.pop())

def least(items, keys):
    """Return min(items, key=...), given each item's key."""
    best = 0
    for i in range(len(keys)):
        if keys[i] < keys[best]:
            best = i
    return items[best]

def greatest(items, keys):
    """Return max(items, key=...), given each item's key."""
    best = 0
    for i in range(len(keys)):
        if keys[i] > keys[best]:
            best = i
    return items[best]

def list_of_arrays(arrays):
    """Return the list of arrays that was copied into two."""
    numbers, ends = arrays
    return [numbers[ends[i] : ends[i + 1]] for i in range(len(ends) - 1)]

def masked(a, mask):
    """Raise unless a mask has the shape of what it selects from, which Numba does not check."""
    if a.shape[: mask.ndim] != mask.shape:
        raise IndexError
    return mask

def in_order(a):
    """Raise unless an array is in C order, in which case NumPy reshapes it without a copy."""
    if not a.flags.c_contiguous:
        raise ValueError
    return $np.ascontiguousarray(a)

def only_item(a):
    """Return an array's item, or raise if it has more or fewer than one."""
    if a.size != 1:
        raise ValueError
    return a.flat[0]

def is_among(value, a):
    """Return `value in a`."""
    for item in a.flat:
        if item == value:
            return True
    return False

def with_single_axes(a, are_single):
    """Raise unless just those axes have one item that np.squeeze was seen to drop."""
    for length, is_single in zip(a.shape, are_single):
        if (length == 1) != is_single:
            raise ValueError
    return a

def not_negative(widths):
    """Raise where np.pad would."""
    return $within(widths[0], 0, $np.inf), $within(widths[1], 0, $np.inf)

def filled_with(values, out):
    """Store a function's result as its `out` would."""
    out[:] = values
    return out

def rounded_by_numpy(x, decimals):
    """Return np.round(x, decimals)."""
    scale = 10.0 ** $within(decimals, 0, 15)
    return $np.rint(x * scale) / scale

def memory_of(a):
    """Return the first and the last address of an array's items."""
    first = last = $np.int64(a.ctypes.data)
    for length, stride in zip(a.shape, a.strides):
        first, last = first + min((length - 1) * stride, 0), last + max((length - 1) * stride, 0)
    return first, last + a.itemsize - 1

def apart(a, target):
    """Return an array, or a copy of it if a store into another might change it."""
    (first, last), (start, end) = $memory_of(a), $memory_of(target)
    return a.copy() if first <= end and start <= last else a

def python_ints(a):
    """Return a.tolist() for integers."""
    return [$whole(each) for each in a]

def either(condition, a, b):
    """Return np.where(condition, a, b) for numbers."""
    return a if condition else b

def inserted(a, index, value):
    """Return np.insert(a, index, value) for one number."""
    before = $within(index, -len(a), len(a))
    return $np.concatenate((a[:before], $np.full(1, $np.float64(value)), a[before:]))

def float_steps(start, stop, step):
    """Return np.arange(start, stop, step), with NumPy's own rounding."""
    values = $np.empty($within($whole($np.ceil((stop - start) / step)), 2, $np.inf))
    for i in range(len(values)):
        values[i] = start + i * ((start + step) - start)
    values[1] = start + step
    return values

def weighted_mean(a, weights):
    """Return np.average(a, weights=weights)."""
    return $inner(a, weights) / weights.sum()

def set_block(a, rows, columns, values):
    """Do what a[np.ix_(rows, columns)] = values would."""
    block = $np.empty((len(rows), len(columns)))
    block[:] = values
    for i in range(len(rows)):
        for j in range(len(columns)):
            a[rows[i], columns[j]] = block[i, j]

def in_key_order(items, keys, is_reversed):
    """Return sorted(items, key=..., reverse=is_reversed), given each item's key."""
    sign = -1 if is_reversed else 1
    order = sorted([(key, sign * i) for i, key in enumerate($ordered(keys))])
    return [items[sign * i] for _, i in order[::sign]]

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

def slot_of(table, key):
    """Return where a key belongs in a dict, held as its keys, its values and a hash table."""
    keys, _, slots = table
    slot = (hash(key) * 2654435761 >> 16) & (len(slots) - 1)
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = (slot + 1) & (len(slots) - 1)
    return slot

def position_of(table, key):
    """Return which of a dict's keys this is, or -1."""
    return table[2][$slot_of(table, key)]

def entry(table, key):
    """Return table[key]."""
    return table[1][$within($position_of(table, key), 0, $np.inf)]

def entry_or(table, key, default):
    """Return table.get(key, default)."""
    position = $position_of(table, key)
    return table[1][position] if position >= 0 else default

def entry_or_new(table, key, default):
    """Return table[key] for a defaultdict."""
    if $position_of(table, key) < 0:
        $set_entry(table, key, default)
    return $entry(table, key)

def set_entry(table, key, value):
    """Do what table[key] = value would."""
    (keys, values, slots), slot = table, $slot_of(table, key)
    if slots[slot] >= 0:
        values[slots[slot]] = value
        return
    slots[slot] = len(keys)
    keys.append(key)
    values.append(value)
    if 2 * len(keys) > len(slots):
        slots[:] = [-1] * (4 * len(slots))
        for position, each in enumerate(keys):
            slots[$slot_of(table, each)] = position

def for_one_row(a):
    """Return an array in C order, or raise if NumPy might flatten it without this copy."""
    if not a.flags.c_contiguous:
        axes = [(length, stride) for length, stride in zip(a.shape, a.strides) if length > 1]
        gaps = [1 for (_, outer), (n, inner) in zip(axes, axes[1:]) if outer != n * inner]
        $not_empty(gaps)
    return $np.ascontiguousarray(a)
'''
