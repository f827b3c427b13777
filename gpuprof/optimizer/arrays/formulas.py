"""Powers, and the elementwise functions that are no ufuncs, in terms of simpler operations."""

import functools
from dataclasses import replace

from . import creation, elementwise
from .elementwise import apply, cast, loop_dtypes, number, wrapped
from .given import (
    GIVEN_NONE,
    GIVEN_ZERO,
    Given,
    Thing,
    as_array,
    as_constant,
    as_index,
    as_items,
    is_steady,
)
from .indices import Index, Unsupported, counter
from .program import INTEGERS, Array, Program
from .steps import DEAR, Load, Number, Op

_HIGHEST_POWER = 16
_PLAIN_POWERS = {each / 2 for each in range(-2 * _HIGHEST_POWER, 2 * _HIGHEST_POWER + 1)} - {0}


def power(program: Program, base: Thing, exponent: Thing, /) -> Array:
    degree = as_array(program, exponent)
    if (
        isinstance(exponent, Given)
        and is_steady(exponent)
        and exponent.largest.low in _PLAIN_POWERS
    ):
        degree = replace(number(as_constant(program, exponent)), dtype=degree.dtype)
    return _raised(program, as_array(program, base), degree)


def _raised(program: Program, base: Array, exponent: Array) -> Array:
    dtype = loop_dtypes("power", [base, exponent])[-1]
    literal = exponent.element
    if base.dtype == "bool":
        raise Unsupported
    if not isinstance(literal, Number) or isinstance(literal.value, complex):
        return apply(program, "power", base, exponent)
    value, times = literal.value, int(abs(literal.value))
    converted = base if base.dtype == dtype else base.computed(cast(program, base, dtype), dtype)
    if value == 2:
        return apply(program, "square", converted)
    if value == 0.5 and dtype.startswith("float"):
        return apply(program, "sqrt", converted)
    is_exact = dtype in INTEGERS or value == -1
    is_small = 0 < abs(value) <= _HIGHEST_POWER and (2 * value) % 1 == 0
    if (
        not is_small
        or (program.variant.is_exact and not is_exact)
        or (dtype in INTEGERS and value < 0)
    ):
        return apply(program, "power", base, exponent)
    if dtype.startswith("complex"):
        if value != times:
            raise Unsupported
        product = factor = program.settled(converted)
        for _ in range(times - 1):
            product = apply(program, "multiply", product, factor)
        return product.computed(product.element)
    program.work += 2 * bool(base.rank)  # NumPy calls `pow` for each element.
    factor = converted
    if abs(value) != times:
        factor = program.settled(factor.computed(Op("{base_of_root}({0})", (factor.element,))))
    node = factor.element if times == 1 else Op(f"{{0}} ** {times}", (factor.element,), 2)
    result = factor.computed(wrapped(node, dtype))
    if abs(value) != times:
        root = apply(program, "sqrt", factor)
        result = apply(program, "multiply", result, root) if times else root
    return result if value > 0 else apply(program, "divide", number(1), result)


def compared(name: str, program: Program, first: Thing, second: Thing, /) -> Array:
    """Return `less` or `greater`. NumPy orders complex numbers by their real parts first."""
    left, right = as_array(program, first), as_array(program, second)
    if not left.dtype.startswith("complex") or right.dtype.startswith("complex"):
        return apply(program, name, left, right)
    on = functools.partial(apply, program)
    left = program.settled(left)
    real, imag = (elementwise.part(left, each) for each in ("real", "imag"))
    by_real = on("bitwise_and", on(name, real, right), on("equal", imag, imag))
    by_imag = on("bitwise_and", on("equal", real, right), on(name, imag, number(0)))
    return on("bitwise_or", by_real, by_imag)


def rounded(program: Program, a: Thing, decimals: Thing = GIVEN_ZERO) -> Array:
    array, digits = as_array(program, a), as_constant(program, decimals)
    if digits not in range(16) or not array.dtype.startswith("float"):
        raise Unsupported
    if not digits:
        return apply(program, "rint", array)
    scale = number(10.0 ** int(digits))
    return apply(
        program, "divide", apply(program, "rint", apply(program, "multiply", array, scale)), scale
    )


def triangle(sign: str, program: Program, m: Thing, /, k: Thing = GIVEN_ZERO) -> Array:
    """Return `triu` or `tril`, for the signs ">=" and "<="."""
    array = as_array(program, m)
    if array.rank != 2 or array.mask:
        raise Unsupported
    test = Op(f"{{0}} {sign} {{1}}", (counter(1), counter(0) + as_index(program, k)))
    zero = number(False) if array.dtype == "bool" else number(0)
    return elementwise.where(program, Array(array.shape, "bool", test), array, zero)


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


def error_function(name: str, program: Program, x: Thing, /) -> Array:
    """Return SciPy's `erf`, `erfc` or `ndtr`."""
    array = as_array(program, x)
    if array.dtype != "float64" or not array.rank or program.variant.is_exact:
        raise Unsupported
    program.work += 3
    template = f"{{simd_{name}}}({{0}})"
    if name == "ndtr":
        template = "0.5 * {simd_erfc}({0} * -0.7071067811865476)"
    return array.computed(Op(template, (array.element,), DEAR))


def clip(
    program: Program,
    a: Thing,
    a_min: Thing = GIVEN_NONE,
    a_max: Thing = GIVEN_NONE,
    **bounds: Thing,
) -> Array:
    a_min, a_max = bounds.pop("min", a_min), bounds.pop("max", a_max)
    if bounds:
        raise Unsupported
    array = as_array(program, a)
    for name, bound in ("maximum", a_min), ("minimum", a_max):
        if not (isinstance(bound, Given) and bound.constant == (None,)):
            array = apply(program, name, array, as_array(program, bound))
    return creation.copied(program, array, "K")
