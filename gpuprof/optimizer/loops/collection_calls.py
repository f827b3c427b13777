"""Sets, deques and heaps that compiled code makes, sorting, and `min` and `max` with a key."""

import ast

from . import dicts, kinds, nests, sequences
from .frames import Frame, Operand
from .kinds import Declined, Kinds, List, Number, Set, Tuple
from .lifting import REAL_STRINGS


def call(frame: Frame, node: ast.Call, name: str) -> Kinds:
    values = [sequences.consumed(frame, each) for each in node.args]
    site = frame.lifting.site((frame, node))
    match name, values:
        case _ if node.keywords:
            pass
        case "set", []:
            return dicts.new_set(frame, node, [])
        case "set", [_] if _is_from_start(frame, node.args[0]):
            site.is_set = True
            frame.edit(node, "list({})", *node.args)
            return sequences.listed_items(frame, node, sequences.iterated(frame, values[0]))
        case "set", [first] if kinds.are(first, List | kinds.Array):
            sequences.use_set(frame, kinds.one(Set(site, node)), sequences.iterated(frame, first))
            return kinds.one(Set(site, node))
        case "collections.deque", []:
            site.is_deque = True
            frame.edits[node] = sequences.empty_list(frame, site)
            return kinds.one(List(site))
        case "collections.deque", [first] if kinds.are(first, List):
            site.is_deque = True
            frame.edit(node, "{}[:]", frame.bracketed(node.args[0]))
            return sequences.derived_list(frame, node, first)
        case "bisect.bisect_left" | "bisect.bisect_right", [among, item]:
            kinds.every(both := sequences.iterated(frame, among) | item, Number)
            sequences.require_comparable(frame, both)
            frame.edit(node, "$place_among({}, {}, {})", *node.args, str(name.endswith("right")))
            return kinds.LENGTH
        case "heapq.heapify", [heap]:
            _heap_items(frame, heap, frozenset())
            frame.edit(node, "$heapq.heapify({})", *node.args)
            return kinds.NONE
        case "heapq.heappop", [heap]:
            frame.edit(node, "$heapq.heappop({})", *node.args)
            return _heap_items(frame, heap, frozenset())
        case "heapq.heappush", [heap, item]:
            _heap_items(frame, heap, item)
            frame.edit(node, "$push({}, {})", *node.args)
            return kinds.NONE
    raise Declined(f"{name} cannot be compiled for these arguments")


def _is_from_start(frame: Frame, node: ast.expr) -> bool:
    """Whether a range starts at 0 or 1. Python keeps a set of such numbers in their order."""
    if not isinstance(node, ast.Call) or not frame.text(node).startswith("range("):
        return False
    return len(node.args) < 3 and all(ast.unparse(x) in ("0", "1") for x in node.args[:-1])


def extreme_by_key(frame: Frame, node: ast.Call, name: str) -> Kinds:
    if len(node.args) != 1:
        raise Declined(f"{name} is given an unusual key")
    given = Operand(node.args[0], frame.without_effects(node.args[0]))
    helper = "$least" if name == "min" else "$greatest"
    keys = _keys(frame, given, node.keywords[0].value)
    frame.edit(node, f"{helper}(list({{}}), {{}})", given.node, keys)
    return sequences.iterated(frame, given.kinds)


def mapped(frame: Frame, node: ast.Call) -> Kinds:
    """Translate `map(function, items)` as a list, if it is made into one or added up."""
    consumer = getattr(frame.source.parent(node), "func", node)
    if frame.lifting.evidence.name(consumer) not in ("list", "sum", "min", "max"):
        raise Declined("map is used lazily")
    frame.edits[node], found = _applied(frame, frame.operand(node.args[1]), node.args[0])
    return sequences.listed_items(frame, node, found)


