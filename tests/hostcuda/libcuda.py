"""Loads libcuda.cpp under the driver's name, and enters its copies in the ledger."""

import ctypes

from . import build, ledger, real_compilers
from .config import PACKAGE, native_bandwidth

_FLAGS = ["-std=c++17", "-O2", "-shared", "-fPIC", "-pthread", "-Wl,-soname,libcuda.so.1"]
_source = (PACKAGE / "libcuda.cpp").read_text()
if real_compilers.FOR_NUMBA:
    _source += (PACKAGE / "null_driver.cpp").read_text()
library = ctypes.PyDLL(build.cached("libcuda.cpp.so", _source, _FLAGS))
library.hc_use_bandwidth(ctypes.byref(native_bandwidth))


class _Copy(ctypes.Structure):
    _fields_ = (("start", ctypes.c_double), ("end", ctypes.c_double), ("size", ctypes.c_size_t))


def log_copies() -> None:
    copy = _Copy()
    while library.hc_take_copy(ctypes.byref(copy)):
        op = ledger.Op("dtoh", "cuMemcpyDtoHAsync", copy.size)
        op.submitted, op.span[:] = copy.start, (copy.start, copy.end)
        ledger.log(op)
