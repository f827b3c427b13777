"""The text of exp, sin and the like as series, which unlike the C library's compile to SIMD code.

LLVM unrolls the loops over their terms, and works out the coefficients while it compiles. The even
and the odd terms are summed apart, so that the processor need not wait for each in turn.
"""

SMALL_ANGLES = "1e6"  # Below this, multiples of the first part of pi are exact.
IN_SIMD = "to within rounding. Unlike the C library's, this compiles to SIMD code."

# Each function comes after those that it calls.
FUNCTIONS = {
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
    square, factorial = rest * rest, 39916800.0  # 11!
    even, odd = 1 / (12 * factorial), 1 / (13 * 12 * factorial)
    for n in range(11, 1, -2):
        even, odd = even * square + n / factorial, odd * square + 1 / factorial
        factorial /= n * (n - 1)
    return k, rest + square * (even + rest * odd)''',
    "simd_exp": '''\
{inlined}
def simd_exp(x):
    """Return exp(x) {in_simd}"""
    x = -750.0 if x < -750 else x
    k, y = {split_exp}(710.0 if x > 710 else x)
    half = {np}.floor(k / 2)
    return (1 + y) * {power_of_two}(half) * {power_of_two}(k - half)''',
    "simd_expm1": '''\
{inlined}
def simd_expm1(x):
    """Return expm1(x) {in_simd}"""
    x = -750.0 if x < -750 else x
    k, y = {split_exp}(710.0 if x > 710 else x)
    half = {power_of_two}({np}.floor(k / 2))
    other = {power_of_two}(k - {np}.floor(k / 2))
    return {np}.copysign((y * half + (half - 1 / other)) * other, x)''',
    "simd_tanh": '''\
{inlined}
def simd_tanh(x):
    """Return tanh(x) {in_simd}"""
    k, y = {split_exp}(40.0 if abs(x) > 20 else 2 * abs(x))
    expm1 = y * {power_of_two}(k) + ({power_of_two}(k) - 1)
    return {np}.copysign(expm1 / (expm1 + 2), x)''',
    "simd_cosh": '''\
{inlined}
def simd_cosh(x):
    """Return cosh(x) {in_simd}"""
    root = {simd_exp}(abs(x) / 2)  # The exponential itself overflows sooner than cosh does.
    return 0.5 * root * root + 0.5 / (root * root)''',
    "simd_sinh": '''\
{inlined}
def simd_sinh(x):
    """Return sinh(x) {in_simd}"""
    return {simd_tanh}(x) * {simd_cosh}(x)''',
    "simd_log": '''\
{inlined}
def simd_log(x):
    """Return log(x) {in_simd}"""
    is_tiny = x < 1e-300
    bits = {np}.float64(x * 2.0**60 if is_tiny else x).view({np}.int64)
    bits += 0x3FF0000000000000 - 0x3FE6A09E667F3BCD  # These are the bits of 1 and of sqrt(1/2).
    k = {np}.int64(bits >> 52 & 0x7FF | 0x4330000000000000).view({np}.float64) - (2.0**52 + 1023)
    rest = {np}.int64((bits & 2**52 - 1) + 0x3FE6A09E667F3BCD).view({np}.float64)
    ratio, even, odd = (rest - 1) / (rest + 1), 2 / 19, 2 / 21
    square = ratio * ratio
    for n in range(15, 0, -4):
        even, odd = even * square**2 + 2 / n, odd * square**2 + 2 / (n + 2)
    series = 2 * ratio + ratio * square * (even + square * odd)
    result = (k - 60 if is_tiny else k) * 0.6931471805599453 + series
    return result if 0 < x < {np}.inf else -{np}.inf if x == 0 else x if x > 0 else {np}.nan''',
    "simd_log1p": '''\
{inlined}
def simd_log1p(x):
    """Return log1p(x) {in_simd}"""
    rounded = 1 + x
    lost = (x - (rounded - 1)) / rounded if 0 < rounded < {np}.inf else 0.0
    return {np}.copysign({simd_log}(rounded) + lost, x)''',
    "simd_log_to_base": '''\
{inlined}
def simd_log_to_base(x, base):
    """Return a logarithm in SIMD code. That of a power of the base is a whole number."""
    result = {simd_log}(x) * (1 / {np}.log(base))
    whole = {np}.rint(result)
    return whole if abs(result - whole) < 4e-16 * abs(whole) else result''',
    "simd_power": '''\
{inlined}
def simd_power(x, y):
    """Return x**y as exp(y * log(x)) in SIMD code. Results such as 100 or 0.125 are exact."""
    exponent = 0.0 if y == 0 or abs(x) == 1 else y * {simd_log}(abs(x))
    size = {simd_exp}(exponent)
    short = {np}.int64({np}.float64(size).view({np}.int64) + 2**19 & -(2**20)).view({np}.float64)
    size = short if abs(size - short) < 2.3e-16 * (1 + abs(exponent)) * size else size
    is_whole = y == {np}.rint(y)
    size = {np}.copysign(size, x) if is_whole & (y != 2 * {np}.rint(y / 2)) else size
    return {np}.nan if (x < 0) & (x > -{np}.inf) & (not is_whole) else size''',
    "simd_arctan2": '''\
{inlined}
def simd_arctan2(y, x):
    """Return arctan2(y, x) {in_simd}"""
    is_steep = abs(y) > abs(x)
    small, large = (abs(x), abs(y)) if is_steep else (abs(y), abs(x))
    ratio = small / large if small != large else 1.0 if large else 0.0
    is_turned = ratio > 0.4142  # tan(pi / 8)
    rest = (ratio - 1) / (ratio + 1) if is_turned else ratio
    square, even, odd = rest * rest, 1 / 39, 1 / 41
    for n in range(35, 0, -4):
        even, odd = even * square**2 + 1 / n, odd * square**2 + 1 / (n + 2)
    angle = rest - rest * square * (even - square * odd)
    angle = angle + {np}.pi / 4 if is_turned else angle
    angle = {np}.pi / 2 - angle if is_steep else angle
    return {np}.copysign({np}.pi - angle if {np}.copysign(1.0, x) < 0 else angle, y)''',
    "simd_arcsin": '''\
{inlined}
def simd_arcsin(x):
    """Return arcsin(x) {in_simd}"""
    return {simd_arctan2}(x, {np}.sqrt((1 - x) * (1 + x)))''',
    "simd_arccos": '''\
{inlined}
def simd_arccos(x):
    """Return arccos(x) {in_simd}"""
    return {simd_arctan2}({np}.sqrt((1 - x) * (1 + x)), x)''',
    "simd_logaddexp": '''\
{inlined}
def simd_logaddexp(x, y):
    """Return logaddexp(x, y) in SIMD code, to within rounding."""
    gap = 0.0 if x == y else abs(x - y)  # Equal infinities have no difference.
    return (x if x > y else y) + {simd_log1p}({simd_exp}(-gap))''',
    "simd_erfc": '''\
{inlined}
def simd_erfc(x):
    """Return erfc(x) in SIMD code, from a Chebyshev fit of (1 + 2 x) exp(x**2) erfc(x)."""
    size = 28.0 if abs(x) > 28 else abs(x)
    t, even, odd = (size - 4) / (size + 4), 0.0, 0.0
    for of_odd, of_even in (
        (-7.00568674e-09, -7.70527111e-09),
        (9.301806197e-08, 5.054456884e-08),
        (-8.0215743934e-07, 3.2570859817e-07),
        (5.68970006042e-06, -1.124821174669e-05),
        (-2.438790654302e-05, 0.00015063548445168),
        (-0.0001992609019838, -0.00075777797092566),
        (0.00503197098857455, -0.01619773306657906),
        (0.03716751538839899, -0.06633036593479794),
        (0.09373283501065136, -0.10103906602852317),
        (0.06809705425421872, 0.01537965210242718),
        (-0.13962111684055706, 1.2329951186255532),
    ):
        even, odd = even * t**2 + of_even, odd * t**2 + of_odd
    tail = (even + t * odd) / (1 + 2 * size) * {simd_exp}(-size * size)
    return 1.0 if x == 0 else 2 - tail if x < 0 else tail''',
    "simd_erf": '''\
{inlined}
def simd_erf(x):
    """Return erf(x) in SIMD code. Near zero, a Taylor series keeps the digits that erfc loses."""
    series, factorial = 0.0, 479001600.0  # 12!
    for n in range(12, -1, -1):
        series = 1.1283791670955126 / (factorial * (2 * n + 1)) - series * x**2  # 2 / sqrt(pi)
        factorial /= max(n, 1)
    return x * series if abs(x) < 0.5 else {np}.copysign(1 - {simd_erfc}(abs(x)), x)''',
    "simd_sin": '''\
{inlined}
def simd_sin(x, shift):
    """Return sin(x + shift * pi) by a Taylor series, to within rounding if abs(x) < {small}."""
    k = {np}.rint(x * (1 / {np}.pi) + shift)
    rest = x
    for part_of_pi in 3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21:
        rest -= (k - shift) * part_of_pi
    square, factorial = rest * rest, 355687428096000.0  # 17!
    even, odd = 1 / (factorial * 18 * 19), 1 / (factorial * 18 * 19 * 20 * 21)
    for n in range(17, 1, -4):
        odd = odd * square**2 + 1 / factorial
        even = even * square**2 + n * (n - 1) / factorial
        factorial /= n * (n - 1) * (n - 2) * (n - 3)
    size = rest * (1 - square * (even - square * odd))
    size = {np}.copysign(1.0, rest) if abs(size) > 1 - 2e-16 else size
    return size if k == 2 * {np}.rint(k / 2) else -size''',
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
    are_small = are_imaginary = True
    for i in range(len(z)):
        are_small &= (abs(z[i].real) < 700) & (abs(z[i].imag) < {small})
        are_imaginary &= z[i].real == 0
    if are_small and are_imaginary:
        for i in range(len(z)):
            z[i] = complex({simd_sin}(z[i].imag, 0.5), {simd_sin}(z[i].imag, 0.0))
    elif are_small:
        for i in range(len(z)):
            size, angle = {simd_exp}(z[i].real), z[i].imag
            z[i] = complex(size * {simd_sin}(angle, 0.5), size * {simd_sin}(angle, 0.0))
    else:
        for i in range(len(z)):
            z[i] = {np}.exp(z[i])''',
}
