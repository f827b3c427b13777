"""The one GPU timer, for the program's own CuPy and Numba ops and for offloaded ones.

Making a `TimedOp` begins an op, `end` ends it, and `drain` waits for its figures. A caller that
must not block has the op's spans put into a `Backlog`, and drains what has finished from there.
"""

import collections
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Generic, TypeVar

from .events import Span, empty_reading_s, has_happened
from .holds import CallHistory

Note = TypeVar("Note")
# It is given a finished span, whether that is the whole op, and whether compiling followed it.
ReadLater = Callable[[Span, bool, bool], None]


class TimedOp:
    """One call of an op on the current device. Its figures are in seconds, and final after `drain`.

    Work that is not the op's own, such as a copy or a compile, goes between `suspend` and
    `resume`, so an op has one span between each two interruptions. Its stream should be idle.
    """

    def __init__(
        self,
        device: int,
        stream: int,
        history: CallHistory | None = None,
        is_cold: bool = False,
        read_later: ReadLater | None = None,
    ) -> None:
        """Only a warm op with a history is held: a cold one may load code, which waits."""
        self.device, self.stream, self.is_cold = device, stream, is_cold
        self._history, self._read_later = history, read_later
        self._hold_s = history.choose_hold_s() if history and not (is_cold or read_later) else 0.0
        self.time_s = 0.0  # what the op costs when run alone, launch included
        self.launch_s = 0.0  # host time spent starting it
        self.kernel_s = 0.0  # device work; a lower bound unless `was_held`
        self.wait_s = 0.0  # for earlier work; the caller sets it
        self.compile_s = 0.0  # start-up work that interrupted it, which no other figure includes
        self.was_held = self._hold_s > 0.0  # in all its spans, so `kernel_s` was measured alone
        self.has_expired = False  # A hold ran out, so `time_s` may miss some of the launch.
        self._was_suspended = False
        self._span: Span | None = Span(device, stream, self._hold_s)

    @property
    def is_read_later(self) -> bool:
        return self._read_later is not None

    def suspend(self, now: float, is_compiling: bool = False) -> float:
        """Return the seconds that turn out to be compile time and not launch time.

        Just before a compile, the host has been writing the kernel's source.
        """
        self.end(now)
        span, self._was_suspended = self._span, True
        self._read_span(is_compiling)
        if not is_compiling:
            return 0.0
        self.is_cold, self.was_held, self._hold_s = True, False, 0.0
        return span.launch_s if span else 0.0

    def resume(self) -> None:
        self._span = Span(self.device, self.stream, self._hold_s)

    def end(self, now: float) -> None:
        """`now` is when the op returned, by `perf_counter`."""
        if self._span:
            self._span.finish(now)

    def drain(self) -> None:
        """Wait for the op's work, unless its spans are read later, and settle its figures."""
        self._read_span(False)
        history = self._history
        if history is None or self._read_later:
            return
        if self.has_expired:
            history.note_expired()
        else:
            warm_time_s = 0.0 if self.is_cold else self.time_s
            history.note_call(self.launch_s, warm_time_s, self.kernel_s if self.was_held else None)
        if not self.was_held and history.kernel_s > self.kernel_s:
            self.kernel_s = min(history.kernel_s, self.time_s)

    def cancel(self) -> None:
        """Let go of the stream and the events, if the op was not drained."""
        span, self._span = self._span, None
        if span:
            span.release()

    def _read_span(self, is_compiling: bool) -> None:
        span, self._span = self._span, None
        if span is None:
            return
        launch_s = span.launch_s
        if self._read_later:
            self._read_later(span, not self._was_suspended, is_compiling)
            self.launch_s += 0.0 if is_compiling else launch_s
            return
        try:
            between_s = span.wait()
            if not self._hold_s:
                # The first event may be stamped a little late.
                kernel_s = between_s - launch_s if between_s > launch_s else 0.0
            elif span.has_expired:
                launch_s, kernel_s = self._without_the_hold(launch_s, between_s)
            else:
                kernel_s = max(between_s - empty_reading_s(self.device, True), 0.0)
        finally:
            span.release()
        if is_compiling:
            launch_s = 0.0
        self.launch_s += launch_s
        self.kernel_s += kernel_s
        self.time_s += launch_s + kernel_s

    def _without_the_hold(self, launch_s: float, between_s: float) -> tuple[float, float]:
        """Return the launch and kernel time of a span whose hold expired.

        The host may have stood still until then, so that part of its launch cannot be counted. The
        events cover what followed the hold, and an earlier warm call says how much came before.
        """
        kernel_s = max(between_s - max(launch_s - self._hold_s, 0.0), 0.0)
        usual_s = self._history.warm_time_s - self.time_s if self._history else 0.0
        self.has_expired, self.was_held, self._hold_s = True, False, 0.0
        return max(between_s - kernel_s, min(usual_s - kernel_s, launch_s)), kernel_s


class Backlog(Generic[Note]):
    """Spans whose events have not been read yet, oldest first, each with a note of its owner's."""

    def __init__(self) -> None:
        self._entries: collections.deque[tuple[Span, Note]] = collections.deque()

    def add(self, span: Span, note: Note) -> None:
        self._entries.append((span, note))

    def wait(self, leave: int = 0) -> float:
        """Wait until at most `leave` spans are unfinished, and return how long that took."""
        if len(self._entries) <= leave:
            return 0.0
        started = perf_counter()
        for index in range(len(self._entries) - leave):
            self._entries[index][0].wait()
        return perf_counter() - started

    def drain(self) -> Iterator[tuple[Span, Note]]:
        """Take out the spans that have finished, up to the first that has not."""
        while self._entries and has_happened(self._entries[0][0].stop):
            yield self._entries.popleft()

    def clear(self) -> None:
        self._entries.clear()
