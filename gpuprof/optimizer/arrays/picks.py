"""Indexing with a short list of constants, as in `f[:, [0, 3, 4]]`, one plane at a time."""

from collections.abc import Sequence
from dataclasses import replace

from . import assembly, views
from .indices import Index, Unsupported
from .program import SHORT_AXIS_OF_GRID, Array, Program
from .views import Item, Position, Slice


def is_short(shape: tuple[int, ...]) -> bool:
    return len(shape) == 1 and 0 < shape[0] <= SHORT_AXIS_OF_GRID


def checked(numbers: Sequence[object]) -> list[int]:
    import numpy as np

    positions = [int(x) for x in numbers if type(x) is int or isinstance(x, np.signedinteger)]
    if len(positions) != len(numbers) or not is_short((len(numbers),)):
        raise Unsupported
    return positions


def is_pick(items: Sequence[Item]) -> bool:
    return any(isinstance(each, list) for each in items)


def picked(program: Program, array: Array, items: Sequence[Item]) -> Array:
    planes, axis = _planes(program, array, items)
    result = _new(planes, axis, f"picked_{array.name}")
    for number, plane in enumerate(planes):
        assembly.assign(program, _plane(program, result, axis, number), plane)
    # NumPy lays the picked axis out first.
    return replace(result, is_view=False, is_transposed=array.is_transposed or bool(axis))


def assign(program: Program, array: Array, items: Sequence[Item], value: Array) -> None:
    planes, axis = _planes(program, array, items)
    if array.mask or value.mask:
        raise Unsupported
    # The whole value is worked out before the first plane is written.
    value = assembly.converted(program, _new(planes, axis, ""), value)
    value = program.stored(replace(value, name=f"new_{array.name}"))
    for number, plane in enumerate(planes):
        assembly.assign(program, plane, _plane(program, value, axis, number))


def _planes(program: Program, array: Array, items: Sequence[Item]) -> tuple[list[Array], int]:
    """Return the views that the numbers choose, and the axis along which NumPy stacks them."""
    items = views.whole_slices(array, items)
    lists = [(n, x) for n, x in enumerate(items) if isinstance(x, list)]
    if len(lists) > 1 or any(isinstance(each, Array) or each is None for each in items):
        raise Unsupported
    [(place, numbers)] = lists
    others = [n for n, each in enumerate(items) if not isinstance(each, Slice)]
    axis = others[0] if others[-1] - others[0] == len(others) - 1 else 0
    if array.mask and not axis:
        raise Unsupported
    planes, chosen = [], list(items)
    for number in numbers:
        chosen[place] = Position(Index(number), number < 0)
        planes.append(views.subscript(program, array, chosen))
    return planes, axis + (array.mask.rank - 1 if array.mask else 0)


def _new(planes: Sequence[Array], axis: int, name: str) -> Array:
    first = planes[0]
    shape = (*first.shape[:axis], Index(len(planes)), *first.shape[axis:])
    return replace(assembly.empty(shape, first.dtype, name), mask=first.mask)


def _plane(program: Program, array: Array, axis: int, number: int) -> Array:
    items: list[Item] = [*[Slice()] * axis, Position(Index(number), False)]
    return replace(views.subscript(program, replace(array, mask=None), items), mask=array.mask)
