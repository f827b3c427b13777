"""Lists and tuples: making them, their methods, and going through them."""

import ast
import contextlib
from collections.abc import Iterator, Sequence

from . import kinds
from .frames import Frame, Operand, scalar_type
from .kinds import Array, Declined, Items, Kinds, List, ListSite, NotKnownYet, Number, Text, Tuple
from .lifting import IS_TABLE, REAL_STRINGS

_Listing = ast.ListComp | ast.SetComp | ast.GeneratorExp
_ZEROS = {"bool": "False", "int64": "0", "float64": "0.0", "complex128": "0j"}


def read_items(frame: Frame, lists: Kinds) -> Kinds:
    """Return the kinds of some lists' items."""
    sites = [each.site for each in kinds.every(lists, List)]
    for site in sites:
        if frame.lifting.knows((site, "is opaque")):
            raise Declined("a list holds values that cannot be compiled")
        frame.lifting.mark(site, "is_read")
        frame.lifting.add_items(site, site.given)
    found = kinds.join(*(each.items for each in sites))
    frame.lifting.link(found)
    return found


def store_items(frame: Frame, lists: Kinds, items: Kinds, appends: bool = False) -> None:
    frame.lifting.effects += 1
    for each in kinds.every(lists, List):
        is_set = each.site.is_set and bool(items or each.site.origin)
        if each.site.is_tuple or is_set or each.site.items & kinds.NONE:
            raise Declined("a tuple, a set, or a list that holds None, is changed")
        frame.lifting.mark(each.site, "is_changed")
        frame.lifting.add_items(each.site, items)
        if appends:
            each.site.appended = frame.lifting.grown((each.site, "appended"), items)
        else:
            frame.lifting.mark(each.site, "is_rearranged")


def iterated(frame: Frame, value: Kinds) -> Kinds:
    """Return the kinds of the items that a loop over a value meets."""
    if kinds.are(value, List):
        return read_items(frame, value)
    if kinds.are(value, Array):
        kinds.rank(value)
        return frozenset(part_of_array(each, each.ndim - 1) for each in kinds.select(value, Array))
    if kinds.are(value, Tuple):
        return any_item(kinds.single(value, Tuple))
    if kinds.are(value, Text):
        frame.lifting.spell(value)
        return kinds.one(Text(is_character=True))
    return kinds.join(*(each.items for each in kinds.every(value, Items)))


def any_item(value: Tuple) -> Kinds:
    """Return the kinds of a tuple's items, if Numba can choose among them as it runs."""
    if len({_storage(each) for each in value.items}) != 1:
        raise Declined("a tuple's items differ in type")
    return kinds.join(*value.items)


def part_of_array(array: Array, ndim: int) -> Array | Number:
    return Array(array.dtype, ndim, array.origin) if ndim else Number(array.dtype)


def new_list(frame: Frame, node: ast.expr, items: Sequence[Operand]) -> Kinds:
    """Return the list that some expressions' values make, and cast them for its later items."""
    site = frame.lifting.site((frame, node))
    frame.lifting.displays[frame, node] = [each.kinds for each in items]
    for each in items:
        is_optional = isinstance(node, ast.ListComp) and kinds.are(each.kinds, Number)
        frame.lifting.add_items(site, each.kinds, may_be_none=is_optional)
    for each in items:
        _widen(frame, each, site.form)
    # Numba finds the type of a variable's list by itself, but not that of one inside another.
    is_inferred = kinds.select(site.form, Array) and isinstance(
        frame.source.parent(node), ast.Assign
    )
    site.written = [each.kinds for each in items] if isinstance(node, ast.List) else []
    if not items and site.form and not is_inferred:
        frame.edits[node] = empty_list(frame, site)
    elif not items and not site.form:
        frame.edits[node] = "[0][:0]"
    return kinds.one(List(site))


def empty_list(frame: Frame, site: ListSite) -> str:
    """Return an empty list whose type Numba knows."""
    return f"[{_example(frame, site.form)}][:0]"


def derived_list(frame: Frame, node: ast.expr, lists: Kinds) -> Kinds:
    """Return a new list with the items of some others."""
    if any(x.site.is_tuple or x.site.is_deque or x.site.is_set for x in kinds.every(lists, List)):
        raise Declined("a long tuple, a deque or a set is copied")
    made = List(frame.lifting.site((frame, node)))
    frame.lifting.add_items(made.site, read_items(frame, lists))
    frame.lifting.link(lists | {made})
    return kinds.one(made)


def listed_items(frame: Frame, node: ast.expr, items: Kinds) -> Kinds:
    """Return a new list of items that cannot be cast as it is made."""
    site = frame.lifting.site((frame, node))
    frame.lifting.add_items(site, items)
    if items and _storage(items) != _storage(site.form):
        raise Declined("a list later takes items of another type")
    return kinds.one(List(site))


