"""What the code generators are given: the steps for one element, and the loops around them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import formulas


class CannotFuse(Exception):
    """Leave the function to NumPy. The message is the reason that the user is shown."""


class Step(NamedTuple):
    """An "operand", with its place as `detail`; a "literal", with its text; a "cast"; or an op."""

    name: str
    dtype: str
    inputs: tuple[int, ...] = ()
    detail: Any = None


class KernelOperand(NamedTuple):
    dtype: str  # for a scalar, the widest of its kind, in which it is passed
    is_array: bool


class KernelProgram(NamedTuple):
    operands: tuple[KernelOperand, ...]
    steps: tuple[Step, ...]  # the last gives the elements, in the dtype in which they are combined
    result: str
    combiner: str | None = None
    is_compensated: bool = False
    is_mean: bool = False

    @property
    def dtype(self) -> str:
        return self.steps[-1].dtype

    @property
    def keeps_order(self) -> bool:
        """In another order, a product may overflow, or meet zero with infinity."""
        return self.combiner == "multiply" and "float" in self.dtype

    def in_two_passes(self) -> tuple["KernelProgram", "KernelProgram"]:
        """One that leaves partial results, and one that combines them."""
        partials, read = KernelOperand(self.dtype, True), Step("operand", self.dtype, detail=0)
        first = self._replace(result=self.dtype, is_mean=False)
        return first, self._replace(operands=(partials,), steps=(read,))

    def text_of(self, step: Step, prefix: str = "t") -> str:
        """For any step but an operand."""
        names = [f"{prefix}{used}" for used in step.inputs]
        if step.name == "literal":
            return str(step.detail)
        if step.name == "cast":
            return formulas.cast(names[0], step.dtype)
        return formulas.formula(step.name, self.steps[step.inputs[-1]].dtype, names, step.dtype)

    def finished(self, total: str, error: str) -> str:
        """The text of a reduction's result. A mean needs the variable `terms`."""
        text = formulas.compensated_total(total, error) if self.is_compensated else total
        text = f"{text} / terms" if self.is_mean else text
        return text if self.result == "bool" else formulas.cast(text, self.result)


class Axis(NamedTuple):
    """One loop. Strides count elements: the result's first, then each operand's."""

    length: int
    strides: tuple[int, ...]

    @property
    def is_reduced(self) -> bool:
        return not self.strides[0]


@dataclass(eq=False, slots=True)
class Plan:
    program: KernelProgram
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
