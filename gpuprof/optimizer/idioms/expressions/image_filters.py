"""The filters and linear interpolation of `scipy.ndimage`, which handles one pixel at a time."""

import ast
import functools
import math
from collections.abc import Iterator

from .. import forms
from ..forms import Form
from ..helpers import Swap
from ..site import Site

RULE = "image filter"
REASON = "This works on whole rows, where ndimage takes one pixel at a time."

_MIRRORED_SUMS = '''\
@{numba}.njit(cache=True)
def mirrored_sums(x, weights, sign, step, out):
    """Add up the neighbours that lie `step` apart in a flat array, in ndimage's order."""
    radius = len(weights) // 2
    for start in range(0, len(out), 512):
        part, middle = out[start : start + 512], x[start + radius * step :]
        for i in range(len(part)):
            part[i] = middle[i] * weights[radius]
        for k in range(radius):
            before, after = x[start + k * step :], x[start + (2 * radius - k) * step :]
            weight = weights[k]
            for i in range(len(part)):
                part[i] += (before[i] + sign * after[i]) * weight'''
_PADDED = '''\
def padded_as_in_ndimage(x, widths, mode):
    """Extend an array in one of ndimage's modes, which NumPy calls by other names."""
    names = {{"reflect": "symmetric", "mirror": "reflect", "nearest": "edge"}}
    return NP.pad(NP.ascontiguousarray(x), widths, names.get(mode, mode))'''
_FILTERED_ALONG = '''\
def filtered_along(x, axis, weights, mode, sign=1.0):
    """Return `correlate1d`, for weights whose second half is the first times `sign`, reversed."""
    widths = [(len(weights) // 2 * (each == axis),) * 2 for each in range(x.ndim)]
    padded = {padded_as_in_ndimage}(x.astype(float, copy=False), widths, mode)
    result, step = NP.empty_like(padded), padded.strides[axis] // 8
    out = result.ravel()[: result.size - (len(weights) - 1) * step]
    {mirrored_sums}(padded.ravel(), NP.asarray(weights, float), sign, step, out)
    return result[tuple(map(slice, x.shape))].astype(x.dtype, copy=False)'''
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
_INTERPOLATED = '''\
@{numba}.njit(cache=True)
def interpolated_at(image, rows, columns, outside):
    """Interpolate linearly at some points."""
    result = NP.empty(len(rows))
    for n in range(len(rows)):
        result[n] = {bilinear}(image, rows[n], columns[n], outside)
    return result'''
_TURNED = '''\
@{numba}.njit(cache=True)
def turned(image, cosine, sine):
    """Rotate an image about its centre, or give no rows if rounding decides what lies inside."""
    result = NP.empty(image.shape)
    middle_i, middle_j = (image.shape[0] - 1) / 2, (image.shape[1] - 1) / 2
    for i in range(image.shape[0]):
        for j in range(image.shape[1]):
            y = middle_i + cosine * (i - middle_i) + sine * (j - middle_j)
            x = middle_j - sine * (i - middle_i) + cosine * (j - middle_j)
            gap = min(abs(abs(y - middle_i) - middle_i), abs(abs(x - middle_j) - middle_j))
            if gap < 1e-9 and cosine and sine:
                return result[:0]
            result[i, j] = {bilinear}(image, y, x, 0.0)
    return result'''
_MEDIAN = '''\
def median_of_three(a, b, c):
    """Return the middle one of three arrays' values, for each element."""
    return NP.maximum(NP.minimum(a, b), NP.minimum(NP.maximum(a, b), c))'''

