"""Operators, with the types, overflows and errors that Python and NumPy give them."""

import ast
import functools
import operator
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from . import kinds
from .frames import Frame, Operand
from .kinds import LARGEST, Array, Declined, Kinds, Number

_OPERATORS: dict[type, tuple[Callable[..., Any], str]] = {
    ast.Add: (operator.add, "+"),
    ast.Sub: (operator.sub, "-"),
    ast.Mult: (operator.mul, "*"),
    ast.Div: (operator.truediv, "/"),
    ast.FloorDiv: (operator.floordiv, "//"),
    ast.Mod: (operator.mod, "%"),
    ast.Pow: (operator.pow, "**"),
    ast.LShift: (operator.lshift, "<<"),
    ast.RShift: (operator.rshift, ">>"),
    ast.BitAnd: (operator.and_, "&"),
    ast.BitOr: (operator.or_, "|"),
    ast.BitXor: (operator.xor, "^"),
}
_UNARY: dict[type, Callable[..., Any]]
_UNARY = {ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert}
_CHECKED = {"+": "$checked_add", "-": "$checked_subtract", "*": "$checked_multiply"}
_WRAPPING = _CHECKED | {"+": "$wrapping_add", "-": "$wrapping_subtract"}
_LARGEST_STEP = 1024  # No run lasts long enough for steps this small to pass from LARGEST to 2**63.
_SAMPLES = {"bool": True, "int64": 1, "float64": 1.0, "complex128": 1j}


def results(function: Callable[..., Any], *operands: Kinds) -> Kinds:
    """Return the kinds that a function of numbers and arrays gives, by trying it on samples."""
    combinations: list[tuple[Number | Array, ...]] = [()]
    for each in operands:
        choices = set(map(_plain, kinds.every(each, Array if kinds.are(each, Array) else Number)))
        combinations = [(*first, last) for first in combinations for last in choices]
    return frozenset(_result(function, each) for each in combinations)


def binary(frame: Frame, op: ast.operator, left: Operand, right: Operand) -> tuple[Kinds, str]:
    """Return the kinds of an operation, and its new text if the operator itself will not do."""
    function, sign = _OPERATORS[type(op)]
    found = results(function, left.kinds, right.kinds)
    dtypes = {each.dtype for each in found if isinstance(each, Number | Array)}
    if "bool" in dtypes and sign not in "&|^":
        raise Declined("NumPy's booleans add up differently in Numba")
    is_scalar = kinds.are(found, Number)
    if sign in ("<<", ">>") and not 0 <= _constant(right, -1) < 63:
        kinds.every(right.kinds, Number)
        frame.edit(right.node, "$within({}, 0, 62)", right.node)
    has_python_ints = any(map(kinds.is_python_int, kinds.select(found, Number)))
    may_wrap = dtypes == {"int64"} and _may_wrap(frame, sign, left, right, found)
    if may_wrap and not is_scalar:  # The copy keeps this operation out of the next one's loop.
        plain = f"{frame.bracketed(left.node)} {sign} {frame.bracketed(right.node)}"
        return found, frame.written("({}).astype($np.int64)", plain)
    if may_wrap and not has_python_ints:
        return found, frame.written(f"{_WRAPPING[sign]}({{}}, {{}})", left.node, right.node)
    if dtype := promote(frame, [left, right], found):
        if sign == "**" and dtype == "float64":
            return _power(frame, left, right, found)
        if not kinds.is_narrow(dtype) or (dtype == "float32" and sign != "**"):
            return found, ""
        if not is_scalar or (sign == "**" and kinds.is_integer(dtype) and _constant(right, -1) < 0):
            if dtype == "float32":
                return found, ""
            if not is_scalar and (
                sign in ("+", "-", "*", "&", "|", "^", "//", "%", ">>")
                or (sign, _constant(right, 0)) == ("**", 2)
            ):
                plain = f"{frame.bracketed(left.node)} {sign} {frame.bracketed(right.node)}"
                return found, frame.written(f"({{}}).astype($np.{dtype})", plain)
            raise Declined(f"arithmetic on {dtype} would not wrap as it does in NumPy")
        plain = f"{frame.bracketed(left.node)} {sign} {frame.bracketed(right.node)}"
        return found, frame.written(f"$np.{dtype}({{}})", plain)
    if sign == "**":
        return _power(frame, left, right, found)
    if not has_python_ints:
        return found, ""
    bound = _bound(sign, left, right)
    found = kinds.join(found, kinds.python_int(bound))
    if bound <= LARGEST and not may_wrap:
        return found, ""
    if bound <= LARGEST and sign in _WRAPPING:
        return found, frame.written(f"{_WRAPPING[sign]}({{}}, {{}})", left.node, right.node)
    if sign == "<<":
        shifted = "$checked_multiply({}, 1 << {})"
        return found, frame.written(shifted, left.node, frame.bracketed(right.node))
    return found, frame.written(f"{_CHECKED[sign]}({{}}, {{}})", left.node, right.node)


