"""A pair of CUDA events around a piece of work. Streams and events are raw handles."""

import collections
import functools
import statistics
from time import perf_counter
from typing import NamedTuple

import cupy
from cupy.cuda import runtime

from ..kernels.gate import Gate
from .cuda_errors import CAPTURE_ERRORS

_spare_events: dict[int, list[int]] = collections.defaultdict(list)  # by device


class Span:
    """The work that is queued on a stream between making this object and calling `finish`.

    On an idle stream the first event is stamped at once, so the span includes the launch. With
    `hold_s`, the stream is held behind a gate until `finish`, or for that long at the most, and
    the span covers only the device's work. The stream's device must be current.
    """

    __slots__ = (
        "_device",
        "_gate",
        "_launched",
        "_ticket",
        "launch_s",
        "start",
        "stop",
        "stream",
    )

    def __init__(self, device: int, stream: int, hold_s: float = 0.0) -> None:
        self._device, self.stream, self.launch_s = device, stream, 0.0
        spare = _spare_events[device]
        try:
            self.start, self.stop = spare.pop(), spare.pop()
        except IndexError:
            self.start, self.stop = runtime.eventCreate(), runtime.eventCreate()
        self._gate = gate = _gate_of(device) if hold_s else None
        if gate:
            self._ticket = gate.close(_as_object(stream), hold_s)
        runtime.eventRecord(self.start, stream)
        self._launched = perf_counter()

    def finish(self, now: float) -> None:
        """Mark the end of the work. `now` is when the launch ended, by `perf_counter`."""
        self.launch_s = now - self._launched
        try:
            runtime.eventRecord(self.stop, self.stream)
        finally:
            if self._gate:
                self._gate.open(self._ticket)

    def wait(self) -> float:
        """Wait for the work to end, and return the seconds between the events."""
        # Polling would never end after a device fault, because a query then never succeeds.
        runtime.eventSynchronize(self.stop)
        milliseconds: float = runtime.eventElapsedTime(self.start, self.stop)
        return milliseconds / 1e3

    @property
    def has_expired(self) -> bool:
        """Whether the hold ran out before the launch had ended. Ask this after `wait`."""
        return self._gate is not None and self._gate.has_expired(self._ticket)

    def release(self) -> None:
        """Give the events back, and let the stream go if `finish` was never reached."""
        if self._gate:
            self._gate.open(self._ticket)
        _spare_events[self._device] += self.start, self.stop


@functools.cache
def _gate_of(device: int) -> Gate:
    return Gate()


def load_gate(device: int) -> None:
    """Compile, load and measure the current device's gate, which must not happen within an op."""
    empty_reading_s(device, True)


@functools.cache
def empty_reading_s(device: int, is_held: bool = False) -> float:
    """Return what the events read on the current device when there is no work between them."""
    stream, readings = cupy.cuda.Stream(non_blocking=True), []
    for _ in range(21):
        span = Span(device, stream.ptr, 2e-3 if is_held else 0.0)
        span.finish(perf_counter())
        readings.append(span.wait())
        span.release()
    return statistics.median(readings)


class _Borrowed(NamedTuple):
    """CuPy launches only on a stream object, and makes one from anything with this protocol."""

    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


def _as_object(stream: int) -> object:
    current = cupy.cuda.get_current_stream()
    return current if current.ptr == stream else cupy.cuda.Stream.from_external(_Borrowed(stream))


def seconds_between(first: int, second: int) -> float:
    return float(runtime.eventElapsedTime(first, second)) / 1e3


def has_happened(event: int) -> bool:
    return not runtime.eventQuery(event)


def wait_for_stream(stream: int) -> float:
    """Wait for the work queued on a stream, and return how long that took."""
    if not runtime.streamQuery(stream):
        return 0.0
    started = perf_counter()
    runtime.streamSynchronize(stream)
    return perf_counter() - started


def is_capturing(stream: int) -> bool:
    """Whether work on this stream would go into a graph. Nothing may then wait or be timed."""
    try:
        return bool(runtime.streamIsCapturing(stream))
    except runtime.CUDARuntimeError as error:
        if error.status not in CAPTURE_ERRORS:
            raise
    except RuntimeError:  # The capture has been invalidated.
        pass
    return True
