"""The one object behind the decorator, the context manager and the command line."""

import contextlib
import copy
import dataclasses
import functools
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any, Literal, Self, TypedDict, TypeVar, Unpack, overload

from ..capture import _core, compiled, user_code  # noqa: F401  `compiled` joins the recorder
from ..capture.accounts import split_by_rows, totals_since
from ..capture.places import Frame
from ..capture.recorder import paused, recorder
from ..capture.tally import Tally
from ..device import host
from ..device.ceilings import with_ceilings
from ..device.discovery import find_gpu, open_gpu
from ..errors import GpuprofError
from ..model import Check, ProfileRecord, Totals
from ..model.merge import add_totals
from ..offload.session import offloading
from ..results.profiles import Profile
from ..watch.session import watching
from . import decorator, regions
from .exit_reports import Destination, ExitReports

Device = Literal["cpu", "gpu"]
Include = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Function = TypeVar("Function", bound=Callable[..., Any])

_SUM = "Sum of all profiles"
_WORTH_A_CEILING_S = 0.1
_NO_START_UP_S = 0.005  # opening the GPU takes far longer, and finding it open far less


@dataclasses.dataclass
class _Span:
    """One thread's stay in a profile. Recursion and nesting only deepen it."""

    began: _core.Accounts
    is_in_sum: bool  # of the profiles that are printed at exit
    is_outermost: bool
    depth: int = 1


