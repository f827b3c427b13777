"""Adapters for ops that work element by element."""

import functools
import math
import operator
from typing import Any

import cupy
import numpy as np

# CuPy takes floor(x / y), which is one too many where the quotient rounds up, as in 1.0 // 0.1.
# fmod is exact, so what it leaves is a whole multiple of y, up to rounding.
_FLOORED_DIVISION = """
    const Real a = x, b = y, zero = 0;
    Real rest = fmod(a, b), whole = a / b;
    if (b != 0) {
        const bool overshot = rest != 0 && (rest < 0) != (b < 0);
        const Real multiple = (a - rest) / b - overshot, below = floor(multiple);
        whole = multiple == 0 ? copysign(zero, whole) : below + (multiple - below > 0.5f);
        rest = overshot ? rest + b : rest == 0 ? copysign(zero, b) : rest;
    }
"""
_DIVISION_RESULTS = {
    "floor_divide": ["whole"],
    "remainder": ["rest"],
    "divmod": ["whole", "rest"],
}


@functools.cache
def _division_kernel(name: str, x_dtype: np.dtype[Any], y_dtype: np.dtype[Any]) -> Any:
    real_type = "double" if np.promote_types(x_dtype, y_dtype) == np.float64 else "float"
    results = _DIVISION_RESULTS[name]
    stores = "".join(f"{result}_out = {result};" for result in results)
    return cupy.ElementwiseKernel(
        f"{x_dtype} x, {y_dtype} y",
        ", ".join(f"T {result}_out" for result in results),
        f"typedef {real_type} Real; {_FLOORED_DIVISION} {stores}",
        f"gpuprof_{name}",
    )


def floored_division(name: str, x: Any, y: Any, out: Any = None) -> Any:
    dtype = cupy.result_type(x, y)
    if dtype.kind != "f":
        return operator.attrgetter(name)(cupy)(x, y, **{} if out is None else {"out": out})
    name, _, method = name.partition(".")
    x, y = (each if isinstance(each, cupy.ndarray) else dtype.type(each) for each in (x, y))
    if method == "outer":
        x = x.reshape(x.shape + (1,) * y.ndim) if x.ndim else x
    kernel = _division_kernel(name, x.dtype, y.dtype)
    # Unlike a ufunc, such a kernel does not copy an input that its output overlaps.
    others = [each for each in (x, y) if isinstance(each, cupy.ndarray) and each is not out]
    fits = out is not None and out.dtype == dtype
    if fits and not any(cupy.may_share_memory(out, each) for each in others):
        return kernel(x, y, out)
    shape = np.broadcast_shapes(x.shape, y.shape)
    results = kernel(x, y, *(cupy.empty(shape, dtype) for _ in _DIVISION_RESULTS[name]))
    return results if out is None else cupy.copyto(out, results)


def ldexp(name: str, mantissa: Any, exponent: Any) -> Any:
    """Clip the exponent first, because CuPy drops the upper half of a 64-bit one."""
    if isinstance(exponent, cupy.ndarray) and exponent.itemsize > 2:
        exponent = exponent.astype(np.int64, copy=False).clip(-(2**15), 2**15).astype(np.int32)
    elif not isinstance(exponent, cupy.ndarray):
        exponent = np.int32(max(-(2**15), min(operator.index(exponent), 2**15)))
    return cupy.ldexp(mantissa, exponent)


_spacing = cupy.ElementwiseKernel(
    "float64 x",
    "float64 gap",
    """const double infinity = __longlong_as_double(0x7ffLL << 52);
    gap = nextafter(x, x < 0 ? -infinity : infinity) - x""",
    "gpuprof_spacing",
)


def spacing(name: str, x: Any, out: Any = None) -> Any:
    return _spacing(x) if out is None else cupy.copyto(out, _spacing(x))


def round_to(name: str, array: Any, decimals: int = 0) -> Any:
    """Scale as NumPy does. CuPy's way moves values that lie near a half."""
    if not decimals:
        return cupy.rint(array)
    scale = float(10 ** abs(int(decimals)))
    return cupy.rint(array * scale) / scale if decimals > 0 else cupy.rint(array / scale) * scale


def sinc(name: str, x: Any) -> Any:
    """Keep NaN, for which CuPy's sinc gives 1."""
    angle = x * math.pi
    return cupy.where(angle == 0, angle.dtype.type(1), cupy.sin(angle) / angle)


def unwrap(
    name: str, phase: Any, discont: float | None = None, axis: int = -1, period: float = math.tau
) -> Any:
    """Unwrap with our exact remainder. CuPy's unwrap uses its own, which is inexact."""
    phase, half = cupy.moveaxis(phase, axis, -1), period / 2
    steps = phase[..., 1:] - phase[..., :-1]
    shortest = floored_division("remainder", steps + half, period) - half
    shortest = cupy.where((shortest == -half) & (steps > 0), -shortest, shortest)
    is_smooth = abs(steps) < (half if discont is None else discont)
    result = phase.copy()
    result[..., 1:] += cupy.where(is_smooth, 0, shortest - steps).cumsum(-1)
    return cupy.moveaxis(result, -1, axis)


def select(name: str, conditions: Any, choices: Any, default: Any = 0) -> Any:
    dtype = cupy.result_type(*choices, default)
    result, *typed = (
        (each if isinstance(each, cupy.ndarray) else np.array(each)[()]).astype(dtype, copy=False)
        for each in (default, *choices)
    )
    for condition, choice in reversed(list(zip(conditions, typed, strict=True))):
        result = cupy.where(condition, choice, result)
    return result


def choose(name: str, indices: Any, choices: Any) -> Any:
    return select(name, [indices == i for i in range(len(choices))], list(choices), choices[0])


def byteswap(name: str, array: Any) -> Any:
    octets = array.ravel().view(np.uint8).reshape(-1, array.itemsize)
    return octets[:, ::-1].copy().view(array.dtype).reshape(array.shape)


def polyval(name: str, coefficients: Any, x: Any) -> Any:
    """Use Horner's rule, as NumPy does. CuPy sums powers, which overflow sooner."""
    total = cupy.zeros_like(x)
    for coefficient in coefficients:
        total = total * x + coefficient
    return total
