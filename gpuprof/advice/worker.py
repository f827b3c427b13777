"""Runs trials in a helper process, and prints one line of JSON for each.

There they meet none of the program's state or hooks, and can be stopped at any moment. A fresh
process also shows what it costs to import Numba, so this module imports little.
"""

import functools
import json
import mmap
import statistics
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ..util.own_errors import report_own_error

Run = Callable[[], Any]

_BATCH_S = 0.002  # long enough for the clock, and short enough to fit between two interruptions
_LEAST_ROUNDS, _MOST_ROUNDS, _ROUNDS_S = 7, 41, 0.8
_TOLERANCES = {4: 1e-4, 8: 1e-10}  # by the bytes of a real number
_GIVE_UP_RATIO = 1.5  # A candidate this many times slower than the original leaves the race.
# glibc may give blocks between these sizes back to the system at each call, or may keep them.
_LEAST_RETURNED_BYTES, _MOST_KEPT_BYTES = 128 << 10, 30 << 20


def stand_in(leaf: dict[str, Any], index: int, narrow: bool = False) -> Any:
    """Return a value for a leaf. Values are positive and differ by leaf, so that little cancels."""
    if leaf["extent"] is not None:
        return leaf["extent"][0] if len(leaf["extent"]) == 1 else tuple(leaf["extent"])
    if not leaf["shape"]:
        value = 3 if leaf["is_integer"] else 0.4 + index / 100
        return np.dtype(leaf["dtype"]).type(value) if leaf["dtype"] and not narrow else value
    dtype = np.dtype("float32" if narrow and leaf["dtype"] == "float64" else leaf["dtype"])
    axes = list(zip(leaf["shape"], leaf["steps"], strict=True))
    first = sum((length - 1) * -step for length, step in axes if step < 0)
    count = 1 + sum((length - 1) * abs(step) for length, step in axes)
    draws: Any = np.random.default_rng(index).random(min(count, 1_000_003))
    if dtype.kind in "fc":
        draws += 0.5 / (1 + index)
    else:
        draws = draws < 0.5 if dtype.kind == "b" else 1 + 9 * draws
    memory = np.resize(draws.astype(dtype), count)
    strides = [step * dtype.itemsize for _, step in axes]
    return np.ndarray(leaf["shape"], dtype, memory, first * dtype.itemsize, strides)


def load(code: str, operands: list[Any]) -> Run:
    namespace: dict[str, Any] = {"__name__": "trial"}
    exec(code, namespace)
    return functools.partial(namespace["_trial"], *operands)


@functools.cache
def _counts_cpu_time_finely() -> bool:
    started = time.process_time()
    while (step := time.process_time() - started) == 0:
        pass
    return step < _BATCH_S / 20


class Stopwatch:
    """Reads the smaller of wall time and CPU time, which is the nearer to a quiet machine's.

    Other processes inflate the wall time, and this process's own threads inflate its CPU time.
    """

    def __init__(self) -> None:
        self._clocks = [time.perf_counter]
        if _counts_cpu_time_finely():
            self._clocks.append(time.process_time)
        self._started = [clock() for clock in self._clocks]

    def read(self) -> float:
        return min(now() - then for now, then in zip(self._clocks, self._started, strict=True))


def seconds(run: Run, calls: int = 1) -> float:
    watch = Stopwatch()
    for _ in range(calls):
        run()
    return max(watch.read() / calls, 1e-9)