class Profiler(Profile):
    """A profile that records while it is entered, or while a function that it decorates runs.

    Every entry adds to the same figures, until `reset`. Make one with `gpuprof.profile`.
    """

    def __init__(
        self,
        *,
        device: Device = "cpu",
        include: Include = (),
        name: str = "",
        sync: bool = True,
        nvtx: bool = False,
        strict: bool = False,
        eager: bool = False,
        skip: int = 0,
        at_exit: Destination = False,
        trace: bool = False,
    ) -> None:
        if device not in ("cpu", "gpu"):
            raise ValueError(f'device must be "cpu" or "gpu", not {device!r}')
        if device == "gpu" and not sync:
            raise ValueError('sync=False is for watching CuPy code: device="gpu" always blocks')
        if strict and device != "gpu":
            raise ValueError('strict=True needs device="gpu"')
        if eager and device != "gpu":
            raise ValueError('eager=True needs device="gpu"')
        if type(skip) is not int or skip < 0:
            raise ValueError(f"skip must be a whole number, 0 or more, not {skip!r}")
        self._calls_to_skip = skip
        self._entered: dict[int, list[Profiler]] = {}  # by thread: this one, or its stand-in
        self._is_off, self._prints_at_exit = False, at_exit is not False
        self._sync, self._nvtx, self._strict, self._eager = sync, nvtx, strict, eager
        self._eager_reason: str | None = None
        names = [include] if isinstance(include, str | os.PathLike) else include
        self._included = {path for each in names for path in _resolve(each)}
        self._device, self._name = device, name
        self._check: Check | None = None
        self._tally, self._totals = Tally(trace), Totals()
        self._blas_threads: int | None = None
        self._spans: dict[int, _Span] = {}
        self._last_record: ProfileRecord | None = None  # until it is entered again
        if self._prints_at_exit:
            _exit_reports().add(self, at_exit)

    def __enter__(self) -> Self:
        if self._is_off:
            return self
        frame = sys._getframe(1)
        self._name = self._name or f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"
        with paused:
            self._included.update(user_code.package_of(frame.f_globals.get("__name__")))
        chosen = self._for_next_call()
        chosen._start()
        self._entered.setdefault(threading.get_ident(), []).append(chosen)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._is_off:
            return
        thread = threading.get_ident()
        thread = thread if thread in self._entered else next(iter(self._entered), thread)
        entered = self._entered.get(thread, [self])
        if len(entered) == 1:
            self._entered.pop(thread, None)
        entered.pop()._stop(_line_of(sys._getframe(1)))

    def _for_next_call(self) -> "Profiler":
        """A skipped call runs under a profile like this one, so that it warms the same things."""
        if self._calls_to_skip <= 0:
            return self
        self._calls_to_skip -= 1
        stand_in = copy.copy(self)
        stand_in._tally, stand_in._spans, stand_in._prints_at_exit = Tally(), {}, False
        return stand_in

    def __call__(self, function: Function) -> Function:
        """Decorate `function`, so that its calls add up in `function.profile`."""
        inner = decorator.underlying(function)
        self._name = self._name or getattr(inner, "__qualname__", None) or repr(inner)
        if self._is_off:
            with contextlib.suppress(AttributeError):
                getattr(function, "__func__", function).profile = self  # type: ignore[union-attr]
            return function
        self._included.update(user_code.package_of(getattr(inner, "__module__", None)))
        code = getattr(inner, "__code__", None) or sys._getframe(1).f_code
        end = Frame(code.co_filename, code.co_firstlineno, None, None, None, code.co_qualname)

        def begin() -> decorator.Steps:
            chosen = self._for_next_call()
            return chosen._start, functools.partial(chosen._stop, end)

        return decorator.wrap(function, self, begin)

    def reset(self) -> None:
        """Forget what has been recorded. A profile that is running goes on."""
        with paused, recorder.lock:
            if self._spans:
                self._tally.begin(recorder.flush().live_bytes)
            self._tally.clear()
            self._totals, self._last_record = Totals(), None
            if span := self._spans.get(threading.get_ident()):
                span.began = _core.read_accounts()

    @property
    def record(self) -> ProfileRecord:
        with paused:
            if record := self._last_record:
                return record
            record = self._record_so_far()
            # Measuring takes a second, once for each machine, and must not disturb a profile.
            may_measure = record.totals.ops_s > _WORTH_A_CEILING_S and not recorder.tallies
            record.environment = with_ceilings(record.environment, may_measure)
            return record

    def _record_so_far(self) -> ProfileRecord:
        with recorder.lock:
            totals = self._totals
            if self._spans:
                recorder.flush()
            if span := self._spans.get(threading.get_ident()):
                totals = add_totals(totals, totals_since(span.began))
            environment = host.environment(self._blas_threads or host.blas_threads())
            record = self._tally.record(self._name, environment, totals)
            record.unseen = [*recorder.unhooked, *watching.unseen]
            self._last_record = None if self._spans or not totals.calls else record
            return record

    def _start(self, is_new_call: bool = True) -> None:
        with paused:
            thread = threading.get_ident()
            start_up = self._open_gpu() if self._device == "gpu" else Totals()
            with recorder.lock:
                if span := self._spans.get(thread):
                    span.depth += 1
                else:
                    started = time.perf_counter()
                    self._enter(is_new_call)
                    start_up.setup_s = time.perf_counter() - started
                start_up.calls = int(is_new_call)
                self._totals, self._last_record = add_totals(self._totals, start_up), None

    def _enter(self, is_new_call: bool) -> None:
        if is_in_sum := self._prints_at_exit:
            everything = _exit_reports().everything
            everything._start(is_new_call and threading.get_ident() not in everything._spans)
        try:
            is_nested = any(tally is not self._tally for tally in recorder.tallies)
            if is_nested and self._name not in ("", _SUM):
                regions.enter(self, self._name, is_new_call)
            if not self._spans:
                self._attach()
        except BaseException:
            regions.leave(self)
            if is_in_sum:
                _exit_reports().everything._stop(None)
            raise
        self._tally.follow_thread(regions.current_path())
        stack = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
        self._tally.entered_from.update(map(_line_of, stack[: _core.CALLER_DEPTH]))
        if is_outermost := not regions.current_path():
            files = ((frame, frame.f_code.co_filename) for frame in stack)
            users = (f for f, file in files if user_code.code_kind(file, ()) == _core.USER_CODE)
            _core.set_base_frame(next(users, None))
        unsampled_s, self._tally.unsampled_s = self._tally.unsampled_s, 0.0
        _core.start_sampling(unsampled_s)
        self._spans[threading.get_ident()] = _Span(_core.read_accounts(), is_in_sum, is_outermost)

    def _open_gpu(self) -> Totals:
        """Not under the recorder's lock: it imports, and so may the lock's holder."""
        started = time.perf_counter()
        gpu = find_gpu()
        from ..offload import dispatcher, guarding  # noqa: F401

        self._eager_reason = guarding.why_eager(gpu, self._eager)
        open_gpu()  # after the self-test, whose process may need the card to itself
        seconds = time.perf_counter() - started
        if seconds < _NO_START_UP_S:
            return Totals()
        _core.charge(_core.COMPILE, seconds)  # for the profiles around this one
        return Totals(wall_s=seconds, compile_s=seconds)

    def _attach(self) -> None:
        recorder.attach(self._tally, self._included)
        if self._device == "gpu":
            try:
                offloading.acquire(self._check, self._strict, self._eager_reason)
            except BaseException:
                recorder.detach(self._tally)
                raise
        watching.overlapping_users += not self._sync
        watching.nvtx_users += self._nvtx

    def _stop(self, end: Frame | None) -> None:
        """`end` is None for a script, whose results nobody is waiting for."""
        with paused, recorder.lock:
            if not self._spans:
                raise GpuprofError("this profile is not running")
            # A generator that holds a `with` block open may be finished by another thread.
            same_thread = threading.get_ident() in self._spans
            thread = threading.get_ident() if same_thread else next(iter(self._spans))
            span = self._spans[thread]
            span.depth -= 1
            if span.depth:
                return
            del self._spans[thread]
            try:
                if self._device == "gpu" and not self._spans:
                    offloading.bring_home(end)
                if not self._spans:
                    watching.settle(is_end=not self._sync)
            finally:
                self._totals = add_totals(self._totals, totals_since(span.began, same_thread))
                self._tally.unsampled_s += _core.stop_sampling(thread)
                started = time.perf_counter()
                self._leave(span)
                self._totals.setup_s += time.perf_counter() - started

    def _finish(self) -> None:
        """Stop a whole process's profile, from any thread, if it still runs."""
        if not self._spans:
            return
        is_own_thread = threading.get_ident() in self._spans
        self._stop(end=None)
        if not is_own_thread:
            split_by_rows(self._totals, self._record_so_far().applies)
            self._last_record = None

    def _leave(self, span: _Span) -> None:
        try:
            if not self._spans:
                self._detach()
        finally:
            regions.leave(self)
            if span.is_outermost:
                _core.set_base_frame(None)
            if span.is_in_sum:
                _exit_reports().everything._stop(None)

    def _detach(self) -> None:
        try:
            if self._device == "gpu":
                offloading.release(self._strict)
        finally:
            try:
                recorder.detach(self._tally)
            finally:
                watching.overlapping_users -= not self._sync
                watching.nvtx_users -= self._nvtx
        self._blas_threads = host.blas_threads()


