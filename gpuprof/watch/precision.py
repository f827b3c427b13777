"""Notes which calls of a GPU op ran in double precision. The C core does the same for NumPy's."""

from typing import Any

import numpy as np

from ..capture.figures import Figures, Shapes
from .hook_points import Launch

# These are pairs of a dtype's kind and its item size.
_SINGLE = {("f", 2), ("f", 4), ("c", 8)}
_DOUBLE = {("f", 8), ("c", 16)}


def note_call(figures: Figures, launch: Launch, inputs: Shapes, results: list[Any]) -> bool:
    """Return whether the call read or returned an array in double precision."""
    dtypes = [shape[:2] for shape in inputs]
    returns_double = bool(results) and (results[0].dtype.kind, results[0].dtype.itemsize) in _DOUBLE
    if returns_double and figures.widening is None and not _SINGLE.isdisjoint(dtypes):
        figures.widening = inputs, *_widening_scalar(launch)
    is_double = returns_double or not _DOUBLE.isdisjoint(dtypes)
    figures.double_calls += is_double
    return is_double


def _widening_scalar(launch: Launch) -> tuple[str | None, int]:
    """Return the kind and the position of a NumPy scalar that makes single precision double."""
    for position, value in enumerate(launch.operands[launch.is_method :]):
        if isinstance(value, np.float64 | np.complex128):
            return value.dtype.name, position
        if isinstance(value, np.integer) and value.itemsize >= 4:
            return "integer", position
    return None, 0
