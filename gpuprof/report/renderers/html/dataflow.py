"""The dataflow between the costliest Applies.

Each Apply has a row below those of its inputs, and the links run in lanes beside the rows. So the
graph is never wider than the window, however long its chains are.
"""

from typing import NamedTuple

from ....analysis import graph
from ....analysis.tables import time_of
from ....model import Apply, ProfileRecord
from ... import units
from ...context import Context
from . import source
from .explorer import ApplyRow, ranks

_BOXES = 20


class Box(NamedTuple):
    rank: int  # of its row in the table
    apply: Apply
    where: str
    total_s: float  # with its inputs
    shade: int


class Edge(NamedTuple):
    producer: int  # an index into the boxes
    consumer: int
    lane: int  # Lane 1 is the nearest to the boxes.
    is_direct: bool


class Drawing(NamedTuple):
    run: str
    boxes: list[Box]
    edges: list[Edge]
    summary: str


def draw(name: str, run: ProfileRecord, rows: list[ApplyRow], context: Context) -> Drawing | None:
    rank_of, whole_s = ranks(rows), time_of(run.applies) or 1.0
    wanted = sorted((a for a in run.applies if id(a) in rank_of), key=lambda apply: -apply.time_s)
    kept = wanted[: context.options.rows or _BOXES]
    if not kept:
        return None
    nodes = {node.apply.id: node for root in graph.trees(run.applies) for _, node in root.walk()}
    inputs = _inputs(nodes, {apply.id for apply in kept})
    in_order = [nodes[id_].apply for id_ in inputs]
    boxes = [
        Box(
            rank=rank_of[id(apply)],
            apply=apply,
            where=context.where(apply),
            total_s=nodes[apply.id].cumulative_s,
            shade=source.shade(apply.time_s / whole_s),
        )
        for apply in in_order
    ]
    summary = (
        f"The costliest {len(kept)} of {units.count(len(run.applies), 'Apply')}, with "
        f"{units.percent(time_of(kept), whole_s):.0f}% of their time."
    )
    return Drawing(name, boxes, _edges(inputs), summary)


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


def _edges(inputs: dict[int, dict[int, bool]]) -> list[Edge]:
    """Links from one producer share a lane. The shortest get the lanes nearest to the boxes."""
    index_of = {id_: index for index, id_ in enumerate(inputs)}
    consumers: dict[int, dict[int, bool]] = {}
    for consumer, producers in inputs.items():
        for producer, is_direct in producers.items():
            consumers.setdefault(index_of[producer], {})[index_of[consumer]] = is_direct
    taken: set[tuple[int, int]] = set()  # A pair is a lane, and the gap below a box.
    edges = []
    for producer, ends in sorted(consumers.items(), key=lambda item: max(item[1]) - item[0]):
        gaps, lane = range(producer, max(ends)), 1
        while any((lane, gap) in taken for gap in gaps):
            lane += 1
        taken.update((lane, gap) for gap in gaps)
        edges += [Edge(producer, end, lane, is_direct) for end, is_direct in ends.items()]
    return edges
