"""Matrix products and linear algebra. Small operands get loops, and large ones BLAS and LAPACK.

Calling those costs more than a small product does, and makes the process import SciPy. But they
round in their own way, so a translation that keeps NumPy's bits always calls them.
"""

import ast
import operator
from collections.abc import Sequence

from . import arithmetic, kinds
from .frames import Frame, Operand
from .kinds import Declined, Kinds

OWN_ROUNDING = "some result is rounded otherwise than by NumPy"
_BY_RANKS = {(1, 1): "$inner", (2, 1): "$matrix_vector", (1, 2): "$vector_matrix"}
_BY_RANKS[2, 2] = "$matrix_product"
_MOST_STEPS = 5000  # in a product of matrices, or in an elimination
_SOLVERS = {"linalg.inv": "$inverse", "linalg.solve": "$solution"}


def product(frame: Frame, left: Operand, right: Operand) -> tuple[Kinds, str]:
    found = arithmetic.results(operator.matmul, left.kinds, right.kinds)
    dtype, ranks = kinds.only_dtype(found), (kinds.rank(left.kinds), kinds.rank(right.kinds))
    if dtype not in ("int64", "float32", "float64", "complex128") or ranks not in _BY_RANKS:
        raise Declined("a matrix product has an unusual shape or dtype")
    pairs = zip(_shapes(frame, left.node), _shapes(frame, right.node), strict=False)
    is_large = ranks == (2, 2) and any(
        1 not in b and a[0] * b[0] * b[-1] > _MOST_STEPS for a, b in pairs
    )
    for node, value in left, right:
        if kinds.dtypes(value) != {dtype}:
            frame.edit(node, f"{{}}.astype($np.{dtype})", frame.bracketed(node))
    is_own = dtype == "int64" or (not is_large and rounds_freely(frame))
    helper = _BY_RANKS[ranks] if is_own else "$dot"
    return found, frame.written(f"{helper}({{}}, {{}})", left.node, right.node)


def solver(frame: Frame, name: str, operands: Sequence[Operand]) -> str:
    """Return the template that spells a function of `np.linalg`."""
    sizes = [each[0] ** 3 for each in _shapes(frame, operands[0].node)]
    is_real = all(kinds.dtypes(each.kinds) == {"float64"} for each in operands)
    is_small = name in _SOLVERS and is_real and max(sizes, default=0) <= _MOST_STEPS
    return _SOLVERS[name] if is_small and rounds_freely(frame) else f"$np.{name}"


def rounds_freely(frame: Frame) -> bool:
    """Whether a faster way may be taken, that adds in another order."""
    if not frame.lifting.way.keeps_bits:
        frame.lifting.learn(OWN_ROUNDING)
    return not frame.lifting.way.keeps_bits


def _shapes(frame: Frame, node: ast.expr) -> list[tuple[int, ...]]:
    return [each.shape for each in frame.lifting.evidence.values(node) if each.shape]
