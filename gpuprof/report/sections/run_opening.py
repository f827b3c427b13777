"""The opening of one run's report: the machine, and where the time went."""

from collections.abc import Iterator

from ...analysis import comparison, tables
from ...model import Line, ProfileRecord, Totals
from .. import layout, units
from ..context import Context
from ..document import Section, Sentence, prose
from . import phrases, processes

_EMULATED = "The device is emulated on the CPU: no time here is a GPU's."


def build(context: Context) -> Iterator[Section]:
    if len(context.runs.records) > 1:
        return
    (record,) = context.runs.records
    environment = record.environment
    facts = ", ".join(map(layout.unbroken, _facts(context, record)))
    yield prose(
        phrases.title(record.name, environment, environment),
        Sentence(_EMULATED if environment.emulated else "", "warning"),
        Sentence(_sum(record.totals), "sum"),
        facts[:1].upper() + facts[1:],
        *processes.notes(record),
        *_overlaps(record),
        *phrases.gaps_in(record),
        "" if record.applies else "No array ops were recorded.",
        phrases.filter_note(context, record),
    )


def _sum(totals: Totals) -> str:
    parts = {
        "ops": totals.ops_s,
        "transfers": totals.transfers_s,
        "wait": totals.wait_s,
        "compile": totals.compile_s,
        "outside ops": totals.outside_s,
        "profiler": totals.profiler_s,
    }
    terms = [
        f"{name} {units.seconds(time_s)} ({units.percent(time_s, totals.wall_s):.0f}%)"
        for name, time_s in parts.items()
        if time_s
    ]
    equation = " + ".join(map(layout.unbroken, terms))
    return f"{units.seconds(totals.wall_s)} = {equation}" if terms else ""


def _facts(context: Context, record: ProfileRecord) -> list[str]:
    def at(line: Line | None) -> str:
        return f" at {context.where(line)}" if line else ""

    totals, facts = record.totals, []
    if totals.calls > 1 and not record.processes:
        facts.append(f"{totals.calls} calls of {units.seconds(totals.wall_s / totals.calls)} each")
        if totals.setup_s > 0.1 * totals.wall_s:
            facts.append(f"plus {units.seconds(totals.setup_s / totals.calls)} to start and stop")
    if totals.peak_host_bytes:
        facts.append(
            f"peak {units.size(totals.peak_host_bytes)} in arrays{at(record.peak_host_at)}"
        )
    if totals.peak_device_bytes:
        peak = units.size(totals.peak_device_bytes)
        facts.append(f"{peak} on the device{at(record.peak_device_at)}")
    if record.environment.gpu and record.environment.sync:
        split = comparison.break_down(record)
        facts.append(f"GPU ops {units.seconds(split.gpu_ops_s)}")
        facts.append(f"CPU ops {units.seconds(max(totals.ops_s - split.gpu_ops_s, 0))}")
    if totals.imports_s > 0.005 * totals.wall_s:
        facts.append(f"imports are {units.seconds(totals.imports_s)} of the time outside ops")
    return facts


def _overlaps(record: ProfileRecord) -> Iterator[str]:
    """Tell of work that ran beside the profiling thread, and so is no part of its time."""
    if threads_s := tables.other_threads_s(record):
        yield f"The tables also hold {units.seconds(threads_s)} of ops in other threads."
    if not record.environment.sync:
        yield "GPU ops were not waited for: above is the host's time, and below the device's."
    for gpu in record.activity:
        busy = f"{units.seconds(gpu.busy_s)} ({units.percent(gpu.busy_s, gpu.span_s):.0f}%)"
        span = f"{units.seconds(gpu.span_s)} without compiling and imports"
        yield f"GPU {gpu.gpu} was busy for at least {busy} of the {span}."
