"""Flattens CuPy arrays for our kernels, and gives their results a shape again."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import cupy
import numpy as np

DeviceArray: TypeAlias = Any


def require_real_dtype(name: str, dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biu" and dtype not in (np.float32, np.float64):
        raise NotImplementedError(f"there is no {name} kernel for {dtype}")


def flattened(array: DeviceArray) -> DeviceArray:
    """Return the elements in C order, as a view if possible and otherwise as a copy."""
    return cupy.ascontiguousarray(array).reshape(-1)


def axes_in_memory_order(array: DeviceArray) -> list[int]:
    """Return the axes, outermost first.

    Working in this order saves a copy, and lays a result out as NumPy does.
    """
    if array.flags.c_contiguous or 0 in array.strides:
        return list(range(array.ndim))
    return sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))


def unflattened(flat: DeviceArray, shape: Sequence[int], order: Sequence[int]) -> DeviceArray:
    """View `flat` with `shape`, given the order in which its axes lie in memory."""
    stored = flat.reshape([shape[axis] for axis in order])
    return stored.transpose([order.index(axis) for axis in range(len(shape))])
