"""Profiles of several processes.

The tables hold the ops of all. The totals are the sum over the main processes, ranks and workers.
Child processes are left out of the totals, because their parent's time includes waiting for them.
"""

import collections
import dataclasses
from collections.abc import Sequence

from .merge import merge
from .records import Apply, Part, Process, ProfileRecord, Role

__all__ = ["Process", "Role", "children", "labelled", "own_applies", "with_children"]

_OUTSIDE_ROWS = 20  # kept for each child


def labelled(record: ProfileRecord, process: Process) -> ProfileRecord:
    """Return one process's record with a note of its share, which survives merging."""
    parts = [Part(id=x.id, calls=x.calls, time_s=x.time_s, bytes=x.bytes) for x in record.applies]
    running = [row for row in record.outside if row.kind != "import" and row.time_s > row.waiting_s]
    running.sort(key=lambda row: row.waiting_s - row.time_s)
    share = dataclasses.replace(
        process,
        totals=record.totals,
        parts=parts,
        outside=running[:_OUTSIDE_ROWS] if process.role == "child" else [],
    )
    return dataclasses.replace(record, processes=[share])


def with_children(
    parent: ProfileRecord, others: Sequence[ProfileRecord | Process]
) -> ProfileRecord:
    """Add children to their parent's record. Each record must have been through `labelled`.

    A bare Process among `others` is a child that left no profile.
    """
    merged = merge([parent, *(each for each in others if isinstance(each, ProfileRecord))])
    summed = "applies", "loops", "regions", "activity", "idle", "device_error", "unseen"
    return dataclasses.replace(
        parent,
        **{name: getattr(merged, name) for name in summed},
        environment=dataclasses.replace(
            merged.environment,
            numpy=merged.environment.numpy or _numpy_of(others),
            offload=parent.environment.offload,
        ),
        call_tree=merged.call_tree,
        trace=merged.trace or parent.trace,
        processes=[*merged.processes, *(each for each in others if isinstance(each, Process))],
    )


def _numpy_of(others: Sequence[ProfileRecord | Process]) -> str | None:
    versions = (each.environment.numpy for each in others if isinstance(each, ProfileRecord))
    return next(filter(None, versions), None)


def children(record: ProfileRecord) -> list[Process]:
    return [process for process in record.processes if process.role == "child"]


def own_applies(record: ProfileRecord) -> list[Apply]:
    """Return the Applies without the children's calls, time and bytes, as the totals have them."""
    theirs: dict[int, list[Part]] = collections.defaultdict(list)
    for child in children(record):
        for part in child.parts:
            theirs[part.id].append(part)
    if not theirs:
        return record.applies
    rows = (_without(apply, theirs[apply.id]) for apply in record.applies)
    return [apply for apply in rows if apply.calls > 0]


def _without(apply: Apply, parts: list[Part]) -> Apply:
    return dataclasses.replace(
        apply,
        calls=apply.calls - sum(part.calls for part in parts),
        time_s=max(apply.time_s - sum(part.time_s for part in parts), 0.0),
        bytes=apply.bytes - sum(part.bytes for part in parts),
    )
