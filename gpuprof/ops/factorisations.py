"""What the results of each factorisation must satisfy.

Its factors are seldom unique. Any vector may change its sign, and those of repeated or zero values
may be any basis of their space. So two right answers can have no number in common.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Claims(NamedTuple):
    """What a set of factors claims. Each array may be a stack of matrices."""

    matrix: Array  # what was factorised
    product: Array  # of the factors, which should give that matrix back
    orthonormal: Sequence[Array] = ()  # factors whose columns should be orthonormal
    unique_result: int | None = None  # which result is the eigenvalues or the singular values
    flaw: str | None = None  # what is wrong with a factor's form


def adjoint(stack: Array) -> Array:
    return stack.conj().swapaxes(-2, -1)


def _hermitian(stack: Array, triangle: str) -> Array:
    """Return the matrix that LAPACK sees: it reads one triangle, and the diagonal's real part."""
    below = np.tril(stack if triangle.upper() == "L" else adjoint(stack), -1)
    whole: Array = below + adjoint(below) + stack.real * np.eye(stack.shape[-1])
    return whole


def _eigh(stack: Array, results: Sequence[Array], options: Mapping[str, Any]) -> Claims:
    values, vectors = results
    product = (vectors * values[..., None, :]) @ adjoint(vectors)
    return Claims(_hermitian(stack, options.get("UPLO", "L")), product, [vectors], unique_result=0)


def _svd(stack: Array, results: Sequence[Array], options: Mapping[str, Any]) -> Claims:
    left, values, right = results
    count = values.shape[-1]
    product = (left[..., :count] * values[..., None, :]) @ right[..., :count, :]
    return Claims(stack, product, [left, adjoint(right)], unique_result=1)


def _qr(stack: Array, results: Sequence[Array], options: Mapping[str, Any]) -> Claims:
    q, r = results
    flaw = "R is not upper triangular" if np.tril(r, -1).any() else None
    return Claims(stack, q @ r, [q], flaw=flaw)


def _cholesky(stack: Array, results: Sequence[Array], options: Mapping[str, Any]) -> Claims:
    (lower,) = results
    flaw = None
    if np.triu(lower, 1).any() or (lower.diagonal(0, -2, -1).real <= 0).any():
        flaw = "the factor is not lower triangular with a positive diagonal"
    return Claims(_hermitian(stack, "L"), lower @ adjoint(lower), flaw=flaw)


_Rule = Callable[[Array, Sequence[Array], Mapping[str, Any]], Claims]
_RULES: dict[str, _Rule] = {
    "linalg.eigh": _eigh,
    "linalg.svd": _svd,
    "linalg.qr": _qr,
    "linalg.cholesky": _cholesky,
}


def gives_factors(name: str, options: Mapping[str, Any]) -> bool:
    return name in _RULES and bool(options.get("compute_uv", True))


def claims_of(
    name: str, stack: Array, results: Sequence[Array], options: Mapping[str, Any]
) -> Claims:
    """Multiply the factors in double precision, so that doing so adds little error of its own."""
    stack, *results = (x.astype(np.promote_types(x.dtype, float)) for x in (stack, *results))
    return _RULES[name](stack, results, options)
