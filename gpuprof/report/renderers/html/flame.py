"""The call tree as a flame graph, with callers above their callees."""

from typing import NamedTuple

from ....analysis.hotspots import function_of
from ....model import ProfileRecord
from ....model.call_tree import Branch, Function, as_tree
from ... import function_names, units
from ...context import Context
from ...layout import printable
from .explorer import ApplyRow
from .source import shade

_NARROWEST = 0.002  # of the graph's width
_MOST_ROWS = 10  # that clicks on one box go through


class Box(NamedTuple):
    depth: int
    left: float  # in percent of the graph's width, as is the next
    width: float
    name: str
    time: str
    description: str
    shade: int  # by its own time
    ranks: list[int]  # of the function's own rows, costliest first
    file: str  # as the source pane names it
    line: int  # the costliest line that the source pane has for it


class Flame(NamedTuple):
    run: str
    depth: int
    boxes: list[Box]


def draw(rows: list[ApplyRow], context: Context) -> list[Flame]:
    """Return a graph for each measured run that has more than one function."""
    ranks: dict[tuple[str, str], list[int]] = {}
    for row in rows:
        ranks.setdefault(function_of(row.example), []).append(row.rank)
    flames = []
    for name, record in context.runs.measured.items():
        if len(boxes := _boxes(record, ranks, context)) > 1:
            flames.append(Flame(name, 1 + max(box.depth for box in boxes), boxes))
    return flames


def _boxes(
    record: ProfileRecord, ranks: dict[tuple[str, str], list[int]], context: Context
) -> list[Box]:
    root = as_tree(record.call_tree)
    width_s = sum(branch.time_s for branch in root.callees.values()) or 1.0
    whole_s = context.runs.whole_s(record) or 1.0
    sampled = sorted(record.outside, key=lambda row: row.time_s)
    sampled_lines = {function_of(row): row.line for row in sampled}  # The costliest comes last.
    next_left_s = {0: 0.0}  # by depth
    boxes = []
    for chain, branch in root.walk():
        function, depth = chain[-1], len(chain) - 1
        left_s = next_left_s[depth + 1] = next_left_s[depth]
        next_left_s[depth] += branch.time_s
        if branch.time_s >= _NARROWEST * width_s:
            key = function.file, function.name
            box = Box(
                depth=depth,
                left=round(100 * left_s / width_s, 3),
                width=round(100 * branch.time_s / width_s, 3),
                name=printable(function_names.in_a_tree(context, function)),
                time=units.seconds(branch.time_s),
                description=printable(_description(context, function, branch, whole_s)),
                shade=shade(branch.own_s / whole_s),
                ranks=ranks.get(key, [])[:_MOST_ROWS],
                file=printable(context.file(function.file)),
                line=sampled_lines.get(key, function.line),
            )
            boxes.append(box)
    return boxes


def _description(context: Context, function: Function, branch: Branch, whole_s: float) -> str:
    def amount(time_s: float) -> str:
        is_alone = len(context.runs.records) == 1
        return units.share_and_time(time_s, whole_s) if is_alone else units.seconds(time_s)

    name, place = function_names.short(function.name), context.place(function.file, function.line)
    return f"{name} at {place}: {amount(branch.time_s)} in all, {amount(branch.own_s)} its own"
