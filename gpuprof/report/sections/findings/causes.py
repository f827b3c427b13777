"""Findings on why the time goes there: advice, tips, and costs that are spread over the run."""

import re
from collections.abc import Iterator

from ....analysis import hotspots
from ....analysis.hotspots import Cost
from ....model import Apply
from ....model.advice import Advice
from ...context import MATTERS
from .scope import Candidate, Scope

LEAST_STAKE = 0.05  # of the run, for a tip or a rewrite to be among the findings
_LARGE = 0.2  # of the run, for a cost that the header gives too
_TIP_ROOM = 60  # characters, beyond which only a tip's first clause is given
_MANY_CALLS = 10_000  # With fewer, the profiler's time is its start-up, which has no place.
# Even a huge page is filled within this time, so more system time than that has another cause.
_SLOWEST_FAULT_S = 100e-6


def find(scope: Scope) -> list[Candidate]:
    """Return the candidates, the largest first."""
    advice = [each for each in scope.advice if scope.holds(each.saving_s, LEAST_STAKE)]
    found = [*(_advice(scope, each) for each in advice), *_spread_costs(scope)]
    if not any("page fault" in f"{each.kind} {each.text}" for each in advice):
        found += _page_faults(scope)
    if not scope.name:  # A comparison does not count these.
        found += _overheads(scope)
    return sorted(found, key=lambda each: -each.time_s)


def fault_and_remedy(tip: Advice) -> tuple[str, str]:
    """A tip's first sentence says what is wrong, and its second, if any, what to do."""
    fault, *rest = tip.text.split(". ")
    return fault.removesuffix("."), rest[0] if rest else ""


def _advice(scope: Scope, advice: Advice) -> Candidate:
    place = scope.context.place(advice.file, advice.line)
    fault = fault_and_remedy(advice)[0]
    if len(fault) > _TIP_ROOM:
        fault = re.split(", (?:so|and|which) |; ", fault)[0]
    text = f"can be saved (timed) at {place}: {fault}" if advice.measured else f"{place}: {fault}"
    return scope.candidate(advice.saving_s, text)._replace(is_detail=True)


def page_faults_s(scope: Scope) -> float:
    """Return the system's time if it is large and page faults can explain it, and else 0."""
    totals = scope.record.totals
    is_explained = totals.page_faults * _SLOWEST_FAULT_S >= totals.system_s
    # It is CPU time over all threads. So its share of that is taken of the time that the
    # profiling thread ran, or waited for a core.
    cpu_s = totals.user_s + totals.system_s
    running_s = totals.thread_cpu_s + totals.queued_s or min(cpu_s, totals.wall_s)
    system_s = running_s * totals.system_s / (cpu_s or 1.0)
    creating_s = sum(apply.time_s for apply in scope.record.applies if apply.created_bytes)
    time_s = min(system_s, creating_s)  # Imports and reading files take system time too.
    is_the_hosts = not scope.record.environment.gpu
    return time_s if is_the_hosts and is_explained and scope.holds(time_s, _LARGE) else 0.0


def _page_faults(scope: Scope) -> Iterator[Candidate]:
    if time_s := page_faults_s(scope):
        largest = max(scope.record.applies, key=lambda apply: apply.created_bytes)
        text = (
            f"is system time, with {scope.record.totals.page_faults:,} page faults; "
            f"{scope.context.where(largest)} makes the most new arrays"
        )
        yield scope.candidate(time_s, text)._replace(is_detail=True)


def _spread_costs(scope: Scope) -> Iterator[Candidate]:
    """Yield the kinds of cost that matter over the whole run, unless a tip or a place says so."""
    kinds = {
        "is Python, outside array ops": scope.of_kind(hotspots.PYTHON),
        "is waiting: sleep, I/O or locks": scope.of_kind(hotspots.WAITING),
        "is copies between host and device": scope.of_kind("Transfer"),
        "is ops left to NumPy": scope.fallbacks,
        "is launch-bound ops": scope.launch_bound,
    }
    for words, costs in kinds.items():
        time_s = sum(cost.time_s for cost in costs)
        if scope.holds(time_s, _LARGE) and not _is_told_already(scope, costs):
            top = hotspots.by_line(costs)[0]
            text = f"{words}; {scope.amount(top.time_s)} at {scope.context.where(top.place)}"
            yield scope.candidate(time_s, text, top.source)


def _is_told_already(scope: Scope, costs: list[Cost]) -> bool:
    tipped = {
        id_
        for each in scope.advice
        if scope.holds(each.saving_s, LEAST_STAKE)
        for id_ in each.applies
    }
    first = scope.functions[0]
    main_kind, function = next(iter(first.kinds)), first.function

    def is_told(cost: Cost) -> bool:
        if isinstance(cost.place, Apply) and cost.kind != "Transfer":
            return cost.place.id in tipped
        is_tipped = isinstance(cost.place, Apply) and cost.place.id in tipped
        return is_tipped or (cost.kind, hotspots.function_of(cost.place)) == (main_kind, function)

    return not scope.holds(sum(cost.time_s for cost in costs if not is_told(cost)), MATTERS)


def _overheads(scope: Scope) -> Iterator[Candidate]:
    record, totals, where = scope.record, scope.record.totals, scope.context.where
    if scope.holds(totals.imports_s, _LARGE):
        imports = (row for row in record.outside if row.kind == "import")
        if top := max(imports, key=lambda row: row.time_s, default=None):
            text = f"is imports; {scope.amount(top.time_s)} at {where(top)}"
            yield scope.candidate(totals.imports_s, text, top.source)
    if scope.holds(totals.compile_s, _LARGE):
        text, source = "is compiling and start-up", ""
        if (apply := _largest(record.applies, "compile_s")) is not None:
            text, source = (
                f"{text}; {scope.amount(apply.compile_s)} at {where(apply)}",
                apply.source,
            )
        yield scope.candidate(totals.compile_s, text, source)
    if scope.holds(totals.wait_s, _LARGE) and (apply := _largest(record.applies, "wait_s")):
        text = f"is waiting for queued GPU work; {scope.amount(apply.wait_s)} at {where(apply)}"
        yield scope.candidate(totals.wait_s, text, apply.source)
    calls = sum(each.calls for each in record.applies)
    if scope.holds(totals.profiler_s, _LARGE) and calls >= _MANY_CALLS:
        apply = max(record.applies, key=lambda each: each.calls)
        text = (
            f"is gpuprof's own work on {calls:,} calls, {apply.calls:,} of them at {where(apply)}"
        )
        yield scope.candidate(totals.profiler_s, text)._replace(is_detail=True)


def _largest(applies: list[Apply], field: str) -> Apply | None:
    having = (apply for apply in applies if getattr(apply, field))
    return max(having, key=lambda apply: getattr(apply, field), default=None)
