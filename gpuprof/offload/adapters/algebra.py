"""Adapters for products, linear algebra and transforms."""

import functools
import math
from typing import Any

import cupy
import numpy as np

from ..plan import Decline

_EPSILON = float(np.finfo(float).eps)
_SVD_ROUNDINGS = 8  # the error of any singular value, in roundings of the largest one


def linalg_alias(name: str, *args: Any, **kwargs: Any) -> Any:
    """Do a function of numpy.linalg that is only another name for one of numpy."""
    return getattr(cupy, name.removeprefix("linalg."))(*args, **kwargs)


def vecdot(name: str, first: Any, second: Any, axis: int = -1) -> Any:
    return (cupy.moveaxis(first, axis, -1).conj() * cupy.moveaxis(second, axis, -1)).sum(-1)


def convolve(name: str, signal: Any, taps: Any, mode: str | None = None) -> Any:
    """Convolve term by term. CuPy's own uses an FFT, which turns exact zeros into noise."""
    from cupyx.scipy.ndimage import correlate1d

    mode = mode or ("full" if name == "convolve" else "valid")
    dtype, margin = cupy.result_type(signal, taps), len(taps) - 1
    padded = cupy.pad(signal.astype(dtype, copy=False), margin)
    weights = (taps[::-1] if name == "convolve" else taps).astype(dtype)
    full = correlate1d(padded, weights, mode="constant")[len(taps) // 2 :]
    start = {"full": 0, "same": margin // 2, "valid": margin}[mode]
    length = len(signal) + {"full": margin, "same": 0, "valid": -margin}[mode]
    return full[start : start + length]


def svdvals(name: str, matrix: Any) -> Any:
    return cupy.linalg.svd(matrix, compute_uv=False)


def pinv(name: str, matrix: Any, rcond: float | None = None) -> Any:
    """Decline if rounding decides whether a singular value is inverted or dropped."""
    left, values, right = cupy.linalg.svd(matrix, full_matrices=False)
    cutoff = values[..., :1] * (1e-15 if rcond is None else rcond)
    _rank(values, cutoff)
    inverses = cupy.where(values > cutoff, 1 / values, 0)[..., None]
    return right.conj().swapaxes(-2, -1) @ (inverses * left.conj().swapaxes(-2, -1))


def matvec(name: str, first: Any, second: Any) -> Any:
    if name == "matvec":
        return cupy.matmul(first, second[..., None])[..., 0]
    return cupy.matmul(first.conj()[..., None, :], second)[..., 0, :]


def multi_dot(name: str, arrays: Any) -> Any:
    """Multiply in the order that takes the fewest operations, as NumPy does."""
    rows = [1 if arrays[0].ndim == 1 else len(arrays[0]), *map(len, arrays[1:])]
    sizes = [*rows, 1 if arrays[-1].ndim == 1 else arrays[-1].shape[1]]

    @functools.cache
    def cheapest(start: int, stop: int) -> tuple[int, int]:
        """Return the cost of the product of `arrays[start:stop]`, and where to cut it."""
        ends = sizes[start] * sizes[stop]
        options = (
            (cheapest(start, cut)[0] + cheapest(cut, stop)[0] + ends * sizes[cut], cut)
            for cut in range(start + 1, stop)
        )
        return min(options, default=(0, start))

    def product(start: int, stop: int) -> Any:
        _, cut = cheapest(start, stop)
        return arrays[start] if cut == start else product(start, cut).dot(product(cut, stop))

    return product(0, len(arrays))


def _in_double(array: Any) -> Any:
    """NumPy's linear algebra works in double precision, whatever it is given."""
    return array.astype(np.promote_types(array.dtype, float), copy=False)


def _rank(values: Any, cutoff: Any) -> Any:
    """Count the singular values above the cutoff, or decline if one is too near it to tell."""
    noise = _SVD_ROUNDINGS * float(np.finfo(values.dtype).eps) * values[..., :1]
    if not (abs(values - cutoff) >= noise).all():
        raise Decline("rounding decides the rank")
    return (values > cutoff).sum(-1)


def matrix_rank(name: str, stack: Any, tol: float | None = None, rtol: float | None = None) -> Any:
    values = svdvals(name, _in_double(stack))
    if rtol is None:
        rtol = max(stack.shape[-2:]) * float(np.finfo(stack.dtype).eps)
    return _rank(values, values[..., :1] * rtol if tol is None else tol)


def cond(name: str, stack: Any, p: Any = None) -> Any:
    wide = _in_double(stack)
    if p in (None, 2, -2):
        values = svdvals(name, wide)
        ratio = values[..., 0] / values[..., -1]
    else:
        ratio = math.prod(cupy.linalg.norm(x, p, (-2, -1)) for x in (wide, cupy.linalg.inv(wide)))
    if not ((ratio < _EPSILON**-0.5) & (ratio > _EPSILON**0.5)).all():
        raise Decline("rounding decides the condition number")
    return (1 / ratio if p == -2 else ratio).astype(stack.real.dtype)


def lstsq(name: str, matrix: Any, targets: Any, rcond: float | None = None) -> Any:
    dtype = cupy.result_type(matrix, targets)
    matrix, targets = _in_double(matrix), _in_double(targets)
    if rcond is None:
        rcond = max(matrix.shape) * _EPSILON
    elif not 0 < rcond < 1:  # LAPACK then takes the precision of the machine
        rcond = _EPSILON
    solution, residuals, rank, values = cupy.linalg.lstsq(matrix, targets, rcond)
    _rank(values, values[0] * rcond)
    if residuals.size and residuals.max() < _EPSILON * cupy.linalg.norm(targets) ** 2:
        raise Decline("the fit is exact, so rounding decides the residuals")
    real = np.finfo(dtype).dtype
    return solution.astype(dtype), residuals.astype(real), rank, values.astype(real)


def polyfit(name: str, x: Any, y: Any, degree: int) -> Any:
    """Fit without CuPy's polyfit, which would warn of a poor fit where NumPy must."""
    powers = cupy.vander(x, degree + 1)
    lengths = cupy.linalg.norm(powers, axis=0)
    if not (cupy.isfinite(lengths) & (lengths > 0)).all():
        raise Decline("a power of x overflows, or is all zero")
    rcond = len(x) * _EPSILON
    solution, _, _, values = cupy.linalg.lstsq(powers / lengths, y, rcond)
    if _rank(values, values[0] * rcond) <= degree:
        raise Decline("the fit is poorly conditioned")  # NumPy warns
    return (solution.T / lengths).T


def irfftn(name: str, spectrum: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
    """Zero the imaginary parts that a real signal cannot have: only NumPy ignores them."""
    if axes is None:
        axes = (-2, -1) if name == "fft.irfft2" else range(spectrum.ndim)
    *others, last = axes
    length = s[-1] if s else 2 * (spectrum.shape[last] - 1)
    if others:
        spectrum = cupy.fft.ifftn(spectrum, s and s[:-1], others, norm)
    else:
        spectrum = spectrum.astype(np.promote_types(spectrum.dtype, np.complex64))
    imaginary = cupy.moveaxis(spectrum, last, 0).imag
    imaginary[0] = 0
    if length % 2 == 0:
        imaginary[length // 2 : length // 2 + 1] = 0
    return cupy.fft.irfft(spectrum, length, last, norm)
