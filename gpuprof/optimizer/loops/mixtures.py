"""Follows numbers that are either one of Python's constants or something computed.

Compiled code holds both in one type. A result can be given its own type again if its value tells
which of the two it is.
"""

import ast
from collections.abc import Sequence
from dataclasses import replace

from . import kinds
from .frames import Frame, Operand
from .kinds import Kinds, Number

_REAL = {"int64", "float64"}
TIES_MATTER = "a list has items whose types are told by their values"


def with_zeros_kept(op: ast.operator, left: Kinds, right: Kinds, found: Kinds) -> Kinds:
    """Return a sum's kinds. A total is still what it began as, if only zeros were added to it."""
    first, second = (
        [x for x in kinds.select(each, Number) if x.is_python] for each in (left, right)
    )
    of_numpy = {x for x in kinds.select(found, Number) if not x.is_python}
    is_zero = second and all(x.constant == 0 and x.dtype != "complex128" for x in second)
    is_known = first and all(not kinds.is_computed(x) and x.dtype in _REAL for x in first)
    if not (isinstance(op, ast.Add | ast.Sub) and of_numpy and is_zero and is_known):
        return found
    # The sign of a zero is lost, which does not matter since results are compared by `==`.
    for each in first:
        for zero in second:
            if each.constant is not None:
                of_numpy |= set(kinds.select(kinds.constant(each.constant + zero.constant), Number))
            else:
                is_float = zero.dtype == "float64"
                of_numpy.add(replace(each, dtype="float64", bound=0) if is_float else each)
    return frozenset(of_numpy)


def clamped(frame: Frame, operands: Sequence[Operand]) -> Kinds:
    """Return the kinds of `min` or `max`, which gives the first of two equal numbers."""
    found = kinds.join(*(each.kinds for each in operands))
    limits = [kinds.constant_of(each.kinds) for each in operands]
    if len(limits) != 2 or limits.count(None) != 1 or kinds.dtypes(found) - _REAL:
        return found
    other, limit = operands[limits.index(None)], operands[1 - limits.index(None)]
    value = kinds.constant_of(limit.kinds)
    if limit.node in frame.with_effects:
        return found
    if other is operands[0]:
        if not frame.lifting.knows((other.node, TIES_MATTER)):
            varying = [x for x in kinds.select(other.kinds, Number) if x.constant is None]
            tied = (replace(each, ties=each.ties | {other.node}) for each in varying)
            return kinds.join(found.difference(varying), tied)
        frame.edit(other.node, "$other_than({}, {})", other.node, limit.node)
    numbers = kinds.select(other.kinds, Number)
    marked = (
        x if x.constant is not None else replace(x, avoids=x.avoids | {value}) for x in numbers
    )
    return kinds.join(marked, limit.kinds)


def is_told_by_value(constant: Number, among: Sequence[Number]) -> bool:
    """Whether a number that equals a constant can only be that constant."""
    value, others = constant.constant, (each for each in among if each != constant)
    is_apart = (value in x.avoids if x.constant is None else x.constant != value for x in others)
    return value is not None and all(is_apart)
