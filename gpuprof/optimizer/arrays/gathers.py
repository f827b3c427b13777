"""Indexing with arrays of integers, whose values the kernel checks as it goes."""

from collections.abc import Sequence
from dataclasses import replace

from . import assembly, elementwise, views
from .indices import ZERO, Counter, Index, Symbol, Unsupported, counter
from .program import INTEGERS, Array, Program
from .steps import Load, Node, Op, Step, loads, with_symbols
from .views import Item, Position, Slice

_CHECKED = "{checked_index}({0}, {1})"


def is_lookup(items: Sequence[Item]) -> bool:
    return any(isinstance(each, Array) and each.dtype != "bool" for each in items)


def positions(program: Program, chosen: Array) -> tuple[Array, ...]:
    """Return `nonzero(chosen)`: the counter of each axis, as selected by the mask."""
    if chosen.mask:
        raise Unsupported
    truth = chosen.computed(elementwise.cast(program, chosen, "bool"), "bool")
    mask = program.mask(program.stored(replace(truth, name="chosen")))
    program.work += 1
    return tuple(
        Array(chosen.shape, "int64", counter(axis), "position", mask=mask)
        for axis in range(chosen.rank)
    )


def with_mask_for_positions(program: Program, items: list[Item]) -> list[Item]:
    """Put a mask in place of the arrays that `positions` gave for it."""
    for place, item in enumerate(items):
        if isinstance(item, Array) and (mask := item.mask) and mask.rank == item.rank:
            wanted = [(counter(axis), mask) for axis in range(mask.rank)]
            arrays = (x for x in items[place : place + mask.rank] if isinstance(x, Array))
            if [(each.element, each.mask) for each in arrays] == wanted:
                program.condition(mask)
                chosen = Array(item.shape, "bool", mask.element)
                return [*items[:place], chosen, *items[place + mask.rank :]]
    return items


def gathered(program: Program, array: Array, items: Sequence[Item]) -> Array:
    if not isinstance(array.element, Load):
        array = program.stored(array)
    program.work += 1
    return program.stored(_looked_up(program, array, items))


def scatter(program: Program, array: Array, items: Sequence[Item], sign: str, value: Array) -> None:
    """Add `array[items] = value`, or `add.at` for the sign "+=", one element after another."""
    place = array.element
    if not array.is_view or not isinstance(place, Load) or place.buffer in program.tables:
        raise Unsupported

    def as_it_is_now(each: Array) -> Array:
        is_changed = any(load.buffer is place.buffer for load in loads(each.element))
        return program.stored(each) if is_changed else each

    items = [as_it_is_now(each) if isinstance(each, Array) else each for each in items]
    target = _looked_up(program, array, items)
    if value.mask or not target.rank:
        raise Unsupported
    value = assembly.converted(program, target, as_it_is_now(value))
    store = Load(place.buffer, ()), Op(f"{{0}} {sign} {{1}}", (target.element, value.element))
    program.steps.append(Step(target.shape, (store,), is_in_place=True, is_in_order=True))
    program.work += 1


def _looked_up(program: Program, array: Array, items: Sequence[Item]) -> Array:
    """Return `array[items]`, where the integers and their arrays stand next to each other."""
    items = views.whole_slices(array, items)
    places = [n for n, each in enumerate(items) if isinstance(each, Array | Position)]
    pickers = [each for each in items if isinstance(each, Array)]
    before, after = items[: places[0]], items[places[-1] + 1 :]
    is_plain = all(each.dtype in INTEGERS and not each.mask for each in pickers)
    if not is_plain or array.mask or len(before) + len(places) + len(after) != len(items):
        raise Unsupported
    source = views.subscript(
        program, array, [Slice() if isinstance(x, Array) else x for x in items]
    )
    first, count = len(before), len(pickers)
    common, pickers = elementwise.broadcast(program, pickers)
    shape = (*source.shape[:first], *common.shape, *source.shape[first + count :])
    if shape and not common.rank:
        raise Unsupported  # A scalar index gives a view, and not a copy.
    moved: dict[Symbol, Index] = {
        Counter(axis): counter(axis - count + common.rank)
        for axis in range(first + count, source.rank)
    }
    picked: dict[Symbol, Node] = {}
    for axis, picker in enumerate(pickers, first):
        position = picker.at([counter(first + each) for each in range(common.rank)])
        picked[Counter(axis)] = Op(_CHECKED, (position, source.shape[axis]), 2)
    load = source.element
    assert isinstance(load, Load)
    index = [_position(each, picked, moved) for each in load.index]
    holes = ", ".join(f"{{{number + 1}}}" for number in range(len(index)))
    element = Op(f"{{0}}[{holes}]", (Load(load.buffer, ()), *index))
    result = Array(shape, array.dtype, element, f"picked_{array.name}")
    # NumPy lays the picked axes out first. It also checks indices whose elements go unused.
    is_transposed = array.is_transposed or common.is_transposed or bool(first)
    for extent in *source.shape[:first], *source.shape[first + count :]:
        program.sizes.require_order(Index(1), extent)
    return replace(result, is_transposed=is_transposed)


def _position(index: Index, picked: dict[Symbol, Node], moved: dict[Symbol, Index]) -> Node:
    own = [each for each in index.symbols() if each in picked]
    if not own:
        return with_symbols(index, moved)
    if len(own) > 1 or dict(index.terms).get(own[0]) != 1:
        raise Unsupported
    offset = index.replacing({own[0]: ZERO}).replacing(moved)
    return picked[own[0]] if offset == ZERO else Op("{0} + {1}", (picked[own[0]], offset))
