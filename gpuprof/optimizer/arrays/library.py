"""The small compiled functions that kernels call, which a patch holds only if it needs them."""

import re

from ..sources import Source

_INLINED = (
    '@{numba}.njit(cache=True, forceinline=True, error_model="numpy", fastmath={{"contract"}})'
)
_SMALL_ANGLES = "1e6"  # Below this, multiples of the first part of pi are exact.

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
    "checked_index": '''\
@{numba}.njit(cache=True)
def checked_index(index, length):
    """Treat an index as NumPy does, since compiled code does not check its bounds."""
    if not -length <= index < length:
        raise IndexError("an index in an array is out of bounds")
    return index + length if index < 0 else {np}.int64(index)''',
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
    """Return x % period. Most numbers are inside the period already, and need no slow division."""
    return x if 0 < x < period else x % period''',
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
    "rough_hypotenuse": '''\
@{numba}.njit(cache=True)
def rough_hypotenuse(x, y, limit):
    """Return a number that compares with a limit as hypot does, mostly without taking the root."""
    if x * x + y * y < 0.99 * limit * limit:
        return 0.0
    return {np}.inf if x * x + y * y > 1.01 * limit * limit else {hypotenuse}(x, y)''',
    "power_of_two": '''\
{inlined}
def power_of_two(k):
    """Return 2**k for a whole k, by moving it into the exponent's bits."""
    bits = {np}.float64(k + (2.0**52 + 1023)).view({np}.int64)
    return {np}.int64(bits << 52).view({np}.float64)''',
    "split_exp": '''\
{inlined}
def split_exp(x):
    """Return k and y with exp(x) = 2**k * (1 + y), where y comes from a Taylor series."""
    k = {np}.rint(x * 1.4426950408889634)  # 1 / log(2)
    rest = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10  # log(2), in two parts
    series = 1.0
    for n in range(13, 1, -1):
        series = 1 + series * (rest * (1 / n))
    return k, rest * series''',
    "simd_exp": '''\
{inlined}
def simd_exp(x):
    """Return exp(x) to within rounding. Unlike the C library's, this compiles to SIMD code."""
    k, y = {split_exp}({np}.minimum({np}.maximum(x, -750.0), 710.0))
    half = {np}.floor(k / 2)
    return (1 + y) * {power_of_two}(half) * {power_of_two}(k - half)''',
    "simd_tanh": '''\
{inlined}
def simd_tanh(x):
    """Return tanh(x) to within rounding. Unlike the C library's, this compiles to SIMD code."""
    k, y = {split_exp}({np}.minimum(2 * abs(x), 40.0))
    expm1 = y * {power_of_two}(k) + ({power_of_two}(k) - 1)
    return {np}.copysign(expm1 / (expm1 + 2), x)''',
    "simd_log": '''\
{inlined}
def simd_log(x):
    """Return log(x) to within rounding. Unlike the C library's, this compiles to SIMD code."""
    is_tiny = x < 1e-300
    bits = {np}.float64(x * 2.0**60 if is_tiny else x).view({np}.int64)
    k = (bits - 0x3FE6A09E667F3BCD) >> 52  # These are the bits of sqrt(1/2).
    rest = {np}.int64(bits - (k << 52)).view({np}.float64)
    ratio, series = (rest - 1) / (rest + 1), 0.0
    for n in range(21, 0, -2):
        series = 2 / n + series * ratio**2
    result = {np}.int32(k - 60 * is_tiny) * 0.6931471805599453 + ratio * series
    return result if 0 < x < {np}.inf else -{np}.inf if x == 0 else x if x > 0 else {np}.nan''',
    "simd_sin": '''\
{inlined}
def simd_sin(x, shift):
    """Return sin(x + shift * pi) by a Taylor series, to within rounding if abs(x) < {small}."""
    k = {np}.rint(x * (1 / {np}.pi) + shift)
    rest = x
    for part_of_pi in 3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21:
        rest -= (k - shift) * part_of_pi
    series = 1.0
    for n in range(20, 0, -2):
        series = 1 - series * (rest * rest * (1 / (n * (n + 1))))
    sign = 1 - 2 * abs(k - 2 * {np}.rint(k / 2))
    return sign * {np}.minimum({np}.maximum(rest * series, -1.0), 1.0)''',
    "sin_in_place": '''\
@{numba}.njit(cache=True)
def sin_in_place(x, is_cos):
    """Take the sine or cosine of a flat array, with SIMD code unless an angle is too large."""
    are_small = True
    for i in range(len(x)):
        are_small &= abs(x[i]) < {small}
    if are_small:
        for i in range(len(x)):
            x[i] = {simd_sin}(x[i], 0.5 * is_cos)
    else:
        for i in range(len(x)):
            x[i] = {np}.cos(x[i]) if is_cos else {np}.sin(x[i])''',
    "exp_in_place": '''\
@{numba}.njit(cache=True)
def exp_in_place(z):
    """Take exp of a flat complex array, with SIMD code unless a number is too large."""
    are_small = True
    for i in range(len(z)):
        are_small &= (abs(z[i].real) < 700) & (abs(z[i].imag) < {small})
    if are_small:
        for i in range(len(z)):
            size, angle = {simd_exp}(z[i].real), z[i].imag
            z[i] = complex(size * {simd_sin}(angle, 0.5), size * {simd_sin}(angle, 0.0))
    else:
        for i in range(len(z)):
            z[i] = {np}.exp(z[i])''',
}


class Library:
    """`words` holds what each function, and NumPy, is called in one of the user's files."""

    def __init__(self, source: Source, numpy: str, numba: str) -> None:
        self.words = {"np": numpy}
        self._definitions: dict[str, tuple[str, ...]] = {}
        more = {"numba": numba, "inlined": _INLINED.format(numba=numba), "small": _SMALL_ANGLES}
        for key, template in _FUNCTIONS.items():
            name, definitions = source.helper(key, template.format(**self.words, **more))
            self.words[key], self._definitions[name] = name, definitions

    def needed_by(self, code: str) -> list[str]:
        found: list[str] = []
        for name, definitions in reversed(self._definitions.items()):
            if re.search(rf"\b{name}\(", "\n".join([code, *found])):
                found[:0] = definitions
        return found
