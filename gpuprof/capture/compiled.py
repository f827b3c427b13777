"""Makes ops of compiled code that bypasses NumPy: SciPy's kernels, and Numba's CPU functions."""

import functools
import sys
import threading
import time
import types
from collections.abc import Callable, Iterator
from typing import Any

from ..ops import Op, Recipe
from . import _core, scipy_functions
from .recorder import is_imported, namespace_of, recorder
from .targets import HookPoint, Target

_PRODUCTS = ("gemm", "gemv", "symm", "symv", "hemm", "syrk", "herk", "trmm", "ger", "dot", "dotu")
_NOT_KERNELS = ("good_size", "prev_good_size", "expandptr", "test_throw_error")


def _functions(prefix: str, op_class: str, module: str) -> Iterator[HookPoint]:
    for name, function in namespace_of(module).items():
        if type(function) is types.BuiltinFunctionType and name not in _NOT_KERNELS:
            op = Op(f"{prefix}.{name.strip('_').removesuffix('_wrap')}", op_class)
            yield HookPoint(function, "", Target(op.name, function, describe=lambda _, op=op: op))  # type: ignore[misc]


def _fortran(prefix: str, module: str) -> Iterator[HookPoint]:
    """Hook the type of an f2py module's routines. Each such module has its own."""

    def describe(routine: Any) -> Op:
        name = str(getattr(routine, "__name__", "routine")).removeprefix("function ")
        return Op(f"{prefix}.{name}", "MatMul" if name[1:] in _PRODUCTS else "Linalg")

    for kind in {type(each) for each in namespace_of(module).values()}:
        if kind.__name__ == "fortran":
            target = Target(prefix, kind.__call__, describe=describe)
            yield HookPoint(kind, "tp_call", target, _core.SELF_IS_OP)


def _superlu(module: str) -> Iterator[HookPoint]:
    yield from _functions("superlu", "Sparse", module)
    if solve := vars(namespace_of(module).get("SuperLU", object)).get("solve"):
        target = Target("solve", solve, describe=lambda _: Op("superlu.solve", "Sparse"))
        yield HookPoint(solve, "", target)


def _numba(class_name: str, module: str) -> Iterator[HookPoint]:
    def describe(function: Any) -> Op:
        return Op(str(getattr(function, "__name__", "numba")), "Kernel", Recipe.HOST)

    if kind := namespace_of(module).get(class_name):
        target = Target("numba", kind.__call__, describe=describe)
        yield HookPoint(kind, "tp_call", target, _core.SELF_IS_OP)


def _kernels(prefix: str, op_class: str) -> Callable[[str], Iterator[HookPoint]]:
    return functools.partial(_functions, prefix, op_class)


# These modules are private. The time of one that has moved lands on its caller's line instead.
_HOOK_POINTS: dict[str, Callable[[str], Iterator[HookPoint]]] = {
    "scipy.linalg._fblas": functools.partial(_fortran, "blas"),
    "scipy.linalg._fblas_64": functools.partial(_fortran, "blas"),
    "scipy.linalg._flapack": functools.partial(_fortran, "lapack"),
    "scipy.linalg._flapack_64": functools.partial(_fortran, "lapack"),
    "scipy.linalg._batched_linalg": _kernels("lapack", "Linalg"),
    "scipy.linalg._internal_matfuncs": _kernels("scipy.linalg", "Linalg"),
    "scipy.sparse._sparsetools": _kernels("sparse", "Sparse"),
    "scipy.sparse.linalg._dsolve._superlu": _superlu,
    "scipy.sparse.linalg._eigen.arpack._arpack": functools.partial(_fortran, "arpack"),
    "scipy.sparse.linalg._eigen.arpack._arpacklib": _kernels("arpack", "Linalg"),
    "scipy.fft._pocketfft.pypocketfft": _kernels("scipy.fft", "FFT"),
    "scipy.fft._duccfft.pyduccfft": _kernels("scipy.fft", "FFT"),
    "scipy.ndimage._nd_image": _kernels("ndimage", "Filter"),
    "scipy.signal._sigtools": _kernels("signal", "Filter"),
    "numba._dispatcher": functools.partial(_numba, "Dispatcher"),
    "gpuprof.quick_numba.functions": functools.partial(_numba, "CompiledFunction"),
    **scipy_functions.HOOK_POINTS,
}
_EVENTS = "numba.core.event"
_COMPILING = "numba:compiler_lock"  # which also covers loading from Numba's cache
_SAVED_CODE = "gpuprof.quick_numba.saved_code"


class _Compiling(threading.local):
    depth = 0
    started: float | None = None  # None if the time goes to another account already


class CompiledCode:
    """The recorder's `LibraryHooks` for SciPy and Numba. The recorder's lock guards it."""

    def __init__(self) -> None:
        self._waiting = dict(_HOOK_POINTS)
        self._thread = _Compiling()
        self._threads_compiling = 0
        self._listener: Any = None
        self._usual_linked: Any = None
        self._is_running = False

    def start(self) -> None:
        self._is_running = True
        self.hook_imported_modules()

    def stop(self) -> None:
        self._is_running = False
        if self._usual_linked:
            namespace_of(_SAVED_CODE)["linked"], self._usual_linked = self._usual_linked, None
        # A thread that is compiling stays paused until the listener hears that it has finished.
        if self._listener and not self._threads_compiling:
            sys.modules[_EVENTS].unregister(_COMPILING, self._listener)
            self._listener = None

    def wants(self, module: str) -> bool:
        return module in self._waiting or module in (_EVENTS, _SAVED_CODE)

    def take_use(self) -> None:
        return None

    def hook_imported_modules(self) -> None:
        if ready := [name for name in self._waiting if name in sys.modules and is_imported(name)]:
            for name in ready:
                for point in self._waiting.pop(name)(name):
                    try:
                        _core.add_hook(*point)
                    except TypeError as reason:
                        recorder.unhooked.append(f"{point.target.name} ({reason})")
            recorder.install()
        if not self._listener and is_imported(_EVENTS):
            methods = {"on_start": self._begin_compiling, "on_end": self._end_compiling}
            self._listener = type("Listener", (sys.modules[_EVENTS].Listener,), methods)()
            sys.modules[_EVENTS].register(_COMPILING, self._listener)
        if not self._usual_linked and is_imported(_SAVED_CODE):
            self._usual_linked = namespace_of(_SAVED_CODE)["linked"]
            namespace_of(_SAVED_CODE)["linked"] = functools.partial(self._link, self._usual_linked)

    def _link(self, linked: Callable[..., Any], *args: Any) -> Any:
        """Count the linking of saved code as compiling, like a load from Numba's cache."""
        self._begin_compiling(None)
        try:
            return linked(*args)
        finally:
            self._end_compiling(None)

    def _begin_compiling(self, event: object) -> None:
        thread = self._thread
        thread.depth += 1
        if thread.depth == 1 and self._is_running and _core.is_on_the_host():
            _core.pause()
            thread.started = time.perf_counter()
            self._threads_compiling += 1

    def _end_compiling(self, event: object) -> None:
        thread = self._thread
        thread.depth = max(thread.depth - 1, 0)
        if not thread.depth and thread.started is not None:
            _core.charge(_core.COMPILE, time.perf_counter() - thread.started)
            thread.started = None
            self._threads_compiling -= 1
            _core.resume()


compiled_code = CompiledCode()
