"""The places where the GPU ran out of work, in a run that did not wait for its ops."""

from collections.abc import Iterator

from .. import units
from ..context import Context
from ..document import Row, Section, Table, tabled

_ROWS = 5


def build(context: Context) -> Iterator[Section]:
    if len(context.runs.records) > 1:
        return
    (record,) = context.runs.records
    shown, rest = context.cut(record.idle, _ROWS)
    span_s = sum(gpu.span_s for gpu in record.activity)
    rows = []
    for gap in shown:
        start = context.place(gap.after_file, gap.after_line) if gap.after_file else "the start"
        end = context.place(gap.file, gap.line) if gap.file else "the end"
        share = f"{units.percent(gap.time_s, span_s):.1f}"
        cells = {"% time": share, "time": units.seconds(gap.time_s), "gaps": str(gap.gaps)}
        rows.append(Row(cells, f"after {start}, until {end}"))
    more = units.more(len(rest), "place", units.seconds(sum(gap.time_s for gap in rest)))
    yield tabled("Idle", Table("the GPU had no work", rows), more)
