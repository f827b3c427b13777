"""What a profile keeps in the order of time: its memory, and its trace if that was asked for."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping

from ..model import MemorySample
from ..model.trace import MAX_EVENTS, Event, Trace, Track
from . import _core

_MOST_POINTS = 512


def thinned(points: list[MemorySample]) -> list[MemorySample]:
    """Merge neighbours if there are too many, keeping the highest bytes so that no peak is lost."""
    if len(points) <= _MOST_POINTS:
        return points
    start_s = points[0].time_s
    stretch_s = (points[-1].time_s - start_s) / (_MOST_POINTS // 2) or 1.0
    highest: dict[int, MemorySample] = {}
    for point in points:
        index = int((point.time_s - start_s) / stretch_s)
        earlier = highest.get(index, point)
        highest[index] = MemorySample(
            point.time_s,
            max(point.host_bytes, earlier.host_bytes),
            max(point.device_bytes, earlier.device_bytes),
        )
    return list(highest.values())


class MemoryHistory:
    """Memory over time, on a clock that runs only while the profile does."""

    def __init__(self) -> None:
        self._points: list[MemorySample] = []
        self._began = time.monotonic()
        self._earlier_s = 0.0

    def resume(self) -> None:
        self._began = time.monotonic()
        self._earlier_s = self._points[-1].time_s if self._points else 0.0

    def add(self, points: Iterable[MemorySample], baseline_bytes: int) -> None:
        self._points += (
            MemorySample(
                self._earlier_s + point.time_s - self._began,
                max(point.host_bytes - baseline_bytes, 0),
                point.device_bytes,
            )
            for point in points
            if point.time_s > self._began
        )
        self._points = thinned(self._points)

    def samples(self) -> list[MemorySample]:
        return list(self._points)


class TraceBuffer:
    def __init__(self) -> None:
        self._tracks: dict[Track, int] = {}
        self._events: list[Event] = []
        self._dropped = 0

    def add(
        self,
        drained: _core.Events,
        id_of: Callable[[int], int | None],
        thread_names: Mapping[int, str],
    ) -> None:
        self._dropped += drained.dropped
        tracks: dict[tuple[int, int], int] = {}
        for event in drained.events:
            if not (id_ := id_of(event.site)):
                continue
            gpu, lane = event.gpu, event.lane
            if (gpu, lane) not in tracks:
                stream = f"stream {lane:#x}" if lane else "default stream"
                name = thread_names.get(lane, "a thread") if gpu < 0 else f"GPU {gpu}, {stream}"
                tracks[gpu, lane] = self._track(name, lane)
            track = tracks[gpu, lane]
            self._keep(Event(track=track, start_s=event.start_s, time_s=event.time_s, id=id_))

    def add_region(self, name: str, time_s: float) -> None:
        """Add a region that has just ended on this thread."""
        track = self._track(threading.current_thread().name, threading.get_ident())
        self._keep(
            Event(track=track, start_s=time.monotonic() - time_s, time_s=time_s, region=name)
        )

    def _track(self, name: str, key: int) -> int:
        return self._tracks.setdefault(
            Track(process=os.getpid(), name=name, key=key), len(self._tracks)
        )

    def _keep(self, event: Event) -> None:
        if len(self._events) < MAX_EVENTS:
            self._events.append(event)
        else:
            self._dropped += 1

    def trace(self) -> Trace:
        return Trace(tracks=list(self._tracks), events=list(self._events), dropped=self._dropped)