_MODE = "mode:reflect|mirror|nearest|wrap|constant='reflect'"
_IS_FLOAT = '{x}.dtype.char in "df" and {x}.ndim\nand NP.min({x}.shape) > '
_IS_IMAGE = "len({x}) > 1 < {x}.shape[1] and NP.isfinite({x}).all()"
_form = functools.partial(Form, name="{op}_by_rows", smallest=2000, largest=math.inf)
_along = functools.partial(_form, shared=(_MIRRORED_SUMS, _PADDED, _FILTERED_ALONG))
_FORMS = (
    _along(
        "scipy.ndimage.gaussian_filter",
        f"x:array sigma:number * {_MODE}",
        "radius_ = int(4.0 * {sigma} + 0.5)\n"
        "weights_ = NP.exp(-0.5 / ({sigma} * {sigma}) * NP.arange(-radius_, radius_ + 1) ** 2)\n"
        "result_ = {x}\n"
        "for axis_ in range({x}.ndim):\n"
        "    result_ = {filtered_along}(result_, axis_, weights_ / weights_.sum(), {mode})\n"
        "return result_.copy()",
        "{sigma} > 1e-9\nand " + _IS_FLOAT + "4 * {sigma} + 1",
    ),
    _along(
        "scipy.ndimage.sobel",
        f"x:array axis:int=-1 * {_MODE}",
        "result_ = {filtered_along}({x}, {axis} % 2, [-1, 0, 1], {mode}, sign=-1.0)\n"
        "return {filtered_along}(result_, 1 - {axis} % 2, [1, 2, 1], {mode}).copy()",
        _IS_FLOAT + "1\nand {x}.ndim == 2 and -2 <= {axis} < 2",
    ),
    _along(
        "scipy.ndimage.laplace",
        f"x:array * {_MODE}",
        "result_ = {filtered_along}({x}, 0, [1, -2, 1], {mode}).copy()\n"
        "for axis_ in range(1, {x}.ndim):\n"
        "    result_ += {filtered_along}({x}, axis_, [1, -2, 1], {mode})\n"
        "return result_",
        _IS_FLOAT + "1",
    ),
    _form(
        "scipy.ndimage.median_filter",
        f"x:array size:3 * {_MODE}",
        "padded_ = {padded_as_in_ndimage}({x}, 1, {mode})\n"
        "rows_ = padded_[:-2], padded_[1:-1], padded_[2:]\n"
        "low_ = NP.minimum(NP.minimum(rows_[0], rows_[1]), rows_[2])\n"
        "high_ = NP.maximum(NP.maximum(rows_[0], rows_[1]), rows_[2])\n"
        "middle_ = {median_of_three}(*rows_)\n"
        "return {median_of_three}(\n"
        "    NP.maximum(NP.maximum(low_[:, :-2], low_[:, 1:-1]), low_[:, 2:]),\n"
        "    {median_of_three}(middle_[:, :-2], middle_[:, 1:-1], middle_[:, 2:]),\n"
        "    NP.minimum(NP.minimum(high_[:, :-2], high_[:, 1:-1]), high_[:, 2:]),\n"
        ")",
        '{x}.dtype.char in "dfBHi" and {x}.ndim == 2\nand ' + _IS_IMAGE,
        shared=(_PADDED, _MEDIAN),
    ),
    _form(
        "scipy.ndimage.maximum_filter scipy.ndimage.minimum_filter",
        f"x:array size:3|5|7|9 * {_MODE}",
        "result_ = {padded_as_in_ndimage}({x}, {size} // 2, {mode})\n"
        "for length_ in {x}.shape:\n"
        "    rows_ = [result_[k : k + length_] for k in range({size})]\n"
        "    result_ = {functools}.reduce(NP.{word}, rows_).T\n"
        "return NP.ascontiguousarray(result_)",
        '{x}.dtype.char in "dfBHi" and {x}.ndim == 2\n'
        "and NP.min({x}.shape) > {size} and NP.isfinite({x}).all()",
        shared=(_PADDED,),
    ),
    *(
        _form(
            "scipy.ndimage.map_coordinates",
            f"x:matrix coordinates * order:1 {mode} cval:number=0.0",
            "points_ = NP.asarray({coordinates})\n"
            "if points_.dtype == float and points_.ndim > 1 and len(points_) == 2:\n"
            "    if abs(points_).max(initial=0) < 1e15:\n"
            f"        rows_, columns_ = {points}\n"
            "        result_ = {interpolated_at}({x}, rows_, columns_, float({cval}))\n"
            "        return result_.reshape(points_.shape[1:])",
            _IS_IMAGE,
            shared=(_BILINEAR, _INTERPOLATED),
            is_exact=False,
        )
        for mode, points in (
            ("mode:constant='constant'", "points_.reshape(2, -1)"),
            ("mode:nearest", "points_.reshape(2, -1).clip(0, NP.array({x}.shape)[:, None] - 1.0)"),
        )
    ),
    _form(
        "scipy.ndimage.rotate",
        "x:matrix angle:number * reshape:False order:1",
        "turn_ = NP.exp(1j * NP.radians(float({angle} % 360)))\n"
        "if {angle} % 90 == 0:  # Rounding must not move the edges out of the image.\n"
        "    turn_ = turn_.round()\n"
        "if len(result_ := {turned}({x}, turn_.real, turn_.imag)):\n"
        "    return result_",
        _IS_IMAGE + "\nand abs({angle}) < 1e9",
        shared=(_BILINEAR, _TURNED),
        is_exact=False,
    ),
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    return forms.swaps(site, node, _FORMS, REASON)
