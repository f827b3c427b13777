"""A timeline of calls, recorded only when it is asked for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

MAX_EVENTS = 200_000  # for one process; later ones are only counted


@dataclass(kw_only=True, frozen=True)
class Track:
    """A thread, or a stream of a GPU."""

    process: int
    name: str
    key: int = 0  # tells apart threads of one name


@dataclass(kw_only=True)
class Event:
    track: int  # an index into the tracks
    start_s: float  # on the system's monotonic clock, which all processes of a machine share
    time_s: float
    id: int = 0  # the id of its Apply, or 0 for a region
    region: str = ""


@dataclass(kw_only=True)
class Trace:
    tracks: list[Track] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    dropped: int = 0


def add_traces(traces: Iterable[tuple[Trace | None, Mapping[int, int]]]) -> Trace | None:
    """Join traces into one. Each comes with a map from its Applies' old ids to their new ones."""
    total = None
    for trace, ids in traces:
        if trace:
            total = total or Trace()
            first = len(total.tracks)
            total.tracks += trace.tracks
            total.dropped += trace.dropped
            total.events += (
                replace(event, track=first + event.track, id=ids.get(event.id, 0))
                for event in trace.events
            )
    return total
