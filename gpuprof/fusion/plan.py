"""Lays a program over the shapes and strides of one call."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .expression import CannotFuse, Expression
from .program import Miniature, Outline, Program, outline
from .prologue import range_of
from .symbols import is_array

_MAX_OUTLINES = 256


class Axis(NamedTuple):
    """One loop. Strides count elements: the result's first, then each operand's."""

    length: int
    strides: tuple[int, ...]

    @property
    def is_reduced(self) -> bool:
        return not self.strides[0]


@dataclass(eq=False, slots=True)
class Plan:
    expression: Expression
    program: Program
    axes: list[Axis]  # the slowest first; at least one
    shape: tuple[int, ...]  # of the result
    strides: tuple[int, ...]  # of the result, in bytes
    is_scalar: bool
    is_on_device: bool  # its operands are

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def terms(self) -> int:
        """How many elements go into each of the result's."""
        return math.prod(axis.length for axis in self.axes if axis.is_reduced)


class Planner:
    def __init__(self, expression: Expression) -> None:
        self._expression = expression
        self._outlines: dict[Hashable, Outline] = {}

    def plan(self, operands: Sequence[Any]) -> Plan | None:
        """Return None if there are no elements. Raises CannotFuse."""
        arrays = list(filter(is_array, operands))
        if len(set(map(type, arrays))) > 1:
            raise CannotFuse("it mixes NumPy's arrays with CuPy's")
        if not all(array.size for array in arrays):
            return None
        form = self._outline(operands)
        if any(stride % array.itemsize for array in arrays for stride in array.strides):
            raise CannotFuse("an operand's strides are not whole elements")
        try:
            space = np.broadcast_shapes(*(array.shape for array in arrays))
        except ValueError:
            raise CannotFuse("its operands do not broadcast") from None

        reduction, reduced = self._expression.reduction, set[int]()
        if reduction and space:
            given = range(len(space)) if reduction.axis is None else np.ravel(reduction.axis)
            reduced = {int(axis) % len(space) for axis in given}
        keepdims = reduction and reduction.keepdims
        kept = [axis for axis in range(len(space)) if keepdims or axis not in reduced]
        shape = tuple(1 if axis in reduced else space[axis] for axis in kept)
        steps, step = {}, 1
        for place in reversed(form.result_order):
            steps[kept[place]], step = step, step * shape[place]

        axes = []
        for axis in form.element_order:
            strides = [_stride(operand, axis - len(space)) for operand in operands]
            axes.append(Axis(space[axis], (0 if axis in reduced else steps[axis], *strides)))
        item_size = np.dtype(form.program.result).itemsize
        return Plan(
            self._expression,
            form.program,
            merged(axes) or [Axis(1, (int(not reduction), *[0] * len(operands)))],
            shape,
            tuple(item_size * steps[axis] for axis in kept),
            form.is_scalar,
            is_on_device=type(arrays[0]) is not np.ndarray,
        )

    def _outline(self, operands: Sequence[Any]) -> Outline:
        small = [Miniature.of(each) if is_array(each) else each for each in operands]
        key = tuple([each if isinstance(each, Miniature) else range_of(each) for each in small])
        if (known := self._outlines.get(key)) is None:
            if len(self._outlines) >= _MAX_OUTLINES:
                self._outlines.clear()
            known = self._outlines[key] = outline(self._expression, small)
        return known


def _stride(operand: Any, from_end: int) -> int:
    if not is_array(operand) or operand.ndim < -from_end or operand.shape[from_end] == 1:
        return 0
    return int(operand.strides[from_end] // operand.itemsize)


def merged(axes: Sequence[Axis]) -> list[Axis]:
    """Drop the axes of length 1, and join neighbours that every array steps through evenly."""
    joined: list[Axis] = []
    for axis in axes:
        if axis.length == 1:
            continue
        if joined and joined[-1].strides == tuple([axis.length * each for each in axis.strides]):
            axis = Axis(axis.length * joined.pop().length, axis.strides)
        joined.append(axis)
    return joined
