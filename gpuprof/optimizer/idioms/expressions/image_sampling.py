"""The linear and cubic interpolation of `scipy.ndimage`, whose own loops serve any rank."""

import ast
import functools
import math
from collections.abc import Iterator

from .. import forms
from ..forms import Form
from ..helpers import Swap
from ..site import Site

RULE = "image filter"
REASON = "A loop for two dimensions does far less than ndimage's general one."

_BILINEAR = '''\
@{numba}.njit(cache=True, forceinline=True)
def bilinear(image, y, x, outside):
    """Interpolate at one point, in an image of at least two rows and columns."""
    bottom, right = image.shape[0] - 1, image.shape[1] - 1
    if not (0 <= y <= bottom and 0 <= x <= right):
        return outside
    i, j = int(y) - (y == bottom), int(x) - (x == right)
    upper = (1 - (x - j)) * image[i, j] + (x - j) * image[i, j + 1]
    lower = (1 - (x - j)) * image[i + 1, j] + (x - j) * image[i + 1, j + 1]
    return (1 - (y - i)) * upper + (y - i) * lower'''
_CLAMPED = '''\
@{numba}.njit(cache=True, forceinline=True)
def clamped(image, y, x, outside):
    """Interpolate at the nearest point of an image."""
    bottom, right = image.shape[0] - 1.0, image.shape[1] - 1.0
    y = 0.0 if y < 0 else bottom if y > bottom else y
    return {bilinear}(image, y, 0.0 if x < 0 else right if x > right else x, outside)'''
_SPLINE = '''\
@{numba}.njit(cache=True)
def fitted_spline(padded):
    """Turn an image with 32 mirrored pixels around it into the coefficients of a cubic spline."""
    pole, (height, width) = 3**0.5 - 2, padded.shape
    for step in 1, -1:
        for i in range(1, height):
            row, before = padded[::step][i], padded[::step][i - 1]
            for j in range(width):
                row[j] += pole * before[j]
        for i in range(height):
            row, value = padded[i, ::step], 0.0
            for j in range(width):
                value = row[j] + pole * value
                row[j] = -pole * value
    return padded'''
_BICUBIC = '''\
@{numba}.njit(cache=True, forceinline=True)
def bicubic(spline, y, x, outside):
    """Evaluate a fitted spline at one point."""
    if not (0 <= y <= spline.shape[0] - 65 and 0 <= x <= spline.shape[1] - 65):
        return outside

    def blend(t, a, b, c, d):
        s = 1 - t
        inner = (4 + 3 * t * t * (t - 2)) * b + (4 + 3 * s * s * (s - 2)) * c
        return s * s * s * a + inner + t * t * t * d

    def along(i, j, t):
        return blend(t, spline[i, j], spline[i, j + 1], spline[i, j + 2], spline[i, j + 3])

    i, j, t = int(y) + 31, int(x) + 31, x - int(x)
    rows = along(i, j, t), along(i + 1, j, t), along(i + 2, j, t), along(i + 3, j, t)
    return blend(y - int(y), rows[0], rows[1], rows[2], rows[3])'''
# In the rest, KIND stands for one of the functions for a point, and SOURCE for what that reads.
_AT_POINTS = '''\
@{numba}.njit(cache=True)
def KIND_at(image, rows, columns, outside):
    """Interpolate at some points."""
    result = NP.empty(len(rows))
    for n in range(len(rows)):
        result[n] = {KIND}(image, rows[n], columns[n], outside)
    return result'''
_ON_GRID = '''\
@{numba}.njit(cache=True)
def KIND_grid(image, matrix, offset, shape, outside, edges):
    """Interpolate on a skewed grid, or give no rows if a point is within rounding of `edges`."""
    result = NP.empty((shape[0], shape[1]))
    a, b, c, d = matrix[0, 0], matrix[0, 1], matrix[1, 0], matrix[1, 1]
    (top, left), (y_middle, x_middle) = offset, edges / 2
    for i in range(shape[0]):
        for j in range(shape[1]):
            y, x = top + i * a + j * b, left + i * c + j * d
            if abs(abs(y - y_middle) - y_middle) < 1e-9 or abs(abs(x - x_middle) - x_middle) < 1e-9:
                return result[:0]
            result[i, j] = {KIND}(image, y, x, outside)
    return result'''

