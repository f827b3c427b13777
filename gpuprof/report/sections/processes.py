"""What each process contributed: a program's children, a job's ranks, a cluster's workers."""

import collections
import os
from collections.abc import Iterator

from ...analysis import balance
from ...model import ProfileRecord
from ...model.merge import add_outside
from ...model.processes import Process, children
from .. import layout, units
from ..context import BRIEF_ROWS, MATTERS, Context, for_each_run
from ..document import Row, Section, Table, tabled

_ROWS = 8
_NAMED = 4  # the most processes that a sentence names
_UNEVEN = 1.1  # An Apply is listed if its slowest process took this many times the mean.


def notes(record: ProfileRecord) -> list[str]:
    """Return the sentences about processes for the report's opening."""
    return [*_about_peers(record), *_about_children(record), _about_the_missing(record)]


def comparison_notes(cpu: ProfileRecord, gpu: ProfileRecord) -> list[str]:
    if not children(cpu) and not children(gpu):
        return []
    on_cpu, on_gpu = (units.seconds(sum(map(balance.ops_s, children(x)))) for x in (cpu, gpu))
    return [
        "The program starts other processes, and only the main one is offloaded. The totals are "
        f"its time, waits for them included. The tables also hold their ops: {on_cpu} in the CPU "
        f"run and {on_gpu} in the GPU run, all on the CPU.",
        _about_the_missing(gpu) or _about_the_missing(cpu),
    ]


def _about_children(record: ProfileRecord) -> list[str]:
    others = [child for child in children(record) if child.totals]
    if not others:
        return []
    time_s = units.seconds(sum(map(balance.ops_s, others)))
    whose = "Those are the main process's figures. " if len(balance.peers(record)) < 2 else ""
    count = units.count(len(others), "child process")
    return [
        f"{whose}The tables also hold {time_s} of ops in {count}.",
        "Child processes are not offloaded." if record.environment.offload else "",
    ]


def _about_peers(record: ProfileRecord) -> list[str]:
    peers = balance.peers(record)
    if not peers:
        return []
    is_rank = peers[0].role == "rank"
    if len(peers) == 1:
        whose = f"{peers[0].name} of {peers[0].ranks}" if is_rank else f"{peers[0].name}'s tasks"
        return [f"That is the time of {whose}."]
    slowest = balance.extreme(peers, lambda each: balance.totals_of(each).wall_s)
    busiest = balance.extreme(peers, balance.ops_s)
    summed = f"{len(peers)} ranks" if is_rank else f"the tasks of {len(peers)} workers"
    return [
        f"That is the sum over {summed}. Slowest: {_standing_out(slowest)}.",
        f"Most time in ops: {_standing_out(busiest)}." if busiest.time_s else "",
        _about_the_ranks(peers),
    ]


def _standing_out(extreme: balance.Extreme) -> str:
    figures = f"{units.seconds(extreme.time_s)} ({extreme.imbalance:.2f}x the mean)"
    return f"{extreme.process.name}, with {layout.unbroken(figures)}"


def _about_the_ranks(peers: list[Process]) -> str:
    seen = collections.Counter(each.rank for each in peers if each.rank is not None)
    sizes = {each.ranks for each in peers if each.ranks}
    if len(sizes) > 1 or max(seen.values(), default=1) > 1:
        return "THE FILES ARE OF MORE THAN ONE JOB."
    size = max(sizes, default=0)
    if len(seen) >= size:
        return ""
    first = [str(n) for n in range(min(size, len(seen) + _NAMED)) if n not in seen]
    return f"Missing from the job's {size} ranks: {_some(first, size - len(seen))}."


def _about_the_missing(record: ProfileRecord) -> str:
    missing = [each.name for each in record.processes if each.totals is None]
    if not missing:
        return ""
    return (
        f"Not counted: {units.count(len(missing), 'process')} that left no profile "
        f"({_some(missing, len(missing))}): killed, still running, or turned into another program."
    )


def _some(names: list[str], count: int) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {count - _NAMED} more" if count > _NAMED else "")


@for_each_run
def build(context: Context, record: ProfileRecord) -> Iterator[Section]:
    reported = [each for each in record.processes if each.totals]
    if len(reported) > 1 and not context.runs.are_both_measured:
        yield _processes(context, reported, context.runs.whole_s(record))
        yield _imbalance(context, record)
        yield _childrens_lines(context, record)


def _processes(context: Context, processes: list[Process], whole_s: float) -> Section:
    processes = sorted(processes, key=lambda each: (each.role != "main", -balance.ops_s(each)))
    has_hosts = len({each.host for each in processes}) > 1
    shown, rest = context.cut(processes, _ROWS)
    rows = []
    for process in shown:
        totals, time_s = balance.totals_of(process), balance.ops_s(process)
        cells = {
            "% run": f"{units.percent(time_s, whole_s):.1f}",
            "ops": units.seconds(time_s),
            "outside": units.seconds(totals.outside_s),
            "wall": units.seconds(totals.wall_s),
            "calls": str(sum(part.calls for part in process.parts)),
            "peak": units.size(totals.peak_host_bytes),
        }
        rows.append(Row(cells, process.name, f"on {process.host}" if has_hosts else ""))
    total = units.share_and_time(sum(map(balance.ops_s, rest)), whole_s)
    return tabled("Processes", Table("process", rows), units.more(len(rest), "process", total))


def _imbalance(context: Context, record: ProfileRecord) -> Section:
    least_s = 0.01 * max(map(balance.ops_s, record.processes))
    uneven = [
        (apply, worst)
        for apply, worst in balance.uneven_applies(record)
        if worst.imbalance > _UNEVEN and worst.time_s - worst.mean_s > least_s
        if context.matching([apply])
    ]
    shown, rest = context.cut(uneven, BRIEF_ROWS)
    rows = []
    for apply, worst in shown:
        cells = {
            "slowest": units.seconds(worst.time_s),
            "mean": units.seconds(worst.mean_s),
            "ratio": f"{worst.imbalance:.2f}x",
            "on": worst.process.name,
            "where": context.where(apply),
        }
        rows.append(Row(cells, apply.op, apply.source))
    return tabled("Imbalance", Table("apply", rows, one_line=True), units.more(len(rest), "Apply"))


def _childrens_lines(context: Context, record: ProfileRecord) -> Section:
    """Waiting is left out, because a pool's workers do little else between tasks."""
    lines = context.matching(add_outside(row for each in children(record) for row in each.outside))
    lines.sort(key=lambda line: line.waiting_s - line.time_s)
    least_s = 0 if context.is_requested("outside") else MATTERS * record.totals.wall_s
    costly = [line for line in lines if line.time_s - line.waiting_s > least_s]
    shown, rest = context.cut(costly, BRIEF_ROWS)
    rows = []
    for line in shown:
        where = f"{os.path.basename(line.file)}:{line.line}"
        cells = {"time": units.seconds(line.time_s - line.waiting_s), "where": where}
        rows.append(Row(cells, line.source, f"in {line.library_call}" if line.library_call else ""))
    title = "Outside ops, in child processes (sampled, without waiting)"
    return tabled(title, Table("line", rows, one_line=True), units.more(len(rest), "line"))
