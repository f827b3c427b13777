"""Elementwise functions that are no ufuncs, with NumPy's signatures, in terms of those that are."""

from dataclasses import replace

from . import creation, elementwise
from .elementwise import apply, number
from .given import GIVEN_NONE, GIVEN_ZERO, Given, Thing, as_array, as_items
from .indices import Index, Unsupported
from .program import Array, Program
from .steps import DEAR, Load, Op


def select(
    program: Program, condlist: Thing, choicelist: Thing, default: Thing = GIVEN_ZERO
) -> Array:
    tests, choices = (
        [as_array(program, x) for x in as_items(program, y)] for y in (condlist, choicelist)
    )
    result = as_array(program, default)
    is_plain = all(x.dtype == "bool" for x in tests) and len(tests) == len(choices) > 0
    # NumPy's versions differ in how Python's numbers widen other dtypes here.
    if not is_plain or {x.dtype for x in (*choices, result)} - {"float64", "int64", "float", "int"}:
        raise Unsupported
    for test, choice in zip(tests[::-1], choices[::-1], strict=True):
        result = elementwise.where(program, test, choice, result)
    return replace(result, is_transposed=False)


def nan_to_num(program: Program, array: Array) -> Array:
    import numpy as np

    if not array.dtype.startswith("float") or not array.rank:
        raise Unsupported
    array, largest = program.settled(array), float(np.finfo(array.dtype).max)
    bounded = clip(program, array, number(-largest), number(largest))
    return elementwise.where(program, apply(program, "isnan", array), number(0.0), bounded)


def angle(program: Program, array: Array) -> Array:
    array = program.settled(array)
    return apply(program, "arctan2", *(elementwise.part(array, x) for x in ("imag", "real")))


def interp(
    program: Program,
    x: Thing,
    xp: Thing,
    fp: Thing,
    left: Thing | None = None,
    right: Thing | None = None,
) -> Array:
    points, known, values = (as_array(program, each) for each in (x, xp, fp))
    is_plain = all((y.rank, y.dtype, y.mask) == (1, "float64", None) for y in (known, values))
    grid = known.buffer
    if (
        not is_plain
        or not points.rank
        or not grid
        or not grid.text
        or grid in program.changed_inputs
    ):
        raise Unsupported
    program.sizes.require_equal(known.shape[0], values.shape[0])
    program.sizes.require_order(Index(2), known.shape[0])
    program.read_early.add(grid)
    program.conditions.append(f"({grid.text}[1:] > {grid.text}[:-1]).all()")
    values = values if values.buffer else program.stored(values)
    assert values.buffer
    ends = [
        elementwise.cast(program, as_array(program, given), "float64") if given else values.at([at])
        for given, at in ((left, Index(0)), (right, values.shape[0] - 1))
    ]
    position = elementwise.cast(program, points, "float64")
    operands = position, Load(grid, ()), Load(values.buffer, ()), *ends
    element = Op("{interpolated}({0}, {1}, {2}, {3}, {4})", operands, DEAR)
    program.work += 2
    return replace(points.computed(element, "float64"), name="interpolated", is_transposed=False)


def expit(program: Program, x: Thing, /) -> Array:
    array = as_array(program, x)
    if not array.dtype.startswith("float"):
        raise Unsupported
    decay = apply(program, "exp", apply(program, "negative", array))
    return apply(program, "divide", number(1), apply(program, "add", number(1), decay))


def clip(program: Program, a: Thing, a_min: Thing = GIVEN_NONE, a_max: Thing = GIVEN_NONE) -> Array:
    array = as_array(program, a)
    for name, bound in ("maximum", a_min), ("minimum", a_max):
        if not (isinstance(bound, Given) and bound.constant == (None,)):
            array = apply(program, name, array, as_array(program, bound))
    return creation.copied(program, array, "K")