_IS_IMAGE = '{x}.dtype.char in "df" and len({x}) > 1 < {x}.shape[1] and NP.isfinite({x}).all()'
_MAPPED = """\
points_ = NP.asarray({coordinates})
if points_.dtype == float and points_.ndim > 1 and len(points_) == 2:
    if abs(points_).max(initial=0) < 1e15:
        rows_, columns_ = points_.reshape(2, -1)
        source_ = SOURCE
        result_ = {KIND_at}(source_, rows_, columns_, float({cval}))
        return result_.reshape(points_.shape[1:]).astype({x}.dtype, copy=False)"""
_TRANSFORMED = """
source_ = SOURCE
result_ = {KIND_grid}(source_, matrix_, offset_, shape_, float({cval}), edges_)
if len(result_):
    return result_.astype({x}.dtype, copy=False)"""
# Where the coordinates have ndimage's very bits, no point is in doubt.
_NO_DOUBT = "\nedges_ = NP.full(2, NP.nan)"
_ROTATED = """\
turn_ = NP.exp(1j * NP.radians(float({angle} % 360)))
shape_, edges_ = NP.array({x}.shape), NP.array({x}.shape) - 1.0
offset_ = edges_ / 2
if {angle} % 90 == 0:  # Rounding must not move the edges out of the image.
    turn_, edges_ = turn_.round(), NP.full(2, NP.nan)
matrix_ = NP.array([[turn_.real, turn_.imag], [-turn_.imag, turn_.real]])
"""
_CENTRED = "offset_ -= matrix_ @ ((shape_ - 1) / 2)"
# Each has an op, its own parameters, the lines that lay out its grid, and its test.
_GRIDS = (
    ("rotate", "angle:number * reshape:False", _ROTATED + _CENTRED, "abs({angle}) < 1e9"),
    (
        "rotate",
        "angle:number * reshape:True=True",
        _ROTATED + "shape_ = (abs(matrix_) @ shape_ + 0.5).astype(int)\n" + _CENTRED,
        "abs({angle}) < 1e9",
    ),
    (
        "shift",
        "shift:reals *",
        "matrix_, offset_, shape_ = NP.eye(2), 0.0 - {shift}, NP.array({x}.shape)" + _NO_DOUBT,
        "{shift}.shape == (2,) and abs({shift}).max() < 1e9",
    ),
    (
        "zoom",
        "zoom:number *",
        "shape_ = NP.array([round(n * {zoom}) for n in {x}.shape])\n"
        "matrix_, offset_ = NP.diag(NP.subtract({x}.shape, 1) / (shape_ - 1)), NP.zeros(2)"
        + _NO_DOUBT,
        "2 < {zoom} * NP.min({x}.shape) < 1e6 and {zoom} != 1",
    ),
    (
        "affine_transform",
        "matrix:reals offset:reals *",
        "matrix_, offset_, shape_ = 1.0 * {matrix}, 1.0 * {offset}, NP.array({x}.shape)"
        + _NO_DOUBT,
        "{matrix}.shape == (2, 2) and {offset}.shape == (2,)\n"
        "and abs({matrix}).max() < 1e6 > abs({offset}).max()",
    ),
)


def _forms(kind: str, options: str, source: str, shared: tuple[str, ...]) -> Iterator[Form]:
    def filled(text: str) -> str:
        return text.replace("KIND", kind).replace("SOURCE", source)

    form = functools.partial(Form, name="{op}_in_2d", largest=math.inf, is_exact=False)
    test = _IS_IMAGE + "\nand NP.min({x}.shape) > 32" if kind == "bicubic" else _IS_IMAGE
    yield form(
        "scipy.ndimage.map_coordinates",
        f"x:image coordinates * {options} cval:number=0.0",
        filled(_MAPPED),
        test,
        shared=(*shared, filled(_AT_POINTS)),
    )
    for op, parameters, grid, own_test in _GRIDS:
        yield form(
            f"scipy.ndimage.{op}",
            f"x:image {parameters} {options} cval:number=0.0",
            filled(grid + _TRANSFORMED),
            f"{test}\nand {own_test}",
            shared=(*shared, filled(_ON_GRID)),
        )


_FITTED = '{fitted_spline}(NP.pad({x}.astype(float, "C"), 32, "reflect"))'
_FORMS = (
    *_forms("bilinear", "order:1 mode:constant='constant'", "{x}", (_BILINEAR,)),
    *_forms("clamped", "order:1 mode:nearest", "{x}", (_BILINEAR, _CLAMPED)),
    *_forms("bicubic", "order:3=3 mode:constant='constant'", _FITTED, (_SPLINE, _BICUBIC)),
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    return forms.swaps(site, node, _FORMS, REASON)
