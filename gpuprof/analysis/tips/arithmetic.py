"""Tips on ops that are slow for their operands' dtype or layout."""

import math
import re
from collections.abc import Iterator

from ...model import Apply, Operand, ProfileRecord
from ...model.advice import Advice
from ...ops.traits import BLAS_DTYPES, BLAS_PRODUCTS
from .. import precision
from ..rates import order_of
from .evidence import elements, tip

_MATRIX = 1024  # elements, below which BLAS gains little
_BEYOND_CACHE = 32_768  # elements, below which their order matters little
_CACHE_LINE_BYTES = 64
_SHORTEST_RUN = 16  # elements along an axis, for its stride to matter


def promotions(record: ProfileRecord) -> Iterator[Advice]:
    for found in precision.promotions(record.applies):
        if not precision.was_asked_for(found.apply):
            text = f"{found.apply.op} turns single precision into double{_followers(found)}. "
            yield tip("float64", found.apply, text + _cure(found), found.time_s, [found.apply])


def _followers(found: precision.Promotion) -> str:
    if not found.followers:
        return ""
    costliest = found.followers[0]
    if len(found.followers) == 1:
        return f", and `{costliest.source}` follows in double"
    return f", and {len(found.followers)} ops follow in double, above all `{costliest.source}`"


def _cure(found: precision.Promotion) -> str:
    if found.scalar:
        scalar = f"`{found.scalar_source}`" if found.scalar_source else "One operand"
        convert = "complex" if found.scalar == "complex128" else "float"
        return f"{scalar} is a NumPy {found.scalar} scalar: wrap it in {convert}()."
    origin = found.origin
    culprit = f"`{origin.source}`" if origin and origin.source else "the wider operand"
    return f"Make {culprit} single precision too."


def products_without_blas(record: ProfileRecord) -> Iterator[Advice]:
    for apply in record.applies:
        if apply.device == "cpu" and (text := _why_no_blas(apply)) and elements(apply) >= _MATRIX:
            yield tip("no BLAS", apply, text, apply.time_s, [apply])


def _why_no_blas(apply: Apply) -> str | None:
    if apply.op == "einsum" and _is_matrix_product(apply.source):
        return "This einsum is a matrix product, and misses BLAS. Use @, or pass optimize=True."
    if apply.op not in BLAS_PRODUCTS or not apply.outputs:
        return None
    if (dtype := apply.outputs[0].dtype) not in BLAS_DTYPES:
        return (
            f"BLAS has no {dtype} product, so {apply.op} runs a plain loop. Convert the operands "
            "to float32 or float64, if that holds their sums exactly enough."
        )
    if any(len(each.shape) > 1 and _lacks_a_dense_axis(each) for each in apply.inputs):
        return (
            f"BLAS cannot read an operand of {apply.op} that has gaps along both axes, so it is "
            "copied or looped over in each call. Make it once with np.ascontiguousarray."
        )
    return None


def _is_matrix_product(source: str) -> bool:
    """Whether the einsum in `source` is a matrix product that does not ask to be optimised.

    In one, two operands share an index that is summed, and each has its own that is kept.
    """
    found = re.search(r"""["']([\w.]+),([\w.]+)(?:->([\w.]*))?["']""", source.replace(" ", ""))
    if not found or "optimize" in source or "**" in source:
        return False
    left, right = set(found[1]) - {"."}, set(found[2]) - {"."}
    kept = left ^ right if found[3] is None else set(found[3])
    return all([(left & right) - kept, (left - right) & kept, (right - left) & kept])


def _lacks_a_dense_axis(operand: Operand) -> bool:
    if order_of(operand) != "strided" or operand.strides is None:
        return False
    last_two = zip(operand.shape[-2:], operand.strides[-2:], strict=True)
    return all(order_of(Operand(operand.dtype, (n,), (step,))) != "C" for n, step in last_two)


def strided_access(record: ProfileRecord) -> Iterator[Advice]:
    for apply in record.applies:
        if apply.device != "cpu" or apply.op_class not in ("Elemwise", "Reduce"):
            continue
        if all(math.prod(each.shape) < _MATRIX for each in apply.inputs):
            continue
        step = max(map(_shortest_step, apply.inputs), default=0)
        large = [each for each in apply.inputs if math.prod(each.shape) >= _BEYOND_CACHE]
        orders = {order_of(each) for each in large if _is_a_matrix(each)}
        if step >= _CACHE_LINE_BYTES:
            text = (
                f"{apply.op} reads elements {step:,} bytes apart, one to a cache line. Store the "
                "array with that axis last, or work along its rows."
            )
        elif apply.op_class == "Elemwise" and orders >= {"C", "F"}:
            text = (
                f"{apply.op} reads one operand along its rows and another down its columns. "
                "Store both in the same order."
            )
        else:
            continue
        yield tip("strided", apply, text, apply.time_s, [apply])


def _shortest_step(operand: Operand) -> int:
    """Return the shortest stride of an array with gaps, in bytes.

    Return 0 if it has no gaps, or is so small that the call costs more than its layout.
    """
    if math.prod(operand.shape) < _MATRIX or order_of(operand) != "strided":
        return 0
    axes = zip(operand.shape, operand.strides or (), strict=True)
    return min((abs(stride) for length, stride in axes if length > 1 and stride), default=0)


def _is_a_matrix(operand: Operand) -> bool:
    return sum(length >= _SHORTEST_RUN for length in operand.shape) > 1