def spelling(op: ast.operator) -> str:
    return _OPERATORS[type(op)][1]


def unary(frame: Frame, node: ast.UnaryOp) -> Kinds:
    value = frame.evaluate(node.operand)
    function = _UNARY[type(node.op)]
    found = results(function, value)
    if isinstance(node.operand, ast.Constant) and not isinstance(node.operand.value, bool):
        return kinds.constant(function(node.operand.value))
    if kinds.constant_of(value) == float("inf"):
        return kinds.constant(function(float("inf")))
    if any(each.is_python and each.dtype == "bool" for each in kinds.select(value, Number)):
        raise Declined("Python negates a boolean as an integer")
    return keep_narrow(frame, node, with_bound(found, value))


def with_bound(found: Kinds, like: Kinds) -> Kinds:
    """Give the Python integers among some kinds the limit that those among others have."""
    ints = [each.bound for each in kinds.select(like, Number) if each.is_python]
    has_ints = any(map(kinds.is_python_int, kinds.select(found, Number)))
    return kinds.join(found, kinds.python_int(max(ints) + 1)) if has_ints else found


def keep_narrow(frame: Frame, node: ast.expr, found: Kinds) -> Kinds:
    """Cast a scalar back to its small integer dtype, since Numba computes in 64 bits."""
    dtypes = {each.dtype for each in kinds.select(found, Number)}
    if narrow := [each for each in dtypes if kinds.is_narrow(each) and kinds.is_integer(each)]:
        if len(dtypes) > 1:
            raise Declined("a number is not always of the same integer type")
        frame.cast(node, narrow[0])
    return found


def promote(frame: Frame, operands: Sequence[Operand], found: Kinds) -> str:
    """Cast scalars to the dtype that NumPy computes in, if any operand has a narrow dtype.

    Returns that dtype, or "" if Numba needs no help.
    """
    import numpy

    every = [x for each in operands for x in each.kinds if isinstance(x, Number | Array)]
    if not any(kinds.is_narrow(each.dtype) for each in every):
        return ""
    if numpy.__version__.startswith("1."):
        raise Declined("NumPy 1 promotes small dtypes by their values")
    typed = [x for x in found if isinstance(x, Number | Array) and not getattr(x, "is_python", 0)]
    if len(dtypes := {each.dtype for each in typed}) != 1:
        raise Declined("an operation does not always have the same dtype")
    dtype = dtypes.pop()
    if len(typed) < len(found) and kinds.is_integer(dtype):
        # Python's own result does not wrap, so the two must agree: they do if one operand is 0.
        numbers_of = (kinds.select(each.kinds, Number) for each in operands)
        if not any(all(x.constant == 0 for x in each if x.is_python) for each in numbers_of):
            raise Declined("a number is not always of the same integer type")
    for node, value in operands:
        numbers = kinds.select(value, Number)
        if any(each.dtype != dtype for each in numbers):
            if kinds.is_narrow(dtype) and (check := fitting(value, dtype)):
                frame.edit(node, check, node)
            frame.cast(node, dtype)
    return dtype


def fitting(value: Kinds, dtype: str) -> str:
    """Return the template of the check that a number needs to be stored, or "" if it needs none."""
    import numpy

    every = [each for each in value if isinstance(each, Number | Array)]
    if dtype != "complex128" and any(each.dtype == "complex128" for each in every):
        raise Declined("a complex number is stored as a real one")
    if not kinds.is_integer(dtype):
        return ""
    low, high = numpy.iinfo(dtype).min, numpy.iinfo(dtype).max
    for each in kinds.select(value, Number):
        is_small = each.constant is not None and low <= each.constant <= high
        is_small |= kinds.is_python_int(each) and low <= -each.bound and each.bound <= high
        if not is_small and not numpy.can_cast(each.dtype, dtype):
            limits = f"{low}, {high}" if high < LARGEST else f"{'-9e18' if low else 0}, 9e18"
            return f"$within({{}}, {limits})"
    return ""


def compared(frame: Frame, left: Operand, right: Operand, is_ordered: bool) -> Kinds:
    found = results(operator.lt if is_ordered else operator.eq, left.kinds, right.kinds)
    dtypes = {x.dtype for x in left.kinds | right.kinds if isinstance(x, Number | Array)}
    if "float32" in dtypes:  # NumPy rounds a Python float to float32 before it compares.
        promote(frame, [left, right], results(operator.add, left.kinds, right.kinds))
    return found


