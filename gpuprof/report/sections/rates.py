"""Each Apply's rates beside the machine's ceilings, and the spread of its calls."""

from collections.abc import Iterator

from ...analysis import rates
from ...analysis.tables import flops_per_second
from ...model import Apply, Environment, ProfileRecord
from .. import apply_details, units
from ..context import Context, for_each_run
from ..document import Heading, Row, Section, Sentence, Table, tabled
from ..rows import build_rows

_ROWS = 15


def has_rates(record: ProfileRecord) -> bool:
    return any(map(_has_a_rate, record.applies))


def has_calls(record: ProfileRecord) -> bool:
    return any(apply.first_s is not None for apply in record.applies)


def _has_a_rate(apply: Apply) -> bool:
    return bool(rates.bytes_per_second(apply) or flops_per_second(apply))


@for_each_run
def build_rates(context: Context, record: ProfileRecord) -> Iterator[Section]:
    if not context.is_requested("rates"):
        return
    shown, more = _chosen(context, list(filter(_has_a_rate, record.applies)))
    rows = []
    for apply in shown:
        rate = rates.rate(apply, record.environment)
        share = max(rate.flops_share or 0, rate.bandwidth_share or 0)
        cells = {
            "time": units.seconds(apply.time_s),
            "compute": units.flop_rate(rate.flops_per_s) if rate.flops_per_s else "",
            "memory": units.byte_rate(rate.bytes_per_s) if rate.bytes_per_s else "",
            "of ceiling": f"{100 * share:.0f}% {rate.limit}" if rate.limit else "",
        }
        rows.append(Row(cells | context.identify(apply), apply.op, apply.source))
    section = tabled("Rates", Table("apply", rows, one_line=True), more)
    devices = sorted({apply.device for apply in shown} - {"transfer"})
    section.parts += [Sentence(ceilings(device, record.environment)) for device in devices]
    yield section


def ceilings(device: str, environment: Environment) -> str:
    best = rates.ceilings_of(device, environment)
    if best is None:
        is_emulated = device == "gpu" and environment.emulated
        why = "the device is emulated" if is_emulated else "the profile holds none"
        return f"No {device.upper()} ceilings: {why}."
    threads = (" on all BLAS threads", " on one thread") if device == "cpu" else ("", "")
    text = (
        f"{device.upper()} ceilings: float32 {units.flop_rate(best.float32_flops_per_s)} and "
        f"float64 {units.flop_rate(best.float64_flops_per_s)}{threads[0]}"
    )
    bandwidths = ", ".join(
        f"{units.byte_rate(each.bytes_per_s)} over {units.size(each.working_set_bytes)}"
        for each in best.bandwidths
    )
    return f"{text}; {bandwidths}{threads[1]}." if bandwidths else f"{text}."


@for_each_run
def build_calls(context: Context, record: ProfileRecord) -> Iterator[Section]:
    if not context.is_requested("calls"):
        return
    shown, more = _chosen(context, [each for each in record.applies if each.first_s is not None])
    rows = []
    for apply in shown:
        times = apply.first_s, apply.min_s, apply.median_s, apply.max_s
        named = zip(("first", "min", "median", "max"), times, strict=True)
        cells = {name: "" if time_s is None else units.seconds(time_s) for name, time_s in named}
        cells |= {"calls": str(apply.calls), **context.identify(apply)}
        made = apply_details.result(apply, in_full=True) if apply.inputs else ""
        details = [apply_details.operands(apply, in_full=True), made]
        rows.append(Row(cells, apply.op, apply.source, details))
    heading = Heading("Calls", ": the first, and the spread of the others")
    yield tabled(heading, Table("apply", rows), more)


def _chosen(context: Context, applies: list[Apply]) -> tuple[list[Apply], str]:
    """Return the Applies to show, and the words for the rest."""
    match, sort, limit = context.options.match, context.options.sort, context.limit(_ROWS)
    shown, left_out, _ = build_rows([applies], "apply", match=match, sort=sort, limit=limit)
    return [row.example for row in shown], units.more(left_out, "Apply")
