"""The small compiled functions that kernels call, which a patch holds only if it needs them."""

import re

from ..sources import Source
from . import series

_INLINED = (
    '@{numba}.njit(cache=True, forceinline=True, error_model="numpy", fastmath={{"contract"}})'
)

# Each function comes after those that it calls.
_FUNCTIONS = {
    "add_in_any_order": '''\
@{numba}.njit(cache=True, fastmath={{"reassoc"}})
def add_in_any_order(total, term):
    """Add to a sum whose terms the compiler may regroup, as NumPy's own sums do."""
    return total + term''',
    **{
        f"int_{word}": f'''\
@{{numba}}.njit(cache=True)
def int_{word}(x, y):
    """Return x {sign} y. Like NumPy's, this {word} wraps around if it outgrows 64 bits."""
    return {{np}}.int64({{np}}.uint64(x) {sign} {{np}}.uint64(y))'''
        for word, sign in (("sum", "+"), ("difference", "-"), ("product", "*"))
    },
    "choose": '''\
@{numba}.njit(cache=True)
def choose(test, x, y):
    """Return `where` of numbers. Both are worked out first, so SIMD code needs no branch."""
    return x if test else y''',
    "checked_index": '''\
@{numba}.njit(cache=True)
def checked_index(index, length):
    """Treat an index as NumPy does, since compiled code does not check its bounds."""
    if not -length <= index < length:
        raise IndexError("an index in an array is out of bounds")
    return index + length if index < 0 else {np}.int64(index)''',
    "count_off": '''\
@{numba}.njit(cache=True)
def count_off(mask, places):
    """Give each element that a mask selects its place among those, and the rest any place."""
    count = 0
    for i in range(len(mask)):
        count += mask[i]
        places[i] = max(count - 1, 0)''',
    "as_ordered": '''\
@{numba}.njit(cache=True)
def as_ordered(x):
    """Return an integer that sorts as a float does, NaN last. Its maximum compiles to SIMD code."""
    bits = {np}.float64(x).view({np}.int64)
    return 2**63 - 1 if {np}.isnan(x) else bits ^ (bits >> 63 & 2**63 - 1)''',
    "from_ordered": '''\
@{numba}.njit(cache=True)
def from_ordered(bits):
    """Return the float for which `{as_ordered}` gives an integer."""
    return {np}.int64(bits ^ (bits >> 63 & 2**63 - 1)).view({np}.float64)''',
    "sum_in_lanes": '''\
@{numba}.njit(cache=True)
def sum_in_lanes(x):
    """Add up to 128 numbers in NumPy's order: in eight running sums, and then the rest."""
    a = b = c = d = e = f = g = h = x.dtype.type(0)
    for block in range(len(x) // 8):
        i = {np}.uint32(8 * block)
        a, b, c, d = a + x[i], b + x[i + 1], c + x[i + 2], d + x[i + 3]
        e, f, g, h = e + x[i + 4], f + x[i + 5], g + x[i + 6], h + x[i + 7]
    total = ((a + b) + (c + d)) + ((e + f) + (g + h))
    for i in range(len(x) // 8 * 8, len(x)):
        total += x[i]
    return total''',
    "pairwise_sum": '''\
@{numba}.njit(cache=True)
def pairwise_sum(x):
    """Add a vector's numbers in NumPy's order, which halves it until the parts are short."""
    if len(x) <= 128:
        return {sum_in_lanes}(x)
    right_lengths, left_sums = {np}.empty(64, {np}.int64), {np}.empty(64, x.dtype)
    start, length, depth = 0, len(x), 0
    while True:
        while length > 128:
            right_lengths[depth] = length - length // 16 * 8
            length, depth = length // 16 * 8, depth + 1
        total = {sum_in_lanes}(x[start : start + length])
        while depth and not right_lengths[depth - 1]:
            depth -= 1
            total = left_sums[depth] + total
        if not depth:
            return total
        start, length = start + length, right_lengths[depth - 1]
        right_lengths[depth - 1], left_sums[depth - 1] = 0, total''',
    "quick_remainder": '''\
@{numba}.njit(cache=True, error_model="numpy")
def quick_remainder(x, period):
    """Return x % period. Most numbers are within a period of that, and need no slow division."""
    near = x + period if x < 0 < period else x - period if x >= period > 0 else x
    return near if 0 < near < period else x % period''',
    "interpolated": '''\
@{numba}.njit(cache=True, forceinline=True, error_model="numpy")
def interpolated(x, xp, fp, left, right):
    """Return `interp` for one number. The first guess of its interval is right for an even grid."""
    last = len(xp) - 1
    if not xp[0] <= x < xp[last]:
        return left if x < xp[0] else right if x > xp[last] else fp[last] if x == x else x
    guess = (x - xp[0]) * (last / (xp[last] - xp[0]))
    low = int(guess) if 0 < guess < last else 0
    if not xp[low] <= x < xp[low + 1]:
        low = {np}.searchsorted(xp, x, side="right") - 1
    slope = (fp[low + 1] - fp[low]) / (xp[low + 1] - xp[low])
    y = fp[low] if x == xp[low] else slope * (x - xp[low]) + fp[low]
    if y == y or x == xp[low]:
        return y
    return fp[low] if fp[low] == fp[low + 1] else slope * (x - xp[low + 1]) + fp[low + 1]''',
    "multiply_add": '''\
{inlined}
def multiply_add(x, y, z):
    """Return x * y + z with one rounding, if the processor can."""
    return x * y + z''',
    "complex_product": '''\
@{numba}.njit(cache=True)
def complex_product(x, y):
    """Multiply complex numbers with the roundings of NumPy's SIMD code."""
    real = {multiply_add}(x.real, y.real, -(x.imag * y.imag))
    return complex(real, {multiply_add}(x.real, y.imag, x.imag * y.real))''',
    "hypotenuse": '''\
{inlined}
def hypotenuse(x, y):
    """Return hypot as NumPy's SIMD code for `abs` of a complex number does."""
    large, small = {np}.maximum(abs(x), abs(y)), {np}.minimum(abs(x), abs(y))
    ratio = small / large if large else 0.0
    return {np}.inf if {np}.isinf(x) | {np}.isinf(y) else large * {np}.sqrt(ratio * ratio + 1)''',
    "real_hypotenuse": '''\
{inlined}
def real_hypotenuse(x, y):
    """Return hypot in SIMD code. As in NumPy, whole sides such as 20 and 99 give exactly 101."""
    large = {np}.maximum(abs(x), abs(y))
    scale = 2.0**600 if large < 1e-150 else 2.0**-600 if large > 1e150 else 1.0
    unscale = 2.0**-600 if large < 1e-150 else 2.0**600 if large > 1e150 else 1.0
    size = {np}.sqrt((x * scale) ** 2 + (y * scale) ** 2) * unscale
    return {np}.inf if {np}.isinf(x) | {np}.isinf(y) else size''',
    "base_of_root": '''\
{inlined}
def base_of_root(x):
    """Return x without the sign of -0.0 or -inf, which a fractional power ignores."""
    return abs(x) if (x == 0) | (x == -{np}.inf) else x''',
    "rough_hypotenuse": '''\
@{numba}.njit(cache=True)
def rough_hypotenuse(x, y, limit):
    """Return a number that compares with a limit as hypot does, mostly without taking the root."""
    if x * x + y * y < 0.99 * limit * limit:
        return 0.0
    return {np}.inf if x * x + y * y > 1.01 * limit * limit else {hypotenuse}(x, y)''',
    "squared_hypotenuse": '''\
{inlined}
def squared_hypotenuse(x, y):
    """Return hypot(x, y) ** 2, which is infinite if either is, even beside a NaN."""
    return {np}.inf if {np}.isinf(x) | {np}.isinf(y) else x * x + y * y''',
    "direction": '''\
{inlined}
def direction(x, y):
    """Return exp(1j * arctan2(y, x)) without the angle, also for zeros and infinities."""
    large = {np}.maximum(abs(x), abs(y))
    scale = 2.0**600 if large < 1e-150 else 2.0**-600 if large > 1e150 else 1.0
    scale = 0.0 if large == {np}.inf else scale
    x = {np}.copysign(1.0, x) if {np}.isinf(x) | (large == 0) else x * scale
    y = {np}.copysign(1.0, y) if {np}.isinf(y) else y * scale
    scale = 1 / {np}.sqrt(x * x + y * y)
    return complex(x * scale, y * scale)''',
    "complex_quotient": '''\
@{numba}.njit(cache=True, forceinline=True, error_model="numpy")
def complex_quotient(z, w):
    """Return z / w by Smith's method, as NumPy does, in a form that compiles to SIMD code."""
    z, w = {np}.complex128(z), {np}.complex128(w)
    is_flat = abs(w.real) >= abs(w.imag)
    large, small = (w.real, w.imag) if is_flat else (w.imag, w.real)
    first, second = (z.real, z.imag) if is_flat else (z.imag, z.real)
    ratio = small / large
    scale = 1 / (large + small * ratio)
    imag = second - first * ratio if is_flat else first * ratio - second
    quotient = complex((first + second * ratio) * scale, imag * scale)
    return complex(z.real * {np}.inf, z.imag * {np}.inf) if w == 0 else quotient''',
    **series.FUNCTIONS,
}


class Library:
    """`words` holds what each function, and NumPy, is called in one of the user's files."""

    def __init__(self, source: Source, numpy: str, numba: str) -> None:
        self.words = {"np": numpy}
        self._definitions: dict[str, tuple[str, ...]] = {}
        more = {"numba": numba, "inlined": _INLINED.format(numba=numba)}
        more |= {"small": series.SMALL_ANGLES, "in_simd": series.IN_SIMD}
        for key, template in _FUNCTIONS.items():
            name, definitions = source.helper(key, template.format(**self.words, **more))
            self.words[key], self._definitions[name] = name, definitions

    def needed_by(self, code: str) -> list[str]:
        found: list[str] = []
        for name, definitions in reversed(self._definitions.items()):
            if re.search(rf"\b{name}\(", "\n".join([code, *found])):
                found[:0] = definitions
        return found
