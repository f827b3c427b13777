"""Where a GPU run would put each op of a CPU run, as far as that can be told without its data."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from ...model import Apply
from ...ops import Op, Recipe, describe

_DEVICE_DTYPE = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)|complex(64|128)")


def _all_are(*prefixes: str) -> Callable[[set[str]], bool]:
    return lambda dtypes: all(dtype.startswith(prefixes) for dtype in dtypes)


# The op table's guards that the operands' dtypes settle: what passes, and the reason otherwise.
DTYPE_GUARDS: dict[str, tuple[Callable[[set[str]], bool], str]] = {
    "real": (_all_are("bool", "int", "uint", "float"), "complex operands"),
    "complex_only": (lambda dtypes: any("complex" in x for x in dtypes), "the operand is real"),
    "floating": (_all_are("float", "complex"), "integer or boolean operands"),
    "double": (_all_are("float64"), "the operands are not all float64"),
    "one_dtype": (lambda dtypes: len(dtypes) <= 1, "the operands' dtypes differ"),
    "no_half": (lambda dtypes: "float16" not in dtypes, "NumPy rounds to float16 at other steps"),
    "integers": (_all_are("int", "uint"), "CuPy's atomics for it take only integers"),
}


class Place(NamedTuple):
    """A view reads no data, and an empty array has none, so they are nowhere."""

    where: Literal["gpu", "host", "nowhere"]
    fallback: str | None = None


def place(apply: Apply) -> Place:
    """It follows the offload planner. What only values would decide is given to the GPU."""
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
        calls_back = "runs_python" in op.guards
        return "it calls a Python function" if calls_back else "no device implementation"
    for operand in *apply.inputs, *apply.outputs:
        if not _DEVICE_DTYPE.fullmatch(operand.dtype):
            return f"CuPy has no dtype {operand.dtype}"
    keywords = _keywords(apply)
    if unknown := sorted(keywords - _accepted(op, keywords)):
        return f"{unknown[0]}= is not supported on the device"
    is_masked = "where" in keywords  # then the last operand is the mask
    dtypes = {operand.dtype for operand in apply.inputs[: 1 if is_masked else None]}
    for passes, reason in (DTYPE_GUARDS[name] for name in op.guards if name in DTYPE_GUARDS):
        if not passes(dtypes):
            return reason
    return None


def _accepted(op: Op, given: set[str]) -> set[str]:
    if op.recipe is Recipe.UFUNC:
        return {"out"}
    if op.recipe is not Recipe.FUNCTION:
        return given
    masking = {"where", "initial"} if op.takes_where and "where" in given else set()
    return {*op.parameters.replace("-out", "out").split(), *masking}


def _keywords(apply: Apply) -> set[str]:
    """The names that the call gives a value other than None. Only its source shows them."""
    import ast  # slow to import

    call = _parse(apply.source) if "=" in apply.source else None
    if not isinstance(call, ast.Call):
        return set()
    given = (each for each in call.keywords if getattr(each.value, "value", each) is not None)
    return {each.arg for each in given if each.arg}


def _indices(apply: Apply) -> int | None:
    """How many indices the subscript has, if none of them is written as a slice."""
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
        with warnings.catch_warnings(action="ignore"):  # the program has had its own already
            return ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # cut short, or a statement
        return None
