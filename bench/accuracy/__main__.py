"""How true gpuprof's GPU times are. Run it as `python bench/accuracy`.

It exits with 3 if a target is missed on a real GPU. On the emulator it is only a rehearsal.
"""

import argparse
import functools
import importlib.util
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cupy
from cases import CALLS, kernels, solvers, warm_up

import gpuprof

MISSED_TARGET = 3
TOLERANCE, TOLERANCE_PER_LAUNCH_S = 0.05, 2e-6
EMPTY_KERNEL_S = 5e-6  # Even a kernel that does nothing takes a few microseconds.
SOLVER_TOLERANCE = 0.2  # A solver's time is partly the host's, which varies more.
KNOWN_LENGTHS_S = 10e-6, 100e-6, 1e-3, 10e-3
SIZE, EMULATED_SIZE = 4096, 64
CUPTI_LIMIT_S = 30

TIMED_SPIN = """
__device__ long long nanoseconds() { %s }
extern "C" __global__ void timed_spin(long long length) {
    long long end = nanoseconds() + length;
    while (nanoseconds() < end) {}
}
"""
GLOBAL_TIMER = 'long long t; asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(t)); return t;'
EMULATORS_CLOCK = "return clock64();"


class Reading(NamedTuple):
    """gpuprof's figures for one warm call."""

    time_s: float
    kernel_s: float | None
    held_share: float  # Of the calls, those whose kernels were timed alone.


class Row(NamedTuple):
    name: str
    reading: Reading
    ours_s: float | None
    reference_s: float | None
    tolerance_s: float

    @property
    def is_met(self) -> bool:
        if self.ours_s is None or self.reference_s is None:
            return False
        return abs(self.ours_s - self.reference_s) <= self.tolerance_s


def read(op: Callable[[], object]) -> Reading:
    warm_up(op)
    with gpuprof.profile() as profile:
        for _ in range(2):
            op()
        profile.reset()
        for _ in range(CALLS):
            op()
    rows = [each for each in profile.applies if each.device == "gpu"]
    if not rows:
        raise SystemExit("gpuprof saw no op on the GPU")
    kernel_times = [row.kernel_s for row in rows]
    return Reading(
        time_s=sum(row.time_s for row in rows) / CALLS,
        kernel_s=None if None in kernel_times else sum(kernel_times) / CALLS,
        held_share=sum(row.kernel_calls for row in rows) / sum(row.calls for row in rows),
    )


def against_known_lengths(emulated: bool) -> Iterator[Row]:
    """A spin lasts its length plus the time of an empty kernel, which is judged on its own."""
    source = TIMED_SPIN % (EMULATORS_CLOCK if emulated else GLOBAL_TIMER)
    kernel = cupy.RawKernel(source, "timed_spin")

    def spin(length_s: float) -> None:
        kernel((1,), (1,), (round(length_s * 1e9),))

    empty = read(functools.partial(spin, 0))
    yield Row("spin of 0 us", empty, empty.kernel_s, 0.0, EMPTY_KERNEL_S)
    for length_s in KNOWN_LENGTHS_S:
        reading = read(functools.partial(spin, length_s))
        reference_s = length_s + min(empty.kernel_s or 0.0, EMPTY_KERNEL_S)
        tolerance_s = max(TOLERANCE * length_s, TOLERANCE_PER_LAUNCH_S)
        name = f"spin of {length_s * 1e6:.0f} us"
        yield Row(name, reading, reading.kernel_s, reference_s, tolerance_s)


def against_the_clock(size: int) -> Iterator[Row]:
    for name, op in solvers(size).items():
        reading = read(op)
        started = time.perf_counter()
        for _ in range(CALLS):
            op()
            cupy.cuda.Device().synchronize()
        plain_s = (time.perf_counter() - started) / CALLS
        yield Row(name, reading, reading.time_s, plain_s, SOLVER_TOLERANCE * plain_s)


def against_cupti(size: int, cupti: dict[str, Any]) -> Iterator[Row]:
    """A pair of events also spans the gaps between an op's kernels, which CUPTI leaves out."""
    for name, op in kernels(size).items():
        reading, theirs = read(op), cupti.get(name)
        if theirs is None:
            yield Row(name, reading, reading.kernel_s, None, 0.0)
            continue
        gaps_s = TOLERANCE_PER_LAUNCH_S * theirs["launches"]
        tolerance_s = max(TOLERANCE * theirs["device_s"], gaps_s)
        yield Row(name, reading, reading.kernel_s, theirs["device_s"], tolerance_s)


def ask_cupti() -> dict[str, Any]:
    """Call this before CUDA starts here, because a card may admit only one process at a time."""
    with tempfile.TemporaryDirectory() as folder:
        answer, script = Path(folder, "cupti.json"), Path(__file__).with_name("cupti_times.py")
        try:
            subprocess.run([sys.executable, script, str(SIZE), answer], timeout=CUPTI_LIMIT_S)
        except subprocess.TimeoutExpired as error:  # The other checks can still be made.
            print(error)
        return json.loads(answer.read_text()) if answer.exists() else {}


def microseconds(seconds: float | None) -> str:
    return f"{'none':>12}" if seconds is None else f"{seconds * 1e6:9.1f} us"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, help="also write the figures as JSON")
    output = parser.parse_args().output
    gpu = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()  # This needs no context.
    emulated = "hostcuda" in gpu
    size = EMULATED_SIZE if emulated else SIZE
    has_cupti = not emulated and importlib.util.find_spec("torch") is not None
    tables = {
        "Known lengths": against_known_lengths(emulated),
        "Unprofiled solvers": against_the_clock(size),
        "CUPTI": against_cupti(size, ask_cupti() if has_cupti else {}),
    }

    print(gpu)
    results: dict[str, Any] = {"gpu": gpu, "rehearsal": emulated}
    missed = []
    for title, rows in tables.items():
        print(f"{title:24}{'gpuprof':>12}{'reference':>12}{'held':>7}")
        is_judged = not emulated and (has_cupti or title != "CUPTI")
        for row in rows:
            figures = f"{microseconds(row.ours_s)}{microseconds(row.reference_s)}"
            line = f"  {row.name:22}{figures}{row.reading.held_share:7.0%}"
            if is_judged and not row.is_met:
                missed.append(
                    row.name if row.reference_s is not None else f"{row.name} (no reference)"
                )
                line += "  missed"
            print(line)
            results.setdefault(title, {})[row.name] = row.reading._asdict() | {
                "reference_s": row.reference_s,
                "tolerance_s": row.tolerance_s,
                "met": row.is_met if is_judged else None,
            }
            if output:
                output.write_text(json.dumps(results, indent=1))
    if emulated:
        print("A rehearsal: no time here is a GPU's")
    else:
        caveat = "" if has_cupti else ", but CUPTI was not asked, because torch is not installed"
        print(f"Missed: {'; '.join(missed) or 'nothing'}{caveat}")
    return MISSED_TARGET if missed else 0


if __name__ == "__main__":
    raise SystemExit(main())
