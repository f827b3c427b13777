"""The rows behind every table of Applies, in every format: grouped, joined across runs, sorted."""

import collections
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Generic, TypeVar

from ..analysis import selection
from ..analysis.diff.changes import Reading
from ..analysis.selection import Sort
from ..analysis.tables import time_of
from ..model import Apply, Line
from . import units

Timed = TypeVar("Timed", Apply, Reading)
Placed = TypeVar("Placed", bound=Apply | Line)

# What the Applies of one row have in common, for each way of grouping them.
_KEYS: dict[str, Callable[[Apply], Hashable]] = {
    "class": lambda apply: apply.op_class,
    "op": lambda apply: apply.op,
    "class and op": lambda apply: (apply.op_class, apply.op),
    "apply": lambda apply: (apply.site, apply.cause),
    **{str(name): key for name, key in selection.GROUP_KEYS.items()},
}


class RowData(Generic[Timed]):
    """What each run spent on one thing. A run that did not do it has an empty side."""

    __slots__ = ("rank", "share", "sides", "times_s")

    def __init__(self, sides: Sequence[list[Timed]], wholes_s: Sequence[float] = ()) -> None:
        self.sides: Sequence[list[Timed]] = sides
        self.times_s: list[float] = [sum([each.time_s for each in side], 0.0) for side in sides]
        # The row's part of a run's time, in the run where that is larger.
        self.share: float = max(map(operator.truediv, self.times_s, wholes_s), default=0.0)
        self.rank = 0  # its place among the sorted rows, by which the page refers to it

    @property
    def example(self) -> Timed:
        """One member, from the later run if that has any."""
        return (self.sides[-1] or self.sides[0])[0]

    @property
    def calls(self) -> list[int]:
        return [sum([each.calls for each in side]) for side in self.sides]

    @property
    def bytes(self) -> int:
        return max([sum([each.bytes for each in side]) for side in self.sides])

    @property
    def per_call_s(self) -> float:
        return max(s / max(calls, 1) for s, calls in zip(self.times_s, self.calls, strict=True))

    def time_cells(self) -> list[str]:
        times = zip(self.times_s, self.sides, strict=True)
        return [units.seconds(time_s) if side else "-" for time_s, side in times]

    def calls_cell(self, separator: str = "/") -> str:
        """Give one count, or both runs' counts where they differ."""
        counts = (calls for calls, side in zip(self.calls, self.sides, strict=True) if side)
        return separator.join(map(str, dict.fromkeys(counts)))


# Ties go to the costlier row. A table in line order still holds the costliest rows: see `cut`.
_WEIGHTS: dict[Sort, Callable[[RowData[Apply]], float | tuple[float, float]]] = {
    "time": operator.attrgetter("share"),
    "line": operator.attrgetter("share"),
    "calls": lambda row: (max(row.calls), row.share),
    "per-call": lambda row: (row.per_call_s, row.share),
    "bytes": lambda row: (row.bytes, row.share),
}


def matching(items: Iterable[Placed], text: str | None) -> list[Placed]:
    return [each for each in items if selection.matches(each, text)] if text else list(items)


def build_rows(
    runs: Sequence[Sequence[Apply]],
    by: str,
    sort: Sort = "time",
    match: str | None = None,
    per_device: bool = False,
) -> list[RowData[Apply]]:
    """Group the matching Applies of one or two runs, and return the weightiest row first."""
    key = id if by == "apply" and len(runs) == 1 else _KEYS[by]
    groups: dict[Hashable, list[list[Apply]]] = collections.defaultdict(lambda: [[] for _ in runs])
    for index, applies in enumerate(runs):
        for apply in matching(applies, match):
            groups[(key(apply), apply.device) if per_device else key(apply)][index].append(apply)
    wholes_s = [time_of(applies) or 1.0 for applies in runs]
    rows = [RowData(sides, wholes_s) for sides in groups.values()]
    rows.sort(key=_WEIGHTS[sort], reverse=True)
    for rank, row in enumerate(rows):
        row.rank = rank
    return rows


def cut(
    rows: list[RowData[Apply]], limit: int | None, sort: Sort
) -> tuple[list[RowData[Apply]], list[RowData[Apply]]]:
    """Return the rows to show, in line order if that was asked for, and the rest."""
    shown = rows[:limit]
    if sort == "line":
        shown.sort(key=lambda row: selection.first_place(row.sides[0] or row.sides[-1]))
    return shown, rows[len(shown) :]


def total_times_s(rows: Sequence[RowData[Timed]], runs: int) -> list[float]:
    return [sum([row.times_s[index] for row in rows], 0.0) for index in range(runs)]
