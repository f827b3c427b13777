"""Gives an expression its dtypes, and its result a type and a layout.

No promotion or layout rule is written here. NumPy runs the expression on miniatures of the
operands, and the kernel is made to agree with what comes out.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..kernels.fusion import formulas
from ..kernels.fusion.plan import CannotFuse, KernelOperand, KernelProgram, Step
from .expression import Expression, ExpressionNode
from .prologue import VALUES_PROMOTE

_MAX_DIMENSIONS = 16
_COMBINERS = {"sum": "add", "mean": "add", "prod": "multiply"}
_COMBINERS |= {"max": "maximum", "any": "maximum", "min": "minimum", "all": "minimum"}


class Miniature(NamedTuple):
    """An array reduced to what decides NumPy's dtypes and layouts. No axis is longer than 2."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    ranks: tuple[int, ...]  # each stride's rank by size, where a stride of 0 has rank 0

    @classmethod
    def of(cls, array: Any) -> "Miniature":
        sizes = sorted({0, *map(abs, array.strides)})
        ranks = tuple([sizes.index(abs(stride)) for stride in array.strides])
        return cls(array.dtype, tuple([min(length, 2) for length in array.shape]), ranks)

    def sample(self) -> Any:
        _supported_name(self.dtype)
        if len(self.shape) > _MAX_DIMENSIONS:
            raise CannotFuse(f"an operand has more than {_MAX_DIMENSIONS} dimensions")
        if VALUES_PROMOTE and not self.shape:
            raise CannotFuse("an operand is a 0-d array, whose value NumPy 1 promotes by")
        strides = [rank and self.dtype.itemsize << (rank - 1) for rank in self.ranks]
        ones = np.ones(1 + sum(strides), self.dtype)
        return np.ndarray(self.shape, self.dtype, ones, 0, strides)


class Inference(NamedTuple):
    """A program, and the layouts that NumPy chose. An order lists axes from the outermost."""

    program: KernelProgram
    element_order: tuple[int, ...]
    result_order: tuple[int, ...]
    is_scalar: bool


def infer(expression: Expression, operands: Sequence[Any]) -> Inference:
    """Run the expression on `operands`, which are miniatures and scalars. Raises CannotFuse."""
    samples = [each.sample() if isinstance(each, Miniature) else each for each in operands]
    reduction = expression.reduction
    with np.errstate(all="ignore"):
        try:
            values = list(expression.values(samples))
            result = reduction.in_numpy(values[-1]) if reduction else values[-1]
        except (ArithmeticError, IndexError, TypeError, ValueError) as error:
            raise CannotFuse(f"NumPy raises {type(error).__name__}: {error}") from None
        writer = _StepWriter(expression.nodes, values, tuple(map(_operand, operands)))
        program = writer.program(reduction and reduction.name, _supported_name(result.dtype))
    return Inference(
        program, _axis_order(values[-1]), _axis_order(result), type(result) is not np.ndarray
    )


def _axis_order(array: Any) -> tuple[int, ...]:
    if array.flags.c_contiguous or 0 in array.strides:
        return tuple(range(array.ndim))
    if array.flags.f_contiguous:
        return tuple(reversed(range(array.ndim)))
    return tuple(sorted(range(array.ndim), key=lambda axis: -array.strides[axis]))


def _supported_name(dtype: np.dtype[Any]) -> str:
    if dtype.name not in formulas.DTYPES or not dtype.isnative:
        raise CannotFuse(f"it computes in {dtype}")
    return dtype.name


def _operand(value: Any) -> KernelOperand:
    if isinstance(value, Miniature):
        return KernelOperand(value.dtype.name, True)
    if type(value) is int and not -(2**63) <= value < 2**64:
        raise CannotFuse("an integer does not fit 64 bits")
    kind = np.dtype(_supported_name(np.asarray(value).dtype)).kind
    return KernelOperand({"b": "bool", "i": "int64", "u": "uint64", "f": "float64"}[kind], False)


