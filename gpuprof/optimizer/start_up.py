"""What starting Numba costs a patched program, with gpuprof installed and without it."""

import functools
from typing import NamedTuple

from . import numba_import
from .timing import Timer, Version

_MOST_PROBES = 2.5  # A real patch may take this many times as long to start as the probe.
_PROBE = """\
import importlib, sys
import numpy
if sys.argv[1:]:
    @importlib.import_module(sys.argv[1]).njit(cache=True)
    def doubled(x):
        return x + x
    doubled(numpy.ones(2))
"""


class Costs(NamedTuple):
    """What importing Numba and loading one compiled function add to a process."""

    quick_s: float  # through `quick_numba`
    usual_s: float


class StartUp:
    """`is_paid` says that the program starts Numba anyway."""

    def __init__(self, timer: Timer, deadline: float) -> None:
        self._timer, self._deadline = timer, deadline
        self.is_paid = False

    @functools.cached_property
    def costs(self) -> Costs:
        if self.is_paid:
            return Costs(0.0, 0.0)
        without_s, *with_numba_s = (
            min(self._timer.script_s(_PROBE, args, self._deadline) for _ in range(repeats))
            for args, repeats in (([], 2), (["gpuprof.quick_numba"], 3), (["numba"], 3))
        )
        return Costs(*(max(each - without_s, 0.0) for each in with_numba_s))

    def would_lose_without_gpuprof(self, scaled_s: float, probes: float = 1.0) -> bool:
        """Whether a compiled version that takes this long should then be slower than no patch."""
        extra_s = probes * (self.costs.usual_s - self.costs.quick_s)
        return scaled_s + extra_s > self._timer.plain.fastest.scaled_s

    def loses_without_gpuprof(self, version: Version) -> bool:
        """Time a close case, since some functions make Numba load much more than the probe does."""
        if not self.would_lose_without_gpuprof(version.fastest.scaled_s, _MOST_PROBES):
            return False
        usual = Version(numba_import.without_gpuprof(version.files), version.changes)
        self._timer.run_until_timed(usual, 2, self._deadline)
        return usual.fastest.scaled_s > self._timer.plain.fastest.scaled_s
