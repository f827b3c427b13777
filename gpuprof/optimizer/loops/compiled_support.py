"""Functions for a patch that do Python's own operations, where Numba lacks them or differs."""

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

def rounded(x, digits):
    """Return round(x, digits), or raise near a tie, where Python works in decimal."""
    scale = 10.0 ** $within(digits, 0, 15)
    nearest = $np.rint($within(x * scale, -1e9, 1e9))
    if abs(x * scale - nearest) > 0.499999:
        raise ValueError
    return nearest / scale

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

def in_key_order(items, keys, is_reversed):
    """Return sorted(items, key=..., reverse=is_reversed), given each item's key."""
    sign = -1 if is_reversed else 1
    order = sorted([(key, sign * i) for i, key in enumerate($ordered(keys))])
    return [items[sign * i] for _, i in order[::sign]]

def is_same(a, b):
    """Tell whether two variables hold one list. Numba's `is` cannot, if one may be None."""
    if a is None or b is None:
        return False
    pair = [a[:0]] * 2
    pair[0], pair[1] = a, b
    return pair[0] is pair[1]

def is_true(number):
    """Return bool(number), which Numba lacks for a number that may be None."""
    return number is not None and number != 0

def has_items(values):
    """Return bool(values), which Numba lacks for a list that may be None."""
    return values is not None and len(values) > 0

def factorial_of(n):
    """Return math.factorial(n), or raise if that outgrows 64 bits."""
    result = 1
    for k in range(2, $within(n, 0, 20) + 1):
        result *= k
    return result

def ways_to_choose(n, k):
    """Return math.comb(n, k), or raise if that may outgrow 64 bits."""
    result = int($within(k, 0, $np.inf) <= $within(n, 0, $np.inf))
    for i in range(min(k, n - k)):
        result = $checked_multiply(result, n - i) // (i + 1)
    return result

def wrapping_add(a, b):
    """Add as NumPy's int64 does. Numba takes it for granted that a sum never wraps around."""
    return $np.int64($np.uint64($np.int64(a)) + $np.uint64($np.int64(b)))

def wrapping_subtract(a, b):
    """Subtract as NumPy's int64 does."""
    return $np.int64($np.uint64($np.int64(a)) - $np.uint64($np.int64(b)))

def keep_store(target):
    """Do nothing. Without this use of its target, Numba might drop the store before it."""

def other_than(x, limit):
    """Raise if a number equals its limit, since the result's type could then not be told."""
    if x == limit:
        raise ValueError
    return x
'''