@contextlib.contextmanager
def clauses(frame: Frame, node: _Listing | ast.DictComp) -> Iterator[None]:
    """Give a comprehension's variables their kinds."""
    lifting = frame.lifting
    views, insertions = len(lifting.viewed), len(lifting.insertions)
    with frame.inner_scope():
        for each in node.generators:
            items = iterated(frame, frame.evaluate(each.iter))
            frame.hidden += [x.id for x in ast.walk(each.target) if isinstance(x, ast.Name)]
            frame.bind(each.target, items)
            for test in each.ifs:
                frame.truth(test)
        yield
    if any(site in lifting.viewed[views:] for site, _ in lifting.insertions[insertions:]):
        raise Declined("a dict may grow while a comprehension goes through it")


def comprehension(frame: Frame, node: _Listing) -> Kinds:
    with clauses(frame, node):
        found = new_list(frame, node, [frame.operand(node.elt)])
    if not isinstance(node, ast.ListComp):
        text = frame.source.text(node, frame.outermost_edits([node]))
        brackets = 2 if "\n" in text else 1
        frame.edits[node] = f"[{text[brackets:-brackets]}]"
    return found


def consumed(frame: Frame, node: ast.expr) -> Kinds:
    """Evaluate an argument that is gone through at once, so that a generator may be a list."""
    return (
        comprehension(frame, node) if isinstance(node, ast.GeneratorExp) else frame.evaluate(node)
    )


def spread(frame: Frame, arguments: Sequence[ast.expr]) -> list[Operand]:
    """Evaluate a call's arguments, with one for each item of a starred tuple."""
    found = []
    for node in arguments:
        if not isinstance(node, ast.Starred):
            found.append(frame.operand(node))
            continue
        for number, each in enumerate(kinds.single(frame.without_effects(node.value), Tuple).items):
            found.append(frame.made_up(f"{frame.bracketed(node.value)}[{number}]", each))
    return found


def widest(frame: Frame, text: str, value: Kinds, form: Kinds) -> str:
    """Return a value cast to the type in which Numba holds all of some kinds."""
    if kinds.are(form, Number):
        dtype = scalar_type(kinds.common_dtype(form))
        return text if len(kinds.dtypes(form)) == 1 else frame.written(f"{dtype}({{}})", text)
    if not kinds.are(form, Tuple):
        return text
    pairs = enumerate(zip(*(kinds.single(x, Tuple).items for x in (value, form)), strict=True))
    parts = {(x := f"{text}[{number}]"): widest(frame, x, *pair) for number, pair in pairs}
    return text if list(parts) == list(parts.values()) else f"({', '.join(parts.values())},)"


def any_layout(items: Kinds) -> str:
    """Return the slice that makes Numba's list of an array take views with any strides too."""
    return "[::1]" if any(each.origin for each in kinds.select(items, Array)) else ""


def set_method(frame: Frame, node: ast.Call, sets: Kinds, name: str) -> Kinds:
    if name not in ("add", "discard", "remove") or len(node.args) != 1 or node.keywords:
        raise Declined(f"set.{name} cannot be compiled")
    if isinstance(maker := kinds.single(sets, kinds.Set).maker, kinds.Place):
        raise kinds.SecondThought((maker, IS_TABLE))
    use_set(frame, sets, frame.evaluate(node.args[0]))
    frame.lifting.effects += 1
    return kinds.NONE


def use_set(frame: Frame, sets: Kinds, item: Kinds) -> None:
    site = kinds.single(sets, kinds.Set).site
    hashable(frame, kinds.join(item, site.form))
    frame.lifting.add_items(site, item)


def hashable(frame: Frame, keys: Kinds) -> Kinds:
    """Decline unless some keys are all of one type in Numba, which compares as in Python."""
    if keys & kinds.NONE:
        raise Declined("a key may be None")
    if kinds.are(keys, Tuple):
        for each in kinds.single(keys, Tuple).items:
            hashable(frame, each)
    elif kinds.are(keys, Text):
        require_comparable(frame, keys)
    elif {each.dtype for each in kinds.every(keys, Number)} not in ({"int64"}, {"bool"}):
        raise Declined("a key is more than integers and strings")
    return keys


