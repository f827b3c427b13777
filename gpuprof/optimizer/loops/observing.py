"""Turns the values that an input was seen to have into kinds."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..sources import Source
from ..values import Value, describe
from . import kinds
from .kinds import Declined, Kind, Kinds, ListSite, Number, Place
from .lifting import CHARACTERS, IS_TABLE, Lifting

_STREAMS = "numpy.random.Generator", "numpy.random.RandomState", "random.Random"
_DEFAULTING = "collections.defaultdict", "collections.Counter"
_CHARACTERS = Value("numpy.ndarray", "<U1", ((1,),))
_WIDER = "bool", "int", "uint", "float", "complex"


def observed(lifting: Lifting, place: Place, values: Iterable[Value]) -> Kinds:
    values = list(values)
    if lifting.way.is_steady and any(each.type != "NoneType" for each in values):
        values = [each for each in values if each.type != "NoneType"]
    if any(each.type != "list" for each in values) and all(map(_is_characters, values)):
        values = [_CHARACTERS if each.type == "list" else each for each in values]
    numbers = _numbers(lifting, values, place.text)
    return kinds.join(numbers, (_kind(lifting, place, x) for x in values if not x.is_number))


def observed_list(lifting: Lifting, place: Place, items: Sequence[Value]) -> ListSite:
    """Return the site of an input list. If its items are of no use, it can still be appended to."""
    site = lifting.site(place)
    site.origin = place
    try:
        give(lifting, site, _items(lifting, site, place, items))
    except Declined:
        lifting.learn((site, "is opaque"))
    return site


def give(lifting: Lifting, site: ListSite, items: Kinds) -> None:
    site.given = lifting.grown((site, "given"), items)
    if site.is_read:
        lifting.add_items(site, site.given)


def _kind(lifting: Lifting, place: Place, value: Value) -> Kind:
    if value.is_array and value.dtype in kinds.DTYPES and value.ndim:
        return kinds.Array(value.dtype, value.ndim, place)
    if value.kind == _CHARACTERS.kind:
        lifting.learn((place, CHARACTERS))
        lifting.learn(CHARACTERS)
        lifting.spell(kinds.one(text := kinds.Text(origin=place)))
        return text
    if value.type == "tuple" and len(value.items) == value.size and _is_mixed(value.items):
        # Each array is saved by its own spelling, if it is changed.
        places = [Place(f"{place.text}[{number}]", place.words) for number in range(value.size)]
        pairs = zip(places, value.items, strict=True)
        return kinds.Tuple(tuple(observed(lifting, x, [y]) for x, y in pairs))
    if _is_short_tuple(value):
        texts = (f"{place.text}[{number}]" for number in range(value.size))
        return kinds.Tuple(
            tuple(_numbers(lifting, [x], y) for x, y in zip(value.items, texts, strict=True))
        )
    if value.type in ("list", "tuple"):
        site = observed_list(lifting, place, value.items)
        if value.size > kinds.FEW_ARRAYS:
            lifting.learn((site, "is long"))
        site.is_tuple |= value.type == "tuple"
        return kinds.List(site)
    if value.type in _STREAMS:
        return kinds.Stream(value.type.rpartition(".")[2], place)
    if value.type in ("str", "numpy.str_"):
        return kinds.Text(is_numpy=value.type != "str", origin=place)
    if value.type == "set":
        items = _part(lifting, place, f"list({place.text})", "items", value.items)
        if not lifting.knows((place, IS_TABLE)):
            return kinds.Set(items, place)
        zeros = _part(lifting, place, f"[0] * len({place.text})", "zeros", [describe(0)])
        return kinds.Dict(items, zeros, kinds.SET, place)
    if value.type in _DEFAULTING or (value.type == "dict" and lifting.knows((place, IS_TABLE))):
        keys = _part(lifting, place, f"list({place.text})", "keys", value.keys)
        values = _part(lifting, place, f"list({place.text}.values())", "values", value.items)
        return kinds.Dict(keys, values, _factory(lifting, place, value.type), place)
    if value.type == "NoneType":
        return kinds.Nothing()
    if lifting.program.holds_plain_attributes(value) or value.type == "dict":
        if value.type in ("module", "type"):
            lifting.learn((place.text, "is shared"))
        return kinds.Holder(place, value.type == "dict")
    raise Declined(f"{place.text} is a {value.type}")


def _part(lifting: Lifting, whole: Place, text: str, word: str, seen: Sequence[Value]) -> ListSite:
    """Return the site of the list that a dict's keys or values, or a set's items, travel in."""
    place = Place(text, (f"{whole.words[-1].lower()}_{word}",))
    lifting.tables[place] = whole
    lifting.mark(lifting.site(place), "is_read")
    lifting.add_input(place, kinds.one(kinds.List(site := observed_list(lifting, place, seen))))
    if seen:
        lifting.learn((site, "was seen"))
    if lifting.knows((site, "is opaque")):
        raise Declined(f"{whole.text} holds values that cannot be compiled")
    return site


def _factory(lifting: Lifting, place: Place, type_name: str) -> str | ast.Lambda:
    """Guess a defaultdict's factory from the calls that make one. The wrapper checks it."""
    if type_name != "collections.defaultdict":
        return "" if type_name == "dict" else kinds.COUNTER
    evidence, found = lifting.evidence, {}
    for node in lifting.program.nodes:
        if isinstance(node, ast.Call) and evidence.name(node.func) == type_name and node.args:
            found[_name_given(evidence.source(node), node)] = node.args[0]
    factory = found.get(place.words[-1].lower()) or next(iter(found.values()), None)
    if isinstance(factory, ast.Lambda):
        return factory
    if not factory or (name := evidence.name(factory)) not in ("int", "float", "list"):
        raise Declined(f"{place.text} has an unusual factory")
    return name


