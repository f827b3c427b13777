"""Functions for a patch that make, index and check arrays, where Numba lacks them or differs."""

ARRAYS = '''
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

def order_without_ties(a):
    """Return np.argsort(a), or raise if the order depends on the method."""
    order = $np.argsort(a)
    for i in range(1, len(a)):
        if not a[order[i - 1]] < a[order[i]]:
            raise ValueError
    return order

def first_in_order(a, count):
    """Return the start of np.argsort(a), or raise if that depends on the method."""
    if not 0 < count < min(len(a), 64):
        return $order_without_ties(a)
    order, size = $np.empty(count + 2, $np.int64), 0
    for i, item in enumerate($ordered(a)):
        place = size
        while place and item < a[order[place - 1]]:
            order[place], place = order[place - 1], place - 1
        order[place], size = i, min(size + 1, count + 1)
    for k in range(count):
        if not a[order[k]] < a[order[k + 1]]:
            raise ValueError
    return order

def clip_number(x, low, high):
    """Return np.clip of one number."""
    return $np.minimum($np.maximum(x, low), high)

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

def set_block(a, rows, columns, values):
    """Do what a[np.ix_(rows, columns)] = values would."""
    block = $np.empty((len(rows), len(columns)))
    block[:] = values
    for i in range(len(rows)):
        for j in range(len(columns)):
            a[rows[i], columns[j]] = block[i, j]

def for_one_row(a):
    """Return an array in C order, or raise if NumPy might flatten it without this copy."""
    if not a.flags.c_contiguous:
        axes = [(length, stride) for length, stride in zip(a.shape, a.strides) if length > 1]
        gaps = [1 for (_, outer), (n, inner) in zip(axes, axes[1:]) if outer != n * inner]
        $not_empty(gaps)
    return $np.ascontiguousarray(a)
'''
