"""Slices, transposes and rolls, as changes to the indices in an array's formula."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from . import elementwise
from .indices import ONE, ZERO, Index, Unsupported, counter, counters
from .program import Array, Mask, Program


class Position(NamedTuple):
    offset: Index
    is_from_end: bool  # Whether it is negative, which the guard tests.


class Slice(NamedTuple):
    start: Position | None = None
    stop: Position | None = None
    step: int = 1


class Rest:
    """The `...` in a subscript."""


Item = Position | Slice | Rest | Array | list[int] | None


def subscript(program: Program, array: Array, items: Sequence[Item]) -> Array:
    if any(isinstance(each, Array) for each in items):
        return _masked(program, array, items)
    if array.mask:
        if not items or items[0] != Slice() or array.mask.first:
            raise Unsupported
        items = [*[Slice()] * array.mask.rank, *items[1:]]
    spare = array.rank - sum(isinstance(each, Position | Slice) for each in items)
    if spare < 0 or not array.rank or any(isinstance(each, list) for each in items):
        raise Unsupported
    split = next((n for n, each in enumerate(items) if isinstance(each, Rest)), len(items))
    shape: list[Index] = []
    index: list[Index] = []
    for item in *items[:split], *[Slice()] * spare, *items[split + 1 :]:
        if isinstance(item, Position):
            extent = array.shape[len(index)]
            index.append(position := _from_start(program, item, extent))
            program.sizes.require_order(ZERO, position, extent - 1)
        elif isinstance(item, Slice):
            start, length = _sliced(program, item, array.shape[len(index)])
            index.append(start + counter(len(shape)) * item.step)
            shape.append(length)
        else:
            shape.append(ONE)
    return _viewed(array, shape, index)


def transposed(array: Array, axes: Sequence[int] | None = None) -> Array:
    order = [axis_of(array, each) for each in axes or range(array.rank)[::-1]]
    if array.mask or sorted(order) != list(range(array.rank)):
        raise Unsupported
    shape = [array.shape[axis] for axis in order]
    result = _viewed(array, shape, [counter(order.index(axis)) for axis in range(array.rank)])
    if [axis for axis in order if axis in array.long_axes] == array.long_axes:
        return result
    return replace(result, is_transposed=len(array.long_axes) > 2 or not array.is_transposed)


def reshaped(program: Program, array: Array, extents: Sequence[Index]) -> Array:
    """Return a reshape that adds and removes axes of length 1, or cuts axes into blocks."""
    long = [axis for axis, extent in enumerate(extents) if extent != ONE]
    shape, index = [ONE] * len(extents), [ZERO] * array.rank
    if array.mask or not extents:
        raise Unsupported
    for number, old in enumerate(array.long_axes):
        extent, spare = array.shape[old], len(long) - len(array.long_axes) + number
        if spare < 0:
            raise Unsupported
        outer = long.pop(0)
        shape[outer], index[old], block = extent, counter(outer), 1
        if spare and program.sizes.as_seen(extents[outer]) != program.sizes.as_seen(extent):
            inner = long.pop(0)
            block = program.sizes.as_seen(extents[inner])
            if block < 1:
                raise Unsupported
            program.sizes.require_equal(extents[inner], Index(block))
            shape[outer] = extent // block if extents[outer] == Index(-1) else extents[outer]
            shape[inner], index[old] = Index(block), counter(outer) * block + counter(inner)
        elif extents[outer] != Index(-1):
            program.sizes.require_equal(extents[outer], extent)
        program.sizes.require_equal(shape[outer] * block, extent)
    if long:
        raise Unsupported
    return _viewed(array, shape, index)


def whole_slices(array: Array, items: Sequence[Item]) -> list[Item]:
    """Return the items of a subscript with slices in place of its `...`."""
    used = (x.rank if isinstance(x, Array) and x.dtype == "bool" else x is not None for x in items)
    rank = array.rank - (array.mask.rank - 1 if array.mask else 0)
    spare = [Slice()] * (rank - sum(used) + 1)
    return [x for each in items for x in (spare if isinstance(each, Rest) else [each])]


def rolled(program: Program, array: Array, shifts: Sequence[Index], axes: Sequence[int]) -> Array:
    if array.mask or len(shifts) not in (1, len(axes)):
        raise Unsupported
    index = list(counters(array.rank))
    for number, axis in enumerate(axis_of(array, each) for each in axes):
        shift, extent = shifts[number % len(shifts)], array.shape[axis]
        program.sizes.require_order(ONE, extent)
        if shift != ZERO:
            index[axis] = (index[axis] - shift) % extent
    program.work += 1
    return array.computed(array.at(index))


def repeated(program: Program, array: Array, axis: int, times: Index, is_tiled: bool) -> Array:
    """Return `tile` or `repeat` along one axis."""
    shape, index, extent = list(array.shape), list(counters(array.rank)), array.shape[axis]
    if array.mask or (extent != ONE and times.terms):
        raise Unsupported
    program.sizes.require_order(ONE, times)
    if extent == ONE:
        shape[axis], index[axis] = times, ZERO
    elif times != ONE:
        program.sizes.require_order(ONE, extent)
        shape[axis] = extent * times.constant
        index[axis] = counter(axis) % extent if is_tiled else counter(axis) // times.constant
    return Array(tuple(shape), array.dtype, array.at(index), array.name)


def differences(program: Program, array: Array, axis: int) -> Array:
    earlier, later = neighbours(program, program.settled(array), axis_of(array, axis))
    return elementwise.apply(program, "subtract", later, earlier)


def neighbours(program: Program, array: Array, axis: int) -> tuple[Array, Array]:
    """Return the array without its last element along an axis, and without its first."""
    before = [Slice()] * axis
    later = subscript(program, array, [*before, Slice(start=Position(ONE, False))])
    earlier = subscript(program, array, [*before, Slice(stop=Position(Index(-1), True))])
    return earlier, later


def axis_of(array: Array, axis: int) -> int:
    if not -array.rank <= axis < array.rank:
        raise Unsupported
    return axis % array.rank


def _viewed(array: Array, shape: Sequence[Index], index: Sequence[Index]) -> Array:
    result = replace(array, shape=tuple(shape), element=array.at(index))
    return replace(result, is_transposed=array.is_transposed and len(result.long_axes) > 1)


def _masked(program: Program, array: Array, items: Sequence[Item]) -> Array:
    items = whole_slices(array, items)
    place, chosen = next((n, x) for n, x in enumerate(items) if isinstance(x, Array))
    before, rest = items[:place], items[place + 1 :]
    if array.mask and array.mask == chosen.mask and chosen.rank == array.mask.rank:
        if len(items) > 1 or array.mask.first:
            raise Unsupported
        return replace(array, mask=program.mask(chosen), is_compact=False)
    # NumPy moves the selected axis to the front if a slice parts the mask from an integer.
    is_parted = any(isinstance(x, Position) for x in rest[1:])
    is_parted |= any(isinstance(x, Position) and type(y) is Slice for x, y in pairwise(before))
    is_parted |= None in before
    if array.mask or chosen.mask or is_parted or any(isinstance(x, Array) for x in rest):
        raise Unsupported
    first, mask = sum(isinstance(each, Slice) for each in before), program.mask(chosen)
    array = subscript(program, array, [*before, *[Slice()] * chosen.rank, *rest])
    for mine, theirs in zip(array.shape[first:], chosen.shape, strict=False):
        program.sizes.require_equal(mine, theirs)
    program.work += 1
    element = chosen.at(counters(first + chosen.rank)[first:])
    return replace(array, mask=Mask(element, first + chosen.rank, mask.version, first))


def _from_start(program: Program, position: Position, extent: Index) -> Index:
    if not position.is_from_end:
        return position.offset
    program.sizes.require_order(position.offset, Index(-1))
    return extent + position.offset


def _sliced(program: Program, item: Slice, extent: Index) -> tuple[Index, Index]:
    """Return a slice's first index and its length. One that NumPy would clip fails the guard."""
    if item == Slice(step=-1):
        return extent - 1, extent
    if item.step < 1:
        raise Unsupported
    start = _from_start(program, item.start, extent) if item.start else ZERO
    stop = _from_start(program, item.stop, extent) if item.stop else extent
    program.sizes.require_order(ZERO, start, stop, extent)
    return start, (stop - start + (item.step - 1)) // item.step
