"""Lays a kernel's program over the shapes and strides of one call."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ..kernels.fusion.plan import Axis, CannotFuse, Plan, merged
from .expression import Expression
from .inference import Inference, Miniature, infer
from .prologue import range_of
from .symbols import is_array

_MAX_INFERENCES = 256


class Planner:
    def __init__(self, expression: Expression) -> None:
        self._expression = expression
        self._inferences: dict[Hashable, Inference] = {}

    def plan(self, operands: Sequence[Any]) -> Plan | None:
        """Return None if there are no elements. Raises CannotFuse."""
        arrays = list(filter(is_array, operands))
        if len(set(map(type, arrays))) > 1:
            raise CannotFuse("it mixes NumPy's arrays with CuPy's")
        if not all(array.size for array in arrays):
            return None
        inferred = self._infer(operands)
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
        for place in reversed(inferred.result_order):
            steps[kept[place]], step = step, step * shape[place]

        axes = []
        for axis in inferred.element_order:
            strides = [_stride(operand, axis - len(space)) for operand in operands]
            axes.append(Axis(space[axis], (0 if axis in reduced else steps[axis], *strides)))
        item_size = np.dtype(inferred.program.result).itemsize
        return Plan(
            inferred.program,
            merged(axes) or [Axis(1, (int(not reduction), *[0] * len(operands)))],
            shape,
            tuple(item_size * steps[axis] for axis in kept),
            inferred.is_scalar,
            is_on_device=type(arrays[0]) is not np.ndarray,
        )

    def _infer(self, operands: Sequence[Any]) -> Inference:
        small = [Miniature.of(each) if is_array(each) else each for each in operands]
        key = tuple([each if isinstance(each, Miniature) else range_of(each) for each in small])
        if (known := self._inferences.get(key)) is None:
            if len(self._inferences) >= _MAX_INFERENCES:
                self._inferences.clear()
            known = self._inferences[key] = infer(self._expression, small)
        return known


def _stride(operand: Any, from_end: int) -> int:
    if not is_array(operand) or operand.ndim < -from_end or operand.shape[from_end] == 1:
        return 0
    return int(operand.strides[from_end] // operand.itemsize)
