"""What `optimize` found. Lines are those of the user's files before the patch."""

from dataclasses import dataclass, field
from typing import Literal

Why = Literal[
    "no rule",
    "no faster",
    "longer run",
    "out of time",
    "needs Numba",
    "other result",
    "unchecked",
    "precision",
    "amplified",
]


@dataclass(frozen=True, kw_only=True)
class Improvement:
    """One change in a patch. A setting for the whole process has line 0, and no checked calls."""

    file: str
    line: int
    end_line: int
    rule: str
    reason: str
    speed_up: float | None  # of the lines that it replaces
    calls: int  # how often those lines ran
    checked_calls: int  # the calls in which the old and the new code were run side by side
    kinds: int  # of call: each has other types, dtypes, ranks, layouts or aliases
    inputs: str  # the largest arrays that it was checked on
    difference: float  # the largest, relative to the largest value
    changes_precision: bool = False


@dataclass(frozen=True, kw_only=True)
class LeftAlone:
    """Hot code that the patch does not change."""

    file: str
    line: int
    end_line: int
    source: str  # its first line
    share: float  # of the run's time, with the patch if there is one
    why: Why
    rule: str = ""
    detail: str = ""
    speed_up: float | None = None  # of these lines, in the trial
    difference: float | None = None
    scale: float | None = None  # how many times longer a run must be for the change to pay
    code: str = ""  # the new code, for a change that is only patched on request


@dataclass(kw_only=True)
class OptimizationRecord:
    name: str
    scale: float
    budget_s: float
    runs: int = 0  # of the program, in all
    before_runs_s: list[float] = field(default_factory=list)  # whole processes
    after_runs_s: list[float] = field(default_factory=list)
    before_s: float = 0.0  # the medians of those
    after_s: float = 0.0
    scaled_s: tuple[float, float] | None = None  # both, projected to a run `scale` times longer
    first_run_s: float | None = None  # of the patched program, if that compiles something
    without_gpuprof_s: float | None = (
        None  # its time with Numba's usual start-up, if that is longer
    )
    improvements: list[Improvement] = field(default_factory=list)
    left_alone: list[LeftAlone] = field(default_factory=list)
    output_check: Literal["identical", "rounding", "varies", "differs", "none"] = "none"
    output_difference: str = ""  # only with `inexact`
    is_out_of_time: bool = False
    was_interrupted: bool = False
    was_busy: bool = False  # Time that other programs took is left out of the times.
    notes: list[str] = field(default_factory=list)
