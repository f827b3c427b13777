"""Where double precision first appears among single-precision inputs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..model import Apply, Operand

_NARROW = {"float16", "float32", "complex64"}
_WIDE = {"float64", "complex128"}


@dataclass
class Promotion:
    apply: Apply  # it takes single precision, and returns double
    origin: Apply | None  # what made its double-precision input, if that was seen
    time_s: float  # of this op, and of those that carry on from it in double precision


def promotions(applies: Sequence[Apply]) -> list[Promotion]:
    """Return the promotions in the order they ran, without those that an earlier one caused."""
    if _NARROW.isdisjoint(operand.dtype for apply in applies for operand in apply.inputs):
        return []
    found: list[Promotion] = []
    origins: dict[int, Apply] = {}
    causes: dict[int, Promotion] = {}
    for apply in sorted(applies, key=lambda apply: apply.id):
        if not _has(apply.outputs, _WIDE):
            continue
        origin = next((origins[id_] for id_ in apply.producers if id_ in origins), None)
        origins[apply.id] = origin or apply
        cause = next((causes[id_] for id_ in apply.producers if id_ in causes), None)
        if cause is None and _has(apply.inputs, _NARROW):
            found.append(cause := Promotion(apply, origin, 0.0))
        if cause:
            cause.time_s += apply.time_s
            causes[apply.id] = cause
    return found


def _has(operands: Iterable[Operand], dtypes: set[str]) -> bool:
    return not dtypes.isdisjoint([operand.dtype for operand in operands])
