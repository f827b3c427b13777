"""Takes each hooked call of a GPU library, and decides how it is timed."""

import os
import threading
import time
from typing import TYPE_CHECKING, Any

import cupy
from cupy.cuda import runtime

from ..capture import _core
from ..capture.sites import SiteDirectory
from ..capture.tally import DeviceUse
from ..capture.targets import Target
from ..device import events
from ..device.discovery import summarise
from ..ops import Op, Recipe
from ..util.interruptions import raise_if_the_programs
from . import memory, steps
from .calls import Call, DeviceCall, SimulatedCall, TransferCall
from .clocks import Timeline
from .hook_points import NUMBA_COPIES, Launch
from .rows import Row, Rows, arrays_in, is_device_array

if TYPE_CHECKING:
    from .session import Watching

_MOVES_DATA = {"get", "set", "asnumpy", "bool", "float", "int", "complex", "format", "pickle"}
_MAY_UPLOAD = {"array", "asarray", "asanyarray", "ascontiguousarray", "asfortranarray"}
_INVALID_HANDLE = 400  # an event of ours, on a stream of another device
_TIMED = (Call, steps.Step)
_STEPS = {
    "free": steps.Wait,
    "wait": steps.Wait,
    "compile": steps.Compilation,
    "allocate": steps.Allocation,
    "switch": steps.DeviceSwitch,
}

# These outlive a profile, as the kernels and handles that they stand for do.
_warm: set[Any] = set()
_MAX_WARM = 100_000
_first_process: list[int] = []  # CUDA does not survive a fork


class _InProgress(threading.local):
    call: Call | None = None


class _Untimed:
    """Lets a call run with its steps unseen."""

    def end(self, result: Any, failed: bool) -> bool:
        return True


