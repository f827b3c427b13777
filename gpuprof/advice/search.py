"""Finds the hot snippets, has their rewrites timed, and keeps to the time budget."""

import contextlib
import dataclasses
import math
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from ..analysis.selection import split
from ..analysis.tables import other_threads_s
from ..analysis.tips.evidence import LEAST_SHARE, program_s
from ..model import ProfileRecord
from ..model.advice import Advice
from ..util.own_errors import surviving_bugs
from . import choosing, rules, snippets, trials
from .choosing import TrialOutcome
from .rules import row_loop
from .snippets import Rewrite, Snippet
from .sources import SourceFile

Progress = Callable[[str], object]

_LEAST_IMPORT_S = 0.1  # Importing Numba takes longer on any machine, so less work cannot repay it.
_START_UP_SHARE = 0.2  # of the budget, kept for timing the start-up of fused kernels
_START_UP_REPEATS = 3
_MANY_CALLS = 100
_FLOAT32_WORTH_A_NOTE = 1.3


class _PlannedTrial(NamedTuple):
    snippet: Snippet
    rewrites: dict[str, Rewrite]
    trial: dict[str, Any]


def advise(
    record: ProfileRecord, budget_s: float, progress: Progress | None = None
) -> list[Advice]:
    """Return the rewrites that were timed as faster and gave the same result, best first.

    Raises ValueError for a budget that is no time, and GpuprofError if trials cannot be run.
    """
    if isinstance(budget_s, bool) or not isinstance(budget_s, int | float) or not budget_s > 0:
        raise ValueError(f"budget_s must be a number of seconds above 0, not {budget_s!r}")
    tell = progress or (lambda message: None)
    deadline, whole_s = time.monotonic() + budget_s, program_s(record)
    if record.environment.offload:
        tell("rewrites are timed on the CPU, so they need a CPU run: use compare --advise")
        return []
    plans = _plans(record, whole_s)
    may_fuse = any(each.is_compiled for plan in plans for each in plan.rewrites.values())
    kept_s = min(_START_UP_SHARE * budget_s, 60) if may_fuse else 0.0
    outcomes = list(_race(plans, deadline - kept_s, tell)) if plans else []
    choosing.credit_page_faults(outcomes, record.totals)
    outcomes = [each for each in outcomes if each.is_worth_saying(whole_s)]
    import_s = _time_start_up([x for x in outcomes if x.rewrite.is_compiled], deadline, tell)
    if import_s is None:
        outcomes = [each for each in outcomes if not each.rewrite.is_compiled]
    advice = choosing.choose(
        outcomes, (import_s or 0.0) * _slowdown_from_load(record), whole_s, tell
    )
    if not advice:
        tell(f"no rewrite {'that was timed saves' if plans else 'could save'} 1% of the run")
    if record.processes or other_threads_s(record):  # Their times overlap, and do not add up.
        return [dataclasses.replace(each, program_speed_up=None) for each in advice]
    return advice


def _slowdown_from_load(record: ProfileRecord) -> float:
    """Return how much other processes slowed the profiled run, as they would a start-up.

    They delay a few calls of a short op by a lot, which raises its mean time but not its median.
    """
    steady = [x for x in record.applies if x.calls >= _MANY_CALLS and not x.shapes_vary]
    quiet_s = sum(x.median_s * x.calls if x.median_s else x.time_s for x in steady)
    return max(sum(x.time_s for x in steady) / quiet_s, 1.0) if quiet_s else 1.0


def _plans(record: ProfileRecord, whole_s: float) -> list[_PlannedTrial]:
    """Return a trial for each snippet that is worth one, the slowest snippet first."""
    hot = [
        snippet
        for snippet in _snippets(record, whole_s)
        if snippet.time_s >= LEAST_SHARE * whole_s > 0
    ]
    all_s = sum({apply.id: apply.time_s for snippet in hot for apply in snippet.applies}.values())
    may_fuse = max([all_s, *(snippet.time_s for snippet in hot)]) > _LEAST_IMPORT_S
    plans = []
    for snippet in sorted(hot, key=lambda snippet: -snippet.time_s):
        # An expression may be nested too deeply to write out.
        with surviving_bugs("an expression got no advice"), contextlib.suppress(RecursionError):
            found = {x.kind: x for x in rules.rewrites(snippet) if may_fuse or not x.is_compiled}
            if found and (trial := trials.describe(snippet, found)):
                plans.append(_PlannedTrial(snippet, found, trial))
    return plans


def _snippets(record: ProfileRecord, whole_s: float) -> Iterator[Snippet]:
    looping = {loop.file for loop in record.loops}
    for applies in split(record.applies, lambda apply: apply.file):
        file = applies[0].file
        if file in looping or sum(apply.time_s for apply in applies) >= LEAST_SHARE * whole_s:
            with surviving_bugs("a file got no advice"), contextlib.suppress(RecursionError):
                source = SourceFile(file, applies)
                yield from row_loop.snippets(source, record.loops)
                yield from snippets.expressions(source)


def _race(plans: list[_PlannedTrial], deadline: float, tell: Progress) -> Iterator[TrialOutcome]:
    all_trials = [trials.with_float32(plan.trial) for plan in plans]
    with contextlib.closing(trials.run(all_trials, deadline)) as results:
        for done, (snippet, rewrites, _) in enumerate(plans):
            place = f"{PureWindowsPath(snippet.source.file).name}:{snippet.syntax.lineno}"
            shown = "".join(char for char in place if char.isprintable())
            tell(f"timing rewrites, {done + 1} of {len(plans)}: {shown} ({', '.join(rewrites)})")
            if (figures := next(results, None)) is None:
                tell(f"the time budget ran out, with {len(plans) - done} of {len(plans)} untimed")
                return
            note = _float32_note(figures.pop(trials.ON_FLOAT32, None))
            for key, found in figures.items():
                yield TrialOutcome(snippet, rewrites[key], **found, note=note)


def _float32_note(figures: dict[str, Any] | None) -> str:
    """Return a remark for other advice, since no edit of one expression makes its data float32."""
    if not figures or figures["least_speed_up"] < _FLOAT32_WORTH_A_NOTE:
        return ""
    error = f"{figures['error']:.0e}".replace("e-0", "e-")
    return f"On float32 data the original is {figures['speed_up']:.1f}x faster, error {error}."


def _time_start_up(fused: list[TrialOutcome], deadline: float, tell: Progress) -> float | None:
    """Set each kernel's `load_s`, and return the seconds that using Numba at all adds to a run."""
    if not fused:
        return None
    tell("timing the start-up of fused kernels")
    described = [trials.describe(each.snippet, {"": each.rewrite}) or {} for each in fused]
    least_s = [math.inf] * (len(fused) + 1)
    for _ in range(_START_UP_REPEATS):
        times_s, ended = [], 0.0
        for figures in trials.run(described, deadline, is_start_up=True):
            times_s.append(figures.get("", math.inf))
            ended = time.monotonic()
        if len(times_s) < len(fused) or time.monotonic() >= deadline:
            break
        times_s.append(time.monotonic() - ended)  # Python also takes longer to exit with Numba
        least_s = list(map(min, least_s, times_s))
    if math.inf in least_s:
        cause = "the time budget ran out" if time.monotonic() >= deadline else "a trial failed"
        tell(f"{cause} before that was done, so no fused kernel is advised")
        return None
    first_s, *loads_s, exit_s = least_s
    loads_s.insert(0, min(statistics.median(loads_s or [0.0]), first_s))
    for outcome, load_s in zip(fused, loads_s, strict=True):
        outcome.load_s = load_s
    return first_s - loads_s[0] + exit_s
