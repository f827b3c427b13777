"""The filters of `scipy.ndimage`, which handles one pixel at a time."""

import ast
import functools
import math
from collections.abc import Iterator

from .. import forms
from ..forms import Form
from ..helpers import Swap
from ..site import Site
from .moving_windows import MOVING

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
_MEDIAN = '''\
def median_of_three(a, b, c):
    """Return the middle one of three arrays' values, for each element."""
    return NP.maximum(NP.minimum(a, b), NP.minimum(NP.maximum(a, b), c))'''
_GAUSSIAN = '''\
def blurred_along(x, axis, sigma, mode, order=0):
    """Return `gaussian_filter1d`, or its first or second derivative."""
    radius = int(4.0 * sigma + 0.5)
    places = NP.arange(-radius, radius + 1)
    weights = NP.exp(-0.5 / (sigma * sigma) * places**2)
    weights /= weights.sum()
    weights *= [1, places / sigma**2, (places**2 / sigma**2 - 1) / sigma**2][order]
    return {filtered_along}(x, axis, weights, mode, -1.0 if order == 1 else 1.0)'''
_WINDOW = '''\
def window_shape(x, size):
    """Return a filter's length along each axis, or no lengths unless they all fit in the array."""
    sizes = list(size) if type(size) in (tuple, list) else [size] * x.ndim
    fit = [type(k) in (int, NP.int64) and 0 < k <= n for k, n in zip(sizes, x.shape)]
    return sizes if len(sizes) == x.ndim and all(fit) else []'''
_AROUND = '''\
def padded_for_windows(x, sizes, mode):
    """Extend an array so that each element has a whole window around it."""
    return {padded_as_in_ndimage}(x, [(k // 2, (k - 1) // 2) for k in sizes], mode)'''
_BOX_MEANS = '''\
@{numba}.njit(cache=True)
def box_means(padded, height, width):
    """Return the mean of each window of an image, from running sums in ndimage's order."""
    result = NP.empty((len(padded) - height + 1, padded.shape[1] - width + 1), padded.dtype)
    totals, line = NP.zeros(padded.shape[1]), NP.empty(padded.shape[1], padded.dtype)
    for i in range(len(padded)):
        for j in range(len(line)):
            totals[j] += NP.float64(padded[i, j]) - (padded[i - height, j] if i >= height else 0.0)
            line[j] = totals[j] / height
        if i >= height - 1:
            out, ahead, total = result[i - height + 1], line[width:], 0.0
            for j in range(width):
                total += line[j]
            for j in range(len(ahead)):
                out[j] = total / width
                total += NP.float64(ahead[j]) - line[j]
            out[-1] = total / width
    return result'''
_RUNNING_MEANS = '''\
def running_means(x, axis, size, mode):
    """Return `uniform_filter1d`, from a running sum in ndimage's order."""
    lines = {padded_for_windows}(x.swapaxes(axis, -1), [1] * (x.ndim - 1) + [size], mode)
    steps = lines.astype(float)
    steps[..., size:] -= lines[..., :-size]
    means = steps.cumsum(axis=-1)[..., size - 1 :] / size
    return NP.ascontiguousarray(means.swapaxes(axis, -1), x.dtype)'''
_WINDOWS = '''\
def for_each_window(x, sizes, mode, dtype, reduce):
    """Call `reduce` on blocks of windows, each of which is a row in this dtype."""
    padded = {padded_for_windows}(x.astype(dtype), sizes, mode)
    windows = NP.lib.stride_tricks.sliding_window_view(padded, sizes)
    result, step = NP.empty(x.shape, x.dtype), 30_000 // windows[0].size + 1
    for start in range(0, len(x), step):
        part = result[start : start + step].ravel()
        part[:] = reduce(windows[start : start + step].copy().reshape(len(part), -1), axis=1)
    return result'''
_MEDIANS = '''\
def window_medians(x, sizes, mode):
    """Sort the windows, in a dtype that NumPy sorts with SIMD code."""

    def middle(values, axis):
        values.sort(axis)
        return values[:, values.shape[1] // 2]

    return {for_each_window}(x, sizes, mode, NP.result_type(x, "float32"), middle)'''
_MORPHED = '''\
def morphed(mask, step, structure=None, iterations=1):
    """Erode or dilate a mask, by joining shifted views of it."""
    if structure is None:
        structure = abs(NP.indices((3,) * mask.ndim) - 1).sum(axis=0) <= 1
    join = NP.logical_and if step == "erode" else NP.logical_or
    places = NP.argwhere(structure if step == "erode" else NP.flip(structure))
    for _ in range(iterations):
        padded = NP.pad(mask != 0, [(k // 2, k // 2) for k in structure.shape])
        shifted = NP.lib.stride_tricks.sliding_window_view(padded, mask.shape)
        mask = shifted[tuple(places[0])].copy()
        for place in places[1:]:
            join(mask, shifted[tuple(place)], out=mask)
    return mask'''

