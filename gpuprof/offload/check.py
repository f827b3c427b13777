"""Sets a device's answer against NumPy's, for the same inputs."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..ops import Op, Recipe
from .plan import Array, OnDevice

_ROUNDINGS = 16  # units in the last place by which two good maths libraries may differ
_MAY_CANCEL = ("sum", "mean", "cumsum", "trace", "add.reduce", "add.at", "std", "diff")
_NEVER_AGREES = 0.01  # rounding may explain more than this, but the user must hear of it


class Tolerance(NamedTuple):
    """Taken from the inputs before the op runs, since it may overwrite them."""

    op: Op
    terms: int  # in the largest input
    scale: float  # of one term: sums that cancel are only accurate relative to that
    epsilon: float  # of the coarsest input

    @classmethod
    def for_inputs(cls, op: Op, inputs: Sequence[Array]) -> "Tolerance":
        floats = [array for array in inputs if array.dtype.kind in "fc"]
        sizes = [_magnitude(array) for array in floats]
        scale = 0.0
        if op.op_class == "MatMul":
            scale = math.prod(sizes)
        elif op.name in _MAY_CANCEL or op.recipe is Recipe.FUSED:
            scale = max(sizes, default=0.0)
        epsilon = max((float(np.finfo(array.dtype).eps) for array in floats), default=0.0)
        if op.name == "var":  # of constant data, it is the square of the mean's rounding error
            scale = epsilon * max(sizes, default=0.0) ** 2
        terms = max((array.size for array in inputs), default=1)
        if op.is_matrix_product and inputs[0].ndim:
            terms = inputs[0].shape[-1]
        return cls(op, terms, scale, epsilon)

    def allowed(self, result: Array) -> float:
        epsilon = max(self.epsilon, float(np.finfo(result.dtype).eps))
        if self.op.op_class == "Linalg":  # the condition number is unknown: ask for half the digits
            return math.sqrt(epsilon)
        if self.op.op_class in ("Reduce", "MatMul", "FFT") or self.op.name == "add.at":
            return min(_ROUNDINGS * epsilon * math.sqrt(self.terms), _NEVER_AGREES)
        return _ROUNDINGS * epsilon


def _magnitude(array: Array) -> float:
    return float(np.abs(array[np.isfinite(array)]).max(initial=0))


def compare(expected: Any, actual: Any, tolerance: Tolerance) -> tuple[float, str | None]:
    """Return the difference relative to the largest value, and what is wrong, if anything."""
    expected, actual = np.asarray(expected), np.asarray(actual)
    if expected.shape != actual.shape:
        return 0.0, f"shape {actual.shape}, where NumPy's is {expected.shape}"
    if expected.dtype.kind not in "fc":
        wrong = np.count_nonzero(expected != actual)
        return 0.0, f"{wrong} of {expected.size} elements differ" if wrong else None
    if tolerance.op.sign_is_free and expected.ndim > 1:
        expected, actual = np.abs(expected), np.abs(actual)
    finite = np.isfinite(expected)
    same_specials = np.array_equal(expected[~finite], actual[~finite], equal_nan=True)
    if not same_specials or not np.isfinite(actual[finite]).all():
        return 0.0, "NaN or infinity in other places"
    wide = np.result_type(expected.dtype, np.float64)
    gap = _magnitude(expected[finite].astype(wide) - actual[finite])
    if gap < np.finfo(expected.dtype).tiny:  # a GPU flushes subnormal numbers to zero
        return 0.0, None
    relative = gap / max(_magnitude(expected), _magnitude(actual), tolerance.scale)
    allowed = tolerance.allowed(expected)
    if relative <= allowed:
        return relative, None
    return relative, f"relative difference {relative:.1e}, where rounding explains {allowed:.0e}"


class Checker:
    """Compares the device's results for one call with NumPy's."""

    def __init__(self, op: Op, plan: OnDevice, inputs: list[Array]) -> None:
        self._tolerance = Tolerance.for_inputs(op, inputs)

    def differences(
        self, expected: Sequence[Any], actual: Sequence[Any]
    ) -> list[tuple[float, str | None]]:
        """Return each result's relative difference, and a description if it is too large."""
        with np.errstate(all="ignore"):
            return [compare(*pair, self._tolerance) for pair in zip(expected, actual, strict=True)]
