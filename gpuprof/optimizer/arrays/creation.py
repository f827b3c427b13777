"""NumPy's functions that make new arrays, by their names and signatures."""

import functools
from collections.abc import Callable
from dataclasses import replace

from . import assembly, views
from .elementwise import apply, cast, is_inexact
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
    is_array,
    literal,
    of_index,
)
from .indices import ZERO, Index, Unsupported, counter, counters
from .program import DTYPES, Array, Program
from .steps import Op

_CONSTANT, _TRUE = literal("constant"), literal(True)
_PYTHON_DTYPES = {"int": "int64", "float": "float64", "complex": "complex128", "bool_": "bool"}
_WIDEST_PADDING = 3


def copied(program: Program, a: Thing, order: object, /) -> Array:
    array = as_array(program, a)
    if not array.rank:
        raise Unsupported
    return replace(
        array.computed(array.element), is_transposed=array.is_transposed and order == "K"
    )


def _copy(order: str, program: Program, a: Thing, /) -> Array:
    program.work += 1
    return copied(program, a, order)


def _dtype(program: Program, thing: Thing, default: str) -> str:
    if not isinstance(thing, Given):
        raise Unsupported
    name = thing.constant[0] if thing.constant else thing.largest.name.removeprefix("numpy.")
    name = default if name is None else _PYTHON_DTYPES.get(name, str(name))
    if name not in DTYPES:
        raise Unsupported
    if not thing.constant and not program.is_fixed(thing.node):
        program.premises.append(f"{thing.text} is {program.spelt(thing.largest.name)}")
    return str(name)


def _astype(program: Program, a: Thing, /, dtype: Thing) -> Array:
    array = copied(program, a, "K")
    wanted = _dtype(program, dtype, "float64")
    program.work += 1
    return array.computed(cast(program, array, wanted), wanted)


def _full(
    program: Program, shape: Thing, fill_value: Thing | None, dtype: Thing = GIVEN_NONE
) -> Array:
    extents, fill = as_indices(program, shape), as_array(program, fill_value or GIVEN_ZERO)
    if not extents or fill.rank or fill.other_dtypes:
        raise Unsupported
    for extent in extents:
        program.sizes.require_order(ZERO, extent)
    wanted = _dtype(program, dtype, _PYTHON_DTYPES.get(fill.dtype, fill.dtype))
    result = assembly.empty(extents, wanted, "filled")
    if fill_value:
        assembly.assign(program, result, fill)
    return result


def _new(fill: Thing | None, program: Program, /, shape: Thing, dtype: Thing = GIVEN_NONE) -> Array:
    return _full(program, shape, fill, literal(_dtype(program, dtype, "float64")))


def _full_like(
    program: Program, a: Thing, fill_value: Thing | None, dtype: Thing = GIVEN_NONE
) -> Array:
    model = as_array(program, a)
    if model.mask:
        raise Unsupported
    shape, wanted = tuple(map(of_index, model.shape)), _dtype(program, dtype, model.dtype)
    result = _full(program, shape, fill_value, literal(wanted))
    assert result.buffer
    result.buffer.is_fortran = model.is_fortran
    return replace(result, is_transposed=model.is_transposed)


def _new_like(
    fill: Thing | None, program: Program, a: Thing, /, dtype: Thing = GIVEN_NONE
) -> Array:
    return _full_like(program, a, fill, dtype)


def _eye(program: Program, size: Thing, /, *, dtype: Thing = GIVEN_NONE) -> Array:
    program.sizes.require_order(ZERO, extent := as_index(program, size))
    is_diagonal = Array((extent, extent), "bool", Op("{0} == {1}", counters(2)), "identity")
    return _astype(program, is_diagonal, dtype)


def _expand_dims(program: Program, a: Thing, axis: Thing) -> Array:
    return assembly.with_new_axis(program, as_array(program, a), as_constant(program, axis))


def _concatenate(program: Program, arrays: Thing, /, axis: Thing = GIVEN_ZERO) -> Array:
    if not isinstance(arrays, tuple) or not arrays:
        raise Unsupported
    pieces = [as_array(program, each) for each in arrays]
    return assembly.joined(program, pieces, as_constant(program, axis))


def _stack(program: Program, arrays: Thing, /, axis: Thing = GIVEN_ZERO) -> Array:
    if not isinstance(arrays, tuple):
        raise Unsupported
    return _concatenate(program, tuple(_expand_dims(program, x, axis) for x in arrays), axis)


def _join(axes: tuple[int | None, int], program: Program, arrays: Thing, /) -> Array:
    """Stack vectors along the first of the axes, or join matrices along the second."""
    if not isinstance(arrays, tuple) or not arrays:
        raise Unsupported
    if as_array(program, arrays[0]).rank != 1:
        return _concatenate(program, arrays, literal(axes[1]))
    if axes[0] is None:
        return _concatenate(program, arrays)
    return _stack(program, arrays, literal(axes[0]))


def _dstack(program: Program, arrays: Thing, /) -> Array:
    if not isinstance(arrays, tuple) or any(as_array(program, x).rank != 2 for x in arrays):
        raise Unsupported
    return _stack(program, arrays, GIVEN_LAST)


