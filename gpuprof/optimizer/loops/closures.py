"""Lambdas and functions that translated code defines. What they capture becomes their arguments."""

import ast

from . import kinds
from .frames import Frame
from .kinds import UNASSIGNED, Declined, Function, Kinds, Place


def defined(frame: Frame, node: ast.Lambda | ast.FunctionDef) -> Kinds:
    if node.args.defaults or node.args.kw_defaults or frame.host:
        raise Declined("a function with defaults is defined in the loop")
    place = Place("", (getattr(node, "name", "function"),))
    return kinds.one(Function(node, place, definer=frame))


def captured(frame: Frame, node: ast.Name) -> Kinds | None:
    """Return the kinds of a variable of the function that this one was defined in."""
    if not (owner := next((x for x in frame.definers() if x.owns(node.id)), None)):
        return None
    loops = (x for y in frame.source.ancestors(node) for x in getattr(y, "generators", ()))
    bound = {x.id for each in loops for x in ast.walk(each.target) if isinstance(x, ast.Name)}
    if owner.hidden.count(node.id) > (node.id in bound):
        raise Declined(f"a comprehension's variable hides {node.id}")
    found = owner.live.get(node.id, UNASSIGNED)
    if found & UNASSIGNED or kinds.Clash() in found:
        raise Declined(f"{node.id} may have no value")
    if not kinds.is_static(found):
        place = Place(f"{node.id} of {id(owner)}", (node.id,))
        owner.lent[place] = node.id
        frame.edits[node] = frame.argument(place)
    return found