def _name_given(source: Source, value: ast.expr) -> str:
    """Return the last word of the variable or attribute that a value is assigned to."""
    parent = source.parent(value)
    if isinstance(parent, ast.Tuple):
        whole = getattr(source.parent(parent), "targets", [parent])[0]
        target = dict(zip(parent.elts, getattr(whole, "elts", ()), strict=False)).get(value, value)
    else:
        target = getattr(parent, "targets", [getattr(parent, "target", value)])[0]
    return ast.unparse(target).rpartition(".")[2].lower()


def _nested(
    lifting: Lifting, outer: ListSite, place: Place, items: Sequence[Value], path: str = ""
) -> Kinds | None:
    """Return the kinds of numbers, strings, and containers of those. `path` tells them apart."""
    types = {each.type for each in items}
    if all(each.is_number for each in items):
        return _numbers(lifting, items, "" if path else f"*{place.text}")
    if types == {"str"}:
        return kinds.one(kinds.Text(origin=Place(f"*{place.text}{path}", place.words)))

    def inner(word: str, seen: Iterable[Value]) -> ListSite:
        site = lifting.site((place, path, word))
        site.origin, site.outer, site.is_set = place, outer, types == {"set"}
        if (found := _nested(lifting, site, place, list(seen), f"{path} {word}")) is None:
            lifting.learn((site, "is opaque"))
        give(lifting, site, found or frozenset())
        return site

    if types == {"tuple"} and len({x.size for x in items} | {len(x.items) for x in items}) == 1:
        columns = enumerate(zip(*(each.items for each in items), strict=True))
        parts = [_nested(lifting, outer, place, x, f"{path} {number}") for number, x in columns]
        return kinds.one(kinds.Tuple(tuple(filter(None, parts)))) if parts and all(parts) else None
    if types in ({"list"}, {"set"}):
        return kinds.one(kinds.List(inner("rows", (x for row in items for x in row.items))))
    are_records = all(key.type == "str" for each in items for key in each.keys)
    if types == {"dict"} and (place in lifting.tables or not are_records):
        keys = inner("keys", (x for row in items for x in row.keys))
        values = inner("values", (x for row in items for x in row.items))
        for each in keys, values:
            if lifting.knows((each, "is opaque")):
                return None
            lifting.mark(each, "is_read")
            lifting.add_items(each, each.given)
            lifting.learn((each, "was seen"))
        return kinds.one(kinds.Dict(keys, values))
    return None


def _items(lifting: Lifting, site: ListSite, place: Place, items: Sequence[Value]) -> Kinds:
    if (found := _nested(lifting, site, place, items)) is not None:
        return found
    if place in lifting.tables and not all(each.is_array for each in items):
        raise Declined(f"{place.text} holds objects")
    if all(each.type == "dict" for each in items) and place not in lifting.columns:
        return kinds.one(kinds.Record(place, "dict"))
    if len({each.kind for each in items}) == 1:
        first = items[0]
        if first.is_array:
            return kinds.one(_kind(lifting, place, first))
        is_object = not first.name and place not in lifting.columns
        if is_object and lifting.program.holds_plain_attributes(first):
            return kinds.one(kinds.Record(place, first.type))
    raise Declined(f"{place.text} holds values that cannot be compiled")


def _is_characters(value: Value) -> bool:
    are_single = all(each.type == "str" and each.shapes == ((1,),) for each in value.items)
    is_list = value.type == "list" and bool(value.items) and are_single
    return is_list or value.type == "str" or value.kind == _CHARACTERS.kind


def _is_mixed(items: Sequence[Value]) -> bool:
    are_plain = all(each.is_number or each.is_array for each in items)
    return are_plain and any(each.is_array for each in items)


def _is_short_tuple(value: Value) -> bool:
    is_whole = value.type == "tuple" and len(value.items) == value.size
    return is_whole and all(each.is_number for each in value.items)


def _numbers(lifting: Lifting, values: Iterable[Value], origin: str = "") -> Kinds:
    found = [replace(_number(each), origin=origin) for each in values if each.is_number]
    if found and lifting.way.is_steady and not origin.startswith("*"):
        widest = max(map(_width, found))
        found = [each for each in found if _width(each) == widest]
    return kinds.join(found)


def _width(number: Number) -> tuple[int, bool]:
    return _WIDER.index(number.dtype.rstrip("0123456789")), not number.is_python


def _number(value: Value) -> Number:
    if value.type == "int":
        # Another run may bring larger numbers than this one did.
        is_large = max(abs(value.low or 0), abs(value.high or 0)) > kinds.USUAL_INT / 256
        return Number("int64", True, bound=kinds.LARGEST if is_large else kinds.USUAL_INT)
    if value.type in kinds.PYTHON_DTYPES:
        return Number(kinds.PYTHON_DTYPES[value.type], True, bound=value.type == "bool")
    if value.dtype not in kinds.DTYPES:
        raise Declined(f"a number is a {value.dtype}")
    return Number(value.dtype)