def _append(program: Program, arr: Thing, values: Thing, axis: Thing = GIVEN_NONE) -> Array:
    pieces = [as_operand(program, each) for each in (arr, values)]
    if as_constant(program, axis) is not None:
        return _concatenate(program, tuple(pieces), axis)
    if any(each.rank > 1 for each in pieces):
        raise Unsupported
    vectors = (x if x.rank else assembly.with_new_axis(program, x, 0) for x in pieces)
    return _concatenate(program, tuple(vectors))


def _array(
    program: Program, thing: Thing, /, dtype: Thing = GIVEN_NONE, *, copy: Thing = _TRUE
) -> Array:
    if as_constant(program, copy) is not True:
        raise Unsupported
    array = _copy("K", program, thing) if is_array(thing) else _stack(program, thing)
    wanted = _dtype(program, dtype, array.dtype)
    if wanted != array.dtype and not is_array(thing) and not is_inexact(wanted):
        raise Unsupported  # NumPy raises for a number in a list that does not fit.
    return array if wanted == array.dtype else array.computed(cast(program, array, wanted), wanted)


def as_operand(program: Program, thing: Thing, /, dtype: Thing = GIVEN_NONE) -> Array:
    """Return `asarray` of an array or of a list that is written out. A number stays one."""
    if isinstance(thing, tuple):
        return _array(program, thing, dtype)
    array = as_array(program, thing)
    is_kept = (
        _dtype(program, dtype, array.dtype) == array.dtype if array.rank else dtype is GIVEN_NONE
    )
    return array if is_kept else _array(program, thing, dtype)


def as_whole_array(program: Program, thing: Thing, /, dtype: Thing = GIVEN_NONE) -> Array:
    if not (array := as_operand(program, thing, dtype)).rank:
        raise Unsupported
    return array


def _pad(
    program: Program,
    array: Thing,
    pad_width: Thing,
    mode: Thing = _CONSTANT,
    *,
    constant_values: Thing = GIVEN_ZERO,
) -> Array:
    import numpy as np

    inner, fill = program.settled(as_array(program, array)), as_array(program, constant_values)
    widths = np.broadcast_to(as_constant(program, pad_width), (inner.rank, 2)).tolist()
    if not inner.rank or fill.rank or max(map(max, widths)) > _WIDEST_PADDING:
        raise Unsupported
    return assembly.padded(program, inner, widths, as_constant(program, mode), fill)


def _gradient(program: Program, f: Thing, *spacings: Thing, axis: Thing = GIVEN_NONE) -> Thing:
    array = program.settled(as_array(program, f))
    axes = as_axes(program, axis) or range(array.rank)
    steps = [as_array(program, each) for each in spacings or [literal(1.0)]]
    if len(steps) not in (1, len(axes)):
        raise Unsupported
    slopes = [
        assembly.gradient(program, array, steps[n % len(steps)], x) for n, x in enumerate(axes)
    ]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def _arange(program: Program, first: Thing, second: Thing | None = None, /) -> Array:
    start, stop = as_indices(program, (first, second) if second else (GIVEN_ZERO, first))
    program.sizes.require_order(start, stop)
    return Array((stop - start,), "int64", start + counter(0), "position")


def _cross(program: Program, a: Thing, b: Thing, /) -> Array:
    parts = []
    for thing in a, b:
        vector = program.settled(as_array(program, thing))
        if not vector.rank or vector.mask or not vector.dtype.startswith("float"):
            raise Unsupported
        program.sizes.require_equal(vector.shape[-1], Index(3))
        positions = (views.Position(Index(axis), False) for axis in range(3))
        parts.append([views.subscript(program, vector, [views.Rest(), x]) for x in positions])
    left, right = parts

    def product(first: int, second: int) -> Array:
        return apply(program, "multiply", left[first % 3], right[second % 3])

    axes = (
        apply(program, "subtract", product(n + 1, n + 2), product(n + 2, n + 1)) for n in range(3)
    )
    return _stack(program, tuple(axes), GIVEN_LAST)


_partial = functools.partial
_FILLS = {"zeros": GIVEN_ZERO, "ones": GIVEN_ONE, "empty": None}
FUNCTIONS: dict[str, Callable[..., Thing]] = {
    **{name: _partial(_new, fill) for name, fill in _FILLS.items()},
    **{f"{name}_like": _partial(_new_like, fill) for name, fill in _FILLS.items()},
    **dict.fromkeys(["eye", "identity"], _eye),
    "append": _append,
    "array": _array,
    "asarray": as_whole_array,
    "astype": _astype,
    "column_stack": _partial(_join, (1, 1)),
    "concatenate": _concatenate,
    "copy": _partial(_copy, "K"),
    "dstack": _dstack,
    "expand_dims": _expand_dims,
    "full": _full,
    "full_like": _full_like,
    "gradient": _gradient,
    "hstack": _partial(_join, (None, 1)),
    "ndarray.copy": _partial(_copy, "C"),
    "pad": _pad,
    "stack": _stack,
    "vstack": _partial(_join, (0, 0)),
    "arange": _arange,
    "cross": _cross,
}
