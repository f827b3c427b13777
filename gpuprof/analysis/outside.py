"""Where the time outside ops went, by line and by function."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from ..model import Line, Outside, ProfileRecord


@dataclass(kw_only=True)
class OutsidePlace(Line):
    """The sampled time at one line or in one function. For a function, `line` is its costliest.

    `time_s` is the sum of the four fields after it. Waiting during an import counts as import.
    """

    time_s: float
    python_s: float
    library_s: float
    waiting_s: float
    imports_s: float
    library_call: str | None  # the costliest


@dataclass(frozen=True)
class OutsideTime:
    """`time_s` is measured. The five fields after it add up to it, and come from samples."""

    time_s: float
    python_s: float
    library_s: float
    waiting_s: float
    imports_s: float
    unplaced_s: float
    lines: list[OutsidePlace]
    functions: list[OutsidePlace]


def explain(record: ProfileRecord) -> OutsideTime:
    lines = _places(record.outside, lambda row: (row.file, row.line))
    return OutsideTime(
        time_s=record.totals.outside_s,
        python_s=sum(line.python_s for line in lines),
        library_s=sum(line.library_s for line in lines),
        waiting_s=sum(line.waiting_s for line in lines),
        imports_s=sum(line.imports_s for line in lines),
        unplaced_s=max(round(record.totals.outside_s - sum(line.time_s for line in lines), 9), 0.0),
        lines=lines,
        functions=_places(record.outside, lambda row: (row.file, row.function)),
    )


def _places(rows: Sequence[Outside], key: Callable[[Outside], Hashable]) -> list[OutsidePlace]:
    members: dict[Hashable, list[Outside]] = {}
    for row in sorted(rows, key=lambda row: -row.time_s):
        members.setdefault(key(row), []).append(row)
    return sorted(map(_place, members.values()), key=lambda place: -place.time_s)


def _place(rows: list[Outside]) -> OutsidePlace:
    def running_s(kind: str) -> float:
        return sum(max(row.time_s - row.waiting_s, 0.0) for row in rows if row.kind == kind)

    first = rows[0]
    return OutsidePlace(
        file=first.file,
        line=first.line,
        source=first.source,
        function=first.function,
        time_s=sum(row.time_s for row in rows),
        python_s=running_s("python"),
        library_s=running_s("library"),
        waiting_s=sum(min(row.waiting_s, row.time_s) for row in rows if row.kind != "import"),
        imports_s=sum(row.time_s for row in rows if row.kind == "import"),
        library_call=next(
            (row.library_call for row in rows if row.library_call and row.kind != "import"), None
        ),
    )
