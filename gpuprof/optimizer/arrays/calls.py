"""NumPy's functions and array methods that a kernel can do, by their names and signatures."""

import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence

from . import (
    assembly,
    compounds,
    creation,
    elementwise,
    formulas,
    gathers,
    products,
    rearranging,
    reductions,
)
from .elementwise import apply, number
from .given import (
    GIVEN_FALSE,
    GIVEN_NONE,
    GIVEN_ZERO,
    Thing,
    as_array,
    as_axes,
    as_constant,
    is_array,
    literal,
)
from .indices import Unsupported
from .program import DTYPES, Array, Program
from .ufuncs import UFUNCS

_OUTERS = "add", "subtract", "multiply", "divide", "maximum", "minimum", "equal"
_FOLDS = {
    "add": "sum",
    "maximum": "max",
    "minimum": "min",
    "logical_or": "any",
    "logical_and": "all",
}


def call(program: Program, name: str, args: Sequence[Thing], named: Mapping[str, Thing]) -> Thing:
    """Return the result of a function. NumPy's are named without the package, as "linalg.norm"."""
    try:
        _signature(name).bind(program, *args, **named)
    except (KeyError, TypeError):
        raise Unsupported from None
    return FUNCTIONS[name](program, *args, **named)


@functools.cache
def _signature(name: str) -> inspect.Signature:
    return inspect.signature(FUNCTIONS[name])


def _ufunc(name: str, program: Program, /, *operands: Thing) -> Array:
    import numpy as np

    if len(operands) != getattr(np, name).nin:
        raise Unsupported
    return apply(program, name, *(as_array(program, each) for each in operands))


def _outer(name: str, program: Program, left: Thing, right: Thing, /) -> Array:
    column, row = as_array(program, left), as_array(program, right)
    if (column.rank, row.rank) != (1, 1):
        raise Unsupported
    return apply(program, name, assembly.with_new_axis(program, column, 1), row)


def _reduce(
    kind: str,
    program: Program,
    a: Thing,
    /,
    axis: Thing = GIVEN_NONE,
    *,
    keepdims: Thing = GIVEN_FALSE,
) -> Array:
    array, axes = creation.as_operand(program, a), as_axes(program, axis)
    return reductions.reduce(program, kind, array, axes, as_constant(program, keepdims))


def _reduce_by_ufunc(kind: str, program: Program, a: Thing, /, axis: Thing = GIVEN_ZERO) -> Array:
    return _reduce(kind, program, a, axis)


def _spread(
    kind: str,
    program: Program,
    a: Thing,
    /,
    axis: Thing = GIVEN_NONE,
    *,
    ddof: Thing = GIVEN_ZERO,
    keepdims: Thing = GIVEN_FALSE,
) -> Array:
    array, axes = as_array(program, a), as_axes(program, axis)
    if (fewer := as_constant(program, ddof)) not in (0, 1):
        raise Unsupported
    return reductions.spread(program, kind, array, axes, as_constant(program, keepdims), int(fewer))


def _accumulate(ufunc: str, program: Program, a: Thing, /, axis: Thing = GIVEN_NONE) -> Array:
    array, chosen = as_array(program, a), as_constant(program, axis)
    if chosen is None and array.rank != 1:
        raise Unsupported
    return reductions.accumulated(program, ufunc, array, chosen or 0)


def _where(program: Program, test: Thing, /, *choices: Thing) -> Thing:
    arrays = [as_array(program, each) for each in (test, *choices)]
    if len(choices) == 2:
        return elementwise.where(program, *arrays)
    if choices:
        raise Unsupported
    return gathers.positions(program, arrays[0])


def _norm(
    program: Program,
    x: Thing,
    ord: Thing = GIVEN_NONE,
    axis: Thing = GIVEN_NONE,
    keepdims: Thing = GIVEN_FALSE,
) -> Array:
    array, order = as_array(program, x), as_constant(program, ord)
    is_of_vectors = len(as_axes(program, axis) or array.shape) == 1
    if order in (1, math.inf) and is_of_vectors and array.dtype.startswith("float"):
        sizes = apply(program, "absolute", array)
        return _reduce("sum" if order == 1 else "max", program, sizes, axis, keepdims=keepdims)
    if order is not None and not (order == 2 and is_of_vectors):
        raise Unsupported
    return _reduce("norm", program, array, axis, keepdims=keepdims)


