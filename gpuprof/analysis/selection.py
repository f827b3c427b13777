"""Filters, groups and orders the rows of a table. A row is a list of Applies."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import PureWindowsPath
from typing import Literal

from ..model import Apply, Line

Sort = Literal["time", "calls", "per-call", "bytes", "line"]
Grouping = Literal["line", "function", "shape"]

GROUP_KEYS: dict[Grouping, Callable[[Apply], Hashable]] = {
    "line": lambda apply: (apply.file, apply.line),
    "function": lambda apply: (apply.file, apply.function),
    "shape": lambda apply: (apply.op, apply.inputs or apply.outputs, apply.shapes_vary),
}


def matches(row: Apply | Line, text: str | None) -> bool:
    """Whether `text` is in the row's op, class, file, function or source, in either case.

    A folder's name would match every row, so folders count only if the text has a slash.
    """
    if not text:
        return True
    text = text.casefold()
    file = row.file if re.search(r"[\\/]", text) else PureWindowsPath(row.file).name
    if re.search(r":\d+$", text) and f"{file}:{row.line}".casefold().endswith(text):
        return True
    names = (getattr(row, name, None) or "" for name in ("op", "op_class", "library_call"))
    return any(text in each.casefold() for each in (file, row.function, row.source, *names))


def split(applies: Iterable[Apply], key: Callable[[Apply], Hashable]) -> list[list[Apply]]:
    rows: dict[Hashable, list[Apply]] = {}
    for apply in applies:
        rows.setdefault(key(apply), []).append(apply)
    return list(rows.values())


def weight(row: Sequence[Apply], sort: Sort) -> float:
    """Return the figure that decides whether a row is shown. In line order, that is its time."""
    time_s = row[0].time_s if len(row) == 1 else sum(apply.time_s for apply in row)
    if sort in ("time", "line"):
        return time_s
    calls = sum(apply.calls for apply in row)
    if sort == "calls":
        return calls
    if sort == "bytes":
        return sum(apply.bytes for apply in row)
    return time_s / max(calls, 1)


def first_place(row: Sequence[Apply]) -> tuple[str, int, int]:
    return min((apply.file, apply.line, apply.id) for apply in row)
