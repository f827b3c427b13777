"""Adapters for ops whose answer in CuPy depends on the order of its threads, or on a NaN's bits.

On a GPU, CuPy gives many of these ops to CUB or Thrust and keeps its own kernels for the rest. Each
adapter relies only on what all of those promise, and none of them waits for the device.
"""

from typing import Any

import cupy
import numpy as np

_SEARCH_THREADS = 2**14  # enough to keep a GPU busy, and few enough to cost little with no NaN

# `searchers` threads share each line. They stop at once unless the element that won is NaN. They
# may see one another's updates of `places`, which is harmless: each update points at a NaN too.
_move_to_first_nan = cupy.ElementwiseKernel(
    "raw T lines, int64 length, int64 searchers",
    "raw int64 places",
    """
    const long long line = i / searchers, start = line * length, winner = places[line];
    if (isnan(lines[start + winner])) {
        for (long long k = i % searchers; k < winner; k += searchers) {
            if (isnan(lines[start + k])) {
                atomicMin(&places[line], k);
                break;
            }
        }
    }
    """,
    "gpuprof_first_nan",
)

_copy_replacing_nan = cupy.ElementwiseKernel(
    "T x, T replacement", "T y", "y = isnan(x) ? replacement : x", "gpuprof_replace_nan"
)


def place_of_extreme(name: str, array: Any, axis: int | None = None, keepdims: bool = False) -> Any:
    """Do `argmax`, `argmin` or one of their variants that skip NaN.

    CuPy gives a tie between numbers to the first of them, as NumPy does, but a tie between NaNs to
    any of them. So a second kernel looks for an earlier NaN, in the lines where a NaN has won.
    """
    # CUB reads in memory order, and CuPy makes up for that in several ways. A vector needs none.
    lines = array.ravel() if axis is None else cupy.moveaxis(array, axis, -1)
    if axis is None:
        places = getattr(cupy, name)(lines).reshape((1,) * array.ndim if keepdims else ())
    else:
        places = getattr(cupy, name)(array, axis=axis, keepdims=keepdims)
    if array.dtype.kind == "f" and not name.startswith("nan"):
        length = lines.shape[-1]
        searchers = max(min(length, _SEARCH_THREADS // places.size), 1)
        _move_to_first_nan(lines, length, searchers, places, size=places.size * searchers)
    return places


def sort(name: str, array: Any, axis: int | None = -1) -> Any:
    """Sort with every NaN last.

    Thrust sorts a vector of floats by their bits, so a NaN whose sign bit is set comes first, and
    0 / 0 gives such a NaN on x86. The copy that any sort starts with clears that bit here.
    """
    if array.dtype.kind != "f":
        return cupy.sort(array, axis)
    result = cupy.empty(array.shape, array.dtype)
    _copy_replacing_nan(array, array.dtype.type(np.nan), result)
    if axis is None:
        result, axis = result.ravel(), -1
    result.sort(axis)
    return result


def sum_or_product(name: str, array: Any, **options: Any) -> Any:
    """Do `sum`, `prod`, or the `reduce` method of `add` or `multiply`.

    CUB keeps the partial results of float16 in float16, where the order of the threads decides
    which of them overflow. NumPy, and CuPy's own kernel, keep them in float32.
    """
    if name.endswith(".reduce"):
        options.setdefault("axis", 0)
    reduce = array.sum if name in ("sum", "add.reduce") else array.prod
    dtype = options.get("dtype")
    if array.dtype == np.float16 and (dtype is None or np.dtype(dtype) == np.float16):
        return reduce(**options | {"dtype": np.float32}).astype(np.float16)
    return reduce(**options)