def _einsum(program: Program, subscripts: Thing, /, *operands: Thing) -> Array:
    arrays = [as_array(program, each) for each in operands]
    return products.einsum(program, str(as_constant(program, subscripts)), arrays)


def _converted(dtype: str, program: Program, a: Thing, /) -> Array:
    """Return `np.uint8(a)` and the like, which is the array itself if that has the dtype."""
    return creation.as_whole_array(program, a, literal(dtype))


def _inner(program: Program, left: Array, right: Array) -> Array:
    if (left.rank, right.rank) != (1, 1) or left.dtype.startswith("complex"):
        raise Unsupported
    return products.matrix_product(program, left, right)


def _divmod(program: Program, *operands: Thing) -> tuple[Array, ...]:
    return tuple(_ufunc(each, program, *operands) for each in ("floor_divide", "remainder"))


def _python_sum(program: Program, terms: Thing, /) -> Array:
    if not isinstance(terms, tuple) or not terms or not all(map(is_array, terms)):
        raise Unsupported
    arrays = (as_array(program, each) for each in terms)
    return functools.reduce(functools.partial(apply, program, "add"), arrays, number(0))


def _sequence(program: Program, items: Thing, /) -> Thing:
    if not isinstance(items, tuple):
        raise Unsupported
    return items


def _slice(program: Program, *bounds: Thing) -> Thing:
    if not 1 <= len(bounds) <= 3:
        raise Unsupported
    return literal(slice(*as_constant(program, bounds)))


def _on_arrays(function: Callable[..., Array], count: int) -> Callable[..., Array]:
    def called(program: Program, /, *things: Thing) -> Array:
        if len(things) != count:
            raise Unsupported
        return function(program, *(creation.as_operand(program, each) for each in things))

    return called


_partial = functools.partial
FUNCTIONS: dict[str, Callable[..., Thing]] = {
    **compounds.FUNCTIONS,
    **creation.FUNCTIONS,
    **rearranging.FUNCTIONS,
    **{name: _partial(_ufunc, name) for name in UFUNCS},
    **{f"{name}.outer": _partial(_outer, name) for name in _OUTERS},
    **{name: _partial(formulas.compared, name) for name in ("less", "greater")},
    **{name: _partial(_converted, name) for name in DTYPES if name != "bool"},
    **{kind: _partial(_reduce, kind) for kind in reductions.KINDS - {"norm"}},
    **{f"{name}.reduce": _partial(_reduce_by_ufunc, kind) for name, kind in _FOLDS.items()},
    **{f"{name}.accumulate": _partial(_accumulate, name) for name in ("maximum", "minimum")},
    **{kind: _partial(_spread, kind) for kind in ("var", "std")},
    "dot": _on_arrays(_partial(products.matrix_product, is_dot=True), 2),
    "matmul": _on_arrays(products.matrix_product, 2),
    **dict.fromkeys(["inner", "vdot"], _on_arrays(_inner, 2)),
    **dict.fromkeys(["round", "around"], formulas.rounded),
    **{f"scipy.special.{x}": _partial(formulas.error_function, x) for x in ("erf", "erfc", "ndtr")},
    "amax": _partial(_reduce, "max"),
    "amin": _partial(_reduce, "min"),
    "angle": _on_arrays(formulas.angle, 1),
    "builtins.abs": _partial(_ufunc, "absolute"),
    **dict.fromkeys(["builtins.tuple", "builtins.list"], _sequence),
    "builtins.slice": _slice,
    "builtins.sum": _python_sum,
    "clip": formulas.clip,
    "conj": _partial(_ufunc, "conjugate"),
    "cumprod": _partial(_accumulate, "multiply"),
    "cumsum": _partial(_accumulate, "add"),
    "divmod": _divmod,
    "einsum": _einsum,
    "imag": _on_arrays(lambda _, array: elementwise.part(array, "imag"), 1),
    "interp": formulas.interp,
    "linalg.norm": _norm,
    "nan_to_num": _on_arrays(formulas.nan_to_num, 1),
    "nonzero": lambda program, a: _where(program, a),
    "outer": _partial(_outer, "multiply"),
    "power": formulas.power,
    "real": _on_arrays(lambda _, array: elementwise.part(array, "real"), 1),
    "scipy.special.expit": formulas.expit,
    "select": formulas.select,
    "tril": _partial(formulas.triangle, "<="),
    "triu": _partial(formulas.triangle, ">="),
    "where": _where,
}