class Watcher:
    """Lives as long as one recording."""

    def __init__(self, directory: SiteDirectory, session: "Watching") -> None:
        self.rows, self._session = Rows(directory), session
        self.failure: str | None = None
        self._undelivered: Exception | None = None
        self._in_progress = _InProgress()
        self._facts: dict[str, Any] = {}  # of the first device used
        self._has_simulated = False
        self._prepared: set[tuple[int, bool]] = set()
        self._has_gate = True
        # In CUDA's stricter modes, a query or a wait on any stream ruins another's capture.
        self._capturing: set[int] = set()
        self._locks: dict[Any, Any] = {}
        self._timelines: dict[int | None, Timeline] = {}
        self._peak_bytes = 0
        self._peak_place: tuple[str, int, str] | None = None
        _first_process[:] = _first_process or [os.getpid()]

    @property
    def blocks(self) -> bool:
        return not self._session.overlapping_users

    @property
    def can_hold(self) -> bool:
        return self.blocks and self._has_gate

    # ---- a hooked call begins ----

    def begin(self, number: int, target: Target, args: Any, kwargs: Any) -> Any:
        if os.getpid() != _first_process[0]:
            return None
        is_op = target.kind in ("op", "function", "simulated")
        if self.failure and not target.kind.startswith("simulated"):
            return _Delivery(self) if target.kind in ("copy", "wait") else _Untimed()
        token: Call | steps.Step | steps.Capture | _Untimed | None = None
        try:
            token = (self._op if is_op else self._step)(number, target, args, kwargs)
            if isinstance(token, _TIMED):
                self._enter(token)
        except events.CUDA_ERRORS as error:
            self.fail(error, None)
            return self.begin(number, target, args, kwargs) if self.failure else _Untimed()
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise_if_the_programs(error)
            return None  # a malformed call, which the library is about to refuse
        return token

    def _enter(self, token: Call | steps.Step) -> None:
        try:
            if isinstance(token, Call):
                self._in_progress.call = token
                if self._session.nvtx_users:
                    site = self.rows.site(token.number)
                    cupy.cuda.nvtx.RangePush(
                        f"{site.op.name} {os.path.basename(site.file)}:{site.line}"
                    )
                    token.has_range = True
            token.begin()
        except BaseException:
            token.abort()
            raise

    def leave(self, call: Call) -> None:
        self._in_progress.call = None
        if call.has_range:
            cupy.cuda.nvtx.RangePop()

    def _op(self, number: int, target: Target, args: Any, kwargs: Any) -> Call | _Untimed | None:
        launch: Launch = target.function(args, kwargs)
        op, arrays = self.rows.site(number).op, arrays_in(launch.operands)
        if launch.has_unseen_copies:
            self._session.note(NUMBA_COPIES, "install numba-cuda")
        if target.kind == "simulated":
            self._has_simulated = True
            return SimulatedCall(self, number, launch, arrays)
        if target.kind == "function" and _is_not_one_device_op(op, launch, arrays):
            return None
        stream = cupy.cuda.get_current_stream().ptr if launch.stream is None else launch.stream
        if self._capturing or events.is_capturing(stream):
            return _Untimed()
        call = _kind_of_call(op, arrays)(self, number, launch, arrays)
        call.arguments = (*args, *kwargs.values())
        call.arguments = (*args, *kwargs.values())
        call.gpu, call.stream = runtime.getDevice(), stream
        self.prepare(call.gpu)
        return call

    def _step(
        self, number: int, target: Target, args: Any, kwargs: Any
    ) -> steps.Step | steps.Capture | None:
        call = self._in_progress.call if number < 0 else None
        if number < 0 and call is None:  # its op is untimed
            return None
        details = target.function(*args, **kwargs)
        if target.kind in ("begin capture", "end capture"):
            return steps.Capture(self._capturing, details, target.kind == "begin capture")
        if target.kind == "simulated copy":
            self._has_simulated = True
            return details and steps.SimulatedTransfer(self, number, call, details)
        if target.kind == "copy":
            copy = steps.with_direction(details)
            if copy is None or self._capturing or events.is_capturing(copy.stream or 0):
                return None
            return steps.Transfer(self, number, call, copy)
        if target.kind == "switch" and call and details == call.gpu:
            return None
        return _STEPS[target.kind](self, number, call)

    # ---- services for calls and steps ----

    def prepare(self, gpu: int) -> None:
        """Start CUDA on the current device, if the program has not."""
        if (gpu, self.blocks) in self._prepared:
            return
        started = time.perf_counter()
        facts = events.facts_of(gpu)
        _core.charge(_core.COMPILE, time.perf_counter() - started)
        self._facts = self._facts or facts
        self._prepared.add((gpu, self.blocks))
        try:
            if self.blocks:
                events.gate_of(gpu)
        except events.CUDA_ERRORS:
            raise
        except Exception as error:  # noqa: BLE001  such as a missing NVRTC, which Numba does not need
            self._has_gate = False
            self._session.note("kernel time apart from launch time", summarise(error))

    def lock_for(self, gpu: int | None, stream: int) -> Any:
        """A blocking op has the device to itself; otherwise only its stream, while it launches."""
        key = gpu, None if self.blocks else stream
        return self._locks.get(key) or self._locks.setdefault(key, threading.RLock())

    def timeline(self, gpu: int | None) -> Timeline:
        if gpu not in self._timelines:
            self._timelines.setdefault(gpu, Timeline(gpu or 0, self._session.program_s_so_far()))
        return self._timelines[gpu]

    def is_first_of_its_kind(self, op: Op, gpu: int | None, shapes: Any) -> bool:
        """Handles are made once for each thread, and FFT plans for each shape too."""
        if op.op_class != "FFT":
            shapes = tuple((kind, size, len(shape)) for kind, size, shape, _ in shapes)
        key = op.name, gpu, shapes, threading.get_ident()
        if key in _warm:
            return False
        if len(_warm) >= _MAX_WARM:
            _warm.clear()
        _warm.add(key)
        return True

    def book_compile(self, row: Row | None, seconds: float) -> None:
        if row:
            row.figures.compile_s += seconds
        for timeline in list(self._timelines.values()):
            timeline.start_up_s += seconds
        _core.charge(_core.COMPILE, seconds)

    def note_memory(self, used_bytes: int, row: Row | None) -> None:
        _core.note_device_bytes(used_bytes)
        if used_bytes > self._peak_bytes:
            self._peak_bytes = used_bytes
            self._peak_place = (row.site.file, row.site.line, row.site.function) if row else None

    def fail(self, error: Exception, row: Row | None) -> None:
        """One of our CUDA calls failed. Most errors are sticky, and are the program's."""
        status = getattr(error, "status", None)
        if self.failure or status == _INVALID_HANDLE or status in events.CAPTURE_ERRORS:
            return
        place = (
            f" in {row.site.op.name} at {os.path.basename(row.site.file)}:{row.site.line}"
            if row
            else ""
        )
        self.failure, self._undelivered = f"{summarise(error)}{place}", error.with_traceback(None)
        for timeline in self._timelines.values():
            timeline.abandon()

    def take_undelivered(self) -> Exception | None:
        error, self._undelivered = self._undelivered, None
        return error

    # ---- the recording's side ----

    def settle(self, is_end: bool = False) -> None:
        """`is_end`: the time since the last op is idle time too."""
        if os.getpid() != _first_process[0] or self._capturing or self.failure:
            return
        try:
            if self._prepared:
                self.note_memory(memory.used_bytes(), None)
            for timeline in list(self._timelines.values()):
                timeline.settle()
                if is_end:
                    timeline.note_end()
        except events.CUDA_ERRORS as error:
            self.fail(error, None)

    def take_use(self) -> DeviceUse:
        self.settle()
        peak, self._peak_bytes = self._peak_bytes, 0
        taken = [timeline.take() for timeline in list(self._timelines.values())]
        environment = self._facts | ({} if self.blocks else {"sync": False})
        if self._has_simulated:
            environment = {"gpu": "Numba's CUDA simulator"} | environment | {"emulated": True}
        return DeviceUse(
            environment,
            peak,
            peak_place=self._peak_place,
            rows=self.rows.take(),
            activity=[activity for activity, _ in taken if activity.span_s],
            idle=[gap for _, gaps in taken for gap in gaps],
            error=self.failure,
        )

    def close(self) -> None:
        self.rows.close()
        for timeline in self._timelines.values():
            timeline.close()


