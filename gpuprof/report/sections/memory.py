"""The peaks and who holds them, each Apply's bytes, temporaries, page faults and float64."""

from collections.abc import Iterator

from ...analysis import faults, precision, temporaries
from ...analysis.tables import time_of
from ...model import ProfileRecord
from .. import apply_details, units
from ..context import BRIEF_ROWS, MATTERS, Context, for_each_run
from ..document import Heading, Row, Section, Sentence, Table, tabled

_APPLY_ROWS, _OTHER_ROWS = 12, 8
_FEW_FAULTS = 100  # Any op's first call may have this many, as NumPy's own code is paged in.
_UNPLACED = {
    "cpu": "(made outside your code)",
    "gpu": "(an op's scratch space, or made before the profile)",
}


def has_data(record: ProfileRecord) -> bool:
    has_peak = record.totals.peak_host_bytes or record.totals.peak_device_bytes
    return bool(has_peak) or any(apply.bytes for apply in record.applies)


@for_each_run
def build(context: Context, record: ProfileRecord) -> Iterator[Section]:
    in_full = context.is_requested("memory")
    if in_full:
        yield _peaks(context, record)
    if in_full or record.out_of_memory:
        yield _holders(context, record, "cpu", in_full)
        yield _holders(context, record, "gpu", in_full)
    if in_full:
        yield _bytes(context, record)
        yield _temporaries(context, record)
        yield _page_faults(context, record)
    if in_full or not context.runs.are_both_measured:
        yield _promotions(context, record, in_full)


def _peaks(context: Context, record: ProfileRecord) -> Section:
    peaks = [
        ("host", record.totals.peak_host_bytes, record.peak_host_at),
        ("device", record.totals.peak_device_bytes, record.peak_device_at),
    ]
    rows = [
        Row(
            {"peak": units.size(nbytes), "on": side, "where": context.where(at) if at else ""},
            at.source if at else "(not recorded)",
        )
        for side, nbytes, at in peaks
        if nbytes
    ]
    return tabled("Peak memory", Table("reached at", rows, one_line=True))


def _holders(context: Context, record: ProfileRecord, device: str, in_full: bool) -> Section:
    failure = record.out_of_memory
    failure = failure if failure and failure.device == device else None
    holders = [each for each in record.peak_holders if each.device == device]
    shown, rest = context.cut(holders if in_full or failure else [], _OTHER_ROWS)
    total = sum(holder.bytes for holder in holders)
    rows = []
    for holder in shown:
        cells = {
            "size": units.size(holder.bytes),
            "share": f"{units.percent(holder.bytes, total):.0f}%",
            "arrays": f"{holder.arrays:,}" if holder.file else "",
            "where": context.where(holder) if holder.file else "",
        }
        rows.append(Row(cells, holder.source if holder.file else _UNPLACED[device]))
    side = "host" if device == "cpu" else "device"
    more = units.more(len(rest), "line", units.size(sum(holder.bytes for holder in rest)))
    heading = Heading(f"Alive at the peak on the {side}", ", by the line that made it")
    section = tabled(heading, Table("made by", rows, one_line=True), more)
    if failure:
        place = f" at {context.where(failure)}  {failure.source}" if failure.file else ""
        section.parts.insert(0, Sentence(f"The {side} ran out of memory{place}".rstrip(), "alarm"))
        section.kind = "problem"
    return section


def _page_faults(context: Context, record: ProfileRecord) -> Section:
    lines = [line for line in faults.by_line(record) if context.matching(line.applies)]
    shown, rest = context.cut([x for x in lines if x.page_faults >= _FEW_FAULTS], _OTHER_ROWS)
    rows = []
    for line in shown:
        cells = {
            "faults": f"{line.page_faults:,}",
            "fresh memory": units.size(sum(apply.fresh_bytes for apply in line.applies)),
            "system time": units.seconds(line.time_s),
            "where": context.where(line.applies[0]),
        }
        rows.append(Row(cells, max((apply.source for apply in line.applies), key=len)))
    heading = Heading("Page faults", ", with the time to free the arrays")
    return tabled(heading, Table("expression", rows, one_line=True), units.more(len(rest), "line"))


def _bytes(context: Context, record: ProfileRecord) -> Section:
    applies = [each for each in context.matching(record.applies) if each.bytes]
    # A view of a large array costs nothing, so what was created ranks first.
    applies.sort(key=lambda each: (each.storage == "view", -each.created_bytes, -each.bytes))
    shown, rest = context.cut(applies, _APPLY_ROWS)
    rows = []
    for apply in shown:
        cells = {
            "bytes": units.size(apply.bytes),
            "per call": units.size(apply.bytes // max(apply.calls, 1)),
            "result": apply.storage or ("copied" if apply.device == "transfer" else ""),
            "calls": str(apply.calls),
        }
        rows.append(Row(cells | context.identify(apply), apply.op, apply.source))
    created = sum(apply.created_bytes for apply in rest)
    more = units.more(len(rest), "Apply", f"{units.size(created)} created" if created else "")
    return tabled("Memory", Table("apply", rows, one_line=True), more)


def _temporaries(context: Context, record: ProfileRecord) -> Section:
    found = [each for each in temporaries.find(record.applies) if context.matching(each.chain)]
    shown, rest = context.cut(found, _OTHER_ROWS)
    rows = []
    for temporary in shown:
        apply = temporary.apply
        cells = {"size": units.size(temporary.bytes), "time": units.seconds(apply.time_s)}
        cells |= {"calls": str(apply.calls), **context.identify(apply)}
        rows.append(Row(cells, " -> ".join(each.op for each in temporary.chain), apply.source))
    table = Table("chain, and the temporary", rows)
    return tabled("Temporaries", table, units.more(len(rest), "temporary"))


def _promotions(context: Context, record: ProfileRecord, in_full: bool) -> Section:
    least_s = MATTERS * time_of(record.applies)
    found = [
        each
        for each in precision.promotions(record.applies)
        if context.matching([each.apply]) and (in_full or each.time_s > least_s)
    ]
    shown, rest = context.cut(found, _OTHER_ROWS if in_full else BRIEF_ROWS)
    rows = []
    for promotion in shown:
        apply, origin = promotion.apply, promotion.origin
        cells = {"time from there": units.seconds(promotion.time_s), **context.identify(apply)}
        cause = f"float64 from {origin.op} at {context.where(origin)}" if origin else ""
        details = [apply_details.widened_operands(promotion), cause]
        rows.append(Row(cells, apply.op, apply.source, details))
    heading = Heading("Float64", ": where it first appears among float32 inputs")
    return tabled(heading, Table("apply", rows), units.more(len(rest), "place"))
