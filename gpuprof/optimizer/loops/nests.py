"""Writes helpers that go through an array item by item. Each is for one number of dimensions."""

import ast
from collections.abc import Iterable

from ..sources import indent
from . import kinds
from .frames import Frame
from .kinds import Declined
from .support import JIT

COUNTERS = "ijklmn"


def nest(loops: Iterable[tuple[str, str]], body: str) -> str:
    """Return some code inside a loop for each pair of a counter and a length."""
    for counter, length in reversed(list(loops)):
        body = f"for {counter} in range({length}):\n{indent(body)}"
    return body


def over(array: str, axes: Iterable[int], body: str) -> str:
    return nest(((COUNTERS[each], f"{array}.shape[{each}]") for each in axes), body)


def index(rank: int, others: dict[int, str] | None = None) -> str:
    """Return the counters of all the axes, with something else in the place of some."""
    if rank > len(COUNTERS):
        raise Declined("an array has too many dimensions")
    return ", ".join((others or {}).get(each, COUNTERS[each]) for each in range(rank))


def helper(frame: Frame, name: str, parameters: str, purpose: str, *lines: str) -> str:
    """Add a compiled function to the patch. Its name must tell it from all others."""
    body = indent("\n".join([f'"""{purpose}"""', *lines]))
    return frame.lifting.support.name(name, f"{JIT}def {name}({parameters}):\n{body}")


def literal(frame: Frame, node: ast.expr) -> object:
    """Return an option that is written out, or is a parameter that is given a fixed number."""
    try:
        return ast.literal_eval(node)
    except ValueError:
        if (value := kinds.constant_of(frame.without_effects(node))) is None:
            raise Declined("an option is not written out") from None
        return value


def axis_of(frame: Frame, node: ast.expr | None, rank: int, default: int | None) -> int | None:
    axis = literal(frame, node) if node else default
    if axis is None:
        return None
    if type(axis) is not int or not -rank <= axis < rank:
        raise Declined("an axis is unusual")
    return axis % rank
