"""Reductions with `where=`, which CuPy lacks.

Each pass folds every line into fewer partial results, until one is left. There are no atomics, so
the rounding is the same on every run.
"""

import functools
import math
from typing import Any

import cupy
import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from . import combiners
from .compiling import Function, device_function
from .launching import Kernel, pieces
from .layout import DeviceArray, axes_in_memory_order, flattened, require_real_dtype, unflattened

Axis = int | tuple[int, ...] | None

_ELEMENTS_PER_PART = 64
_COMBINERS: dict[str, Function] = {
    "sum": combiners.add,
    "prod": combiners.multiply,
    "max": combiners.maximum,
    "min": combiners.minimum,
    "any": combiners.bitwise_or,
    "all": combiners.bitwise_and,
}
NAMES = tuple(_COMBINERS)
# Floats are summed in twice their precision. The complex number is a sum and its rounding error.
_SUM_TYPES: dict[type, type] = {np.float32: np.float64, np.float64: np.complex128}
_IDENTITIES = {"sum": 0, "prod": 1}


def masked_reduce(
    name: str, array: DeviceArray, where: DeviceArray, axis: Axis, keepdims: bool, initial: Any
) -> DeviceArray:
    """Return what NumPy's function of this name would. The name must be in `NAMES`."""
    if name not in NAMES:
        raise NotImplementedError(f"there is no masked {name} kernel")
    require_real_dtype(f"masked {name}", array.dtype)
    if where.dtype != np.bool_:
        raise NotImplementedError(f"there is no kernel for a mask of {where.dtype}")
    axes = _reduced_axes(axis, array.ndim)
    where = cupy.broadcast_to(where, array.shape)
    # NumPy's answer for no elements settles the dtype, the cast of `initial` and its errors.
    options = {} if initial is None else {"initial": initial}
    start = getattr(np, name)(np.empty(0, array.dtype), **options)

    shape = [1 if each in axes else size for each, size in enumerate(array.shape)]
    if array.size:
        order, step = _arrange(array, axes)
        source, mask = flattened(array.transpose(order)), flattened(where.transpose(order))
        length = math.prod(array.shape[each] for each in axes)
        result = unflattened(_fold(name, source, mask, start, length, step), shape, order)
    else:
        result = cupy.full(shape, start, start.dtype)
    return result if keepdims else result.squeeze(axes)


def _reduced_axes(axis: Axis, ndim: int) -> tuple[int, ...]:
    if axis is None or (ndim == 0 and axis in (0, -1)):  # NumPy allows a scalar these two
        return tuple(range(ndim))
    return tuple(normalize_axis_tuple(axis, ndim))


def _arrange(array: DeviceArray, axes: tuple[int, ...]) -> tuple[list[int], int]:
    """Return an order that makes `axes` adjacent, and the step along the line that they form."""
    order = axes_in_memory_order(array)
    reduced = [axis for axis in order if axis in axes]
    end = order.index(reduced[-1]) + 1 if reduced else len(order)
    outer, inner = [axis for axis in order[:end] if axis not in axes], order[end:]
    return outer + reduced + inner, math.prod(array.shape[axis] for axis in inner)


def _fold(
    name: str, source: DeviceArray, mask: DeviceArray, start: Any, length: int, step: int
) -> DeviceArray:
    """`source` holds lines of `length` elements, each `step` elements from the next."""
    result_type: type = start.dtype.type
    total_type = _SUM_TYPES.get(result_type, result_type) if name == "sum" else result_type
    # A sum or product must take in `start` only once. To the others, repeating it is harmless.
    neutral = result_type(_IDENTITIES.get(name, start))
    lines, is_masked = source.size // length, True
    while (parts := pieces(length, _ELEMENTS_PER_PART)) > 1:
        totals = cupy.empty(lines * parts, total_type)
        _kernel(name, total_type, False).launch(
            totals.size, source, mask, is_masked, totals, neutral, length, parts, step
        )
        source, length, is_masked = totals, parts, False
    result = cupy.empty(lines, result_type)
    _kernel(name, total_type, True).launch(
        lines, source, mask, is_masked, result, start, length, 1, step
    )
    return result


def _add_keeping_error(left: complex, right: complex) -> complex:
    """Knuth's two-sum. Regrouping the terms, as fast-math would, makes the error zero."""
    total = left.real + right.real
    right_share = total - left.real
    error = (left.real - (total - right_share)) + (right.real - right_share)
    return complex(total, left.imag + right.imag + error)


def _corrected_sum(total: complex) -> float:
    """Add the error to the sum, unless an infinite term has made the error NaN."""
    return total.real + total.imag if math.isfinite(total.imag) else total.real


def _unchanged(total: Any) -> Any:
    return total


@functools.cache
def _kernel(name: str, cast: type, is_last: bool) -> Kernel:
    keeps_error = cast is np.complex128
    combine = device_function(_add_keeping_error if keeps_error else _COMBINERS[name])
    finish = device_function(_corrected_sum if keeps_error and is_last else _unchanged)

    def fold_part(
        item: int,
        source: Any,
        mask: Any,
        is_masked: bool,
        totals: Any,
        start: Any,
        length: int,
        parts: int,
        step: int,
    ) -> None:
        # A line's parts interleave, so that neighbouring threads read neighbouring elements.
        stride, block_size = parts * step, length * step
        block_start = item // stride * block_size
        total = cast(start)
        for index in range(block_start + item % stride, block_start + block_size, stride):
            if not is_masked or mask[index]:
                total = cast(combine(total, cast(source[index])))
        totals[item] = finish(total)

    return Kernel(f"masked_{name}" if is_last else f"masked_{name}_parts", fold_part)