def list_method(frame: Frame, node: ast.Call, lists: Kinds, name: str) -> Kinds:
    values = [frame.evaluate(each) for each in node.args]
    match name, values:
        case _ if node.keywords:
            pass
        case _ if name != "remove" and any(x.site.is_set for x in kinds.select(lists, List)):
            pass
        case "append", [item]:
            store_items(frame, lists, _without_none(frame, node.args[0], item), appends=True)
            return kinds.NONE
        case "extend", [more]:
            store_items(frame, lists, iterated(frame, more), appends=True)
            return kinds.NONE
        case "popleft", []:
            store_items(frame, lists, frozenset())
            frame.edit(node, "{}.pop(0)", frame.bracketed(getattr(node.func, "value", node)))
            return read_items(frame, lists)
        case "copy", []:
            return derived_list(frame, node, lists)
        case (("index" | "count"), [item]):
            require_comparable(frame, read_items(frame, lists), item)
            return kinds.LENGTH
        case ("pop", [] | [_]) | ("reverse" | "clear", []) | ("insert", [_, _]) | ("remove", [_]):
            items = read_items(frame, lists)
            if name == "remove":
                require_comparable(frame, items, values[0])
            elif values:
                kinds.require_integers(values[0])
            store_items(frame, lists, values[1] if name == "insert" else frozenset())
            return items if name == "pop" else kinds.NONE
    raise Declined(f"list.{name} cannot be compiled")


def require_comparable(frame: Frame, *values: Kinds) -> None:
    """Decline unless `==` between items means the same in Numba."""
    found = kinds.join(*values)
    if kinds.are(found, Text):
        if frame.lifting.is_spelt(found):
            frame.lifting.learn(REAL_STRINGS)
    elif kinds.are(found, Tuple):
        for each in kinds.single(found, Tuple).items:
            require_comparable(frame, each)
    elif any(each.dtype == "float32" for each in kinds.every(found, Number)):
        raise Declined("NumPy rounds a Python float to float32 before it compares")


def _without_none(frame: Frame, node: ast.expr, value: Kinds) -> Kinds:
    """Have a number that was never seen to be None raise if it is. No list can hold that."""
    if isinstance(node, ast.Tuple):
        pairs = zip(node.elts, kinds.single(value, Tuple).items, strict=True)
        return kinds.one(Tuple(tuple(_without_none(frame, *each) for each in pairs)))
    is_word = not frame.lifting.knows(REAL_STRINGS) and not frame.lifting.is_spelt(value)
    is_number = kinds.are(value, Number) and kinds.dtypes(value) <= {"int64", "float64"}
    was_none = any(each.type == "NoneType" for each in frame.lifting.evidence.values(node))
    if value & kinds.NONE and not was_none and (is_number or (is_word and kinds.are(value, Text))):
        frame.edit(node, "{} * 1", frame.bracketed(node))
        return value - kinds.NONE
    return value


def _widen(frame: Frame, item: Operand, form: Kinds) -> None:
    if not item.kinds or _storage(item.kinds) == _storage(form):
        return
    if kinds.are(form, Number):
        dtype, value = kinds.common_dtype(form), item.node
        if isinstance(value, ast.Constant) and dtype == "float64":
            frame.edits[value] = repr(float(kinds.constant_of(item.kinds)))
        else:
            frame.cast(value, dtype)
    elif isinstance(item.node, ast.Tuple):
        columns = kinds.single(item.kinds, Tuple).items, kinds.single(form, Tuple).items
        for node, own, wanted in zip(item.node.elts, *columns, strict=True):
            _widen(frame, Operand(node, own), wanted)
    else:
        raise Declined("a list's items differ in type")


def _storage(value: Kinds) -> object:
    """Return what tells Numba's types apart."""
    value = kinds.as_tuples(value)
    if kinds.are(value, Number):
        return kinds.common_dtype(value)
    if kinds.are(value, Tuple):
        return tuple(map(_storage, kinds.single(value, Tuple).items))
    if not value:
        raise NotKnownYet("a value has no kind")
    return frozenset((type(x), getattr(x, "dtype", ""), getattr(x, "ndim", 0)) for x in value)


def _example(frame: Frame, form: Kinds) -> str:
    form = kinds.as_tuples(form)
    if kinds.are(form, Number):
        dtype = kinds.common_dtype(form)
        return _ZEROS.get(dtype) or frame.written(f"{scalar_type(dtype)}(0)")
    if kinds.are(form, Tuple):
        items = [_example(frame, each) for each in kinds.single(form, Tuple).items]
        return f"({', '.join(items)}{',' if len(items) == 1 else ''})"
    if kinds.are(form, List):
        return f"[{_example(frame, kinds.select(form, List)[0].site.form)}][:0]"
    if kinds.are(form, Text):
        if frame.lifting.is_spelt(form):
            return frame.written("$np.empty(0, $np.int64)[::1]")
        return '""' if frame.lifting.knows(REAL_STRINGS) else "0"
    if kinds.are(form, kinds.Dict):
        table = kinds.select(form, kinds.Dict)[0]
        return f"({empty_list(frame, table.keys)}, {empty_list(frame, table.values)}, [-1])"
    if not form or kinds.are(form, kinds.Record):
        return "0"
    array = kinds.every(form, Array)[0]
    return frame.written(
        f"$np.empty({(0,) * array.ndim}, {scalar_type(array.dtype)}){any_layout(form)}"
    )
