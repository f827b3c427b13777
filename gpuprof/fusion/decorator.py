"""`@gpuprof.fuse`: picks the kernel for each call, and makes it one row of a profile."""

import contextlib
import functools
import time
import warnings
from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from ..capture import _core
from ..capture.recorder import paused, recorder
from ..capture.targets import Target
from ..device import machine_notes
from ..ops import Op, Recipe
from ..util.interruptions import reraise_interruption
from ..util.own_errors import report_own_error
from ..watch import hook_points

if TYPE_CHECKING:  # These import NumPy, so they are loaded at the first call.
    from ..kernels.fusion.plan import Plan
    from .expression import Expression
    from .tracing import TracedFunction

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_MAX_TRACES, _MAX_PLANS, _ATTEMPTS_TO_TRACE = 32, 1024, 3


class FuseWarning(RuntimeWarning):
    """A function under `@gpuprof.fuse` ran as it is written. The message says why."""


def fuse(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Run an elementwise expression, and any closing reduction, as one kernel with no temporaries.

        @gpuprof.fuse
        def distance(x, y):
            return ((x - y) ** 2).sum(axis=1)

    NumPy arrays get a threaded CPU kernel; CuPy arrays, and `profile(device="gpu")`, a CUDA one.
    A function that cannot be fused runs as it is written, with one FuseWarning for each reason.
    """
    if not callable(function):
        raise TypeError(f"fuse takes a function, not {type(function).__name__}")
    variants: list[_Variant] = []
    warned: set[str] = set()

    @functools.wraps(function)
    def fused(*args: Any, **kwargs: Any) -> Any:  # the tracer knows it by its qualified name
        for variant in variants:
            if found := variant.prologue(function, args, kwargs):
                break
        else:
            variant, found = _add_variant(variants, function, args, kwargs)
        operands, key = found
        call: Any = variant.calls.get(key) or variant.add_call(key, operands)
        if type(call) is _Refusal:
            reason = call.warning
        elif variant.asks_for_errors():
            reason = "np.errstate asks for floating-point errors, which a kernel does not report"
        else:
            try:
                return call.run(call, operands)
            except _Refusal as refusal:
                reason = refusal.warning
        # The warning comes afterwards, so that a wrong call gets only its own error.
        result = function(*args, **kwargs)
        if variant.awaits_plain_call:
            variant.awaits_plain_call = False
            variants.append(variant)
        if reason and reason not in warned:
            warned.add(reason)
            name = getattr(function, "__name__", type(function).__name__)
            warnings.warn(f"gpuprof cannot fuse {name}: {reason}", FuseWarning, stacklevel=2)
        return result

    return fused


class _Refusal(Exception):
    """The function must run as it is written. The reason is None if that loses nothing."""

    def __init__(self, reason: str | None, is_reported: bool = False) -> None:
        self.reason, self.is_reported = reason, is_reported
        self.warning = None if is_reported else reason


@contextlib.contextmanager
def _compiling() -> Iterator[None]:
    with paused:
        started = time.perf_counter()
        try:
            yield
        finally:
            _core.charge(_core.COMPILE, time.perf_counter() - started)


def _refusal_for(error: Exception) -> _Refusal:
    """Turn an error in planning or compiling into a refusal, or raise it if it is not ours."""
    from ..kernels.fusion.plan import CannotFuse

    reraise_interruption(error)
    if isinstance(error, MemoryError) or type(error).__module__.startswith("cupy"):
        raise error
    if isinstance(error, CannotFuse):
        return _Refusal(str(error))
    summary = str(error).strip().partition("\n")[0]
    if isinstance(error, ImportError):
        return _Refusal(f"Numba cannot be imported ({summary})")
    report_own_error(error, "a function under @fuse runs as it is written")
    return _Refusal(f"gpuprof has a bug ({type(error).__name__}: {summary})", is_reported=True)


class _Variant:
    """One trace of a function, and what to do for each set of dtypes, shapes and strides."""

    def __init__(self, trace: "TracedFunction") -> None:
        from ..kernels.error_state import asks_for_errors
        from .planner import Planner

        self.prologue = (
            _kept_out_of_profile(trace.prologue) if trace.calls_numpy else trace.prologue
        )
        self.asks_for_errors = asks_for_errors
        self.calls: dict[Hashable, Any] = {}
        # A failed trace may be the fault of one call, so it is kept only if the plain call works.
        self.awaits_plain_call = False
        if trace.expression:
            self._expression, self._planner = trace.expression, Planner(trace.expression)
            op_class = "Reduce" if trace.expression.reduction else "Elemwise"
            self._op = Op(f"fused {trace.expression.text}", op_class, Recipe.FUSED)
        else:
            self.calls[()] = _Refusal(trace.refusal)

    def add_call(self, key: Hashable, operands: tuple[Any, ...]) -> "FusedCall | _Refusal":
        call: FusedCall | _Refusal
        with _compiling():
            try:
                plan = self._planner.plan(operands)
                call = FusedCall(self._op, self._expression, plan) if plan else _Refusal(None)
            except Exception as error:  # noqa: BLE001
                call = _refusal_for(error)
        if len(self.calls) >= _MAX_PLANS:
            self.calls.clear()
        self.calls[key] = call
        return call


def _kept_out_of_profile(prologue: Callable[..., Any]) -> Callable[..., Any]:
    """Keep the views and scalar ufuncs that a prologue makes out of the profile."""

    def paused_prologue(function: Any, args: Any, kwargs: Any) -> Any:
        with paused:
            return prologue(function, args, kwargs)

    return paused_prologue


def _add_variant(
    variants: list[_Variant], function: Any, args: Any, kwargs: Any
) -> tuple[_Variant, Any]:
    """Trace the function. Return the new variant, and what its prologue finds in this call."""
    with _compiling():
        from . import tracing

        _hook_kernel_calls()

        def refusing(refusal: _Refusal) -> tuple[_Variant, Any]:
            found = (), ()  # There are no operands, and the key is empty.
            failed = tracing.TracedFunction(lambda *_: found, False, None, refusal.warning)
            return _Variant(failed), found

        if len(variants) >= _MAX_TRACES:
            reason = f"it has been traced for {_MAX_TRACES} kinds of call already"
            variant, found = refusing(_Refusal(reason))
        else:
            # A new trace fails its own checks if another thread changes what it has read.
            for _ in range(_ATTEMPTS_TO_TRACE):
                try:
                    variant = _Variant(tracing.trace(function, args, kwargs))
                except Exception as error:  # noqa: BLE001
                    return refusing(_refusal_for(error))
                if found := variant.prologue(function, args, kwargs):
                    break
            else:
                return refusing(_Refusal("what it reads kept changing while it was traced"))
        if variant.calls:
            variant.awaits_plain_call = True
        else:  # It goes ahead of the failed ones, which check only what was read before failing.
            variants.insert(0, variant)
        return variant, found


class FusedCall:
    """An expression on operands of given dtypes, shapes and strides. A profile hooks `run`."""

    __slots__ = ("_kernels", "_on_cpu", "_on_gpu", "expression", "op", "plan", "run")

    def __init__(self, op: Op, expression: "Expression", plan: "Plan") -> None:
        self.op, self.expression, self.plan = op, expression, plan
        self.run = _run_on_gpu if plan.is_on_device else _run_on_cpu
        self._on_cpu: Callable[..., Any] | None = None
        self._on_gpu: Callable[..., Any] | None = None
        self._kernels: dict[str, Callable[..., Any] | _Refusal] = {}  # by back end

    def kernel(self, back_end: str) -> Callable[..., Any]:
        """Return a function of the list of operands. Raises _Refusal."""
        if back_end not in self._kernels:
            try:
                self._kernels[back_end] = _prepare(back_end, self.plan)
            except Exception as error:  # noqa: BLE001
                self._kernels[back_end] = _refusal_for(error)
        kernel = self._kernels[back_end]
        if isinstance(kernel, _Refusal):  # Raising one object again would lengthen its traceback.
            raise _Refusal(kernel.reason, kernel.is_reported)
        return kernel

    def for_offload(self) -> Callable[..., Any] | str | None:
        """Return the GPU's kernel, which compiles at its first call, or why there is none."""
        if "offload" not in self._kernels:
            with _compiling(), contextlib.suppress(_Refusal):
                self.kernel("offload")
        kernel = self._kernels["offload"]
        return kernel.reason if isinstance(kernel, _Refusal) else kernel


def _prepare(back_end: str, plan: "Plan") -> Callable[..., Any]:
    folder = machine_notes.folder() / "fuse"
    if back_end == "cpu":
        from ..kernels.fusion import cpu

        return cpu.prepare(plan, folder)
    from ..kernels.compiling import CannotCompile
    from ..kernels.fusion.gpu import FusedKernel
    from ..kernels.fusion.plan import CannotFuse

    kernel = FusedKernel(plan, folder)
    if back_end == "gpu":  # Offload compiles later, once it has selected its device.
        try:
            kernel.load()
        except CannotCompile as error:
            raise CannotFuse(str(error)) from None
    return kernel


def _run_on_cpu(call: FusedCall, operands: tuple[Any, ...]) -> Any:
    if call._on_cpu is None:
        with _compiling():
            call._on_cpu = call.kernel("cpu")
    return call._on_cpu(operands)


def _run_on_gpu(call: FusedCall, operands: tuple[Any, ...]) -> Any:
    if call._on_gpu is None:
        call._on_gpu = _prepare_for_gpu(call)
    try:
        return call._on_gpu(operands)
    except Exception as error:  # noqa: BLE001
        raise _refusal_for(error) from None


def _prepare_for_gpu(call: FusedCall) -> Callable[..., Any]:
    """It is a function of its own so that a profile can hook it, and count it as compiling."""
    return call.kernel("gpu")


def _op_of(call: FusedCall) -> Op:
    return call.op


def _launch_of(args: tuple[Any, ...], kwargs: object) -> hook_points.Launch:
    return hook_points.Launch(args[1], implementation="numba")


@functools.cache
def _hook_kernel_calls() -> None:
    """Make each kernel's call one op of any profile, also of one that is running already."""
    on_cpu = Target("fused", _run_on_cpu, describe=_op_of)
    on_gpu = Target("fused", _launch_of, "op", _op_of)
    with recorder.lock:
        _core.add_hook(_run_on_cpu, "", on_cpu, _core.SELF_IS_OP)
        _core.add_hook(_run_on_gpu, "", on_gpu, _core.ON_DEVICE | _core.SELF_IS_OP)
        _core.add_hook(_prepare_for_gpu, "", hook_points.COMPILING, _core.ON_DEVICE | _core.IS_STEP)
        if recorder.tallies:
            recorder.install()
