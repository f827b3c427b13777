"""Holds gpuprof's times to a clock that is not gpuprof's.

The C core reads its own clock, so a test cannot pass one in. A test measures the same interval
with a `Stopwatch` instead, once from just inside it and once from just around it. gpuprof's figure
must lie between the two, and that holds however busy the machine is.
"""

import math
import time

ACCOUNTS = "ops_s", "transfers_s", "wait_s", "compile_s", "outside_s", "profiler_s"
# The core counts CPU cycles, and measures their rate against the system's clock when it loads.
_RATE_ERROR = 1e-3


class Stopwatch:
    """Times `with` blocks. `laps` has the seconds of each block, and `seconds` is their sum."""

    def __init__(self):
        self.laps = []
        self._started = None

    def __enter__(self):
        self._started = time.perf_counter()
        return self

    def __exit__(self, *exception):
        self.laps.append(time.perf_counter() - self._started)
        self._started = None

    @property
    def seconds(self):
        """This includes the block that is still running, if there is one."""
        running = 0.0 if self._started is None else time.perf_counter() - self._started
        return math.fsum(self.laps) + running

    def sleep(self, seconds):
        """Sleep as one lap. On a busy machine that takes longer than was asked."""
        with self:
            time.sleep(seconds)


this_test = Stopwatch()  # conftest.py runs it around each test and its fixtures.


def assert_between(least_s, measured_s, most_s):
    """Require that a time of gpuprof's lies between two that stopwatches gave."""
    assert least_s * (1 - _RATE_ERROR) <= measured_s <= most_s * (1 + _RATE_ERROR), (
        f"gpuprof measured {measured_s} s, and the stopwatches from {least_s} to {most_s} s"
    )


def assert_adds_up(totals, inside=None, around=this_test):
    """Require that the accounts add up to the wall time, and that so much time really passed.

    `inside` is a Stopwatch that ran within the profile, and `around` one that ran all through it.
    Without them, the wall time need only be above zero and no longer than the test so far.
    """
    accounts = [getattr(totals, name) for name in ACCOUNTS]
    assert min(accounts) >= 0, totals
    assert totals.wall_s > 0, totals
    assert math.isclose(totals.wall_s, math.fsum(accounts), abs_tol=1e-9), totals
    assert_between(inside.seconds if inside else 0, totals.wall_s, around.seconds)
