"""NumPy's functions that move or repeat elements, or tell a shape, with their signatures."""

import functools
from collections.abc import Callable
from dataclasses import replace

from . import assembly, views
from .creation import as_whole_array, copied
from .given import (
    GIVEN_LAST,
    GIVEN_NONE,
    GIVEN_ONE,
    GIVEN_ZERO,
    Given,
    Thing,
    as_array,
    as_axes,
    as_constant,
    as_index,
    as_indices,
    literal,
    of_index,
)
from .indices import ONE, ZERO, Index, Unsupported, counter, counters
from .program import SHORT_AXIS_OF_GRID, Array, Program

_XY = literal("xy")


def _roll(program: Program, a: Thing, shift: Thing, axis: Thing = GIVEN_NONE) -> Array:
    array, axes = as_array(program, a), as_axes(program, axis)
    if axes is None and array.rank != 1:
        raise Unsupported
    return views.rolled(program, array, as_indices(program, shift), axes or [0])


def _diff(program: Program, a: Thing, n: Thing = GIVEN_ONE, axis: Thing = GIVEN_LAST) -> Array:
    array, order = as_array(program, a), as_constant(program, n)
    if order not in (1, 2):
        raise Unsupported
    for _ in range(order):
        array = views.differences(program, array, as_constant(program, axis))
    return array


def _windows(program: Program, x: Thing, window_shape: Thing, axis: Thing = GIVEN_NONE) -> Array:
    """Return `sliding_window_view`, which shares the array's memory but cannot be written to."""
    array, widths = as_array(program, x), as_indices(program, window_shape)
    if not array.is_view and not array.is_borrowed:  # The formula of a copy names the original.
        array = program.stored(array)
    axes = [views.axis_of(array, each) for each in as_axes(program, axis) or range(array.rank)]
    if array.mask or array.is_transposed or not widths or len(axes) != len(widths):
        raise Unsupported
    shape, index = list(array.shape), list(counters(array.rank))
    for along, width in zip(axes, widths, strict=True):
        program.sizes.require_order(ONE, width, shape[along])
        shape[along] -= width - 1
        index[along] += counter(len(shape))
        shape.append(width)
    view = Array(tuple(shape), array.dtype, array.at(index), "windows")
    return replace(view, is_borrowed=True)


def _transpose(program: Program, a: Thing, axes: Thing = GIVEN_NONE, *more: Thing) -> Array:
    return views.transposed(as_array(program, a), as_axes(program, (axes, *more) if more else axes))


def _flip(program: Program, m: Thing, /, axis: Thing = GIVEN_NONE) -> Array:
    array = as_array(program, m)
    axes = [views.axis_of(array, each) for each in as_axes(program, axis) or range(array.rank)]
    items = [views.Slice(step=-1 if each in axes else 1) for each in range(array.rank)]
    return views.subscript(program, array, items)


def _reshape(program: Program, a: Thing, shape: Thing, /, *more: Thing) -> Array:
    extents = as_indices(program, (shape, *more) if more else shape)
    return views.reshaped(program, as_array(program, a), extents)


def _swapaxes(program: Program, a: Thing, axis1: Thing, axis2: Thing) -> Array:
    array = as_array(program, a)
    first, second = (views.axis_of(array, as_constant(program, x)) for x in (axis1, axis2))
    swap = {first: second, second: first}
    return views.transposed(array, [swap.get(axis, axis) for axis in range(array.rank)])


def _squeeze(program: Program, a: Thing, /) -> Array:
    array = as_array(program, a)
    extents = [array.shape[axis] for axis in array.long_axes]
    for extent in extents:
        program.sizes.require_order(Index(2), extent)
    return views.reshaped(program, array, extents)


