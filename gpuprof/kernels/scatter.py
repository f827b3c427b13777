"""Assignment by index in which the last of several values wins. In CuPy's, any of them may."""

import functools
from typing import Any

import cupy
import numpy as np

from .compiling import device_function
from .launching import Kernel, atomic_max
from .layout import DeviceArray, flattened

# Values are only moved, so one kernel serves every dtype of a size.
_CARRIER_BY_ITEMSIZE = {1: np.uint8, 2: np.uint16, 4: np.uint32, 8: np.uint64, 16: np.complex128}


def scatter_last(
    target: DeviceArray, flat_indices: DeviceArray, values: DeviceArray
) -> DeviceArray:
    """Do `target[flat_indices] = values` in place, and return `target`.

    The indices must lie in [0, target.size): checking them here would wait for the device.
    It borrows four bytes for each element of `target`.
    """
    carrier = _CARRIER_BY_ITEMSIZE.get(target.dtype.itemsize)
    if carrier is None or target.dtype.kind not in "biufc":
        raise NotImplementedError(f"there is no scatter kernel for {target.dtype}")
    if values.dtype != target.dtype or flat_indices.dtype != np.int64:
        raise NotImplementedError("scatter needs int64 indices, and values of the target's dtype")
    if target.ndim != 1 or not target.flags.c_contiguous:
        raise ValueError("the target must be one-dimensional and contiguous")
    if flat_indices.ndim != 1 or values.shape != flat_indices.shape:
        raise ValueError("the indices and values must be one-dimensional and equally long")
    if not (count := values.size):
        return target
    if not target.size:
        raise IndexError("an empty target has no index")

    indices, values = _apart_from(target, flat_indices), _apart_from(target, values)
    last_positions = cupy.zeros(target.size, np.int32 if count <= 2**31 else np.int64)
    claim, write = _kernels()
    claim.launch(count, indices, last_positions)
    write.launch(count, indices, last_positions, values.view(carrier), target.view(carrier))
    return target


def _apart_from(target: DeviceArray, array: DeviceArray) -> DeviceArray:
    """Copy an array that overlaps the target, or a thread could overwrite another's input."""
    return array.copy() if cupy.may_share_memory(target, array) else flattened(array)


@functools.cache
def _kernels() -> tuple[Kernel, Kernel]:
    raise_to = device_function(atomic_max)

    def claim(position: int, indices: Any, last_positions: Any) -> None:
        raise_to(last_positions, indices[position], position)

    def write(position: int, indices: Any, last_positions: Any, values: Any, target: Any) -> None:
        index = indices[position]
        if last_positions[index] == position:
            target[index] = values[position]

    return Kernel("scatter_claim", claim), Kernel("scatter_write", write)
