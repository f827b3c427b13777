"""Sums, extremes and what is built from them, as steps that update a running result."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from . import elementwise, views
from .elementwise import apply, cast, is_inexact, number
from .indices import ONE, ZERO, Index, Shape, Unsupported, counter, counters
from .program import INTEGERS, SHORT_AXIS, SHORT_AXIS_OF_GRID, Array, Program, whole
from .steps import DEAR, Buffer, Load, Node, Op, Step

ADD_IN_ANY_ORDER = "{add_in_any_order}({0}, {1})"
_NOUNS = {"sum": "total", "max": "largest", "min": "least", "any": "is_any", "all": "are_all"}
_PAIRWISE_FROM = 8  # NumPy adds fewer terms than this in their order.


def reduce(
    program: Program,
    kind: str,
    array: Array,
    axes: Sequence[int] | None,
    keepdims: bool,
    reducer: Callable[..., Array] | None = None,
) -> Array:
    """Return one of `KINDS` over some axes, or over all of them."""
    if not array.rank:
        raise Unsupported
    mask, chosen = array.mask, range(array.rank) if axes is None else axes
    if mask and axes is not None:  # The user's first axis stands for all of the mask's.
        if len(axes) != 1 or mask.first:
            raise Unsupported
        axis = views.axis_of(replace(array, shape=array.shape[mask.rank - 1 :]), axes[0])
        chosen = [axis + mask.rank - 1] if axis else range(mask.rank)
    reduced = sorted({views.axis_of(array, each) for each in chosen})
    kept = mask if 0 not in reduced else None
    if not reduced or (mask and (kind not in _MASKABLE or (keepdims and not kept))):
        raise Unsupported
    program.work += 1
    result = (reducer or _REDUCERS[kind])(program, kind, array, reduced)
    result = replace(result, name=_name(array, kind))
    if keepdims:
        result = _with_axes_kept(array, reduced, result)
    is_transposed = array.is_transposed and len(result.long_axes) > 1
    return replace(result, is_transposed=is_transposed, mask=kept)


def accumulated(program: Program, ufunc: str, array: Array, axis: int) -> Array:
    """Return `cumsum`, or the `accumulate` of another ufunc, worked out in place in a copy."""
    if array.mask or array.dtype.startswith("uint"):
        raise Unsupported
    if ufunc in ("add", "multiply") and not is_inexact(array.dtype):
        array = array.computed(cast(program, array, "int64"), "int64")
    along = views.axis_of(array, axis)
    program.sizes.require_order(ONE, array.shape[along])
    result = program.stored(replace(array, name=f"running_{array.name}"))
    earlier, later = views.neighbours(program, result, along)
    assert isinstance(later.element, Load)
    store = later.element, apply(program, ufunc, earlier, later).element
    program.steps.append(Step(later.shape, (store,)))
    return result


def spread(
    program: Program, kind: str, array: Array, axes: Sequence[int] | None, keepdims: bool, ddof: int
) -> Array:
    """Return `var` or `std`."""
    if array.mask:
        raise Unsupported
    array = program.settled(array)
    mean = replace(reduce(program, "mean", array, axes, keepdims=True), name=f"mean_{array.name}")
    deviation = replace(apply(program, "subtract", array, mean), name="deviation")
    squares = replace(elementwise.squared_modulus(program, deviation), name="squares")
    variance = reduce(program, "mean", squares, axes, keepdims, functools.partial(_mean, ddof=ddof))
    result = apply(program, "sqrt", variance) if kind == "std" else variance
    return replace(result, name=_name(array, kind))


def _with_axes_kept(array: Array, reduced: Sequence[int], result: Array) -> Array:
    shape = tuple(ONE if axis in reduced else each for axis, each in enumerate(array.shape))
    return Array(shape, result.dtype, result.at(_kept_index(array, reduced)), result.name)


def _kept_index(array: Array, reduced: Sequence[int]) -> Shape:
    return tuple(counter(axis) for axis in range(array.rank) if axis not in reduced)


def _name(array: Array, kind: str) -> str:
    is_variable = isinstance(array.element, Load) or array.name == "squares"
    return f"{kind}_{array.name}" if is_variable else _NOUNS.get(kind, kind)


def _running(array: Array, reduced: Sequence[int], name: str, dtype: str) -> Load:
    shape = tuple(each for axis, each in enumerate(array.shape) if axis not in reduced)
    return Load(Buffer(_name(array, name), dtype, shape), _kept_index(array, reduced))


def _fold(program: Program, array: Array, total: Load, template: str, start: complex) -> Array:
    update = Op(template, (total, cast(program, array, total.buffer.dtype)))
    first = cast(program, number(start), total.buffer.dtype)
    program.steps.append(
        Step(array.shape, ((total, update),), program.condition(array.mask), (first,))
    )
    return whole(total.buffer)


def _sum(program: Program, kind: str, array: Array, reduced: Sequence[int]) -> Array:
    if array.dtype.startswith("uint"):
        raise Unsupported
    if not is_inexact(array.dtype):
        return _fold(program, array, _running(array, reduced, "sum", "int64"), "{0} + {1}", 0)
    extents = [program.sizes.resolved(array.shape[axis]) for axis in reduced]
    is_short = (
        not any(x.terms for x in extents)
        and math.prod(x.constant for x in extents) < _PAIRWISE_FROM
    )
    is_short &= not array.mask or reduced[0] > 0
    faster = range(reduced[0]) if array.is_fortran else range(reduced[-1] + 1, array.rank)
    later = [array.shape[axis] for axis in array.long_axes if axis in faster]
    total = _running(array, reduced, "sum", array.dtype)
    is_of_rows = list(reduced) == [array.rank - 1] and not later and not array.mask
    is_of_rows &= array.dtype.startswith("float")
    if is_of_rows and not is_short and extents[0].is_at_most(SHORT_AXIS_OF_GRID):
        return _in_eight_lanes(program, array, extents[0].constant)
    if is_short or later:  # NumPy adds these terms in their order, and in their own dtype.
        is_innermost = not is_short and all(each.is_at_most(SHORT_AXIS) for each in later)
        is_free = is_innermost and not program.variant.is_exact
        return _fold(program, array, total, ADD_IN_ANY_ORDER if is_free else "{0} + {1}", 0)
    if program.variant.is_exact and not array.mask:
        if is_of_rows and array.rank > 1:
            rows = array.buffer or program.stored(replace(array, name="terms")).buffer
            assert rows
            call = Op("{pairwise_sum}({0})", (Load(rows, total.index),), DEAR)
            program.steps.append(Step(array.shape[:-1], ((total, call),)))
            return whole(total.buffer)
        program.work -= 1
        axis = reduced[0] if len(reduced) == 1 else tuple(reduced)
        return program.by_numpy(f"{{0}}.sum(axis={axis})", [array], whole(total.buffer))
    # NumPy adds pairwise. A running sum is only as accurate as that if it has double precision.
    total.buffer.dtype = "float64" if array.dtype.startswith("float") else "complex128"
    result = _fold(program, array, total, ADD_IN_ANY_ORDER, 0)
    return result.computed(cast(program, result, array.dtype), array.dtype)


def _in_eight_lanes(program: Program, array: Array, count: int) -> Array:
    """Write out the sum of a row of eight or nine terms, as NumPy groups them."""
    terms = [array.at([*counters(array.rank - 1), Index(each)]) for each in range(count)]
    for pairs in 4, 2, 1:
        sums = [Op("{0} + {1}", (terms[2 * n], terms[2 * n + 1])) for n in range(pairs)]
        terms[: 2 * pairs] = sums
    total = functools.reduce(lambda left, right: Op("{0} + {1}", (left, right)), terms)
    return program.stored(Array(array.shape[:-1], array.dtype, total, _name(array, "sum")))


def _count(program: Program, kind: str, array: Array, reduced: Sequence[int]) -> Array:
    import numpy as np

    if len(reduced) == array.rank and not hasattr(np.count_nonzero([1]), "dtype"):
        raise Unsupported  # Before NumPy 2.3, this result was Python's own integer.
    return _sum(program, kind, array.computed(cast(program, array, "bool"), "bool"), reduced)


def _product(program: Program, kind: str, array: Array, reduced: Sequence[int]) -> Array:
    if not array.dtype.startswith("float"):
        raise Unsupported
    return _fold(program, array, _running(array, reduced, "product", array.dtype), "{0} * {1}", 1)


def _truth(program: Program, kind: str, array: Array, reduced: Sequence[int]) -> Array:
    template = "{0} | {1}" if kind == "any" else "{0} & {1}"
    return _fold(program, array, _running(array, reduced, kind, "bool"), template, kind == "all")


def _mean(
    program: Program, kind: str, array: Array, reduced: Sequence[int], ddof: int = 0
) -> Array:
    if not is_inexact(array.dtype):
        is_exact = array.dtype in ("bool", "int8", "int16", "uint8", "uint16")
        dtype = "int64" if is_exact else "float64"
        array = array.computed(cast(program, array, dtype), dtype)
    count: Node = array.shape[reduced[0]]
    for axis in reduced:
        program.sizes.require_order(ONE + ddof, array.shape[axis])
        count = count if axis == reduced[0] else Op("{0} * {1}", (count, array.shape[axis]))
    if array.mask and not reduced[0]:
        ones = replace(array.computed(number(1).element, "int64"), name="selected")
        shape = tuple(x if axis in reduced else ONE for axis, x in enumerate(array.shape))
        count = _sum(program, kind, replace(ones, shape=shape), range(array.rank)).element
    count = Op("{0} - {1}", (count, Index(ddof))) if ddof else count
    total = _sum(program, kind, array, reduced)
    mean = apply(program, "divide", total, Array((), "int64", count))
    dtype = array.dtype if is_inexact(array.dtype) else "float64"
    return mean.computed(cast(program, mean, dtype), dtype)


def _norm(program: Program, kind: str, array: Array, reduced: Sequence[int]) -> Array:
    if program.variant.is_exact and len(reduced) == array.rank:  # NumPy leaves this sum to BLAS.
        call = "{np}.linalg.norm({0})"
        return program.by_numpy_like(call, [array], lambda x: _norm(x, kind, array, reduced))
    if not is_inexact(array.dtype):
        array = array.computed(cast(program, array, "float64"), "float64")
    squares = replace(elementwise.squared_modulus(program, array), name="squares")
    return apply(program, "sqrt", _sum(program, kind, squares, reduced))


def _extreme(program: Program, kind: str, array: Array, reduced: Sequence[int]) -> Array:
    """Return a least or greatest element, or its position. As in NumPy, the first NaN wins."""
    import numpy as np

    is_max, is_float = kind.endswith("max"), array.dtype.startswith("float")
    if not is_float and array.dtype not in INTEGERS:
        raise Unsupported
    for axis in reduced:
        program.sizes.require_order(ONE, array.shape[axis])
    best = _running(array, reduced, kind[-3:], array.dtype)
    if is_float:
        worst = number(math.inf, "-{np}.inf" if is_max else "{np}.inf")
    else:
        worst = number(int(np.iinfo(array.dtype).min if is_max else np.iinfo(array.dtype).max))
    starts = [elementwise.wrapped(cast(program, worst, array.dtype), array.dtype)]
    long = [axis for axis, each in enumerate(array.shape) if not each.is_at_most(SHORT_AXIS)]
    if not kind.startswith("arg"):
        if is_float and long and long[0 if array.is_fortran else -1] in reduced:
            return _extreme_of_floats(program, array, reduced, is_max)
        update = Op(f"{{np}}.{kind}imum({{0}}, {{1}})", (best, array.element))
        program.steps.append(Step(array.shape, ((best, update),), None, tuple(starts)))
        return whole(best.buffer)
    element = program.settled(array).element
    test = "{0} > {1}" if is_max else "{0} < {1}"
    test += " or {np}.isnan({0}) and not {np}.isnan({1})" if is_float else ""
    position: Node = counter(reduced[0])
    for axis in reduced[1:]:
        position = Op("{0} * {1} + {2}", (position, array.shape[axis], counter(axis)))
    place = _running(array, reduced, kind, "int64")
    stores, condition = ((best, element), (place, position)), Op(test, (element, best))
    program.steps.append(Step(array.shape, stores, condition, (*starts, ZERO), is_in_order=True))
    return whole(place.buffer)


def _extreme_of_floats(
    program: Program, array: Array, reduced: Sequence[int], is_max: bool
) -> Array:
    """LLVM has SIMD code for a running maximum of integers, but not for one of floats."""
    sign = "" if is_max else "-"
    ordered = array.computed(Op(f"{{as_ordered}}({sign}{{0}})", (array.element,), 3), "int64")
    best = _running(array, reduced, "ordered", "int64")
    bits = _fold(program, ordered, best, "{np}.maximum({0}, {1})", 1 - 2**63)
    result = bits.computed(Op(f"{sign}{{from_ordered}}({{0}})", (bits.element,), 3), "float64")
    return result.computed(cast(program, result, array.dtype), array.dtype)


_REDUCERS = {
    "sum": _sum,
    "prod": _product,
    "count_nonzero": _count,
    "mean": _mean,
    "norm": _norm,
    **dict.fromkeys(["any", "all"], _truth),
    **dict.fromkeys(["max", "min", "argmax", "argmin"], _extreme),
}
_MASKABLE = "sum", "mean", "norm", "any", "all"
KINDS = set(_REDUCERS)
