"""Arrays that NumPy puts together from pieces, as stores to slices of a new buffer."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from . import elementwise, spreading, views
from .elementwise import apply, cast, number
from .indices import ONE, ZERO, Index, Shape, Unsupported, counters
from .program import DTYPES, Array, Mask, Program, whole
from .steps import Buffer, Load, Node, Number, Op, are_apart
from .views import Position, Slice


def assign(program: Program, target: Array, value: Array) -> None:
    """Add `target[...] = value`."""
    if not target.is_view:
        raise Unsupported
    if target.rank == 1 and value.is_view and _may_cross(target.element, value.element):
        raise Unsupported  # NumPy copies such vectors with no buffer, so it rereads what it wrote.
    program.store(target, converted(program, target, value))


def converted(program: Program, target: Array, value: Array) -> Array:
    """Return a value as an assignment broadcasts and converts it."""
    is_truncated = elementwise.is_inexact(value.dtype) and not elementwise.is_inexact(target.dtype)
    is_narrowed = not value.rank and "int" in target.dtype and value.dtype not in ("int", "bool")
    if (is_truncated and not value.rank) or (is_narrowed and value.dtype != target.dtype):
        raise Unsupported  # NumPy raises for a scalar that does not fit.
    if value.rank and not target.rank:
        raise Unsupported
    value = spreading.beside(program, value, target)
    value = elementwise.stretched(program, value, target.shape)
    return value.computed(cast(program, value, target.dtype), target.dtype)


def _may_cross(first: Node, second: Node) -> bool:
    """Whether two views of a buffer may overlap, and move through it in different ways."""
    if not isinstance(first, Load) or not isinstance(second, Load) or are_apart(first, second):
        return False
    pairs = zip(first.index, second.index, strict=False)
    is_moving = any(each.depths() for each in second.index)
    return first.buffer is second.buffer and is_moving and any((a - b).depths() for a, b in pairs)


def empty(shape: Shape, dtype: str, name: str) -> Array:
    if dtype not in DTYPES:
        raise Unsupported
    return replace(whole(Buffer(name, dtype, shape)), is_view=True)


def joined(program: Program, pieces: Sequence[Array], axis: int) -> Array:
    import numpy as np

    first = pieces[0]
    if any(x.mask or x.is_transposed or x.other_dtypes or x.rank != first.rank for x in pieces):
        raise Unsupported
    axis = views.axis_of(first, axis)
    length = functools.reduce(Index.__add__, (each.shape[axis] for each in pieces))
    shape = (*first.shape[:axis], length, *first.shape[axis + 1 :])
    dtype = str(np.result_type(*(np.dtype(each.dtype) for each in pieces)))
    result, start = empty(shape, dtype, "joined"), ZERO
    for piece in pieces:
        part = along(program, result, axis, start, start + piece.shape[axis])
        for mine, theirs in zip(part.shape, piece.shape, strict=True):
            program.sizes.require_equal(mine, theirs)
        assign(program, part, piece)
        start += piece.shape[axis]
    return result


def with_new_axis(program: Program, array: Array, axis: int) -> Array:
    if not -array.rank - 1 <= axis <= array.rank:
        raise Unsupported
    if not array.rank:
        return replace(array, shape=(ONE,), is_view=False)
    return views.subscript(program, array, [*[Slice()] * (axis % (array.rank + 1)), None])


def padded(
    program: Program, array: Array, widths: Sequence[tuple[int, int]], mode: str, fill: Array
) -> Array:
    if array.mask or array.is_transposed or min(min(each) for each in widths) < 0:
        raise Unsupported
    shape = tuple(n + low + high for n, (low, high) in zip(array.shape, widths, strict=True))
    result = empty(shape, array.dtype, f"padded_{array.name}")
    inner = [
        Slice(Position(Index(low), False), Position(extent + low, False))
        for extent, (low, _) in zip(array.shape, widths, strict=True)
    ]
    assign(program, views.subscript(program, result, inner), array)
    for axis, (low, high) in enumerate(widths):
        slab = views.subscript(program, result, [*[Slice()] * (axis + 1), *inner[axis + 1 :]])
        start, extent = Index(low), array.shape[axis]
        end = start + extent
        program.sizes.require_order(Index(max(low, high) + 1), extent)
        for position in (*map(Index, range(low)), *(end + step for step in range(high))):
            is_low = position.is_at_most(low - 1)
            origin = {
                "edge": start if is_low else end - 1,
                "wrap": position + extent if is_low else position - extent,
                "reflect": (start if is_low else end - 1) * 2 - position,
                "symmetric": (start if is_low else end) * 2 - 1 - position,
            }.get(mode)
            if not origin and mode != "constant":
                raise Unsupported
            value = along(program, slab, axis, origin, origin + 1) if origin else fill
            # The two planes differ, although their indices alone may not show it.
            target = along(program, slab, axis, position, position + 1)
            element = cast(program, elementwise.stretched(program, value, target.shape), slab.dtype)
            program.store(target, target.computed(element), is_apart=True)
    return result


def gradient(program: Program, array: Array, spacing: Array, axis: int) -> Array:
    if not array.dtype.startswith("float") or array.mask or array.is_transposed or spacing.rank:
        raise Unsupported
    axis = views.axis_of(array, axis)
    result, end = empty(array.shape, array.dtype, f"{array.name}_gradient"), array.shape[axis]
    program.sizes.require_order(Index(2), end)
    twice = apply(program, "multiply", number(2.0), spacing)
    if isinstance(spacing.element, Number):
        twice = replace(number(2.0 * spacing.element.value), dtype=twice.dtype)
    if spacing.dtype in ("int", "float") and not spacing.other_dtypes:
        twice = replace(twice, dtype="float")  # Python's own number does not widen float32.
    for start, stop, before, after in (ONE, end - 1, 1, 1), (ZERO, ONE, 0, 1), (end - 1, end, 1, 0):
        later = along(program, array, axis, start + after, stop + after)
        earlier = along(program, array, axis, start - before, stop - before)
        rise = apply(program, "subtract", later, earlier)
        slope = apply(program, "divide", rise, twice if before and after else spacing)
        assign(program, along(program, result, axis, start, stop), slope)
    return result


def diagonal_of(array: Array) -> Array:
    """Return a matrix as the target of a store to its diagonal."""
    if array.rank != 2 or array.mask:
        raise Unsupported
    return replace(array, mask=Mask(Op("{0} == {1}", counters(2)), 2, 0))


def along(program: Program, array: Array, axis: int, start: Index, stop: Index) -> Array:
    part = Slice(Position(start, False), Position(stop, False))
    return views.subscript(program, array, [*[Slice()] * axis, part])
