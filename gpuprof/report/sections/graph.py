"""The dataflow trees, cut down to their costliest Applies."""

import heapq
from collections.abc import Iterator

from ...analysis import graph
from ...analysis.tables import time_of
from ...model import ProfileRecord
from .. import units
from ..context import Context, for_each_run
from ..document import Heading, Row, Section, Table, tabled

_ROWS = 25
_DEEPEST = 12  # A level is drawn as so many bars. Deeper ones are numbered.


@for_each_run
def build(context: Context, record: ProfileRecord) -> Iterator[Section]:
    if not context.is_requested("graph"):
        return
    wanted = heapq.nlargest(
        context.limit(_ROWS), context.matching(record.applies), key=lambda apply: apply.time_s
    )
    kept = {apply.id for apply in wanted}
    nodes = [each for root in graph.trees(record.applies) for each in _pruned(root, kept)]
    shown = {node.apply.id for _, _, node in nodes}
    rows = []
    for depth, skipped, node in nodes:
        apply = node.apply
        name = [
            "|" * depth if depth <= _DEEPEST else f"{'|' * (_DEEPEST - 2)}{depth}",
            f"({skipped} more)" if skipped else "",
            apply.op,
            "(cpu)" if record.environment.gpu and apply.device == "cpu" else "",
        ]
        others = [f"{id_}" for id_ in node.shared if id_ in shown]
        others += [f"{id_}'" for id_ in node.carried if id_ in shown]
        cells = {
            "total": units.seconds(node.cumulative_s),
            "own": units.seconds(apply.time_s),
            "id": str(apply.id),
            "also": ",".join([*others[:2], "+"] if len(others) > 2 else others),
            "where": context.where(apply),
        }
        what = units.size(apply.bytes) if apply.device == "transfer" else apply.source
        rows.append(Row(cells, " ".join(filter(None, name)), what))
    rest = [apply for apply in record.applies if apply.id not in shown]
    more = units.more(
        len(rest), "Apply", units.share_and_time(time_of(rest), context.runs.whole_s(record))
    )
    heading = Heading("Graph", ": a total holds the Apply and its inputs, below it")
    yield tabled(heading, Table("apply", rows, one_line=True), more)


def _pruned(root: graph.Node, kept: set[int]) -> Iterator[tuple[int, int, graph.Node]]:
    """Yield each node that stays, after its new depth and the number cut out just above it."""
    nodes = list(root.walk())
    if not any(node.apply.id in kept for _, node in nodes):
        return
    above: list[int] = []  # the depths, in the whole tree, of the ancestors that stay
    for depth, node in nodes:
        while above and above[-1] >= depth:
            above.pop()
        # A transfer means little without the op that needed it.
        serves = any(
            each.apply.id in kept for each in node.inputs if each.apply.device == "transfer"
        )
        if node is root or node.apply.id in kept or serves:
            yield len(above), depth - above[-1] - 1 if above else 0, node
            above.append(depth)
