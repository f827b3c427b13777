"""`optimize`: searches for a faster program within a budget, and then measures what it found."""

import contextlib
import math
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from ..capture import user_code
from ..model.optimization import OptimizationRecord
from ..profiling.settings import Settings
from ..report import units
from ..results.optimization import Optimization
from ..results.patches import Patch
from ..results.result import AnyPath
from ..runner.fresh_runs import ScriptFailed, checked_program
from . import numba_import, outputs
from .runs import OutOfTimeError, Runner
from .search import Search
from .timing import Timer, Version, gain_of

_LEAST_BUDGET_S, _BUDGET_IN_RUNS = 180, 36
_LEAST_GAIN = 1.1  # A patch that gains less is not worth reading.
_LAST_TURNS = 3


class SearchInterrupted(KeyboardInterrupt):
    """Ctrl-C stopped the search. `result` holds the changes that had been proven and timed."""

    def __init__(self, result: Optimization) -> None:
        super().__init__()
        self.result = result


def optimize(
    script: AnyPath,
    args: Sequence[AnyPath] = (),
    *,
    module: bool = False,
    include: Sequence[str] = (),
    budget_s: float | None = None,
    scale: float = 1,
    inexact: bool = False,
    progress: Callable[[str], object] = lambda message: None,
) -> Optimization:
    """Find changes that make a script, or with `module=True` a module, faster. No file is changed.

    The program runs many times, each in a fresh process, so its side effects repeat. Raises
    ScriptFailed if it does not end with exit code 0. A KeyboardInterrupt during the search has
    what was found so far as its `result`.

    Args:
        include: installed packages, or paths, that count as your own code.
        budget_s: the longest that this may take. The default is 36 plain runs, or three minutes
            if that is longer.
        scale: how many times longer the real run is, so that start-up is weighed rightly.
        inexact: also make changes of precision, and those whose rounding the program amplifies.
        progress: is told what is going on.
    """
    if budget_s is not None and not budget_s > 0:
        raise ValueError(f"budget_s must be a number of seconds above 0, not {budget_s!r}")
    if not 1 <= scale < math.inf:
        raise ValueError(f"scale must be 1 or more, not {scale!r}")
    program = checked_program(script, args, module, Settings.among(locals()))
    began = time.monotonic()
    progress(
        f"{program.name} will run many times, each in a fresh process: side effects repeat, piped "
        "input is replayed, and its output is not shown"
    )
    with tempfile.TemporaryDirectory(prefix="gpuprof-") as folder:
        included = [path for each in include for path in user_code.resolve(each)]
        runner = Runner(program, Path(folder), included)
        try:
            first = runner.run({}, began + (budget_s or math.inf))
        except OutOfTimeError:
            record = OptimizationRecord(name=program.name, scale=scale, budget_s=budget_s or 0.0)
            record.is_out_of_time = True
            return Optimization(record, Patch({}))
        if code := first.output.exit_code:
            message = f"{program.name} ended with exit code {code} ({first.last_words})"
            raise ScriptFailed(message, code if code > 0 else 128 - code, None)
        budget_s = budget_s or max(_LEAST_BUDGET_S, _BUDGET_IN_RUNS * first.wall_s)
        progress(f"one run takes {units.seconds(first.wall_s)}; the budget is {budget_s:.0f} s")
        timer = Timer(runner, scale, first)
        search, was_interrupted = Search(runner, timer, inexact, progress), False
        try:
            # The patched program is faster, so this leaves time for two or more of the last turns.
            search.run(began + budget_s - min(4 * first.wall_s, budget_s / 4))
            if search.best is not timer.plain:
                progress("timing the program before and after, in turns")
                _take_last_turns(timer, search.best, began + budget_s)
                with contextlib.suppress(OutOfTimeError):
                    timer.time_first_run(search.best, began + budget_s)
            if first.output.files and not runner.was_last_run_plain:
                progress("running the unchanged program, to leave its files as it writes them")
                runner.run({}, math.inf)
        except KeyboardInterrupt:
            was_interrupted = True
        record = OptimizationRecord(name=program.name, scale=scale, budget_s=budget_s)
        record.runs, record.was_interrupted = runner.runs, was_interrupted
        record.before_runs_s = [each.whole_s for each in timer.plain.times] or [first.wall_s]
        found = _concluded(record, search, timer, inexact)
        if was_interrupted:
            raise SearchInterrupted(found)
        return found


def _take_last_turns(timer: Timer, best: Version, deadline: float) -> None:
    """Measure afresh, since the runs that chose a version are those in which it was lucky."""
    versions, turns = (best, timer.plain), 0
    earlier = [len(each.times) for each in versions]
    with contextlib.suppress(OutOfTimeError):
        while turns < _LAST_TURNS:
            if time.monotonic() + 1.2 * sum(max(x.times).whole_s for x in versions) > deadline:
                break
            for version in versions:
                timer.run(version, deadline)
            turns += 1
    if turns > 1:
        for version, count in zip(versions, earlier, strict=True):
            del version.times[:count]


def _concluded(
    record: OptimizationRecord, search: Search, timer: Timer, is_inexact: bool
) -> Optimization:
    best, plain, account = search.best, timer.plain, search.account
    record.is_out_of_time, record.was_busy = search.is_out_of_time, timer.was_busy
    record.notes = search.notes
    record.before_s = record.after_s = statistics.median(record.before_runs_s)
    difference = timer.output_difference(best) if best is not plain else ""
    if best is not plain and (
        (difference and not is_inexact) or gain_of(plain, best) < _LEAST_GAIN
    ):
        for each in best.changes:
            account.leave(
                each.rewrite, "other result" if difference else "no faster", each, difference
            )
        best = plain
    record.improvements = account.improvements(best.changes)
    record.left_alone = account.left_alone(record.improvements)
    if best is not plain:
        record.after_runs_s = [each.whole_s for each in best.times]
        record.after_s = statistics.median(record.after_runs_s)
        record.first_run_s, record.output_difference = best.first_run_s, difference
        if best.uses_numba and not best.first_run_s:
            record.notes.append("The patch needs Numba. Its first run compiles, and takes longer.")
        record.output_check = (
            "differs" if difference else outputs.likeness(plain.outputs, best.outputs)
        )
        if usual := search.without_gpuprof:
            record.without_gpuprof_s = statistics.median(each.whole_s for each in usual.times)
        if timer.scale > 1:
            before_s, after_s = ([each.scaled_s for each in x.times] for x in (plain, best))
            record.scaled_s = statistics.median(before_s), statistics.median(after_s)
    files = numba_import.with_fallback(best.files)
    contents = {path: (account.originals[path].content, new) for path, new in files.items()}
    return Optimization(record, Patch(contents))
