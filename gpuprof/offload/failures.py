"""Works out whose fault it is when an op fails on its way to the device."""

import traceback
from typing import Any, Literal

import numpy as np

from ..device.cuda_errors import is_cuda_error, is_out_of_memory
from ..device.discovery import summarise
from ..util.interruptions import raise_if_the_programs
from . import _memory
from .plan import SCALAR_TYPES, Call, Decline, NumpyRaises

# A "limit" is one of the device, of CuPy or of the op table.
Fault = Literal["program", "limit", "gpuprof"]

DEVICE_IS_FULL = "the device is full"
_GPU_LIBRARIES = ("cupy", "cupyx", "cupy_backends", "numba", "cuda")
_INERT_TYPES = {*SCALAR_TYPES, type(None), type(...), str, slice, range, type}
_ERRORS_OF_WRONG_CALLS = (TypeError, ValueError, IndexError, ArithmeticError, Warning)


def explain(error: Exception, call: Call) -> tuple[str, Fault]:
    """Return the reason that the report gives for the fallback, and whose fault it is."""
    if isinstance(error, Decline):
        return str(error), "program" if isinstance(error, NumpyRaises) else "limit"
    if is_out_of_memory(error) or is_cuda_error(error) or isinstance(error, _memory.DataLost):
        return reason_for_device_error(error), "limit"
    what = f"{type(error).__name__}: {summarise(error)}"
    if isinstance(error, np.linalg.LinAlgError) or _does_numpy_refuse(call, error):
        return f"NumPy raises {type(error).__name__}", "program"
    if isinstance(error, MemoryError | RecursionError | ImportError) or _is_from_a_library(error):
        return f"it fails on the device ({what})", "limit"
    return f"gpuprof has a bug ({what})", "gpuprof"


def reason_for_device_error(error: Exception) -> str:
    return DEVICE_IS_FULL if is_out_of_memory(error) else f"CUDA failed ({summarise(error)})"


def _is_from_a_library(error: Exception) -> bool:
    *_, (innermost, _) = traceback.walk_tb(error.__traceback__)
    return str(innermost.f_globals.get("__name__")).partition(".")[0] in _GPU_LIBRARIES


def _does_numpy_refuse(call: Call, error: Exception) -> bool:
    """Planning asks NumPy about indices and dtypes, so a wrong call can fail in our code first.

    The type of an error does not tell that from a bug of ours, so NumPy tries the call on copies.
    """
    if not isinstance(error, _ERRORS_OF_WRONG_CALLS):
        return False
    called = call.args[: len(call.args) - len(call.operands)]
    try:
        operands, values = _copied((call.operands, tuple(call.kwargs.values())))
        with np.errstate(all="ignore"):
            call.function(*called, *operands, **dict(zip(call.kwargs, values, strict=True)))
    except Exception as refusal:  # noqa: BLE001  A call that cannot be tried counts as wrong too.
        raise_if_the_programs(refusal)
        return True
    return False


def _copied(value: Any) -> Any:
    """Raise Decline for anything that could run the program's own code."""
    kind = type(value)
    if kind in (tuple, list):
        return kind(map(_copied, value))
    if kind is np.ndarray and not value.dtype.hasobject:
        return value.copy("K")
    if kind in _INERT_TYPES or isinstance(value, np.dtype):
        return value
    raise Decline(f"an operand is of type {kind.__name__}")
