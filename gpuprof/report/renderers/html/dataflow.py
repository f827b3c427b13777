"""The dataflow between the costliest Applies, laid out from left to right."""

import statistics
from typing import NamedTuple

from ....analysis import graph
from ....analysis.tables import time_of
from ....model import Apply, ProfileRecord
from ... import units
from ...context import Context
from . import source
from .explorer import ApplyRow, ranks

_BOXES = 20
_WIDTH, _HEIGHT, _COLUMN, _ROW, _MARGIN = 164, 54, 196, 70, 4


class Box(NamedTuple):
    x: int
    y: int
    rank: int  # of its row in the table
    apply: Apply
    where: str
    total_s: float  # with its inputs
    shade: int


class Edge(NamedTuple):
    path: str
    is_direct: bool


class Drawing(NamedTuple):
    run: str
    width: int
    height: int
    boxes: list[Box]
    edges: list[Edge]
    summary: str
    box_size: tuple[int, int] = (_WIDTH, _HEIGHT)


def draw(name: str, run: ProfileRecord, rows: list[ApplyRow], context: Context) -> Drawing | None:
    rank_of, whole_s = ranks(rows), time_of(run.applies) or 1.0
    wanted = sorted((a for a in run.applies if id(a) in rank_of), key=lambda apply: -apply.time_s)
    kept = wanted[: context.options.rows or _BOXES]
    if not kept:
        return None
    nodes = {node.apply.id: node for root in graph.trees(run.applies) for _, node in root.walk()}
    inputs = _inputs(nodes, {apply.id for apply in kept})
    places = _places(inputs)
    boxes = [
        Box(
            *places[apply.id],
            rank=rank_of[id(apply)],
            apply=apply,
            where=context.where(apply),
            total_s=nodes[apply.id].cumulative_s,
            shade=source.shade(apply.time_s / whole_s),
        )
        for apply in kept
    ]
    edges = [
        Edge(_curve(places[producer], places[consumer]), is_direct)
        for consumer, producers in inputs.items()
        for producer, is_direct in producers.items()
    ]
    summary = (
        f"The costliest {len(kept)} of {units.count(len(run.applies), 'Apply')}, with "
        f"{units.percent(time_of(kept), whole_s):.0f}% of their time."
    )
    width = max(box.x for box in boxes) + _WIDTH + _MARGIN
    height = max(box.y for box in boxes) + _ROW
    return Drawing(name, width, height, boxes, edges, summary)


def _inputs(nodes: dict[int, graph.Node], kept: set[int]) -> dict[int, dict[int, bool]]:
    """Map each kept Apply to those that feed it, and whether directly. Producers come first.

    What a loop carries into its next step is left out, so that there is no cycle. An indirect
    link is left out too, if other links imply it.
    """
    reaching: dict[int, set[int]] = {}  # the nearest kept Applies upstream
    upstream: dict[int, set[int]] = {}  # all of them, for a kept Apply
    found = {}
    for start in sorted(kept):
        stack = [start]
        while stack:  # A chain can be too long for recursion.
            id_ = stack.pop()
            if id_ in reaching:
                continue
            direct = [*(each.apply.id for each in nodes[id_].inputs), *nodes[id_].shared]
            if missing := [each for each in direct if each not in reaching]:
                stack += [id_, *missing]
                continue
            near = {n for each in direct for n in ({each} if each in kept else reaching[each])}
            reaching[id_] = near
            if id_ in kept:
                implied = {n for each in near for n in upstream[each]}
                upstream[id_] = near | implied
                found[id_] = {n: n in direct for n in near if n in direct or n not in implied}
    return found


def _places(inputs: dict[int, dict[int, bool]]) -> dict[int, tuple[int, int]]:
    """Put each box to the right of its inputs, and as nearly level with them as there is room."""
    cells: dict[int, tuple[int, int]] = {}
    taken: set[tuple[int, int]] = set()
    feeding = {producer for producers in inputs.values() for producer in producers}
    alone = [id_ for id_, producers in inputs.items() if not producers and id_ not in feeding]
    for id_, producers in inputs.items():
        if id_ in alone:
            continue
        column = max((cells[each][0] + 1 for each in producers), default=0)
        level = statistics.median_low([cells[each][1] for each in producers] or [0])
        free = (row for row in range(len(inputs)) if (column, row) not in taken)
        cells[id_] = column, min((abs(row - level), row) for row in free)[1]
        taken.add(cells[id_])
    below = max((row + 1 for _, row in taken), default=0)
    cells |= {id_: (index % 6, below + index // 6) for index, id_ in enumerate(alone)}
    return {id_: (_MARGIN + c * _COLUMN, _MARGIN + r * _ROW) for id_, (c, r) in cells.items()}


def _curve(start: tuple[int, int], end: tuple[int, int]) -> str:
    """A long link runs in the gap between two rows, so that it passes behind no box."""
    x0, y0, x1, y1 = start[0] + _WIDTH, start[1] + _HEIGHT // 2, end[0], end[1] + _HEIGHT // 2
    gap = _COLUMN - _WIDTH

    def bend(x: int, y: int, to_y: int) -> str:
        return f"C{x + gap // 2},{y} {x + gap // 3},{to_y} {x + gap},{to_y}"

    if x1 - x0 <= gap:
        return f"M{x0},{y0} {bend(x0, y0, y1)}"
    lane = y0 + (_ROW // 2 if y1 >= y0 else -_ROW // 2)
    return f"M{x0},{y0} {bend(x0, y0, lane)} H{x1 - gap} {bend(x1 - gap, lane, y1)}"
