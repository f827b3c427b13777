"""What a dict from outside holds, and how its missing entries are made.

A run shows nothing of an empty dict or a defaultdict. Those are expected to hold what the loop
reads from them or stores in them, and the wrapper checks that they do.
"""

import ast
from collections.abc import Sequence

from ..values import Value
from . import kinds, observing, variables
from .frames import Frame
from .kinds import Declined, Dict, Kinds, ListSite, Number, Place, Text, Tuple


def expect_keys(frame: Frame, value: Kinds, key: Kinds) -> None:
    for each in kinds.select(value, Dict):
        _expect(frame, each.keys, key)


def expect_stored(frame: Frame, value: Kinds, stored: Kinds) -> None:
    for each in kinds.select(value, Dict):
        computed = [x for x in stored if getattr(x, "constant", None) is None]
        _expect(frame, each.values, frozenset(computed) or stored)


def expect_values(frame: Frame, value: Kinds, seen: Sequence[Value]) -> None:
    for each in kinds.select(value, Dict):
        if each.values.origin and seen and not frame.lifting.knows((each.values, "was seen")):
            observing.observed_list(frame.lifting, each.values.origin, seen)


def made_by(frame: Frame, value: Kinds, factory: ast.Lambda) -> tuple[str, Kinds]:
    """Return the text and the kinds of the value that a defaultdict's lambda makes."""
    for each in kinds.select(value, Dict):
        if each.origin:
            variables.require_function(frame, each.origin.attribute("default_factory"), factory)
    if len(value) > 1 or ast.unparse(factory.args):
        raise Declined("a defaultdict has an unusual factory")
    origin = kinds.single(value, Dict).origin or Place("", ("",))
    return frame.call_of(kinds.Function(factory, origin.attribute("default_factory")))


def _expect(frame: Frame, site: ListSite, found: Kinds) -> None:
    if site.origin and not frame.lifting.knows((site, "was seen")):
        observing.give(frame.lifting, site, _alike(found, site.origin, f"*{site.origin.text}"))


def _alike(found: Kinds, place: Place, origin: str = "") -> Kinds:
    """Return the kinds of an input's items that are of the same types as some values."""
    alike = list[kinds.Kind]()
    for each in found:
        if isinstance(each, Number):
            bound = kinds.USUAL_INT if kinds.is_python_int(each) else each.dtype == "bool"
            alike.append(Number(each.dtype, each.is_python, bound=bound, origin=origin))
        elif isinstance(each, Tuple):
            alike.append(Tuple(tuple(_alike(x, place) for x in each.items)))
        elif isinstance(each, Text):
            alike.append(Text(origin=place))
    return kinds.join(alike)