def sort(frame: Frame, node: ast.Call, given: Operand) -> Kinds:
    """Translate `sorted(values)` or `values.sort()`. Unlike Numba's own, these are stable."""
    options, items = {x.arg: x.value for x in node.keywords}, sequences.iterated(frame, given.kinds)
    is_reversed = bool(nests.literal(frame, options.pop("reverse", ast.Constant(False))))
    if list(options) == ["key"]:
        keys = _keys(frame, given, options["key"])
        text = frame.written("$in_key_order(list({}), {}, {})", given.node, keys, str(is_reversed))
    else:
        parts = kinds.single(items, Tuple).items if kinds.are(items, Tuple) else (items,)
        if options or not all(kinds.are(x, Number) and len(kinds.dtypes(x)) == 1 for x in parts):
            raise Declined("items of several types are sorted")
        if "complex128" in kinds.dtypes(kinds.join(*parts)):
            raise Declined("complex numbers are sorted")
        text = frame.written("sorted($ordered(list({})))", given.node) + "[::-1]" * is_reversed
    if node.args:
        frame.edits[node] = text
        return sequences.listed_items(frame, node, items)
    if given.node in frame.with_effects or not isinstance(frame.source.parent(node), ast.Expr):
        raise Declined("a list is sorted inside an expression")
    sequences.store_items(frame, given.kinds, frozenset())
    frame.edit(node, "{}[:] = {}", frame.bracketed(given.node), text)
    return kinds.NONE


def _keys(frame: Frame, given: Operand, key: ast.expr) -> str:
    """Return the list of the numbers that a key function gives for some items."""
    if isinstance(key, ast.Attribute) and key.attr == "get":
        if ast.dump(key.value) != ast.dump(given.node) or given.node in frame.with_effects:
            raise Declined("a key function is unusual")
        tables = kinds.every(frame.evaluate(key.value), kinds.Dict)
        _require_order(sequences.read_items(frame, frozenset(List(x.values) for x in tables)))
        return f"{frame.bracketed(key.value)}[1]"
    text, found = _applied(frame, given, key)
    _require_order(found)
    return text


def _applied(frame: Frame, given: Operand, key: ast.expr) -> tuple[str, Kinds]:
    is_range = frame.text(given.node).startswith("range(")
    if given.node in frame.with_effects or not (
        is_range or kinds.are(given.kinds, List | kinds.Array)
    ):
        raise Declined("a key function is applied to an iterator")
    items = sequences.iterated(frame, given.kinds)
    with frame.inner_scope():
        if isinstance(key, ast.Lambda) and (variable := ast.unparse(key.args)).isidentifier():
            frame.hidden.append(variable)
            frame.live[variable] = items
            variable, body = frame.own_name(variable), key.body
            found = frame.without_effects(body)
        elif kinds.are(frame.evaluate(key), kinds.Function):
            variable = frame.new_name("item", "item")
            # A new node would be a new callee in each pass, whose kinds would never settle.
            body = frame.made_up_calls.setdefault(key, ast.Call(key, [], []))
            body.args = [frame.made_up(variable, items).node]
            found = frame.without_effects(body)
        else:
            raise Declined("a key function is unusual")
    return frame.written("[{} for {} in {}]", body, variable, frame.bracketed(given.node)), found


def _require_order(keys: Kinds) -> None:
    if "complex128" in {each.dtype for each in kinds.every(keys, Number)} or keys & kinds.NONE:
        raise Declined("keys have no order")


def _heap_items(frame: Frame, heap: Kinds, more: Kinds) -> Kinds:
    sequences.store_items(frame, heap, more)
    items = sequences.read_items(frame, heap)
    waiting = [items]
    while waiting:
        if kinds.are(part := waiting.pop(), Tuple):
            waiting += kinds.single(part, Tuple).items
        elif not kinds.are(part, kinds.Text):
            kinds.every(part, Number)
        elif not all(each.is_character for each in kinds.select(part, kinds.Text)):
            frame.lifting.learn(REAL_STRINGS)  # The numbers of words are in no order.
    return items
