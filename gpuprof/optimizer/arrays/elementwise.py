"""Broadcasting, NumPy's rules for dtypes, and the ufuncs as operations on one element.

Numba widens small integers and mixes float32 with Python's floats into float64. So each operand is
cast to the dtype of the loop that NumPy would choose, and each narrow integer result is wrapped.
"""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace

from . import probes, spreading
from .indices import ONE, ZERO, Index, Shape, Unsupported, counter
from .program import DTYPES, INTEGERS, PYTHON_NUMBERS, Array, Program
from .steps import CHOICE, DEAR, Node, Number, Op, Parameter, cost
from .ufuncs import (
    ANGLES,
    ARITHMETIC,
    COSTS,
    HYPOT,
    LOGICAL,
    MODULUS,
    SERIES,
    SERIES_IN_PLACE,
    SIMD_FUNCTIONS,
    SQUARED_HYPOT,
    WRAPPING,
    template_of,
)

_WIDE = "bool", "int64", "float64", "complex128"
_WORTH_HOISTING = 5


def number(value: complex, text: str = "") -> Array:
    return Array((), type(value).__name__, Number(value, text or repr(value)))


def is_inexact(dtype: str) -> bool:
    return dtype.startswith(("float", "complex"))


def cast(program: Program, array: Array, dtype: str) -> Node:
    """Return an array's element as another dtype, as `astype` would convert it."""
    import numpy as np

    node, source = array.element, array.dtype
    if dtype not in DTYPES or (source.startswith("complex") and not dtype.startswith("complex")):
        raise Unsupported
    if dtype == "bool":
        return node if source == dtype else Op("{0} != 0", (node,))
    if isinstance(node, Parameter) and "int" in (source, *array.other_dtypes):
        if is_inexact(dtype):  # Python's integers may be too large to pass as they are.
            node, source = Parameter(node.name, f"float({node.text})"), "float"
        else:
            limits = np.iinfo(dtype)
            low, bits = int(limits.min), int(limits.max).bit_length()
            program.conditions.append(f"{f'-2**{bits}' if low else 0} <= {node.text} < 2**{bits}")
    elif isinstance(node, Index) and dtype == "int64":
        return node
    elif isinstance(node, Index) and source == "int" and dtype in INTEGERS:
        program.sizes.require_order(Index(np.iinfo(dtype).min), node, Index(np.iinfo(dtype).max))
    elif source in PYTHON_NUMBERS and dtype in INTEGERS:
        is_literal = isinstance(node, Number) and isinstance(node.value, int)
        value = int(node.value.real) if isinstance(node, Number) and is_literal else None
        if value is None or not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
            raise Unsupported
        return node
    elif isinstance(node, Number) and source == "int" and dtype == "float64":
        return Number(node.value, repr(float(node.value.real)))
    if dtype == {"float": "float64", "complex": "complex128", "int": "int64"}.get(source, source):
        return node
    if is_inexact(source) and dtype in INTEGERS and dtype not in ("int32", "int64"):
        node = Op("{np}.int32({0})", (node,))  # As in NumPy, a value that is too large wraps.
    return Op(f"{{np}}.{dtype}({{0}})", (node,), 0)


def stretched(program: Program, array: Array, shape: Shape) -> Array:
    """Return an array as it broadcasts to a shape."""
    extra = len(shape) - array.rank
    if any(each != ONE for each in array.shape[: max(-extra, 0)]) or (array.mask and extra):
        raise Unsupported
    is_repeated = len(array.long_axes) < sum(each != ONE for each in shape)
    if is_repeated and cost(array.element) >= _WORTH_HOISTING:
        array = program.settled(array)
    index = []
    for axis, extent in enumerate(array.shape):
        if extent != ONE:
            program.sizes.require_equal(extent, shape[axis + extra])
        index.append(ZERO if extent == ONE else counter(axis + extra))
    return replace(array, shape=shape, element=array.at(index))


def broadcast(program: Program, arrays: Sequence[Array]) -> tuple[Array, list[Array]]:
    """Return an array with the shape, layout and mask of a ufunc's result, and the operands."""
    like = max(arrays, key=lambda each: (bool(each.mask), each.rank))
    arrays = [spreading.beside(program, each, like) for each in arrays]
    columns = itertools.zip_longest(*(each.shape[::-1] for each in arrays), fillvalue=ONE)
    shape = tuple(next((x for x in column if x != ONE), ONE) for column in columns)[::-1]
    mask = next((each.mask for each in arrays if each.mask), None)
    if mask and any(x.mask != mask and x.rank > len(shape) - mask.rank for x in arrays):
        raise Unsupported
    result = Array(shape, "", ZERO, max(arrays, key=lambda each: each.rank).name, mask=mask)
    # Where the operands' layouts disagree, NumPy chooses C order.
    full = [each for each in arrays if len(each.long_axes) == len(result.long_axes)]
    is_transposed = any(x.is_transposed for x in arrays) and all(x.is_transposed for x in full)
    program.work += bool(shape)
    operands = [stretched(program, each, shape) for each in arrays]
    return replace(result, is_transposed=is_transposed), operands


