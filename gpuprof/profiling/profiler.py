"""`gpuprof.profile`: the context manager and the decorator."""

import contextlib
import dataclasses
import functools
import os
import sys
import threading
from typing import Self, TypedDict, Unpack, overload

from ..capture import user_code
from ..capture.places import Frame, line_of
from ..capture.recorder import paused
from ..errors import GpuprofError
from ..model import ProfileRecord
from ..results.profiles import Profile
from . import decorator, regions
from .decorator import Function
from .exit_reports import ExitDestination, exit_reports
from .measurement import Measurement
from .settings import Device, Include, Settings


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
        at_exit: ExitDestination = False,
        trace: bool = False,
    ) -> None:
        settings = Settings.among(locals())
        if type(skip) is not int or skip < 0:
            raise ValueError(f"skip must be a whole number, 0 or more, not {skip!r}")
        self.measurement = Measurement(settings, name)  # for the rest of gpuprof, not for users
        self._calls_to_skip = skip
        self._entered: dict[int, list[Measurement]] = {}  # by thread, innermost last
        self._is_off = False
        if at_exit is not False:
            exit_reports().add(self.measurement, at_exit)

    @property
    def record(self) -> ProfileRecord:
        return self.measurement.record()

    def reset(self) -> None:
        """Forget what has been recorded. A profile that is running goes on."""
        self.measurement.reset()

    def __enter__(self) -> Self:
        if self._is_off:
            return self
        frame, own = sys._getframe(1), self.measurement
        own.name = own.name or f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"
        with paused:
            own.included.update(user_code.package_of(frame.f_globals.get("__name__")))
        chosen = self._for_next_call()
        chosen.start()
        self._entered.setdefault(threading.get_ident(), []).append(chosen)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._is_off:
            return
        if not self._entered:
            raise GpuprofError("this profile is not running")
        thread = threading.get_ident()
        if thread not in self._entered:  # This thread finishes a generator that another began.
            thread = next(iter(self._entered))
        entered = self._entered[thread]
        if len(entered) == 1:
            del self._entered[thread]
        entered.pop().stop(line_of(sys._getframe(1)))

    def __call__(self, function: Function) -> Function:
        """Decorate `function`, so that its calls add up in `function.profile`."""
        inner, own = decorator.underlying(function), self.measurement
        own.name = own.name or getattr(inner, "__qualname__", None) or repr(inner)
        if self._is_off:
            with contextlib.suppress(AttributeError):
                getattr(function, "__func__", function).profile = self  # type: ignore[union-attr]
            return function
        own.included.update(user_code.package_of(getattr(inner, "__module__", None)))
        code = getattr(inner, "__code__", None) or sys._getframe(1).f_code
        end = Frame(code.co_filename, code.co_firstlineno, None, None, None, code.co_qualname)

        def begin() -> decorator.StartAndStop:
            chosen = self._for_next_call()
            return chosen.start, functools.partial(chosen.stop, end)

        return decorator.wrap(function, self, begin)

    def _for_next_call(self) -> Measurement:
        """A skipped call is measured too, so that it warms the same caches, and then discarded."""
        own = self.measurement
        if self._calls_to_skip <= 0:
            return own
        self._calls_to_skip -= 1
        discarded = Measurement(
            dataclasses.replace(own.settings, include=(), trace=False), own.name
        )
        discarded.included = own.included
        return discarded


class ProfileKeywords(TypedDict, total=False):
    """The keywords of `Profiler`, for editors and type checkers."""

    device: Device
    include: Include
    name: str
    sync: bool
    nvtx: bool
    strict: bool
    eager: bool
    skip: int
    at_exit: ExitDestination
    trace: bool


@overload
def profile(function: Function, /, **options: Unpack[ProfileKeywords]) -> Function: ...
@overload
def profile(**options: Unpack[ProfileKeywords]) -> Profiler: ...
def profile(
    function: Function | None = None, /, **options: Unpack[ProfileKeywords]
) -> Function | Profiler:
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
        skip: leave out this many first calls, or entries into the block.
        at_exit: report when the program ends: True to print, or a path or a stream. Several
            printed profiles are followed by their sum.
        trace: also keep a timeline of the first 200,000 calls, to be saved as `.trace.json`.

    With GPUPROF=0 in the environment nothing is recorded, and a decorated function stays as it is.
    """
    profiler = Profiler(**options)
    profiler._is_off = regions.is_switched_off()
    return profiler if function is None else profiler(function)