class _StepWriter:
    """Turns nodes into steps, with casts that give each op's inputs the dtype it computes in."""

    def __init__(
        self,
        nodes: Sequence[ExpressionNode],
        values: list[Any],
        operands: tuple[KernelOperand, ...],
    ) -> None:
        self._nodes, self._values, self._operands = nodes, values, operands
        self._steps: list[Step] = []
        self._places: dict[int, int] = {}  # for each node's index, its step's

    def program(self, reduction: str | None, result: str) -> KernelProgram:
        for index, node in enumerate(self._nodes):
            if node.name == "operand":
                dtype = self._operands[node.value].dtype
                self._places[index] = self._add(Step("operand", dtype, detail=node.value))
            elif node.name != "literal":
                self._places[index] = self._op(node, _supported_name(self._values[index].dtype))
        last = self._input(len(self._nodes) - 1, result)
        combiner = _COMBINERS[reduction] if reduction else None
        if reduction == "mean" and "float" not in result:
            raise CannotFuse(f"it takes a mean in {result}")
        if (
            combiner == "add" and result == "float32"
        ):  # Summed in float64, it needs no compensation.
            last = self._cast(last, "float64")
        steps, is_compensated = self._steps[: last + 1], (combiner, result) == ("add", "float64")
        return KernelProgram(
            self._operands, tuple(steps), result, combiner, is_compensated, reduction == "mean"
        )

    def _add(self, step: Step) -> int:
        if step not in self._steps:
            self._steps.append(step)
        return self._steps.index(step)

    def _cast(self, place: int, dtype: str) -> int:
        source = self._steps[place].dtype
        if "float" in source and "int" in dtype:
            raise CannotFuse(f"it casts {source} to {dtype}, which is undefined for NaN")
        return place if source == dtype else self._add(Step("cast", dtype, (place,)))

    def _input(self, node: int, dtype: str) -> int:
        value = self._values[node]
        is_bounded = type(value) is int and "int" in dtype
        if is_bounded and not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
            raise CannotFuse(f"{value} does not fit {dtype}")
        if self._nodes[node].name != "literal":
            return self._cast(self._places[node], dtype)
        if np.iscomplexobj(value):
            raise CannotFuse("it computes with complex numbers")
        return self._add(Step("literal", dtype, detail=formulas.literal(value, dtype)))

    def _apply(self, name: str, result: str, *inputs: int) -> int:
        dtype = self._steps[inputs[-1]].dtype
        if name in ("square", "cube", "fourth"):
            square = self._apply("multiply", result, *inputs, *inputs)
            factor = inputs[0] if name == "cube" else square
            return square if name == "square" else self._apply("multiply", result, square, factor)
        if name == "clip":
            raised = self._apply("maximum", result, *inputs[:2])
            return self._apply("minimum", result, raised, inputs[2])
        if name not in formulas.FORMULAS[np.dtype(dtype).kind]:
            raise CannotFuse(f"it computes {name} in {dtype}")
        return self._add(Step(name, result, inputs))

    def _op(self, node: ExpressionNode, result: str) -> int:
        name, inputs = node.name, node.inputs
        if name in ("astype", "assign"):
            return self._input(inputs[-1], result)
        if name == "power" and (cheaper := self._cheaper_power(node, result)):
            name, inputs = cheaper, inputs[:1]
        dtypes = [result] * len(inputs)
        if name == "where":
            dtypes[0] = "bool"
        elif name in formulas.COMPARISONS or name in formulas.PREDICATES:
            values = [self._values[used] for used in inputs]
            dtypes = [_supported_name(np.result_type(*values))] * len(inputs)
            if "float" in dtypes[0] and all(np.asarray(x).dtype.kind != "f" for x in values):
                raise CannotFuse("it compares signed with unsigned 64-bit integers")
        return self._apply(name, result, *map(self._input, inputs, dtypes))

    def _cheaper_power(self, node: ExpressionNode, result: str) -> str | None:
        exponent = self._values[node.inputs[1]]
        source = self._nodes[node.inputs[1]]
        if source.name != "literal":
            is_scalar = source.name == "operand" and not self._operands[source.value].is_array
            if "int" in result and not is_scalar and exponent.dtype.kind == "i":
                raise CannotFuse("an integer exponent may be negative, which NumPy refuses")
            return None
        name = formulas.CHEAP_POWERS.get(exponent)
        if name == "sqrt":  # A root and a power differ at minus infinity, so see which NumPy takes.
            base = np.asarray(self._values[node.inputs[0]])
            probe = np.full(2, -np.inf, base.dtype if base.dtype.kind == "f" else result)
            return name if np.isnan(node.function(probe, exponent)[0]) else None
        return name
