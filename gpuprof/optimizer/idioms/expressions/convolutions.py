"""A convolution or correlation: by FFT if its kernel is large, or else as a sum of shifted views.

Every mode and boundary is first made into padding, so that one kind of sum serves them all.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from ..helpers import Helper, Swap
from ..site import LEAST_SIZE, Site
from ..spelling import Call
from .moving_windows import MOVING

RULE = "convolution"
REASON = "The same sums of neighbours take less work this way."

_SIGNATURES = {
    ("convolve", "correlate"): "a v mode?",
    ("scipy.signal.convolve", "scipy.signal.correlate"): "a v mode? method?",
    ("scipy.signal.fftconvolve", "scipy.signal.oaconvolve"): "a v mode?",
    ("scipy.signal.convolve2d", "scipy.signal.correlate2d"): "a v mode? boundary? fillvalue?",
    ("scipy.ndimage.convolve", "scipy.ndimage.correlate"): "a v * mode? cval?",
}
_BOUNDARIES = {"fill": "constant", "wrap": "wrap", "symm": "symmetric"}
_IMAGE_MODES = {
    "reflect": "symmetric",
    "constant": "constant",
    "nearest": "edge",
    "mirror": "reflect",
    "wrap": "wrap",
}
_DTYPES = "complex128", "float64", "int64", "int32", "int16", "int8", "uint8", "bool"
# ndimage adds up in double precision, and gives the result its input's dtype.
_WIDENED = {"float32": "float64", "int32": "int64", "int8": "int64", "uint8": "int64"}
_LEAST_FOR_FFT, _MOST_FOR_VIEWS, _MOST_FOR_ONE_PASS = 24, 100, 200  # weights in the kernel
# A correlation takes the conjugates of complex weights, as `vdot` does of its first argument.
_BY_FFT = '''\
def correlated_by_{fft}(padded, weights):
    """Return the weighted sum of each window, or None if an FFT would be too inexact."""
    steps = [max(2 ** length.bit_length() // 16, 1) for length in padded.shape]
    shape = [-(-length // step) * step for length, step in zip(padded.shape, steps)]
    axes = range(padded.ndim)
    spectrum = NP.fft.{fft}n(padded, shape, axes) * NP.fft.{fft}n(weights, shape, axes).conj()
    windows = NP.lib.stride_tricks.sliding_window_view(padded, weights.shape)
    result = NP.fft.i{fft}n(spectrum, shape, axes)[tuple(map(slice, windows.shape[: padded.ndim]))]
    # An FFT's error is that of the largest sums, so the smallest are added up directly.
    small = NP.argwhere(NP.abs(result) <= 1e-8 * NP.abs(padded).max() * NP.abs(weights).max())
    if len(small) > 100 + result.size / 100:
        return None
    for index in map(tuple, small):
        result[index] = NP.vdot(weights, windows[index])
    return NP.ascontiguousarray(result)'''
_BY_VIEWS = '''\
def correlated_by_views(padded, weights):
    """Return the weighted sum of each window, with one pass for each weight that is not zero."""
    shape = tuple(n - k + 1 for n, k in zip(padded.shape, weights.shape))
    shifted = NP.lib.stride_tricks.sliding_window_view(padded, shape)
    result = NP.zeros(shape, padded.dtype)
    for index in zip(*weights.nonzero()):
        result += shifted[index] if weights[index] == 1 else weights[index] * shifted[index]
    return result'''
_SHIFTED_SUMS = '''\
@{numba}.njit(cache=True)
def add_shifted(x, offsets, weights, out):
    """Add weighted, shifted copies of a flat array, in parts that stay in the cache."""
    for start in range(0, len(out), 512):
        part = out[start : start + 512]
        for offset, weight in zip(offsets, weights):
            shifted = x[start + offset :]
            for i in range(len(part)):
                part[i] += weight * shifted[i]'''
_IN_ONE_PASS = '''\
def correlated_in_one_pass(padded, weights):
    """Return the weighted sum of each window, as ndimage adds it up."""
    result, places = NP.zeros(padded.shape, padded.dtype), weights.nonzero()
    offsets = NP.ravel_multi_index(places, padded.shape)
    out = result.ravel()[: result.size - offsets.max(initial=0)]
    {add_shifted}(padded.ravel(), offsets, weights[places], out)
    return result[tuple([slice(n - k + 1) for n, k in zip(padded.shape, weights.shape)])].copy()'''


@dataclass(frozen=True)
class _Convolution:
    call: Call
    data: ast.expr
    kernel: ast.expr
    extent: str  # "full", "same" or "valid"
    padding: str  # a mode of `np.pad`
    dtype: str  # of the sums
    cast: str  # the code that gives them the dtype of the result


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    found = _read(site, node)
    if not found or not (kernel := site.array(found.kernel, None)):
        return
    is_float = found.dtype == "float64"
    is_complex = found.dtype == "complex128"
    is_exact = found.dtype == "int64" or "ndimage" in found.call.name
    if (is_float or is_complex) and kernel.size >= _LEAST_FOR_FFT:
        helper, body = _prepared(site, node, found)
        fft = "fft" if is_complex else "rfft"
        by_fft = helper.shared(f"correlated_by_{fft}", _BY_FFT.format(fft=fft))
        body += f"result_ = {by_fft}(padded_, weights_)\n"
        body += "if result_ is not None:\n    return result_" + found.cast
        yield from helper.swap("convolved", REASON, body)
    if is_float and kernel.ndim == 1 and kernel.size >= _LEAST_FOR_FFT / 2:
        helper, body = _prepared(site, node, found)
        helper.require(f"({helper.take(found.kernel)} == {helper.take(found.kernel)}[0]).all()")
        moving = helper.shared("moving", MOVING)
        body += f"return weights_[0] * {moving}(NP.add, padded_, len(weights_)){found.cast}"
        yield from helper.swap("convolved", REASON, body)
    if not is_complex and kernel.size <= _MOST_FOR_ONE_PASS:
        helper, body = _prepared(site, node, found)
        add_shifted = helper.shared(
            "add_shifted", _SHIFTED_SUMS.format(numba=helper.module("numba"))
        )
        text = _IN_ONE_PASS.format(add_shifted=add_shifted)
        body += f"return {helper.shared('correlated_in_one_pass', text)}(padded_, weights_)"
        body += found.cast
        yield from helper.swap("convolved", REASON, body, is_exact)
    if not is_complex and kernel.ndim > 1 and kernel.size <= _MOST_FOR_VIEWS:
        helper, body = _prepared(site, node, found)
        body += f"return {helper.shared('correlated_by_views', _BY_VIEWS)}(padded_, weights_)"
        body += found.cast
        yield from helper.swap("convolved", REASON, body, is_exact)


def _read(site: Site, node: ast.expr) -> _Convolution | None:
    call = next(filter(None, (site.read(node, *each) for each in _SIGNATURES.items())), None)
    if not call or not (result := site.array(node, None)):
        return None
    is_image = "ndimage" in call.name
    dtype = _WIDENED.get(result.dtype, result.dtype) if is_image else result.dtype
    if dtype not in ("float64", "int64", *(() if is_image else ["complex128"])):
        return None
    data, kernel = call["a"], call["v"]
    dtypes = (*_DTYPES, "float32") if is_image else _DTYPES
    first, second = site.array(data, dtypes), site.array(kernel, dtypes)
    if not first or not second or not first.ndim == second.ndim == result.ndim:
        return None
    if call.name == "convolve" and first.size < second.size:
        data, kernel, first = kernel, data, second
    options = {x: site.constant(call[x]) for x in call.arguments.keys() - {"a", "v"}}
    extent = options.get("mode", "valid" if call.name == "correlate" else "full")
    padding = _BOUNDARIES.get(options.get("boundary", "fill"))
    if is_image:
        extent, padding = "same", _IMAGE_MODES.get(options.get("mode", "reflect"))
        if dtype == "int64" and second.dtype.startswith("float"):
            return None
    if options.get("cval", 0) != 0 or options.get("fillvalue", 0) != 0:
        return None
    if options.get("method", "auto") not in ("auto", "direct", "fft"):
        return None
    if extent not in ("full", "same", "valid") or not padding or first.size < LEAST_SIZE:
        return None
    cast = "" if dtype == result.dtype else f'.astype("{result.dtype}")'
    return _Convolution(call, data, kernel, extent, padding, dtype, cast)


def _prepared(site: Site, node: ast.expr, found: _Convolution) -> tuple[Helper, str]:
    """Return a helper with its tests, and the lines that make `padded_` and `weights_`."""
    helper, call, dtype = Helper(site, node), found.call, found.dtype
    x, kernel = helper.array(found.data, "x"), helper.array(found.kernel, "kernel")
    for option in "cval", "fillvalue":
        helper.fixed(call.get(option), option)
    helper.require(f"all([0 < k <= n for k, n in zip({kernel}.shape, {x}.shape)])")
    if found.extent == "same" and call.name.endswith(("ndimage.convolve", "correlate2d")):
        helper.require(f"{kernel}.size % 2 == 1")  # These put an even kernel's centre elsewhere.
    # In an FFT one infinity spoils every sum, and ndimage adds up whole numbers as floats.
    has_singles = any(site.array(each, ["float32"]) for each in (found.data, found.kernel))
    limit = "2**20" if dtype == "int64" else "1e30" if has_singles else "1e100"
    for name in dict.fromkeys([x, kernel]):
        in_range = f"-{limit} < {name}.min() <= {name}.max() < {limit}"
        helper.require(f"abs({name}).max() < {limit}" if dtype == "complex128" else in_range)
    if found.cast and dtype == "int64":  # ndimage's sums must fit in the narrow dtype.
        helper.require(
            f"{x}.min() >= 0 <= {kernel}.min()",
            f"int({x}.max()) * int({kernel}.sum()) <= NP.iinfo({x}.dtype).max",
        )
    weights = kernel
    if "convolve" in call.name:  # A correlation conjugates its weights, and a convolution does not.
        weights = f"NP.flip({kernel})" + ".conj()" * (dtype == "complex128")
    lines = [f'weights_ = {weights}.astype("{dtype}")']
    if "ndimage" in call.name and dtype == "float64":
        lines.append("weights_[NP.abs(weights_) <= NP.finfo(float).eps] = 0  # as ndimage does")
    padded = f'{x}.astype("{dtype}", copy=False)'
    if found.extent != "valid":
        widths = "(k // 2, (k - 1) // 2)" if found.extent == "same" else "(k - 1, k - 1)"
        lines.append(f"widths_ = [{widths} for k in {kernel}.shape]")
        padded = f'NP.pad({padded}, widths_, "{found.padding}")'
    return helper, "\n".join([*lines, f"padded_ = {padded}", ""])