class _Delivery:
    """Our wait took an error that the program would have got at its own next one."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    def end(self, result: Any, failed: bool) -> bool:
        error = self._watcher.take_undelivered()
        if error and not failed:
            raise error
        return False


def _kind_of_call(op: Op, arrays: list[Any]) -> type[Call]:
    if op.op_class in ("Elemwise", "Kernel"):
        return DeviceCall
    if op.name in _MOVES_DATA or op.op_class in ("Convert", "IO"):
        return TransferCall
    if op.name in _MAY_UPLOAD and not any(map(is_device_array, arrays)):
        return TransferCall
    # A reshape may have to copy, and a real array's imaginary part is filled with zeros.
    is_view = op.op_class == "View" and op.recipe is not Recipe.CONVERT and op.name != "imag"
    return Call if is_view else DeviceCall


def _is_not_one_device_op(op: Op, launch: Launch, arrays: list[Any]) -> bool:
    """Functions that run on the host, or call the user's code, are seen through their own ops."""
    if any(map(_may_run_the_users_code, launch.operands)):
        return True
    if not arrays or op.name in _MAY_UPLOAD or op.op_class in ("Alloc", "Random"):
        return False
    return not any(map(is_device_array, arrays))


def _may_run_the_users_code(value: Any) -> bool:
    return hasattr(type(value), "__next__") or (callable(value) and not isinstance(value, type))
