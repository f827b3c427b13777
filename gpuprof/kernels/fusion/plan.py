"""What the code generators are given: the steps for one element, and the loops around them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import formulas


class CannotFuse(Exception):
    """Leave the function to NumPy. The message is the reason that the user is shown."""


class Step(NamedTuple):
    """One operation in the computation of a single element.

    `name` is "operand", "literal", "cast" or the name of an op. `detail` holds an operand's place
    in the call, or a literal's text. `inputs` are the indices of earlier steps.
    """

    name: str
    dtype: str
    inputs: tuple[int, ...] = ()
    detail: Any = None


class KernelOperand(NamedTuple):
    dtype: str  # A scalar is passed in the widest dtype of its kind.
    is_array: bool


class KernelProgram(NamedTuple):
    """How to compute one element and, in a reduction, how to combine the elements."""

    operands: tuple[KernelOperand, ...]
    steps: tuple[Step, ...]  # The last gives the elements, in the dtype in which they are combined.
    result: str  # the result's dtype
    combiner: str | None = None  # the ufunc of a reduction
    is_compensated: bool = False  # The sum keeps its rounding error, and adds it in at the end.
    is_mean: bool = False

    @property
    def dtype(self) -> str:
        return self.steps[-1].dtype

    @property
    def keeps_order(self) -> bool:
        """Whether order matters: in another, a product may overflow, or meet 0 with infinity."""
        return self.combiner == "multiply" and "float" in self.dtype

    def in_two_passes(self) -> tuple["KernelProgram", "KernelProgram"]:
        """Return a program that leaves partial results, and one that combines them."""
        partials, read = KernelOperand(self.dtype, True), Step("operand", self.dtype, detail=0)
        first = self._replace(result=self.dtype, is_mean=False)
        return first, self._replace(operands=(partials,), steps=(read,))

    def text_of(self, step: Step, prefix: str = "t") -> str:
        """Return the source text of a step. Each generator writes the operands' steps itself."""
        names = [f"{prefix}{used}" for used in step.inputs]
        if step.name == "literal":
            return str(step.detail)
        if step.name == "cast":
            return formulas.cast(names[0], step.dtype)
        return formulas.formula(step.name, self.steps[step.inputs[-1]].dtype, names, step.dtype)

    def finished(self, total: str, error: str) -> str:
        """Return the text of a reduction's result. A mean reads the variable `terms`."""
        text = formulas.compensated_total(total, error) if self.is_compensated else total
        text = f"{text} / terms" if self.is_mean else text
        return text if self.result == "bool" else formulas.cast(text, self.result)


class Axis(NamedTuple):
    """One loop of a kernel. Its strides count elements: first the result's, then each operand's."""

    length: int
    strides: tuple[int, ...]

    @property
    def is_reduced(self) -> bool:
        return not self.strides[0]


@dataclass(eq=False, slots=True)
class Plan:
    """A program, laid over the shapes and strides of one call."""

    program: KernelProgram
    axes: list[Axis]  # The outermost comes first, and there is at least one.
    shape: tuple[int, ...]  # of the result
    strides: tuple[int, ...]  # of the result, in bytes
    is_scalar: bool
    is_on_device: bool  # The operands are CuPy's arrays.

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def terms(self) -> int:
        """How many elements are combined into each element of the result."""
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