def peak_bytes(run: Run) -> int:
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@functools.cache
def page_costs_per_byte_s() -> tuple[float, float]:
    """Return the seconds that the system takes to supply a byte of memory, and to take it back."""
    size = 1 << 20  # too little for a huge page

    def once() -> tuple[float, float]:
        pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
        watch = Stopwatch()
        pages[:: mmap.PAGESIZE] = bytes(size // mmap.PAGESIZE)
        return max(watch.read(), 1e-9), seconds(pages.close)

    supply_s, release_s = map(min, zip(*(once() for _ in range(5)), strict=True))
    return supply_s / size, release_s / size


def spared_faults_s(original_bytes: int, run: Run) -> float:
    """Return the most time in page faults that one call of `run` could save over the original.

    A trial keeps its freed memory and so has no such faults, but the program may have them.
    """
    if not _LEAST_RETURNED_BYTES <= original_bytes <= _MOST_KEPT_BYTES:
        return 0.0
    return max(original_bytes - peak_bytes(run), 0) * page_costs_per_byte_s()[0]


def error_of(actual: Any, expected: Any, is_narrower: bool) -> float | None:
    """Return the relative error, or None if the two differ by more than rounding."""
    actual = np.asarray(actual)
    if actual.shape != expected.shape or (actual.dtype != expected.dtype and not is_narrower):
        return None
    if expected.dtype.kind not in "fc":
        return 0.0 if np.array_equal(actual, expected) else None
    finite = np.isfinite(expected)
    if not finite.any() or not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return None
    scale = float(np.abs(expected[finite]).max()) or 1.0
    error = float(np.abs(actual[finite] - expected[finite]).max()) / scale
    return error if error <= _TOLERANCES[4 if is_narrower else expected.real.itemsize] else None


def race(runs: list[Run]) -> list[list[float]]:
    """Return the times of each run. They take turns, so that all meet the same noise."""
    first_s = [min(seconds(run), seconds(run)) for run in runs]
    calls = [max(1, int(_BATCH_S / max(each, 1e-7))) for each in first_s]
    times: list[list[float]] = [[] for _ in runs]
    racing, started = list(range(len(runs))), time.perf_counter()
    for round_ in range(1, _MOST_ROUNDS + 1):
        for index in racing if round_ % 2 else reversed(racing):
            times[index].append(seconds(runs[index], calls[index]))
        if round_ == 3:
            racing = [each for each in racing if min(times[each]) <= _GIVE_UP_RATIO * min(times[0])]
        if round_ >= _LEAST_ROUNDS and time.perf_counter() - started > _ROUNDS_S:
            break
    return times


def compare(trial: dict[str, Any]) -> dict[str, Any]:
    """Return the figures of each candidate that gives the original's result."""
    operands = [stand_in(leaf, index) for index, leaf in enumerate(trial["leaves"])]
    original = load(trial["original"], operands)
    try:
        expected = np.array(original())
    except (ValueError, TypeError, OverflowError, IndexError):
        return {}  # Scalars are not recorded, so their stand-ins may not suit the expression.
    if trial["dtype"] and expected.dtype != trial["dtype"]:
        return {}  # the stand-ins are not like the program's operands
    runs, figures = [original], {}
    for key, candidate in trial["candidates"].items():
        imports_numba = "numba" not in sys.modules
        try:
            given = operands
            if narrow := candidate["on_float32"]:
                given = [stand_in(x, index, narrow) for index, x in enumerate(trial["leaves"])]
            if trial["fills_last_leaf"]:
                given[-1][...] = 0
            watch = Stopwatch()
            result = (run := load(candidate["code"], given))()
            first_s = watch.read()
        except Exception as failure:  # noqa: BLE001
            _report_if_ours(failure)  # The original ran on these operands, so a rewrite should.
            continue
        if (error := error_of(result, expected, candidate["is_narrower"])) is not None:
            runs.append(run)
            figures[key] = {"error": error, "first_s": first_s, "imports_numba": imports_numba}
        del result
    before, *afters = race(runs) if figures else [[]]
    original_bytes = peak_bytes(original) if figures else 0
    for found, after, run in zip(figures.values(), afters, runs[1:], strict=True):
        found["spared_faults_s"] = spared_faults_s(original_bytes, run)
        found["release_share"] = page_costs_per_byte_s()[1] / page_costs_per_byte_s()[0]
        old_s = statistics.quantiles(before, method="inclusive")[0]  # noise only ever adds
        new_s, median_s, _ = statistics.quantiles(after, method="inclusive")
        found |= {"call_s": new_s, "speed_up": old_s / new_s, "least_speed_up": old_s / median_s}
    return figures


def start_up(trial: dict[str, Any]) -> dict[str, Any]:
    """Return how much longer than a later call each candidate's first one takes."""
    operands = [stand_in(leaf, index) for index, leaf in enumerate(trial["leaves"])]
    figures = {}
    for key, candidate in trial["candidates"].items():
        watch = Stopwatch()
        (run := load(candidate["code"], operands))()
        figures[key] = max(watch.read() - seconds(run), 0.0)
    return figures


def _report_if_ours(error: Exception) -> None:
    """Report a bug, unless the trial was too large, `fuse` declined it, or NumPy is too old."""
    numpy_lacks_it = isinstance(error, AttributeError) and error.obj is np
    if numpy_lacks_it and np.__version__.startswith("1."):
        return
    if not isinstance(error, MemoryError | RecursionError | Warning):
        report_own_error(error, "a rewrite was not timed")


def main(job: dict[str, Any]) -> None:
    warnings.filterwarnings("error", "gpuprof cannot fuse")
    np.seterr(all="ignore")
    # Once glibc has freed a large block it keeps smaller ones, as in most programs that have run
    # for a while. Otherwise page faults would make temporaries look slower than they are.
    np.empty(_MOST_KEPT_BYTES, np.uint8)
    for trial in job["trials"]:
        try:
            figures = (start_up if job["is_start_up"] else compare)(trial)
        except Exception as error:  # noqa: BLE001
            _report_if_ours(error)
            figures = {}
        print(json.dumps(figures), flush=True)
