"""Where a GPU run would put each op of a CPU run, as far as that can be told without its data."""

from typing import Literal, NamedTuple

from ...model import Apply
from ...ops import Op, Recipe, describe
from ...ops.dtype_rules import DEVICE_DTYPES, refusal_of_dtypes
from ...ops.fallbacks import reported_reason


class Place(NamedTuple):
    """Where an op runs. One that touches no data, such as a view or `empty`, runs "nowhere"."""

    where: Literal["gpu", "host", "nowhere"]
    fallback: str | None = None


def place(apply: Apply) -> Place:
    """Decide as the offload planner would. Guards that need the values are taken to pass."""
    op = describe(apply.op)
    if touches_one_element(apply):
        return Place("host")
    if op.recipe is Recipe.METADATA or (apply.op_class == "View" and apply.storage != "created"):
        return Place("nowhere")
    has_arrays = any(operand.shape for operand in apply.inputs)
    if op.recipe is Recipe.HOST or not (has_arrays or apply.op_class in ("Alloc", "Callback")):
        return Place("host")
    if apply.library_call and op.may_do_nothing:
        return Place("host")
    reason = _why_not(apply, op)
    return Place("host", reason) if reason else Place("gpu")


def touches_one_element(apply: Apply) -> bool:
    if apply.op == "getitem":
        return apply.op_class == "View" and not apply.outputs
    if (apply.op, apply.op_class) != ("setitem", "Copy") or not apply.inputs:
        return False
    target, *values = apply.inputs
    return not any(value.shape for value in values) and _indices(apply) == len(target.shape)


def _why_not(apply: Apply, op: Op) -> str | None:
    if apply.library_call:
        return f"called by {apply.library_call}"
    if op.recipe is Recipe.FALLBACK:
        return reported_reason(op)
    for operand in *apply.inputs, *apply.outputs:
        if operand.dtype not in DEVICE_DTYPES:
            return f"CuPy has no dtype {operand.dtype}"
    keywords = _keywords(apply)
    if unsupported := op.unsupported_keywords(keywords):
        return f"{unsupported[0]}= is not supported on the device"
    operands = apply.inputs[:1] if "where" in keywords else apply.inputs  # without the mask
    return refusal_of_dtypes(op, [operand.dtype for operand in operands])


def _keywords(apply: Apply) -> set[str]:
    """Return the call's keywords that are not None. They are known only from its source."""
    import ast  # slow to import

    call = _parse(apply.source) if "=" in apply.source else None
    if not isinstance(call, ast.Call):
        return set()
    given = (each for each in call.keywords if getattr(each.value, "value", each) is not None)
    return {each.arg for each in given if each.arg}


def _indices(apply: Apply) -> int | None:
    """Return how many indices the subscript has, or None if one is written as a slice."""
    import ast

    subscript = _parse(apply.source)
    if not isinstance(subscript, ast.Subscript):
        return None
    parts = subscript.slice.elts if isinstance(subscript.slice, ast.Tuple) else [subscript.slice]
    spans = (isinstance(x, ast.Slice) or getattr(x, "value", x) in (..., None) for x in parts)
    return None if any(spans) else len(parts)


def _parse(source: str) -> object:
    import ast
    import warnings

    try:
        with warnings.catch_warnings(action="ignore"):  # Python gave them when the program ran
            return ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # cut short, or a statement
        return None
