"""`maximum.accumulate` and similar scans, which CuPy lacks.

Lines are cut into chunks. The chunks' totals are accumulated in the same way, and then each chunk
is scanned onward from the total of those before it.
"""

import functools
import math
from typing import Any

import cupy
import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from . import combiners
from .compiling import Function, device_function
from .launching import Kernel, pieces
from .layout import DeviceArray, axes_in_memory_order, flattened, require_real_dtype, unflattened

_CHUNK_LENGTH = 32
_COMBINERS: dict[str, Function] = {
    "maximum": combiners.maximum,
    "minimum": combiners.minimum,
    "fmax": combiners.fmax,
    "fmin": combiners.fmin,
    "logical_and": combiners.bitwise_and,
    "logical_or": combiners.bitwise_or,
    "logical_xor": combiners.bitwise_xor,
    "bitwise_and": combiners.bitwise_and,
    "bitwise_or": combiners.bitwise_or,
    "bitwise_xor": combiners.bitwise_xor,
}
NAMES = tuple(_COMBINERS)


def accumulate(name: str, array: DeviceArray, axis: int) -> DeviceArray:
    """Return `getattr(np, name).accumulate(array, axis)`, for a name in `NAMES`."""
    if name not in NAMES or (name.startswith("bitwise") and array.dtype.kind == "f"):
        raise NotImplementedError(f"there is no {name}.accumulate kernel for {array.dtype}")
    require_real_dtype(f"{name}.accumulate", array.dtype)
    if not array.ndim:
        raise TypeError("cannot accumulate on a scalar")
    axis = normalize_axis_index(axis, array.ndim)
    dtype = np.dtype(bool) if name.startswith("logical") else array.dtype
    if not array.size:
        return cupy.empty(array.shape, dtype)

    order = axes_in_memory_order(array)
    step = math.prod(array.shape[inner] for inner in order[order.index(axis) + 1 :])
    result = _scan(name, flattened(array.transpose(order)), dtype, array.shape[axis], step)
    return unflattened(result, array.shape, order)


def _scan(
    name: str, source: DeviceArray, dtype: np.dtype[Any], length: int, step: int
) -> DeviceArray:
    """`source` holds lines of `length` elements, each `step` elements from the next."""
    total_chunk, scan_chunk = _kernels(name, dtype)
    chunks = pieces(length, _CHUNK_LENGTH)
    items = source.size // length * chunks
    result = cupy.empty(source.size, dtype)
    running_totals = result  # a stand-in of the right type, since a first chunk reads none
    if chunks > 1:
        totals = cupy.empty(items, dtype)
        total_chunk.launch(items, source, totals, length, chunks, step)
        running_totals = _scan(name, totals, dtype, chunks, step)
    scan_chunk.launch(items, source, running_totals, result, length, chunks, step)
    return result


def _locate_chunk(item: int, length: int, chunks: int, step: int) -> tuple[int, int, int]:
    """Return a chunk's number within its line, and the range of its flat indices."""
    outer, chunk, inner = item // step // chunks, item // step % chunks, item % step
    first = chunk * _CHUNK_LENGTH
    start = (outer * length + first) * step + inner
    return chunk, start, start + min(_CHUNK_LENGTH, length - first) * step


@functools.cache
def _kernels(name: str, dtype: np.dtype[Any]) -> tuple[Kernel, Kernel]:
    cast = dtype.type
    combine, locate = device_function(_COMBINERS[name]), device_function(_locate_chunk)

    def total_chunk(
        item: int, source: Any, totals: Any, length: int, chunks: int, step: int
    ) -> None:
        _, start, stop = locate(item, length, chunks, step)
        total = cast(source[start])
        for index in range(start + step, stop, step):
            total = cast(combine(total, cast(source[index])))
        totals[item] = total

    def scan_chunk(
        item: int, source: Any, totals: Any, result: Any, length: int, chunks: int, step: int
    ) -> None:
        chunk, start, stop = locate(item, length, chunks, step)
        total = cast(source[start])
        if chunk > 0:
            total = cast(combine(totals[item - step], total))
        result[start] = total
        for index in range(start + step, stop, step):
            total = cast(combine(total, cast(source[index])))
            result[index] = total

    return Kernel(f"{name}_chunk_totals", total_chunk), Kernel(f"{name}_accumulate", scan_chunk)
