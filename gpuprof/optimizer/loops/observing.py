"""Turns the values that an input was seen to have into kinds."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..values import Value
from . import kinds
from .kinds import Declined, Kind, Kinds, ListSite, Number, Place
from .lifting import CHARACTERS, Lifting
from .sequences import REAL_STRINGS

_STREAMS = "numpy.random.Generator", "numpy.random.RandomState", "random.Random"
_WIDER = "bool", "int", "uint", "float", "complex"


def observed(lifting: Lifting, place: Place, values: Iterable[Value]) -> Kinds:
    values = list(values)
    if lifting.way.is_steady and any(each.type != "NoneType" for each in values):
        values = [each for each in values if each.type != "NoneType"]
    numbers = _numbers(lifting, values, place.text)
    return kinds.join(numbers, (_kind(lifting, place, x) for x in values if not x.is_number))


def observed_list(lifting: Lifting, place: Place, items: Sequence[Value]) -> ListSite:
    """Return the site of an input list. If its items are of no use, it can still be appended to."""
    site = lifting.site(place)
    site.origin = place
    try:
        _give(lifting, site, _items(lifting, site, place, items))
    except Declined:
        lifting.learn((site, "is opaque"))
    return site


def _give(lifting: Lifting, site: ListSite, items: Kinds) -> None:
    site.given = lifting.grown((site, "given"), items)
    if site.is_read:
        lifting.add_items(site, site.given)


def _kind(lifting: Lifting, place: Place, value: Value) -> Kind:
    if value.is_array and value.dtype in kinds.DTYPES and value.ndim:
        return kinds.Array(value.dtype, value.ndim, place)
    if _is_characters(value):
        lifting.learn((place, CHARACTERS))
        lifting.learn(CHARACTERS)
        return kinds.Text()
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
    if value.type == "numpy.str_":
        lifting.learn(REAL_STRINGS)
    if value.type in ("str", "numpy.str_"):
        return kinds.Text(is_numpy=value.type != "str")
    if value.type == "NoneType":
        return kinds.Nothing()
    if lifting.program.holds_plain_attributes(value) or value.type in ("dict", "set"):
        if value.type in ("module", "type"):
            lifting.learn((place.text, "is shared"))
        return kinds.Holder(place, value.type == "dict")
    raise Declined(f"{place.text} is a {value.type}")


def _items(lifting: Lifting, site: ListSite, place: Place, items: Sequence[Value]) -> Kinds:
    if all(each.is_number for each in items):
        return _numbers(lifting, items, f"*{place.text}")
    if all(map(_is_short_tuple, items)) and len({each.size for each in items}) == 1:
        columns = zip(*(each.items for each in items), strict=True)
        return kinds.one(kinds.Tuple(tuple(_numbers(lifting, each) for each in columns)))
    if all(each.type == "str" for each in items):
        return kinds.one(kinds.Text())
    if all(each.type == "list" for each in items):
        rows = lifting.site((place, "rows"))
        rows.origin, rows.outer = place, site
        inner = [each for row in items for each in row.items]
        if all(each.is_number for each in inner):
            _give(lifting, rows, _numbers(lifting, inner))
        else:
            lifting.learn((rows, "is opaque"))
        return kinds.one(kinds.List(rows))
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
    if value.is_array:
        return value.dtype == "<U1" and value.ndim == 1
    is_text = all(each.type == "str" and each.shapes == ((1,),) for each in value.items)
    return value.type == "list" and bool(value.items) and is_text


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
