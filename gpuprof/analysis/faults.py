"""What a program loses by giving memory back to the system, and faulting it in again."""

from dataclasses import dataclass

from ..model import Apply, ProfileRecord, Totals
from .selection import split

# An op's scratch space may be a few times its result. Faults beyond that are not about arrays that
# were freed: they come from a mapped file, for example.
_MOST_SCRATCH = 4


@dataclass(frozen=True)
class FaultingLine:
    applies: tuple[Apply, ...]  # the line's ops that had faults or freed large arrays
    page_faults: int
    time_s: float  # the kernel's time in them, and the time to free their results


def by_line(record: ProfileRecord) -> list[FaultingLine]:
    """Return the lines that have faults, costliest first."""
    slowdown = _slowdown(record.totals)
    faulting = [apply for apply in record.applies if apply.page_faults or apply.free_s]
    lines = [
        FaultingLine(
            tuple(applies),
            sum(apply.page_faults for apply in applies),
            sum(min(x.system_s * slowdown + x.free_s, x.time_s) for x in applies),
        )
        for applies in split(faulting, lambda apply: (apply.file, apply.line))
    ]
    found = (line for line in lines if line.page_faults)
    return sorted(found, key=lambda line: (-line.time_s, -line.page_faults))


def repeated_share(record: ProfileRecord) -> float:
    """Return the share of the faults that keeping freed memory would avoid.

    The program has to touch as much memory as it holds at its peak, whatever it keeps.
    """
    created_bytes = sum(apply.created_bytes for apply in record.applies)
    fresh_bytes = sum(apply.fresh_bytes for apply in record.applies)
    fresh_bytes = min(fresh_bytes, _MOST_SCRATCH * created_bytes)
    peaks = [each.totals.peak_host_bytes for each in record.processes if each.totals]
    needed_bytes = sum(peaks) or record.totals.peak_host_bytes
    return max(1 - needed_bytes / fresh_bytes, 0.0) if fresh_bytes else 0.0


def _slowdown(totals: Totals) -> float:
    """The kernel's time is CPU time, while rows hold wall time, which a busy machine stretches."""
    return 1 + totals.queued_s / totals.thread_cpu_s if totals.thread_cpu_s else 1.0
