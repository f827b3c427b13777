"""Functions that NumPy itself writes as several passes of ufuncs and reductions."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

from . import elementwise, views
from .elementwise import apply, cast, number
from .given import (
    GIVEN_FALSE,
    GIVEN_LAST,
    GIVEN_NONE,
    GIVEN_ONE,
    GIVEN_ZERO,
    Thing,
    as_array,
    as_axes,
    as_constant,
    as_items,
    literal,
)
from .indices import Unsupported, counter
from .program import Array, Program
from .reductions import reduce
from .steps import Op

_RELATIVE, _ABSOLUTE, _UNIT = literal(1e-5), literal(1e-8), literal(1.0)


def _floats(program: Program, thing: Thing, dtypes: tuple[str, ...] = ("float64",)) -> Array:
    array = as_array(program, thing)
    if array.dtype not in dtypes or not array.rank or array.mask:
        raise Unsupported
    return program.settled(array)


def _real(program: Program, thing: Thing) -> Array:
    array = as_array(program, thing)
    if not {array.dtype, *array.other_dtypes} <= {"int", "float", "int64", "float64"}:
        raise Unsupported
    return program.settled(array.computed(cast(program, array, "float64"), "float64"))


def _without_nans(
    kind: str,
    program: Program,
    a: Thing,
    axis: Thing = GIVEN_NONE,
    *,
    keepdims: Thing = GIVEN_FALSE,
    ddof: Thing = GIVEN_ZERO,
) -> Array:
    """Return `nansum`, `nanmean` and the like."""
    array, axes = _floats(program, a, ("float32", "float64")), as_axes(program, axis)
    fewer, is_kept = as_constant(program, ddof), as_constant(program, keepdims)
    on = functools.partial(apply, program)
    is_known = on("equal", array, array)

    def folded(kind: str, terms: Array, is_kept: bool, blank: float = 0.0) -> Array:
        filler = number(blank, repr(blank).replace("inf", "{np}.inf"))
        filled = elementwise.where(program, is_known, terms, filler)
        return reduce(program, kind, filled, axes, is_kept)

    def mean(terms: Array, is_kept: bool, fewer: int = 0) -> Array:
        count = reduce(program, "sum", is_known, axes, is_kept)
        count = on("maximum", on("subtract", count, number(fewer)), number(0)) if fewer else count
        ratio = on("divide", folded("sum", terms, is_kept), count)
        return ratio.computed(cast(program, ratio, array.dtype), array.dtype)

    if fewer not in (0, 1):
        raise Unsupported
    if kind in ("sum", "mean"):
        return folded(kind, array, is_kept) if kind == "sum" else mean(array, is_kept)
    if kind in ("var", "std"):
        variance = mean(on("square", on("subtract", array, mean(array, True))), is_kept, int(fewer))
        return on("sqrt", variance) if kind == "std" else variance
    best = folded(kind, array, is_kept, -math.inf if kind == "max" else math.inf)
    is_any = reduce(program, "any", is_known, axes, is_kept)
    template = f"{{0}} if {{1}} else {{np}}.{array.dtype}({{np}}.nan)"
    return best.computed(Op(template, (best.element, is_any.element)))


def _ptp(program: Program, a: Thing, axis: Thing = GIVEN_NONE) -> Array:
    array, axes = _floats(program, a, ("float32", "float64")), as_axes(program, axis)
    ends = (reduce(program, kind, array, axes, keepdims=False) for kind in ("max", "min"))
    return apply(program, "subtract", *ends)


def _isclose(
    program: Program, a: Thing, b: Thing, rtol: Thing = _RELATIVE, atol: Thing = _ABSOLUTE
) -> Array:
    on = functools.partial(apply, program)
    x, y = _floats(program, a), _real(program, b)
    relative = on("multiply", _real(program, rtol), on("absolute", y))
    room = on("add", _real(program, atol), relative)
    is_near = on("less_equal", on("absolute", on("subtract", x, y)), room)
    return on("bitwise_or", on("bitwise_and", is_near, on("isfinite", y)), on("equal", x, y))


def _polyval(program: Program, p: Thing, x: Thing) -> Array:
    points, total = _floats(program, x, ("float64", "complex128")), number(0.0)
    coefficients = [_real(program, each) for each in as_items(program, p)]
    if not coefficients or any(each.rank for each in coefficients):
        raise Unsupported
    for each in coefficients:
        total = apply(program, "add", apply(program, "multiply", total, points), each)
    return total


def _sinc(program: Program, x: Thing) -> Array:
    angle = program.settled(apply(program, "multiply", number(math.pi), _floats(program, x)))
    angle = program.settled(elementwise.where(program, angle, angle, number(1e-20)))
    return apply(program, "divide", apply(program, "sin", angle), angle)


def _trapezoid(
    program: Program, y: Thing, x: Thing | None = None, dx: Thing = _UNIT, axis: Thing = GIVEN_LAST
) -> Array:
    heights = _floats(program, y, ("float64", "complex128"))
    along = views.axis_of(heights, as_constant(program, axis))
    widths = _floats(program, x) if x else _real(program, dx)
    if x and widths.rank == 1:
        items = [views.Slice() if each == along else None for each in range(heights.rank)]
        widths = views.subscript(program, widths, items)
    if widths.rank != (heights.rank if x else 0):
        raise Unsupported
    widths = views.differences(program, widths, along) if x else widths
    sums = apply(program, "add", *views.neighbours(program, heights, along))
    areas = apply(program, "divide", apply(program, "multiply", widths, sums), number(2.0))
    return reduce(program, "sum", replace(areas, name="areas"), [along], keepdims=False)


def _trace(
    program: Program, a: Thing, /, *, axis1: Thing = GIVEN_ZERO, axis2: Thing = GIVEN_ONE
) -> Array:
    array = _floats(program, a, ("float64", "complex128"))
    first, second = (views.axis_of(array, as_constant(program, x)) for x in (axis1, axis2))
    others = [axis for axis in range(array.rank) if axis not in (first, second)]
    if len(others) + 2 != array.rank or array.is_transposed:
        raise Unsupported
    program.sizes.require_equal(array.shape[first], array.shape[second])
    index = [counter(others.index(x) if x in others else len(others)) for x in range(array.rank)]
    shape = tuple(array.shape[axis] for axis in (*others, first))
    return reduce(
        program, "sum", Array(shape, array.dtype, array.at(index), "diagonal"), [-1], False
    )


FUNCTIONS: dict[str, Callable[..., Thing]] = {
    **{
        f"nan{kind}": functools.partial(_without_nans, kind)
        for kind in ("sum", "mean", "var", "std", "max", "min")
    },
    **dict.fromkeys(["trapezoid", "trapz"], _trapezoid),
    "isclose": _isclose,
    "polyval": _polyval,
    "ptp": _ptp,
    "sinc": _sinc,
    "trace": _trace,
}
