"""`einsum` and small matrix products, as sums of elementwise products."""

from collections.abc import Sequence
from dataclasses import replace

from . import views
from .elementwise import apply, is_inexact
from .indices import ONE, Unsupported
from .program import SHORT_AXIS, Array, Program
from .reductions import reduce
from .steps import Load

_MATMUL = "{0} @ {1}"


def einsum(program: Program, subscripts: str, arrays: Sequence[Array]) -> Array:
    holes = ", ".join(f"{{{number}}}" for number in range(len(arrays)))
    return _contraction(program, subscripts, arrays, f"{{np}}.einsum({subscripts!r}, {holes})")


def _contraction(program: Program, subscripts: str, arrays: Sequence[Array], call: str) -> Array:
    """NumPy's order of additions is not known, so an exact kernel leaves a sum to the `call`."""
    terms, output = _spelt_out(subscripts, arrays)
    letters = list(dict.fromkeys(max(terms, key=len) + "".join(terms)))
    if call == _MATMUL and len(terms[1]) > 2:  # Unlike that of `einsum`, this result has C order.
        letters = list(dict.fromkeys(output + "".join(terms)))
    is_in_order = [each for each in letters if each in output] == list(output)
    if not is_in_order or len(terms) < 2 or any(each.mask for each in arrays):
        raise Unsupported
    extents = (
        x for term, y in zip(terms, arrays, strict=True) for x in zip(term, y.shape, strict=False)
    )
    adds = any(letter not in output and extent != ONE for letter, extent in extents)
    if program.variant.is_exact and adds:
        if all(map(_is_given, arrays)):
            raise Unsupported  # The call can go in front of the kernel, just as it is.
        return program.by_numpy_like(
            call, arrays, lambda trial: _contraction(trial, subscripts, arrays, call)
        )
    product = None
    for term, array in zip(terms, arrays, strict=True):
        if len(set(term)) != array.rank or len(term) != array.rank:
            raise Unsupported
        array = views.transposed(array, [term.index(each) for each in letters if each in term])
        items = [views.Slice() if each in term else None for each in letters]
        array = replace(views.subscript(program, array, items), is_transposed=False)
        product = apply(program, "multiply", product, array) if product else array
    if not product or not is_inexact(product.dtype):
        raise Unsupported
    summed = [axis for axis, each in enumerate(letters) if each not in output]
    product = replace(product, name=arrays[0].name)
    return reduce(program, "sum", product, summed, keepdims=False) if summed else product


def _is_given(array: Array) -> bool:
    return isinstance(array.element, Load) and bool(array.element.buffer.text)


def _spelt_out(subscripts: str, arrays: Sequence[Array]) -> tuple[list[str], str]:
    """Return the letters of each operand and of the result, with digits in place of `...`."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = inputs.split(",")
    if len(terms) != len(arrays):
        raise Unsupported
    spare = [
        x.rank - len(term) + 3 if "..." in term else 0
        for term, x in zip(terms, arrays, strict=True)
    ]
    if not arrow:
        output = "..." + "".join(sorted(x for x in inputs if x.isalpha() and inputs.count(x) == 1))
    digits = "0123456789"[: max(spare)]
    terms = [x.replace("...", digits[len(digits) - n :]) for x, n in zip(terms, spare, strict=True)]
    return terms, output.replace("...", digits)


def matrix_product(program: Program, left: Array, right: Array, is_dot: bool = False) -> Array:
    """Return a product of few terms, or of a computed matrix and a few columns.

    BLAS is faster for the rest. Unlike `matmul`, `dot` does not pair the matrices of two stacks.
    """
    if not left.rank or not right.rank:
        raise Unsupported
    inner = right.shape[-min(right.rank, 2)]
    is_small = all(x.is_at_most(SHORT_AXIS) for x in (*left.shape[-1:], *right.shape[-2:]))
    is_plain = not is_dot and not any(x.rank > 3 and x.is_transposed for x in (left, right))
    if (right.rank > 2 or left.rank > 3) and not (is_small and is_plain):
        raise Unsupported
    is_thin = right.rank == 1 or (right.rank == 2 and right.shape[1].is_at_most(SHORT_AXIS))
    is_short = any(each.is_at_most(SHORT_AXIS) for each in (left.shape[-1], inner))
    if not is_short and (not is_thin or (_is_given(left) and left.rank > 1)):
        raise Unsupported
    program.sizes.require_equal(left.shape[-1], inner)
    rows, columns = "i"[: left.rank - 1], "k"[: right.rank - 1]
    subscripts = f"...{rows}j,...j{columns}->...{rows}{columns}"
    return _contraction(program, subscripts, [left, right], _MATMUL)
