"""Improves a program in rounds: look at it, try rewrites, and keep those that pay as a whole.

Each round starts from the last one's result, so rewrites build on each other, and code that was too
small to matter gets its turn once the rest is fast.
"""

import ast
import importlib.util
import itertools
import math
import time
from collections.abc import Callable, Sequence

from ..analysis.machine_load import load_of
from ..model.optimization import Why
from ..report import units
from . import looking, numba_import, plans, rules, tidying, trials
from .accounts import Account
from .evidence import Evidence
from .rewrites import Rewrite, rewritten
from .rules import freed_memory
from .runs import OutOfTimeError, Runner
from .sources import Source
from .start_up import StartUp
from .timing import LEAST_STEP, Timer, Version
from .trials import Verdict

_MOST_ROUNDS = 6
_LEAST_SHARE = 0.015  # A rewrite must save this much of the run,
_LEAST_SPEED_UP = 1.15  # and make its own lines this much faster.
_TRIALS_SHARE = 0.6  # of the time that is left, for one round's trials
_FAULTS_SHARE = 0.1  # of a run. A smaller rise in its system time may be noise.
_MUCH_FASTER = 1.5
_CLOCKS = {"time", "timeit", "datetime", "tqdm"}
_POOLS = {"multiprocessing", "concurrent", "joblib"}


