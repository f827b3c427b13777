"""Tips on memory: temporaries that are faulted in again and again, and holdings that grow."""

from collections.abc import Iterator, Sequence
from pathlib import PureWindowsPath

from ...model import Holder, ProfileRecord
from ...model.advice import Advice
from .. import faults
from .evidence import program_s, tip

GROWING = "growing holdings"
# The first stops glibc from mapping each large array on its own, and the second from shrinking its
# heap. Setting only one of them switches off glibc's own tuning of both, and makes things worse.
# MALLOC_MMAP_THRESHOLD_ cannot replace the first: before 2.35, glibc ignores a value over 32 MiB.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "4000000000"}

_LEAST_FAULT_SHARE = 0.05  # of the program's time; the kernel only samples its own, so it is rough
_MOSTLY_REPEATED = 0.5
_NAMED_LINES = 3
_LEAST_GROWN_BYTES, _LEAST_SHARE_OF_PEAK = 1 << 20, 0.25


def page_faults(record: ProfileRecord) -> Iterator[Advice]:
    """There is one tip for all the lines, because they share a heap and so a cure."""
    lines, repeated = faults.by_line(record), faults.repeated_share(record)
    stake_s = repeated * sum(line.time_s for line in lines)
    if repeated < _MOSTLY_REPEATED or stake_s <= _LEAST_FAULT_SHARE * program_s(record):
        return
    settings = " ".join(f"{name}={value}" for name, value in KEEP_FREED_MEMORY.items())
    text = (
        f"{sum(line.page_faults for line in lines):,} page faults: freed temporaries go back to "
        f"the system, and are faulted in again ({_most_of_them(lines)}). "
        f"Run with {settings} so that glibc keeps them, or reuse buffers with out=."
    )
    applies = [apply for line in lines for apply in line.applies]
    yield tip("page faults", lines[0].applies[0], text, stake_s, applies)


def _most_of_them(lines: Sequence[faults.FaultingLine]) -> str:
    total = sum(line.page_faults for line in lines)
    named = [line for line in lines[:_NAMED_LINES] if 20 * line.page_faults >= total] or lines[:1]
    firsts = (line.applies[0] for line in named)
    places = ", ".join(f"{PureWindowsPath(each.file).name}:{each.line}" for each in firsts)
    return f"{sum(line.page_faults for line in named) / total:.0%} at {places}"


def growing_holdings(record: ProfileRecord) -> Iterator[Advice]:
    """Memory is what is at stake here, so `find` keeps these tips however little time they have."""
    fault_s = {(x.applies[0].file, x.applies[0].line): x.time_s for x in faults.by_line(record)}
    for holder in record.growing_holders:
        is_host = holder.device == "cpu"
        peak = record.totals.peak_host_bytes if is_host else record.totals.peak_device_bytes
        ran_out = bool(record.out_of_memory and record.out_of_memory.device == holder.device)
        if holder.bytes < max(_LEAST_GROWN_BYTES, _LEAST_SHARE_OF_PEAK * peak):
            continue
        if not ran_out and _peaked_early(record, holder):
            continue
        text = (
            f"What this line makes keeps piling up: {holder.arrays:,} arrays, "
            f"{holder.bytes / max(peak, holder.bytes):.0%} of the peak on the "
            f"{'host' if is_host else 'device'}{', which ran out of memory' if ran_out else ''}. "
            "Keep only what is needed: the last few, a running sum, or a copy of a small part."
        )
        place = holder.file, holder.line
        stake_s = fault_s.get(place, 0.0) if is_host else 0.0
        applies = [apply for apply in record.applies if (apply.file, apply.line) == place]
        yield tip(GROWING, holder, text, program_s(record) if ran_out else stake_s, applies)


def _peaked_early(record: ProfileRecord, holder: Holder) -> bool:
    """Whether memory stopped rising in the first half of the run, as it does after loading data."""
    points = [
        (point.time_s, point.host_bytes if holder.device == "cpu" else point.device_bytes)
        for point in record.memory_over_time
    ]
    points = [(time_s, nbytes) for time_s, nbytes in points if nbytes]
    if len(points) < 3:
        return False
    most = max(nbytes for _, nbytes in points)
    nearly_there_s = next(time_s for time_s, nbytes in points if nbytes >= 0.9 * most)
    return nearly_there_s - points[0][0] < (points[-1][0] - points[0][0]) / 2
