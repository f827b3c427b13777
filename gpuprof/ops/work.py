"""The FLOPs and the memory traffic of an op, from sums over its calls."""

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from .entry import Op

Shape = tuple[str, int, tuple[int, ...], tuple[int, ...]]  # dtype kind, item size, shape, strides

# An n by n matrix takes this many times n cubed FLOPs. Iterative methods have no fixed count.
_CUBIC_FLOPS = {
    "linalg.solve": 2 / 3,
    "linalg.det": 2 / 3,
    "linalg.slogdet": 2 / 3,
    "linalg.inv": 2,
    "linalg.cholesky": 1 / 3,
}
_CONTRACTIONS = {
    "tensordot",
    "inner",
    "vdot",
    *(f"blas.{x}{y}" for x in "sdcz" for y in ("gemm", "gemv", "dot")),
}
_ONE_FLOP_PER_INPUT = {"sum", "prod", "mean", "cumsum", "cumprod", "add.reduce", "multiply.reduce"}
_ONE_FLOP_PER_OUTPUT = {
    "add",
    "subtract",
    "multiply",
    "divide",
    "square",
    "sqrt",
    "reciprocal",
    "outer",
}
_READS_ALL = {"Elemwise", "Reduce", "MatMul", "Linalg", "FFT", "Sort", "Filter"}
_MAY_READ_ONLY_PART = {
    *("trace", "linalg.trace", "searchsorted", "interp", "setitem"),
    *("any", "all", "array_equal", "array_equiv"),
}
_TOUCHES_NOTHING = {"empty", "empty_like", "zeros"}  # the system hands out zeroed pages lazily


class Sizes(NamedTuple):
    """The sizes of an op's arrays, summed over its calls. For NumPy, the C core adds them up."""

    first_bytes: float = 0.0  # of the first operand
    other_bytes: float = 0.0
    first_elements: float = 0.0
    cubes: float = 0.0  # the first operand's elements, times the shorter of its last two axes
    terms: float = 0.0  # the result's elements, times the length of the first operand's last axis
    result_elements: float = 0.0

    def plus(self, other: "Sizes") -> "Sizes":
        return Sizes._make(map(operator.add, self, other))


def sizes_of(operands: Sequence[Any], result_elements: int) -> Sizes:
    if not operands:
        return Sizes(result_elements=result_elements)
    first, *others = {id(array): array for array in operands}.values()
    shape = tuple(first.shape)
    return Sizes(
        _distinct_bytes(first),
        sum(map(_distinct_bytes, others)),
        first.size,
        first.size * min(shape[-2:]) if len(shape) > 1 else 0,
        result_elements * (shape[-1] if shape else 1),
        result_elements,
    )


def _distinct_bytes(array: Any) -> int:
    if 0 not in array.strides or not array.size:
        return int(array.nbytes)
    lengths = (n for n, stride in zip(array.shape, array.strides, strict=True) if stride)
    return int(math.prod(lengths) * array.dtype.itemsize)


def flops(
    op: Op, sizes: Sizes, inputs: Sequence[Shape], outputs: Sequence[Shape], steady_calls: int
) -> float | None:
    """Return the FLOPs of all calls, if the op has an agreed count. `exp`, for one, has none.

    `steady_calls` is the number of calls if all had these shapes, and otherwise 0.
    """
    kinds = {kind for kind, *_ in (*inputs, *outputs)}
    if not inputs or not kinds & {"f", "c"}:
        return None
    is_complex = "c" in kinds
    if op.is_matrix_product:
        shapes = [shape for _, _, shape, _ in inputs[:2]]
        output = outputs[0][2] if outputs else ()
        if len(shapes) < 2 or not is_left_times_right(shapes[0], shapes[1], output):
            return None
        return product_flops(sizes.terms, is_complex)
    if op.name in _CONTRACTIONS and len(inputs) > 1 and steady_calls:
        # The operands hold m k and k n elements, and the result m n, however they are transposed.
        left, right, *result = (math.prod(shape) for _, _, shape, _ in (*inputs[:2], *outputs[:1]))
        return product_flops(steady_calls * math.sqrt(left * right * math.prod(result)), is_complex)
    if op.name in _CUBIC_FLOPS:
        substitution_terms = sizes.terms if op.name == "linalg.solve" else 0
        terms = _CUBIC_FLOPS[op.name] / 2 * sizes.cubes + substitution_terms
        return product_flops(terms, is_complex)
    if is_complex:
        return None
    if op.name in _ONE_FLOP_PER_INPUT:
        return sizes.first_elements
    return sizes.result_elements if op.name in _ONE_FLOP_PER_OUTPUT else None


def product_flops(terms: float, is_complex: bool) -> float:
    """Return the FLOPs of multiplying so many pairs of numbers, and adding up the products."""
    return (8 if is_complex else 2) * terms


def is_left_times_right(
    left: tuple[int, ...], right: tuple[int, ...], output: tuple[int, ...]
) -> bool:
    """Whether these shapes fit `left @ right`.

    They may not, since keywords can give the operands in another order, and `dot` takes scalars.
    """
    if not left or not right:
        return False
    return left[-1] == right[-min(len(right), 2)] and (not right[1:] or right[-1:] == output[-1:])


def traffic_bytes(op: Op, sizes: Sizes, result_bytes: int, created_bytes: int) -> int:
    """Return the least that the op must read and write, or 0 if that is not known."""
    if op.op_class == "View":  # a reshape may have to copy
        return 2 * created_bytes
    is_view = op.name == "einsum" and result_bytes and not created_bytes
    if op.name in _MAY_READ_ONLY_PART or op.name.endswith((".at", ".reduceat")) or is_view:
        return 0
    if op.op_class in _READS_ALL or op.name == "copyto":
        return round(sizes.first_bytes + sizes.other_bytes + result_bytes)
    if op.name == "fill":
        return round(sizes.first_bytes)
    if op.op_class in ("Copy", "Gather"):
        return 2 * result_bytes
    return (
        result_bytes
        if op.op_class in ("Alloc", "Random") and op.name not in _TOUCHES_NOTHING
        else 0
    )