def loop_dtypes(name: str, arrays: Sequence[Array]) -> list[str]:
    """Return the dtypes of the operands and of the result in the loop that NumPy runs."""
    import numpy as np

    is_narrow = any(each.rank and each.dtype not in _WIDE for each in arrays)
    if is_narrow and np.__version__.startswith("1.") and not all(map(_is_weak_or_array, arrays)):
        raise Unsupported  # NumPy 1 chooses the dtype by a scalar's value.
    choices = itertools.product(*((each.dtype, *each.other_dtypes) for each in arrays))
    found = {_resolved(name, each) for each in choices}
    if len(found) > 1 or not set(*found) <= set(DTYPES):
        raise Unsupported
    return list(found.pop())


@functools.cache
def _resolved(name: str, operands: tuple[str, ...]) -> tuple[str, ...]:
    import numpy as np

    dtypes = [PYTHON_NUMBERS.get(each) or np.dtype(each) for each in operands]
    try:
        return tuple(map(str, getattr(np, name).resolve_dtypes((*dtypes, None))))
    except TypeError:
        raise Unsupported from None


def _is_weak_or_array(array: Array) -> bool:
    return (
        bool(array.rank)
        or (array.dtype == "float" and not array.other_dtypes)
        or isinstance(array.element, Number)
    )


def apply(program: Program, name: str, *arrays: Array) -> Array:
    """Return the result of one of `UFUNCS`."""
    if name in LOGICAL or name == "logical_not":
        truths = [each.computed(cast(program, each, "bool"), "bool") for each in arrays]
        return apply(
            program, name.replace("logical", "bitwise").replace("bitwise_not", "invert"), *truths
        )
    *dtypes, dtype = loop_dtypes(name, arrays)
    if name.endswith("_shift") and getattr(arrays[1].element, "value", -1) not in range(32):
        raise Unsupported  # LLVM does not define a shift by more bits than there are.
    call = f"{{np}}.{name}({', '.join(f'{{{n}}}' for n in range(len(arrays)))})"
    template = template_of(name, dtypes[0], call)
    is_for_numpy = name in SIMD_FUNCTIONS and dtype.startswith("float")
    if not program.variant.is_exact and (shorter := _without_detour(name, arrays[0], dtype)):
        program.work += bool(arrays[0].rank)
        return arrays[0].computed(shorter, dtype)
    if name in SIMD_FUNCTIONS and any(each.rank for each in arrays):
        program.functions.add(name)
        is_series = program.variant.functions == "series"
        if is_series and (found := _by_series(program, name, arrays, dtype)):
            return found
    is_for_numpy = is_for_numpy and program.variant.functions == "NumPy"
    if is_for_numpy and not probes.uses_c_library(name, dtype) and not any(x.mask for x in arrays):
        result, _ = broadcast(trial := program.copy(), arrays)
        if result.rank:
            program.sizes = trial.sizes
            result = replace(result, dtype=dtype, name=f"{name}_{arrays[0].name}")
            operands = [_as_numpy_operand(program, each, dtype) for each in arrays]
            return program.by_numpy(call, operands, result)
    if name == "absolute" and dtypes[0].startswith("complex"):
        array = program.settled(arrays[0])
        legs = part(array, "real").element, part(array, "imag").element
        program.work += bool(array.rank)
        return array.computed(Op(_narrowed(MODULUS, dtype), legs, DEAR), dtype)
    if name == "remainder" and (is_inexact(dtype) or not isinstance(arrays[1].element, Number)):
        template = "{quick_remainder}({0}, {1})"
    if name in WRAPPING and dtype == "int64":
        template = f"{{{WRAPPING[name]}}}({{0}}, {{1}})"
    if name == "divide" and dtype == "complex128":
        template = "{complex_quotient}({0}, {1})"
    if name == "hypot" and not program.variant.is_exact:
        template = _narrowed(HYPOT, dtype)
    if name in ("less", "less_equal", "greater", "greater_equal") and _is_radius(program, *arrays):
        sides = *getattr(arrays[0].element, "operands", ()), cast(program, arrays[1], "float64")
        if not program.variant.is_exact:
            square = arrays[0].computed(Op(SQUARED_HYPOT, sides[:2], 4))
            limit = arrays[1].computed(Op("{0} ** 2", sides[2:]), "float64")
            return apply(program, name, square, limit)
        rough = Op("{rough_hypotenuse}({0}, {1}, {2})", sides, DEAR)
        return apply(program, name, arrays[0].computed(rough), arrays[1])
    is_complex = all(each.dtype == "complex128" for each in arrays) and any(x.rank for x in arrays)
    if (
        name in ("multiply", "square")
        and is_complex
        and program.variant.is_exact
        and probes.fuses_products()
    ):
        if name == "square":
            return apply(program, "multiply", *[program.settled(arrays[0])] * 2)
        template = "{complex_product}({0}, {1})"
    result, operands = broadcast(program, arrays)
    is_widened = name in ARITHMETIC and dtype in ("float64", "complex128")
    nodes = []
    for operand, wanted in zip(operands, dtypes, strict=True):
        is_plain = isinstance(operand.element, Number) or operand.dtype in (*INTEGERS, "float64")
        needs_no_cast = is_widened and is_plain and any(each.dtype == dtype for each in operands)
        is_bare = needs_no_cast and not operand.other_dtypes
        nodes.append(operand.element if is_bare else cast(program, operand, wanted))
    is_dear = name == "divide" and dtypes[0].startswith("complex")
    element = Op(template, tuple(nodes), DEAR if is_dear else COSTS.get(name, 1))
    return result.computed(wrapped(element, dtype), dtype)