class Search:
    """`best` is always a version that was proven and timed, also after OutOfTimeError."""

    def __init__(
        self, runner: Runner, timer: Timer, is_inexact: bool, tell: Callable[[str], object]
    ) -> None:
        self._runner, self._timer, self._is_inexact, self._tell = runner, timer, is_inexact, tell
        self.best, self.account = timer.plain, Account()
        self.notes: list[str] = []
        self.is_out_of_time = False
        self.without_gpuprof: Version | None = None  # `best`, importing Numba in the usual way
        self._settled: set[tuple[object, ...]] = set()  # rewrites that need not be tried again
        self._timed_in_vain: set[tuple[object, ...]] = set()  # not just for Numba's start-up
        self._setting_tried_at_s: dict[tuple[object, ...], float] = {}  # the program's time then
        self._amplified = 0  # how many rewrites changed the output through their rounding

    def run(self, deadline: float) -> None:
        self._deadline, self._start_up = deadline, StartUp(self._timer, deadline)
        try:
            for number in range(1, _MOST_ROUNDS + 1):
                if not self._improve(number):
                    break
            self._withdraw_idle_settings()
            self._try_without_gpuprof()
        except OutOfTimeError:
            self.is_out_of_time = True

    def _improve(self, number: int) -> bool:
        self._tell(f"round {number}: finding the hot code, and sampling its values")
        evidence = self._look()
        proposals = {_identity(each): each for each in rules.rewrites(evidence)}
        self.account.note_unmatched(list(proposals.values()))
        fresh = [each for key, each in proposals.items() if key not in self._settled]
        # A setting for the whole process changes what every other rewrite is worth.
        settings = (each for each in fresh if not each.statements and self._is_due(each))
        for _, in_files in itertools.groupby(settings, lambda each: each.rule):
            verdicts = [Verdict(x, "same", saving_s=x.expected_saving_s) for x in in_files]
            now_s = self.best.fastest.scaled_s
            self._setting_tried_at_s |= {_identity(each.rewrite): now_s for each in verdicts}
            if self._adopt_best(verdicts, evidence):
                return True
        affordable = self._affordable([each for each in fresh if each.statements], evidence)
        if not affordable:
            return False
        places = len({tuple(each.statements) for each in affordable})
        self._tell(
            f"round {number}: running {units.count(len(affordable), 'rewrite')} of "
            f"{units.count(places, 'place')} beside the old code"
        )
        try:
            files = self.best.files
            verdicts = trials.try_rewrites(
                self._runner, files, evidence, affordable, self._deadline
            )
        except OutOfTimeError:
            for each in affordable:
                self.account.leave(each, "out of time")
            raise
        return self._adopt_best([x for x in verdicts if self._is_usable(x, evidence)], evidence)

    def _is_due(self, setting: Rewrite) -> bool:
        """A setting that saved too little is tried again once the program is much faster."""
        before_s = self._setting_tried_at_s.get(_identity(setting), math.inf)
        return before_s > _MUCH_FASTER * self.best.fastest.scaled_s

    def _look(self) -> Evidence:
        timer, files = self._timer, self.best.files
        record = looking.profile(self._runner, files, self._deadline)
        evidence = looking.watch(self._runner, files, self._deadline, record)
        self.account.begin_round(evidence)
        if self.best is timer.plain:
            timer.blocked_s = load_of(record).blocked_s
            timer.has_float32 = any(
                each.dtype in ("float32", "complex64") for x in record.applies for each in x.outputs
            )
            imported = _imported(evidence)
            timer.reads_a_clock = not _CLOCKS.isdisjoint(imported)
            timer.imports_numba = "numba" in imported
            self._start_up.is_paid = record.environment.numba is not None
            if record.environment.cupy:
                self.notes.append("CuPy code is not rewritten: only the NumPy code was looked at.")
            if not _POOLS.isdisjoint(imported):
                self.notes.append(
                    "Only the main thread of the main process was looked at. Worker processes that "
                    "are not forked ran the unchanged code in every run."
                )
            timer.run(timer.plain, self._deadline)
        return evidence

    def _affordable(self, proposals: Sequence[Rewrite], evidence: Evidence) -> list[Rewrite]:
        """Return the hottest proposals whose trials should fit in the time that is left."""
        left_s = _TRIALS_SHARE * (self._deadline - time.monotonic()) - evidence.whole_s
        has_numba = importlib.util.find_spec("numba") is not None
        chosen: list[Rewrite] = []
        for each in sorted(proposals, key=lambda each: -evidence.time_s(each.statements)):
            time_s = evidence.time_s(each.statements)
            once_s = time_s * min(3 / max(evidence.runs(each.statements[0]), 1), 1.0)
            is_new_place = all(list(other.statements) != list(each.statements) for other in chosen)
            cost_s = (each.compile_s or once_s) + is_new_place * (once_s + time_s / 2)
            if each.is_compiled and not has_numba:
                self.account.leave(each, "needs Numba")
            elif cost_s > left_s and chosen:
                self.account.leave(each, "out of time")
            else:
                left_s -= cost_s
                chosen.append(each)
        return chosen

    def _is_usable(self, verdict: Verdict, evidence: Evidence) -> bool:
        why: Why
        if verdict.outcome != "same":
            why = "other result" if verdict.outcome == "differs" else verdict.outcome
        elif verdict.rewrite.expected_saving_s:
            return True
        elif verdict.speed_up < _LEAST_SPEED_UP:
            why = "no faster"
        elif self._scaled(evidence) * verdict.saving_s < _LEAST_SHARE * self.best.fastest.scaled_s:
            self.account.leave(verdict.rewrite, "no faster", verdict)
            return False  # It may matter once the rest is faster.
        elif verdict.rewrite.changes_precision and not self._is_inexact:
            why = "precision"
        else:
            return True
        self._settle(verdict, why)
        return False

    def _scaled(self, evidence: Evidence) -> float:
        """Return what a second saved in the profiled run is worth in the user's real run."""
        return self._timer.scale * min(self.best.fastest.work_s / evidence.whole_s, 1.0)

    def _settle(self, verdict: Verdict, why: Why, detail: str = "") -> None:
        self._settled.add(_identity(verdict.rewrite))
        self.account.leave(verdict.rewrite, why, verdict, detail)

    def _numba_s(self) -> float:
        """Return the start-up that a further compiled rewrite would add."""
        return 0.0 if self.best.uses_numba else self._start_up.costs.quick_s

    def _adopt_best(self, pool: list[Verdict], evidence: Evidence) -> bool:
        """Time the most promising set of rewrites, and then the next, until one pays."""
        offered, scale = list(pool), self._scaled(evidence)
        least_s = (1 - 1 / LEAST_STEP) * self.best.fastest.scaled_s
        try:
            while True:
                if self._amplified >= 2:
                    for each in (each for each in pool if each.difference):
                        self._settle(each, "amplified")
                    pool = [each for each in pool if not each.difference]
                plan, saving_s = plans.best_plan(pool, evidence, scale, self._numba_s)
                if saving_s < least_s:
                    break
                if not (faulty := self._faulty(plan, saving_s, evidence)):
                    return True
                pool = [each for each in pool if each not in faulty]
        except OutOfTimeError:
            for each in pool:
                self.account.leave(each.rewrite, "out of time", each)
            raise
        unpaid = [each for each in offered if _identity(each.rewrite) not in self._settled]
        self._leave_unpaid(unpaid, evidence)
        return False

    def _leave_unpaid(self, verdicts: list[Verdict], evidence: Evidence) -> None:
        # The compiled rewrites share one start-up, so it is set against what they save together.
        compiled = [each for each in verdicts if each.rewrite.is_compiled]
        compiled = [x for x in compiled if _identity(x.rewrite) not in self._timed_in_vain]
        to_this_run = self._scaled(evidence) / self._timer.scale
        _, saving_s = plans.best_plan(compiled, evidence, to_this_run, lambda: 0.0)
        for each in verdicts:
            if each in compiled and saving_s and self._numba_s():
                least_scale = 2 * self._start_up.costs.usual_s / saving_s
                scale = math.ceil(max(least_scale, 2 * self._timer.scale))
                self.account.leave(each.rewrite, "longer run", each, scale=scale)
            else:
                self.account.leave(each.rewrite, "no faster", each)

    def _faulty(self, plan: list[Verdict], saving_s: float, evidence: Evidence) -> list[Verdict]:
        """Adopt the plan if it is right and pays, or else return the rewrites to do without."""
        compiled = [each for each in plan if each.rewrite.is_compiled]
        expected_s = self.best.fastest.scaled_s - saving_s
        if compiled and self._start_up.would_lose_without_gpuprof(expected_s):
            return compiled
        changes = units.count(len(plan), "more change" if self.best.changes else "change")
        self._tell(f"timing the whole program with {changes}")
        version = self._with(plan)
        if self._output_difference(version):
            return self._blame(plan, version)
        if any(each.rewrite.statements for each in plan):
            version = self._without_new_faults(plan, version, evidence)
        if not self._timer.is_faster(self.best, version, self._deadline):
            if LEAST_STEP * version.fastest.work_s > self.best.fastest.work_s:
                self._timed_in_vain.update(_identity(each.rewrite) for each in plan)
            return compiled if compiled and self._numba_s() else plan
        if compiled and self._start_up.loses_without_gpuprof(version):
            return compiled
        if self._output_difference(version):
            return self._blame(plan, version)
        self.best = version
        return []

    def _without_new_faults(
        self, plan: list[Verdict], version: Version, evidence: Evidence
    ) -> Version:
        """New code allocates in another order, which can make glibc give back memory all the time.

        Those page faults may hide the whole gain, so the setting cannot wait for the next round.
        """
        self._timer.run_until_timed(version, 1, self._deadline)
        faults_s = version.fastest.system_s - self.best.fastest.system_s
        if faults_s < _FAULTS_SHARE * version.fastest.whole_s:
            return version
        for setting in freed_memory.against_faults(evidence, faults_s):
            self._tell(f"timing it with one more change: {setting.rule}")
            kept = self._with([Verdict(setting, "same", saving_s=faults_s), *plan])
            if self._timer.is_faster(version, kept, self._deadline):
                return kept
        return version

    def _output_difference(self, version: Version) -> str:
        if not version.outputs:
            self._timer.run(version, self._deadline)
        may_differ = self._is_inexact and any(each.difference for each in version.changes)
        has_failed = any(each.exit_code for each in version.outputs)
        return "" if may_differ and not has_failed else self._timer.output_difference(version)

    def _blame(self, plan: list[Verdict], version: Version) -> list[Verdict]:
        """Find the rewrites that change the program's output, although each call agreed."""
        suspects = [each for each in plan if each.difference] or plan
        found = {each: self._timer.output_difference(version) for each in suspects[-1:]}
        if len(plan) > 1:
            alone = {each: self._output_difference(self._with([each])) for each in plan}
            found = {each: how for each, how in alone.items() if how} or found
        for verdict, how in found.items():
            is_rounding = verdict.difference > 0 and "exit code" not in how
            self._amplified += is_rounding
            self._settle(verdict, "amplified" if is_rounding else "other result", how)
        return list(found)

    def _with(self, plan: Sequence[Verdict]) -> Version:
        files = dict(self.best.files)
        for source in {each.rewrite.source for each in plan}:
            content = rewritten(source, [x.rewrite for x in plan if x.rewrite.source is source])
            original = self.account.originals[source.path]
            files[source.path] = tidying.without_unused(Source(source.path, content), original)
        return Version(files, [*self.best.changes, *plan])

    def _withdraw_idle_settings(self) -> None:
        """A setting that paid at first may do nothing once the temporaries are gone."""
        settings = [each for each in self.best.changes[:-1] if not each.rewrite.statements]
        for setting in (each for each in settings if each.rewrite.definitions):
            self._tell(f"timing the whole program without this change: {setting.rewrite.rule}")
            path, files = setting.rewrite.source.path, dict(self.best.files)
            source, original = Source(path, files[path]), self.account.originals[path]
            files[path] = tidying.without_unused(source, original, [setting.rewrite])
            changes = [each for each in self.best.changes if each is not setting]
            version = Version(files, changes)
            if self._output_difference(version):
                continue
            if not self._timer.is_faster(version, self.best, self._deadline):
                self.best = version

    def _try_without_gpuprof(self) -> None:
        """The patch mentions gpuprof only if that makes it faster."""
        files = numba_import.without_gpuprof(self.best.files)
        if files == self.best.files:
            return
        self._tell("timing the whole program with Numba's usual start-up")
        version = Version(files, self.best.changes)
        if self._output_difference(version):
            return
        if self._timer.is_faster(version, self.best, self._deadline):
            self.without_gpuprof = version
        else:
            self.best = version


def _identity(rewrite: Rewrite) -> tuple[object, ...]:
    old = rewrite.source.code(rewrite.statements) if rewrite.statements else rewrite.reason
    return rewrite.source.path, old, rewrite.code, rewrite.definitions


def _imported(evidence: Evidence) -> set[str]:
    nodes = [node for source in evidence.sources for node in source.nodes]
    modules = [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [each.name for x in nodes if isinstance(x, ast.Import) for each in x.names]
    return {each.partition(".")[0] for each in modules}
