"""Where an array's bytes lie, and the form that NumPy gave a result."""

import math
from typing import Any, NamedTuple

import numpy as np

from .plan import DTYPES, Array, Decline


def extent(array: Any) -> tuple[int, int]:
    """Return the first byte of a view and the one past its last, relative to its data pointer."""
    reaches = [stride * (n - 1) for stride, n in zip(array.strides, array.shape, strict=True)]
    below = sum(reach for reach in reaches if reach < 0)
    return below, sum(reaches) - below + array.itemsize


def axis_order(array: Array) -> tuple[int, ...]:
    """Return the axes in memory order, the one with the largest stride first."""
    axes = range(array.ndim)
    if array.flags.c_contiguous or array.flags.f_contiguous:
        return tuple(axes if array.flags.c_contiguous else reversed(axes))
    return tuple(sorted(axes, key=lambda axis: -abs(array.strides[axis])))


def dense_strides(
    shape: tuple[int, ...], order: tuple[int, ...], item_size: int
) -> tuple[int, ...]:
    strides = {
        axis: item_size * math.prod(shape[faster] for faster in order[i + 1 :])
        for i, axis in enumerate(order)
    }
    return tuple(strides[axis] for axis in range(len(shape)))


def same_layout(shape: tuple[int, ...], strides: tuple[int, ...], others: tuple[int, ...]) -> bool:
    return all(n == 1 or a == b for n, a, b in zip(shape, strides, others, strict=True))


class Form(NamedTuple):
    """The form of one NumPy result. Its layout decides whether a later reshape is a view."""

    type: type  # ndarray, or a scalar's type
    dtype: np.dtype[Any]
    shape: tuple[int, ...]  # It is that of one call. With a mask, the next call's may differ.
    order: tuple[int, ...]  # as `axis_order` gives it
    usual_strides: tuple[int, ...]  # for that shape

    @classmethod
    def of(cls, result: Any) -> "Form":
        array = np.asarray(result)
        if array.dtype not in DTYPES:
            raise Decline(f"CuPy has no dtype {array.dtype}")
        order = axis_order(array)
        strides = dense_strides(array.shape, order, array.itemsize)
        return cls(type(result), array.dtype, array.shape, order, strides)

    def strides(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if shape == self.shape:
            return self.usual_strides
        return dense_strides(shape, self.order, self.dtype.itemsize)


class Expectation(NamedTuple):
    """What NumPy's result looks like, for one signature."""

    forms: tuple[Form, ...] = ()
    container: Any = None  # the tuple type of several results
    is_view: bool = False
    refusal: str | None = None
