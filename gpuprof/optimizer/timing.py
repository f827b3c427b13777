"""Times versions of the program as whole processes, and checks what they print and write."""

import statistics
from dataclasses import dataclass, field
from typing import NamedTuple

from . import outputs
from .outputs import Output
from .runs import Files, Finished, Runner
from .trials import Verdict

LEAST_STEP = 1.05  # A version must be this much faster than the one before it.
_PLAIN_WIN = 1.5  # One turn settles a gain as large as this.
_MOST_TURNS = 4
_BUSY_SHARE = 0.15


class Time(NamedTuple):
    whole_s: float
    work_s: float  # the part that is not start-up
    scaled_s: float  # of a run that does `scale` times the work, and starts up once
    system_s: float


@dataclass
class Version:
    """The program with some changes."""

    files: Files
    changes: list[Verdict]
    times: list[Time] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    first_run_s: float | None = None  # None if an earlier version had compiled some of its files

    @property
    def fastest(self) -> Time:
        return min(self.times)

    @property
    def uses_numba(self) -> bool:
        return any(change.rewrite.is_compiled for change in self.changes)


class Timer:
    """Runs versions, and keeps their times and outputs in them.

    Attributes:
        blocked_s: the time that the program spends asleep or on I/O, which CPU time leaves out.
        has_float32, reads_a_clock: what the program's output must be judged by.
        imports_numba: if so, any edit may make the program compile its own functions again.
    """

    def __init__(self, runner: Runner, scale: float, first_run: Finished) -> None:
        self._runner, self.scale = runner, scale
        self.plain = Version({}, [], outputs=[first_run.output])
        self.blocked_s = 0.0
        self.has_float32 = self.reads_a_clock = self.imports_numba = self.was_busy = False
        self._compiled: set[bytes] = set()  # the contents of the files that Numba's cache serves

    def run(self, version: Version, deadline: float) -> None:
        """Run a version once. A first run that compiles is not among its times."""
        finished = self._runner.run(version.files, deadline)
        time_s = self._time_s(finished, self.blocked_s)
        version.outputs.append(finished.output)
        if version.uses_numba and len(version.outputs) == 1:
            compiled = {each for each in version.files.values() if b"njit" in each}
            version.first_run_s = time_s if self._compiled.isdisjoint(compiled) else None
            self._compiled |= compiled
        elif not (self.imports_numba and version.files and len(version.outputs) == 1):
            work_s = finished.work_s * time_s / finished.wall_s
            scaled_s = time_s + (self.scale - 1) * work_s
            version.times.append(Time(time_s, work_s, scaled_s, finished.system_s))

    def run_until_timed(self, version: Version, count: int, deadline: float) -> None:
        """Run a version until it has this many times, which may take one run more."""
        while len(version.times) < count:
            self.run(version, deadline)

    def time_first_run(self, version: Version, deadline: float) -> None:
        """Time a run that compiles everything, unless the version's first run did."""
        if version.uses_numba and version.first_run_s is None:
            self._runner.forget_compiled_code()
            finished = self._runner.run(version.files, deadline)
            version.first_run_s = self._time_s(finished, self.blocked_s)

    def output_difference(self, version: Version) -> str:
        differences = (
            outputs.difference(self.plain.outputs, each, self.has_float32, self.reads_a_clock)
            for each in version.outputs
        )
        return next(filter(None, differences), "")

    def is_faster(self, old: Version, new: Version, deadline: float) -> bool:
        """Run two versions in turns, until it is clear whether the new one pays."""
        for turn in range(1, _MOST_TURNS + 1):
            self.run_until_timed(new, turn, deadline)
            if turn > 1 or not old.times:
                self.run(old, deadline)
            gain = gain_of(old, new)
            if gain > _PLAIN_WIN or (turn > 1 and not 1 < gain < LEAST_STEP**3):
                break
        return gain >= LEAST_STEP

    def script_s(self, text: str, args: list[str], deadline: float) -> float:
        """Time a script of our own in the same way."""
        return self._time_s(self._runner.run_script(text, args, deadline), 0.0)

    def _time_s(self, finished: Finished, blocked_s: float) -> float:
        """Return the wall time, or if other programs held the process up, its time without that."""
        own_s = finished.cpu_s + blocked_s
        if not finished.cpu_s or own_s > (1 - _BUSY_SHARE) * finished.wall_s:
            return finished.wall_s
        self.was_busy = True
        return own_s


def gain_of(old: Version, new: Version) -> float:
    """Return the smaller of the gains by the best runs and by the median runs."""
    before_s, after_s = ([time.scaled_s for time in each.times] for each in (old, new))
    by_median = statistics.median(before_s) / statistics.median(after_s)
    return min(min(before_s) / min(after_s), by_median)
