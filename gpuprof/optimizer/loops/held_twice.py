"""Finds containers that compiled code makes and leaves in two places.

Numba returns a new object for each place, so a later change to one would not show in the other.
"""

import collections
from collections.abc import Hashable

from . import kinds
from .frames import Frame
from .kinds import Declined, Dict, Fields, Kinds, List, ListSite, Place, Tuple
from .program import Program

_DICT_CHANGERS = "update", "pop", "popitem", "setdefault", "clear"


def refuse(frame: Frame) -> None:
    lifting = frame.lifting
    holders: dict[Hashable, set[Hashable]] = collections.defaultdict(set)
    visited = set[ListSite]()

    def visit_items(site: ListSite) -> None:
        if site not in visited:
            visited.add(site)
            visit(site.items, site)

    def visit(value: Kinds, holder: Hashable) -> None:
        for each in value:
            if isinstance(each, List | Dict):
                visit_items(site := each.site if isinstance(each, List) else each.values)
                if not site.origin:  # The wrapper lets plain variables share again.
                    holders[site].add("a variable" if isinstance(holder, Place) else holder)
            elif isinstance(each, Tuple):
                for number, item in enumerate(each.items):
                    visit(item, (holder, number))
            elif isinstance(each, Fields):
                visit(kinds.one(each.values), holder)
                if _may_be_told_from_a_copy(lifting.program, each):
                    for node in each.nodes:
                        holders[node].add(holder)

    for place, value in lifting.outputs.items():
        visit(value, place)
    for place, value in lifting.boxes.items():
        visit(value, place.text)
    visit(frame.returned if lifting.returns else kinds.NONE, "the result")
    for value in lifting.inputs.values():
        visit(value, "an input")
    if any(len(each) > 1 for each in holders.values()):
        raise Declined("a container that is held twice would come back as two")


def _may_be_told_from_a_copy(program: Program, record: Fields) -> bool:
    if record.maker:
        return program.compares_by_identity(record.maker)
    uses = (x for each in _DICT_CHANGERS for x in program.attribute_uses(each))
    seen = (program.evidence.values(getattr(each, "value", each)) for each in uses)
    return any(not values or any(x.type == "dict" for x in values) for values in seen)