_MODE = "mode:reflect|mirror|nearest|wrap|constant='reflect'"
_IS_FLOAT = '{x}.dtype.char in "df" and {x}.ndim\nand NP.min({x}.shape) > '
_IS_BLURRED = "{sigma} > 1e-9\nand " + _IS_FLOAT + "4 * {sigma} + 1"
_HAS_AXIS = '{x}.dtype.char in "df" and {x}.size and -{x}.ndim <= {axis} < {x}.ndim\nand '
_IS_ORDERED = '{x}.dtype.char in "dfBHi" and NP.isfinite({x}).all()'
_HAS_WINDOW = "\nand (sizes := {window_shape}({x}, {size}))"
_morphing = '{{morphed}}({}, "{}", {{others}})'.format
_form = functools.partial(Form, name="{op}_by_rows", largest=math.inf)
_FILTERING = _MIRRORED_SUMS, _PADDED, _FILTERED_ALONG
_WINDOWING = _PADDED, _WINDOW, _AROUND
_along = functools.partial(_form, shared=_FILTERING)
_FORMS = (
    _form(
        "scipy.ndimage.gaussian_filter",
        f"x:array sigma:number * {_MODE}",
        "result_ = {x}\n"
        "for axis_ in range({x}.ndim):\n"
        "    result_ = {blurred_along}(result_, axis_, {sigma}, {mode})\n"
        "return result_.copy()",
        _IS_BLURRED,
        shared=(*_FILTERING, _GAUSSIAN),
    ),
    _form(
        "scipy.ndimage.gaussian_filter",
        f"x:array sigma:reals * {_MODE}",
        "result_ = {x}\n"
        "for axis_ in NP.flatnonzero({sigma} > 1e-15):\n"
        "    result_ = {blurred_along}(result_, axis_, {sigma}[axis_], {mode})\n"
        "return result_.copy()",
        '{x}.dtype.char in "df" and {sigma}.shape == ({x}.ndim,)\n'
        "and (4 * {sigma} + 1 < {x}.shape).all()",
        shared=(*_FILTERING, _GAUSSIAN),
    ),
    _form(
        "scipy.ndimage.gaussian_filter",
        f"x:image sigma:number order:numbers * {_MODE}",
        "result_ = {blurred_along}({x}, 0, {sigma}, {mode}, {order}[0])\n"
        "return {blurred_along}(result_, 1, {sigma}, {mode}, {order}[1]).copy()",
        _IS_BLURRED + "\nand {order}.shape == (2,) and {order}.dtype == int\n"
        "and 0 <= {order}.min() <= {order}.max() < 3",
        shared=(*_FILTERING, _GAUSSIAN),
        is_exact=False,
    ),
    _form(
        "scipy.ndimage.gaussian_laplace",
        f"x:image sigma:number * {_MODE}",
        "down_ = [{blurred_along}({x}, 0, {sigma}, {mode}, order) for order in (2, 0)]\n"
        "result_ = {blurred_along}(down_[0], 1, {sigma}, {mode})\n"
        "return result_ + {blurred_along}(down_[1], 1, {sigma}, {mode}, 2)",
        _IS_BLURRED,
        shared=(*_FILTERING, _GAUSSIAN),
        is_exact=False,
    ),
    _form(
        "scipy.ndimage.gaussian_filter1d",
        f"x:array sigma:number axis:int=-1 order:0|1|2=0 * {_MODE}",
        "return {blurred_along}({x}, {axis} % {x}.ndim, {sigma}, {mode}, {order}).copy()",
        _HAS_AXIS + "1e-9 < {sigma} < ({x}.shape[{axis}] - 1) / 4",
        shared=(*_FILTERING, _GAUSSIAN),
    ),
    _form(
        "scipy.ndimage.uniform_filter",
        f"x:image size=3 * {_MODE}",
        "return {box_means}({padded_for_windows}({x}, sizes, {mode}), *sizes)",
        '{x}.dtype.char in "df"' + _HAS_WINDOW + " and 1 not in sizes",
        shared=(*_WINDOWING, _BOX_MEANS),
    ),
    _form(
        "scipy.ndimage.uniform_filter",
        f"x:array size=3 * {_MODE}",
        "result_ = {x}.copy()\n"
        "for axis_ in NP.flatnonzero(NP.array(sizes) > 1):\n"
        "    result_ = {running_means}(result_, axis_, sizes[axis_], {mode})\n"
        "return result_",
        '{x}.dtype.char in "df" and NP.isfinite({x}).all()' + _HAS_WINDOW,
        shared=(*_WINDOWING, _RUNNING_MEANS),
    ),
    _form(
        "scipy.ndimage.uniform_filter1d",
        f"x:array size:int axis:int=-1 * {_MODE}",
        "return {running_means}({x}, {axis}, {size}, {mode})",
        _HAS_AXIS + "1 < {size} <= {x}.shape[{axis}] and NP.isfinite({x}).all()",
        shared=(_PADDED, _AROUND, _RUNNING_MEANS),
    ),
    *(
        _along(
            f"scipy.ndimage.{op}",
            f"x:array axis:int=-1 * {_MODE}",
            "result_ = {filtered_along}({x}, {axis} % 2, [-1, 0, 1], {mode}, sign=-1.0)\n"
            "return {filtered_along}(result_, 1 - {axis} % 2, " + weights + ", {mode}).copy()",
            _IS_FLOAT + "1\nand {x}.ndim == 2 and -2 <= {axis} < 2",
        )
        for op, weights in (("sobel", "[1, 2, 1]"), ("prewitt", "[1, 1, 1]"))
    ),
    *(
        _along(
            f"scipy.ndimage.{op}1d",
            f"x:array weights:numbers axis:int=-1 * {_MODE}",
            "for sign_ in 1.0, -1.0:\n"
            f"    if ((row_ := {weights}) == sign_ * row_[::-1]).all():\n"
            "        return {filtered_along}({x}, {axis} % {x}.ndim, row_, {mode}, sign_).copy()",
            _HAS_AXIS + "{weights}.ndim == 1 and len({weights}) % 2\n"
            "and len({weights}) <= {x}.shape[{axis}] and abs({weights}).max() > 1e-9",
        )
        for op, weights in (("correlate", "{weights}"), ("convolve", "{weights}[::-1].copy()"))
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
        f"x:image size:3 * {_MODE}",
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
        _IS_ORDERED + " and len({x}) > 1 < {x}.shape[1]",
        shared=(_PADDED, _MEDIAN),
    ),
    _form(
        "scipy.ndimage.median_filter",
        f"x:array size * {_MODE}",
        "return {window_medians}({x}, sizes, {mode})",
        _IS_ORDERED + _HAS_WINDOW,
        shared=(*_WINDOWING, _WINDOWS, _MEDIANS),
    ),
    _form(
        "scipy.ndimage.generic_filter",
        f"x:array function size * {_MODE}",
        "return {for_each_window}({x}, sizes, {mode}, float, {function})",
        '{x}.dtype.char in "df"\n'
        "and {function} in (NP.mean, NP.std, NP.var, NP.median, NP.sum, NP.max, NP.min, NP.ptp)"
        + _HAS_WINDOW,
        shared=(*_WINDOWING, _WINDOWS),
        is_exact=False,
    ),
    _form(
        "scipy.signal.medfilt",
        "x:array kernel_size=3",
        'return {window_medians}({x}, sizes, "constant")',
        _IS_ORDERED + _HAS_WINDOW.replace("{size}", "{kernel_size}") + " and NP.prod(sizes) % 2",
        shared=(*_WINDOWING, _WINDOWS, _MEDIANS),
    ),
    *(
        _form(
            f"scipy.ndimage.{op}",
            f"x:array size * {_MODE}",
            "result_ = {padded_for_windows}({x}, sizes, {mode})\n"
            "for axis_, length_ in enumerate(sizes):\n"
            "    lines_ = result_.swapaxes(0, axis_)\n"
            "    result_ = {moving}(NP." + ufunc + ", lines_, length_).swapaxes(0, axis_)\n"
            "return NP.ascontiguousarray(result_)",
            _IS_ORDERED + _HAS_WINDOW + test,
            shared=(*_WINDOWING, MOVING),
        )
        for op, ufunc, test in (
            ("maximum_filter", "maximum", ""),
            ("minimum_filter", "minimum", ""),
            ("grey_erosion", "minimum", ""),
            ("grey_dilation", "maximum", " and NP.prod(sizes) % 2"),  # It moves an even window.
        )
    ),
    *(
        _form(
            f"scipy.ndimage.binary_{op}",
            "x:array structure:array=None iterations:int=1",
            steps,
            '{x}.dtype.kind in "biu" and {x}.ndim and NP.min({x}.shape) > 2\n'
            'and {structure}.dtype.kind in "biuf" and {structure}.size % 2 and {structure}.any()\n'
            "and {structure}.ndim == {x}.ndim\n"
            "and NP.less_equal({structure}.shape, {x}.shape).all()\n"
            "and {iterations} > 0",
            shared=(_MORPHED,),
        )
        for op, steps in (
            ("erosion", "return " + _morphing("{x}", "erode")),
            ("dilation", "return " + _morphing("{x}", "dilate")),
            ("opening", f"m_ = {_morphing('{x}', 'erode')}\nreturn {_morphing('m_', 'dilate')}"),
            ("closing", f"m_ = {_morphing('{x}', 'dilate')}\nreturn {_morphing('m_', 'erode')}"),
        )
    ),
    _form(
        "scipy.ndimage.generate_binary_structure",
        "rank:int connectivity:int",
        "return abs(NP.indices((3,) * {rank}) - 1).sum(axis=0) <= {connectivity}",
        "{rank} > 0 < {connectivity}",
        name="neighbourhood",
    ),
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    return forms.swaps(site, node, _FORMS, REASON)
