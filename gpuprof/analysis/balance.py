"""How the work was shared among processes."""

import collections
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..model import Apply, ProfileRecord, Totals
from ..model.processes import Process, children
from .tables import time_of

_NEGLIGIBLE_SHARE = 0.05  # of a run's op time


class Extreme(NamedTuple):
    """The process that took longest over something."""

    process: Process
    time_s: float
    mean_s: float

    @property
    def imbalance(self) -> float:
        return self.time_s / self.mean_s if self.mean_s else 1.0


def ops_s(process: Process) -> float:
    """Return the time of a process's ops, transfers and waits for the device, in all threads."""
    return sum(part.time_s for part in process.parts)


def peers(record: ProfileRecord) -> list[Process]:
    """Return the ranks and workers whose profiles arrived."""
    return [each for each in record.processes if each.role in ("rank", "worker") and each.totals]


def totals_of(process: Process) -> Totals:
    return process.totals or Totals()


def extreme(processes: Sequence[Process], time_s: Callable[[Process], float]) -> Extreme:
    longest = max(processes, key=time_s)
    return Extreme(longest, time_s(longest), sum(map(time_s, processes)) / len(processes))


def uneven_applies(record: ProfileRecord) -> list[tuple[Apply, Extreme]]:
    """Return the Applies, first those whose slowest process is furthest above the mean."""
    processes = peers(record)
    times: dict[int, list[tuple[float, int]]] = collections.defaultdict(list)
    for index, process in enumerate(processes):
        for part in process.parts:
            times[part.id].append((part.time_s, index))
    rows = []
    for apply in record.applies:
        if shares := times.get(apply.id):
            time_s, index = max(shares)
            mean_s = sum(each for each, _ in shares) / len(processes)
            rows.append((apply, Extreme(processes[index], time_s, mean_s)))
    return sorted(rows, key=lambda row: row[1].mean_s - row[1].time_s)


def children_matter(record: ProfileRecord) -> bool:
    """Whether child processes did a real share of the ops, or one's profile is missing."""
    others = children(record)
    is_unknown = any(child.totals is None for child in others)
    return is_unknown or sum(map(ops_s, others)) > _NEGLIGIBLE_SHARE * time_of(record.applies)