def _by_series(program: Program, name: str, arrays: Sequence[Array], dtype: str) -> Array | None:
    """Return a function of arrays as SIMD code, if there is any. That has double precision."""
    wide = {"float32": "float64", "complex64": "complex128"}.get(dtype, dtype)
    is_in_place = (name, wide) in SERIES_IN_PLACE
    if not is_in_place and (name not in SERIES or wide != "float64"):
        return None
    result, operands = broadcast(program, arrays)
    program.work += 1
    rounded = (each.computed(cast(program, each, dtype), dtype) for each in operands)
    nodes = tuple(cast(program, each, wide) for each in rounded)
    if is_in_place:
        result = program.in_place(SERIES_IN_PLACE[name, wide], result.computed(nodes[0], wide))
    else:
        result = result.computed(Op(SERIES[name], nodes, DEAR), wide)
    return result if dtype == wide else result.computed(cast(program, result, dtype), dtype)


def _without_detour(name: str, array: Array, dtype: str) -> Node | None:
    """Return `abs(z) ** 2` without the root, or `exp(1j * angle(z))` without the angle."""
    match name, dtype, array.element:
        case "square", "float64", Op(template, legs) if template in (HYPOT, MODULUS):
            return Op(SQUARED_HYPOT, legs, 4)
        case "exp", "complex128", Op("{0} * {1}", factors):
            for unit, angle in factors, factors[::-1]:
                is_cast = isinstance(angle, Op) and angle.template == "{np}.complex128({0})"
                angle = angle.operands[0] if isinstance(angle, Op) and is_cast else angle
                is_unit = isinstance(unit, Number) and unit.value in (1j, -1j)
                if is_unit and isinstance(angle, Op) and angle.template in ANGLES:
                    turn = "" if getattr(unit, "value", 0) == 1j else ".conjugate()"
                    return Op("{direction}({1}, {0})" + turn, angle.operands, DEAR)
    return None


def _is_radius(program: Program, distance: Array, radius: Array) -> bool:
    """Whether a comparison is like `abs(z) > 2`, which needs no root."""
    if getattr(distance.element, "template", "") not in (HYPOT, MODULUS):
        return False
    if isinstance(radius.element, Parameter) and radius.dtype in ("int", "float", "float64"):
        program.conditions.append(f"1e-100 < {radius.element.text} < 1e100")
        return True
    return isinstance(radius.element, Number) and 1e-100 < radius.element.value.real < 1e100


def _narrowed(template: str, dtype: str) -> str:
    return template if dtype == "float64" else f"{{np}}.{dtype}({template})"


def wrapped(node: Node, dtype: str) -> Node:
    is_narrow = dtype in INTEGERS and dtype != "int64"
    return Op(f"{{np}}.{dtype}({{0}})", (node,), 0) if is_narrow else node


def where(program: Program, test: Array, chosen: Array, other: Array) -> Array:
    dtype = loop_dtypes("add", [chosen, other])[-1]
    result, (test, chosen, other) = broadcast(program, [test, chosen, other])
    if not result.rank:
        raise Unsupported
    result = replace(result, name=chosen.name if chosen.name != "value" else test.name)
    nodes = cast(program, test, "bool"), cast(program, chosen, dtype), cast(program, other, dtype)
    return result.computed(wrapped(Op(CHOICE, nodes), dtype), dtype)


def part(array: Array, name: str) -> Array:
    """Return the `real` or the `imag` part of a complex array, which NumPy gives as a view."""
    if not array.dtype.startswith("complex") or array.dtype not in DTYPES:
        raise Unsupported
    dtype = "float32" if array.dtype == "complex64" else "float64"
    result = array.computed(Op(f"{{0}}.{name}", (array.element,), 0), dtype)
    is_borrowed = (array.is_view or array.is_borrowed) and bool(array.rank)
    return replace(result, is_borrowed=is_borrowed, is_compact=array.is_compact)


def squared_modulus(program: Program, array: Array) -> Array:
    if not array.dtype.startswith("complex"):
        return apply(program, "square", array)
    array = program.settled(array)
    squares = [apply(program, "square", part(array, each)) for each in ("real", "imag")]
    return apply(program, "add", *squares)


def _as_numpy_operand(program: Program, array: Array, dtype: str) -> Array:
    return array if array.rank else array.computed(cast(program, array, dtype), dtype)
