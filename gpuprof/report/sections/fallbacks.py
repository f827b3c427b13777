"""The ops that a GPU run left to NumPy, with the reason and the transfers that each caused."""

from collections.abc import Iterator

from ...analysis import comparison
from ...analysis.tables import time_of
from ...model import FROM_DEVICE, TO_DEVICE
from .. import units
from ..context import Context
from ..document import Row, Section, Sentence, Table, tabled

_ROWS = 8


def build(context: Context) -> Iterator[Section]:
    found = comparison.fallbacks(context.runs.records[-1])
    shown, rest = context.cut([each for each in found if context.matching(each[:1])], _ROWS)
    rows = []
    for apply, transfers in shown:
        details = [f"{apply.fallback}"]
        for verb, op in ("downloads", FROM_DEVICE), ("uploads", TO_DEVICE):
            if copies := [each for each in transfers if each.op == op]:
                moved = units.size(sum(each.bytes for each in copies))
                details.append(f"{verb} {moved} in {units.seconds(time_of(copies))}")
        where = context.where(apply)
        cells = {"time": units.seconds(apply.time_s), "calls": str(apply.calls), "where": where}
        rows.append(Row(cells, apply.op, apply.source, ["; ".join(details)]))
    more = units.more(len(rest), "fallback", units.seconds(time_of(apply for apply, _ in rest)))
    section = tabled("Fallbacks", Table("op and reason", rows), more, "problem")
    if rows and context.runs.estimate:
        section.parts.append(Sentence("These are foreseen, and their transfers are estimates."))
    yield section
