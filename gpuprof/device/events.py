"""A pair of CUDA events around a piece of work. Streams and events are raw handles."""

import contextlib
import functools
import re
import time
from pathlib import Path
from typing import Any, NamedTuple

import cupy
from cupy.cuda import runtime

CUDA_ERRORS = (runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError)


class Reading(NamedTuple):
    """Seconds."""

    span_s: float  # what the work costs when run alone, launch included
    launch_s: float  # host time spent starting it
    kernel_s: float | None  # device work alone, known if the stream was held during the launch


class Span:
    """Begins when it is made. The stream's device must be current."""

    __slots__ = ("_gate", "_launched", "_pool", "launch_s", "start", "stop", "stream")

    def __init__(self, device: int, stream: int, hold_s: float = 0.0) -> None:
        """With `hold_s`, the stream waits that long at most for `finish`; one span at a time."""
        self._pool, self.stream, self.launch_s = _spare_events(device), stream, 0.0
        self.start, self.stop = self._take_event(), self._take_event()
        self._gate = gate_of(device) if hold_s else None
        if self._gate:
            self._gate.close(_as_object(stream), hold_s)
        runtime.eventRecord(self.start, stream)
        self._launched = time.perf_counter()

    def _take_event(self) -> int:
        try:
            return self._pool.pop()
        except IndexError:
            return int(runtime.eventCreate())

    def finish(self, launched_until: float) -> None:
        """Mark the end of the work that has been queued. The time is from `perf_counter`."""
        self.launch_s = launched_until - self._launched
        try:
            runtime.eventRecord(self.stop, self.stream)
        finally:
            if self._gate:
                self._gate.open()

    def read(self) -> Reading:
        """Wait for the work to end. Not by polling: a query never succeeds after a fault."""
        runtime.eventSynchronize(self.stop)
        if self._gate and self._gate.expired:  # the events missed part of the launch
            return Reading(time.perf_counter() - self._launched, self.launch_s, None)
        between_s = seconds_between(self.start, self.stop)
        if self._gate:
            return Reading(self.launch_s + between_s, self.launch_s, between_s)
        return Reading(between_s, self.launch_s, None)

    def cancel(self) -> None:
        if self._gate:
            self._gate.open()
        self.release()

    def release(self) -> None:
        self._pool += self.start, self.stop


@functools.cache
def _spare_events(device: int) -> list[int]:
    return []


@functools.cache
def gate_of(device: int) -> Any:
    """Compile and load the current device's gate, which must not happen behind it."""
    from ..kernels.gate import Gate

    gate, stream = Gate(), cupy.cuda.Stream(non_blocking=True)
    gate.close(stream, 0)
    stream.synchronize()
    return gate


class _Borrowed(NamedTuple):
    """CuPy launches only on a stream object, and makes one from anything with this protocol."""

    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


def _as_object(stream: int) -> Any:
    current = cupy.cuda.get_current_stream()
    return current if current.ptr == stream else cupy.cuda.Stream.from_external(_Borrowed(stream))


def seconds_between(first: int, second: int) -> float:
    return float(runtime.eventElapsedTime(first, second)) / 1e3


def has_happened(event: int) -> bool:
    return not runtime.eventQuery(event)


def drain(stream: int) -> float:
    """Wait for the work queued on a stream, and return how long that took."""
    if not runtime.streamQuery(stream):
        return 0.0
    started = time.perf_counter()
    runtime.streamSynchronize(stream)
    return time.perf_counter() - started


def is_capturing(stream: int) -> bool:
    """Whether work on this stream would go into a graph. Nothing may then wait or be timed."""
    try:
        return bool(runtime.streamIsCapturing(stream))
    except runtime.CUDARuntimeError as error:
        if error.status not in CAPTURE_ERRORS:
            raise
    except RuntimeError:  # the capture has been invalidated
        pass
    return True


CAPTURE_ERRORS = range(900, 909)  # such as 906: the null stream, while a blocking stream captures


def timer_floor(device: int) -> float:
    """Return what a span reads for no work at all."""
    stream, readings = cupy.cuda.Stream(non_blocking=True), []
    for _ in range(31):
        span = Span(device, stream.ptr)
        span.finish(time.perf_counter())
        readings.append(span.read().span_s)
        span.release()
    return sorted(readings)[len(readings) // 2]


@functools.cache
def facts_of(device: int) -> dict[str, Any]:
    """Return the current device's fields of an Environment."""
    properties = runtime.getDeviceProperties(device)
    name = properties["name"].decode()
    return {
        "gpu": name,
        "emulated": "emulat" in name.lower(),
        "cupy": cupy.__version__,
        "timer_floor_s": timer_floor(device),
        "cuda": _dotted(runtime.runtimeGetVersion()),
        "driver": _driver(),
        "gpu_memory_bytes": properties["totalGlobalMem"],
        "gpu_pci_bus_id": runtime.deviceGetPCIBusId(device),
    }


def _dotted(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


def _driver() -> str:
    """Its release, where the system says, and the newest CUDA that it runs."""
    supports = f"CUDA {_dotted(runtime.driverGetVersion())}"
    with contextlib.suppress(OSError):
        # Only the number: the rest of the file names the machine that built the driver.
        text = Path("/proc/driver/nvidia/version").read_text(errors="replace")
        if release := re.search(r" (\d{3,}(\.\d+)+) ", text):
            return f"{release[1]} ({supports})"
    return supports