def _flat(is_copy: bool, program: Program, a: Thing, /) -> Array:
    """Return `ravel` or `flatten` of a row or a column."""
    array = as_array(program, a)
    is_own = array.buffer and not array.buffer.text
    if (array.is_view or array.is_borrowed) and not is_copy and not is_own:
        raise Unsupported  # Only the strides tell whether this is a view or a copy.
    vector = views.reshaped(program, array, [Index(-1)])
    return copied(program, vector, "C") if is_copy else vector


def _tile(program: Program, a: Thing, /, reps: Thing) -> Array:
    array, counts = as_whole_array(program, a), as_indices(program, reps)
    while array.rank < len(counts):
        array = assembly.with_new_axis(program, array, 0)
    for axis, times in enumerate(counts, array.rank - len(counts)):
        array = views.repeated(program, array, axis, times, is_tiled=True)
    program.work += 1
    return array.computed(array.element)


def _repeat(program: Program, a: Thing, repeats: Thing, axis: Thing = GIVEN_NONE) -> Array:
    array, chosen = as_whole_array(program, a), as_constant(program, axis)
    if chosen is None and array.rank > 1:
        raise Unsupported
    along = views.axis_of(array, chosen or 0)
    if array.shape[along] != ONE:
        repeats = literal(as_constant(program, repeats))
    program.work += 1
    return views.repeated(program, array, along, as_index(program, repeats), is_tiled=False)


def _meshgrid(program: Program, *vectors: Thing, indexing: Thing = _XY) -> tuple[Array, ...]:
    arrays, axes = [as_whole_array(program, each) for each in vectors], list(range(len(vectors)))
    if len(arrays) < 2 or any(each.rank != 1 or each.mask for each in arrays):
        raise Unsupported
    if as_constant(program, indexing) == "xy":
        axes[:2] = 1, 0
    shape = tuple(arrays[axis].shape[0] for axis in axes)
    program.work += len(arrays)
    return tuple(
        Array(shape, each.dtype, program.settled(each).at([counter(axis)]), each.name)
        for each, axis in zip(arrays, axes, strict=True)
    )


def _split(program: Program, ary: Thing, sections: Thing, /, axis: Thing = GIVEN_ZERO) -> Thing:
    array, count = as_whole_array(program, ary), as_constant(program, sections)
    along = views.axis_of(array, as_constant(program, axis))
    if count not in range(1, SHORT_AXIS_OF_GRID + 1) or type(count) is not int or not array.is_view:
        raise Unsupported
    if array.mask:
        raise Unsupported
    length = array.shape[along] // count
    program.sizes.require_equal(length * count, array.shape[along])
    return tuple(
        assembly.along(program, array, along, length * n, length * (n + 1)) for n in range(count)
    )


def _indices(program: Program, dimensions: Thing, /) -> Array:
    shape = as_indices(program, dimensions)
    for extent in shape:
        program.sizes.require_order(ZERO, extent)
    program.work += 1
    planes = tuple(Array(shape, "int64", each, "position") for each in counters(len(shape)))
    return as_whole_array(program, planes)


def _shape(program: Program, a: Thing, /) -> tuple[Given, ...]:
    array = as_array(program, a)
    if array.mask or not array.rank:
        raise Unsupported
    return tuple(map(of_index, array.shape))


FUNCTIONS: dict[str, Callable[..., Thing]] = {
    "builtins.len": lambda program, a: _shape(program, a)[0],
    "diff": _diff,
    "flatten": functools.partial(_flat, True),
    "flip": _flip,
    "fliplr": lambda program, m: _flip(program, m, GIVEN_ONE),
    "flipud": lambda program, m: _flip(program, m, GIVEN_ZERO),
    "indices": _indices,
    "lib.stride_tricks.sliding_window_view": _windows,
    "meshgrid": _meshgrid,
    "ravel": functools.partial(_flat, False),
    "repeat": _repeat,
    "reshape": _reshape,
    "roll": _roll,
    "shape": _shape,
    "split": _split,
    "squeeze": _squeeze,
    "swapaxes": _swapaxes,
    "tile": _tile,
    "transpose": _transpose,
}