def numpy_function(name: str) -> Any:
    import numpy

    module, _, last = name.rpartition(".")
    return getattr(numpy.linalg if module == "linalg" else numpy, last, None)


def _power(frame: Frame, base: Operand, exponent: Operand, found: Kinds) -> tuple[Kinds, str]:
    numbers, power = kinds.select(found, Number), kinds.constant_of(exponent.kinds)
    parts = frame.bracketed(base.node), frame.bracketed(exponent.node)
    if any(isinstance(x, Array | Number) and kinds.is_integer(x.dtype) for x in found):
        if power is not None and power < 0 and all(x.is_python for x in kinds.every(found, Number)):
            return kinds.FLOAT, frame.written(
                "$exact_power(float({}), {})", base.node, exponent.node
            )
        is_small = power is not None and 0 <= power < 16
        if not numbers and not is_small:
            raise Declined("an array of integers is raised to an unknown power")
        ints = [each.bound for each in kinds.select(base.kinds, Number) if each.is_python]
        bound = max(ints, default=0) ** power if is_small else float("inf")
        if any(map(kinds.is_python_int, numbers)):
            found = kinds.join(found, kinds.python_int(bound))
        if bound > LARGEST or (numbers and not is_small):
            return found, frame.written("$checked_power({}, {})", base.node, exponent.node)
        if all(kinds.is_integer(each.dtype) for each in numbers):
            return found, ""
    elif numbers and all(each.dtype == "float64" for each in numbers):
        return found, frame.written("$exact_power({}, {})", base.node, exponent.node)
    if any(each.is_python for each in numbers):
        return found, frame.written("$finite({} ** {})", *parts)
    return found, ""


def _may_wrap(frame: Frame, sign: str, left: Operand, right: Operand, found: Kinds) -> bool:
    """Whether it may matter that NumPy's integers wrap around, which LLVM assumes they never do."""
    if all(isinstance(each, Number) and each.is_python for each in found):
        return False
    if sign == "*":
        return all(_constant(each, 3) not in range(-2, 3) for each in (left, right))
    if sign not in _WRAPPING or left.node not in frame.inside:
        return sign in _WRAPPING
    own = frame.source.parent(left.node)
    user = frame.source.parent(own) if isinstance(own, ast.expr) else None
    if kinds.are(found, Array):
        is_sum = isinstance(getattr(user, "op", None), ast.Add | ast.Sub)
        return isinstance(user, ast.Compare | ast.BinOp | ast.UnaryOp | ast.Call) and not is_sum
    # An index that has wrapped around is out of range either way.
    index = frame.source.parent(user) if isinstance(user, ast.Tuple) else user
    return not isinstance(index, ast.Subscript)


def _bound(sign: str, left: Operand, right: Operand) -> float:
    """Return how large the result can be where both operands are Python's integers."""
    a, b = (
        max(x.bound for x in kinds.select(each.kinds, Number) if x.is_python)
        for each in (left, right)
    )
    if sign in "+-":
        return min(a + b, LARGEST) if min(a, b) <= _LARGEST_STEP else a + b
    if sign == "<<":
        return float(a * 2.0 ** min(b, 63))
    if sign == "&" and _constant(right, -1) >= 0:
        return b
    return {"*": a * b, "//": a, ">>": a, "%": b}.get(sign, min(2 * max(a, b), LARGEST))


def _constant(operand: Operand, otherwise: int) -> Any:
    found = kinds.constant_of(operand.kinds)
    return found if isinstance(found, int) else otherwise


def _plain(kind: Any) -> Number | Array:
    if isinstance(kind, Array):
        return Array(kind.dtype, kind.ndim)
    return Number(kind.dtype, kind.is_python)


@functools.lru_cache(4096)
def _result(function: Callable[..., Any], operands: tuple[Number | Array, ...]) -> Number | Array:
    import numpy

    def sample(kind: Number | Array) -> Any:
        if isinstance(kind, Array):
            values = numpy.eye(3) if kind.ndim == 2 else numpy.ones((3,) * kind.ndim)
            return values.astype(kind.dtype)
        return _SAMPLES[kind.dtype] if kind.is_python else numpy.dtype(kind.dtype).type(1)

    try:
        with warnings.catch_warnings(action="ignore"):
            result = function(*map(sample, operands))
    except (TypeError, ValueError, IndexError, NotImplementedError) as error:
        raise Declined(str(error)) from None
    if type(result) in (bool, int, float, complex):
        dtype = kinds.PYTHON_DTYPES[type(result).__name__]
        return Number(dtype, True, bound=dtype == "bool")
    if str(getattr(result, "dtype", "float16")) in ("float16", "complex64", "object"):
        raise Declined("a result has a type that Numba lacks")
    return Array(str(result.dtype), result.ndim) if result.ndim else Number(str(result.dtype))
