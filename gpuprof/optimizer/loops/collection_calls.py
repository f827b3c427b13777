"""Sets, deques and heaps that compiled code makes, and `min` and `max` with a key."""

import ast

from . import kinds, sequences
from .frames import Frame
from .kinds import Declined, Kinds, List, Number, Set, Tuple


def call(frame: Frame, node: ast.Call, name: str) -> Kinds:
    values = [frame.evaluate(each) for each in node.args]
    site = frame.lifting.site((frame, node))
    match name, values:
        case _ if node.keywords:
            pass
        case "set", []:
            frame.edit(node, "set({})", sequences.empty_list(frame, site))
            return kinds.one(Set(site))
        case "collections.deque", []:
            site.is_deque = True
            frame.edits[node] = sequences.empty_list(frame, site)
            return kinds.one(List(site))
        case "collections.deque", [first] if kinds.are(first, List):
            site.is_deque = True
            frame.edit(node, "{}[:]", frame.bracketed(node.args[0]))
            return sequences.derived_list(frame, node, first)
        case "heapq.heappop", [heap]:
            frame.edit(node, "$heapq.heappop({})", *node.args)
            return _heap_items(frame, heap, frozenset())
        case "heapq.heappush", [heap, item]:
            _heap_items(frame, heap, item)
            frame.edit(node, "$push({}, {})", *node.args)
            return kinds.NONE
    raise Declined(f"{name} cannot be compiled for these arguments")


def extreme_by_key(frame: Frame, node: ast.Call, name: str) -> Kinds:
    key = node.keywords[0].value
    is_simple = isinstance(key, ast.Lambda) and ast.unparse(key.args).isidentifier()
    if len(node.args) != 1 or not isinstance(key, ast.Lambda) or not is_simple:
        raise Declined(f"{name} is given an unusual key")
    value = frame.without_effects(node.args[0])
    items, variable = sequences.iterated(frame, value), ast.unparse(key.args)
    before = frame.lifting.effects
    with frame.inner_scope():
        frame.hidden.append(variable)
        frame.live[variable] = items
        kinds.every(frame.evaluate(key.body), Number)
    is_range = frame.text(node.args[0]).startswith("range(")
    if frame.lifting.effects != before or not (is_range or kinds.are(value, List)):
        raise Declined(f"{name} is given an unusual key")
    helper = "$least" if name == "min" else "$greatest"
    keys = f"[{{1}} for {frame.own_name(variable)} in {{0}}]"
    frame.edit(node, f"{helper}(list({{0}}), {keys})", node.args[0], key.body)
    return items


def _heap_items(frame: Frame, heap: Kinds, more: Kinds) -> Kinds:
    sequences.store_items(frame, heap, more)
    items = sequences.read_items(frame, heap)
    parts = kinds.single(items, Tuple).items if kinds.are(items, Tuple) else (items,)
    kinds.every(kinds.join(*parts), Number)
    return items
