"""The helpers that most test files use. Others are imported from their own modules."""

from pathlib import Path

from .clocks import Stopwatch, assert_adds_up, assert_between
from .commands import NO_GPU, cli, cli_in_process, python
from .numpy_internals import data_address, hooks_are_installed
from .profiles import calls, fallbacks, moved, next_line, only
from .same_as_numpy import assert_same, run_both

WORKLOADS = Path(__file__).resolve().parents[2] / "bench" / "workloads"

__all__ = [
    "NO_GPU",
    "WORKLOADS",
    "Stopwatch",
    "assert_adds_up",
    "assert_between",
    "assert_same",
    "calls",
    "cli",
    "cli_in_process",
    "data_address",
    "fallbacks",
    "hooks_are_installed",
    "moved",
    "next_line",
    "only",
    "python",
    "run_both",
]
