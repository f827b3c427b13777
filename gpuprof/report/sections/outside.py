"""The time outside ops, by line and by function."""

from collections.abc import Iterator

from ...analysis import outside
from ...analysis.outside import OutsidePlace, OutsideTime
from ...model import ProfileRecord
from .. import units
from ..context import BRIEF_ROWS, MATTERS, Context, for_each_run
from ..document import Heading, Row, Section, Table, prose, tabled

_ROWS = 12


@for_each_run
def build(context: Context, record: ProfileRecord) -> Iterator[Section]:
    in_full, whole_s = context.is_requested("outside"), context.runs.whole_s(record)
    is_large = record.totals.outside_s > MATTERS * record.totals.wall_s
    matters = is_large and not context.runs.are_both_measured
    if not (in_full or matters):
        return

    def table(heading: Heading, noun: str, places: list[OutsidePlace]) -> Section:
        shown, rest = context.cut(places, _ROWS if in_full else BRIEF_ROWS)
        rows = []
        for place in shown:
            share = f"{units.percent(place.time_s, whole_s):.1f}"
            where = context.where(place) if noun == "line" else context.file(place.file)
            cells = {"% run": share, "time": units.seconds(place.time_s), "where": where}
            mark = []
            if len(context.runs.records) == 2 and place.imports_s:
                cells["% run"], mark = "-", ["imports are not counted"]
            if noun == "line":
                rows.append(Row(cells, _main_kind(place), place.source, _mix(place) + mark))
            else:
                rows.append(Row(cells, place.function or "(unnamed)", "", [_listed(place), *mark]))
        total = units.share_and_time(sum(place.time_s for place in rest), whole_s)
        return tabled(heading, Table(noun, rows), units.more(len(rest), noun, total))

    found = outside.explain(record)
    terms = units.listed(_kinds(found) | {"unplaced": found.unplaced_s}, " + ")
    remark = f": {units.seconds(found.time_s)}" + (f" = {terms}" if terms else "")
    heading = Heading("Outside ops (sampled)", remark)
    lines = context.matching(found.lines)
    yield table(heading, "line", lines)
    if in_full and not lines:
        yield prose(heading.text)
    if in_full:
        matched = {(line.file, line.function) for line in lines}
        functions = [each for each in found.functions if (each.file, each.function) in matched]
        yield table(Heading("Outside ops, by function"), "function", functions)


def _kinds(split: OutsideTime | OutsidePlace) -> dict[str, float]:
    """Return the time of each kind that has any, the costliest first."""
    parts = {
        "Python": split.python_s,
        "library": split.library_s,
        "waiting": split.waiting_s,
        "import": split.imports_s,
    }
    return {kind: parts[kind] for kind in sorted(parts, key=lambda k: -parts[k]) if parts[kind]}


def _listed(place: OutsidePlace) -> str:
    return units.listed(_kinds(place), ", ")


def _main_kind(place: OutsidePlace) -> str:
    kind = next(iter(_kinds(place)), "")
    is_called = place.library_call and kind in ("library", "waiting")
    return f"{kind} ({place.library_call})" if is_called else kind


def _mix(place: OutsidePlace) -> list[str]:
    """List a line's kinds of time, unless one of them is most of it."""
    return [_listed(place)] if max(_kinds(place).values(), default=0) < 0.8 * place.time_s else []