@functools.cache
def _exit_reports() -> ExitReports[Profiler]:
    return ExitReports(Profiler(name=_SUM))


def _line_of(frame: FrameType) -> Frame:
    code = frame.f_code
    return Frame(code.co_filename, frame.f_lineno or 0, None, None, None, code.co_qualname)


def _resolve(name: str | os.PathLike[str]) -> list[str]:
    try:
        return user_code.resolve(name)
    except LookupError as error:
        raise GpuprofError(str(error)) from None


class Options(TypedDict, total=False):
    device: Device
    include: Include
    name: str
    sync: bool
    nvtx: bool
    strict: bool
    eager: bool
    skip: int
    at_exit: Destination
    trace: bool


@overload
def profile(function: Function, /, **options: Unpack[Options]) -> Function: ...
@overload
def profile(**options: Unpack[Options]) -> Profiler: ...
def profile(function: Function | None = None, /, **options: Unpack[Options]) -> Function | Profiler:
    """Profile a block or a function.

        with gpuprof.profile() as p:
            work()
        print(p)

        @gpuprof.profile(device="gpu")
        def step(x): ...
        print(step.profile)

    Args:
        device: "cpu" watches ops where the code puts them. "gpu" sends NumPy's ops to the GPU,
            and raises NoGpuError if there is none.
        include: installed packages, modules or paths to treat as your own code.
        name: the report's title.
        sync: wait for each CuPy or Numba op. False keeps their overlap, and shows where the
            GPU idles.
        nvtx: mark each of those ops with an NVTX range, for Nsight.
        strict: with device="gpu", raise FallbackError where an op would be left to NumPy.
        eager: with device="gpu", copy every result back at once, and protect no pages.
        skip: leave out so many first calls, or entries into the block.
        at_exit: report when the program ends: True to print, or a path or a stream. Several
            printed profiles are followed by their sum.
        trace: also keep a timeline of the first 200,000 calls, to be saved as `.trace.json`.

    With GPUPROF=0 in the environment nothing is recorded, and a decorated function stays as it is.
    """
    profiler = Profiler(**options)
    profiler._is_off = regions.is_switched_off()
    return profiler if function is None else profiler(function)
