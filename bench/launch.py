"""Times the host's cost of launching our Numba kernels, beside a CuPy RawKernel for the same job.

Each RawKernel takes the same operands, gets a new result if ours makes one, and is launched as
often as ours. The arrays are small, so the device keeps up with the host.

On the emulator this runs itself again on the null driver. There both sides take CuPy's compiled
path down to `cuLaunchKernel`, which returns at once. A real driver adds the same time to both, so
it brings the ratio nearer to 1.
"""

import argparse
import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cupy
import numpy as np

from gpuprof import fuse
from gpuprof.kernels.compiling import CannotCompile
from gpuprof.kernels.launching import Kernel

LIMIT = 2.0  # times the RawKernel's cost
BATCH = 50  # So few launches never fill the stream's queue, which would block the host.
ROWS, COLUMNS = 100, 32

PEERS = """
#define EACH(i, n) long long i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n)
extern "C" {
__global__ void scale(float* out, float* a, float s, long long n) { EACH(i, n) out[i] = a[i] * s; }

__global__ void choose(float* out, float* a, float* b, float s, long long n) {
    EACH(i, n) out[i] = a[i] > b[i] ? a[i] * s : tanhf(b[i]);
}

__global__ void centre(float* out, float* a, float* row, long long n, long long columns) {
    EACH(i, n) out[i] = a[i] - row[i % columns];
}

__global__ void row_dots(float* out, float* a, float* b, long long rows, long long columns) {
    EACH(i, rows) {
        double total = 0;
        for (long long j = i * columns; j < (i + 1) * columns; j++) total += a[j] * b[j];
        out[i] = total;
    }
}

__global__ void total(float* out, float* parts, long long n) {
    double sum = 0;
    for (long long i = 0; i < n; i++) sum += parts[i];
    *out = sum;
}
}
"""


class Case(NamedTuple):
    """Each of the two calls returns its result, so that a GPU can check one against the other."""

    name: str
    ours: Callable[[], Any]
    raw_kernel: Callable[[], Any]


def scale(item: int, out: Any, a: Any, s: Any) -> None:
    out[item] = a[item] * s


def cases() -> Iterator[Case]:
    random = np.random.default_rng(0).random
    a, b = (cupy.asarray(random((ROWS, COLUMNS), np.float32)) for _ in range(2))
    size, shape, dtype, row, flat = a.size, a.shape, a.dtype, b[0], a.ravel()
    grid, block = (math.ceil(size / 256),), (256,)
    raw_scale, raw_choose, raw_centre, raw_dots, raw_total = (
        cupy.RawKernel(PEERS, name) for name in ("scale", "choose", "centre", "row_dots", "total")
    )

    kernel, factor = Kernel("scale", scale), np.float32(2)
    our_out, their_out = cupy.empty_like(flat), cupy.empty_like(flat)
    yield Case(
        "one kernel, into a given array",
        lambda: kernel.launch(size, our_out, flat, factor) or our_out,
        lambda: raw_scale(grid, block, (their_out, flat, factor, size)) or their_out,
    )

    def choose_by_hand(a: Any, b: Any, s: float) -> Any:
        out = cupy.empty(shape, dtype)
        raw_choose(grid, block, (out, a, b, np.float32(s), size))
        return out

    def centre_by_hand(a: Any, row: Any) -> Any:
        out = cupy.empty(shape, dtype)
        raw_centre(grid, block, (out, a, row, size, COLUMNS))
        return out

    def dots_by_hand(a: Any, b: Any) -> Any:
        out = cupy.empty(ROWS, dtype)
        raw_dots((1,), block, (out, a, b, ROWS, COLUMNS))
        return out

    def dot_by_hand(a: Any, b: Any) -> Any:
        parts, out = cupy.empty(ROWS, dtype), cupy.empty((), dtype)
        raw_dots((1,), block, (parts, a, b, ROWS, COLUMNS))
        raw_total((1,), (1,), (out, parts, ROWS))
        return out

    dot = fuse(lambda a, b: (a * b).sum())
    choose = fuse(lambda a, b, s: np.where(a > b, a * s, np.tanh(b)))
    centre, dots = fuse(lambda a, row: a - row), fuse(lambda a, b: (a * b).sum(axis=1))
    yield Case(
        "fused where(a > b, a*s, tanh(b))",
        lambda: choose(a, b, 2.0),
        lambda: choose_by_hand(a, b, 2.0),
    )
    yield Case("fused a - row", lambda: centre(a, row), lambda: centre_by_hand(a, row))
    yield Case("fused (a * b).sum(axis=1)", lambda: dots(a, b), lambda: dots_by_hand(a, b))
    yield Case("fused (a * b).sum(), two launches", lambda: dot(a, b), lambda: dot_by_hand(a, b))


def seconds_per_call(call: Callable[[], Any]) -> float:
    cupy.cuda.get_current_stream().synchronize()
    started = time.perf_counter()
    for _ in range(BATCH):
        call()
    return (time.perf_counter() - started) / BATCH


def measure(case: Case, rounds: int, is_rehearsal: bool) -> dict[str, float]:
    """Take the best of rounds in turn, so that a busy spell of the machine spoils neither side."""
    results = case.ours(), case.raw_kernel()
    if not is_rehearsal:  # The null driver's kernels write nothing.
        cupy.testing.assert_allclose(*results, rtol=1e-5)
    ours_s = raw_kernel_s = math.inf
    for _ in range(rounds):
        ours_s = min(ours_s, seconds_per_call(case.ours))
        raw_kernel_s = min(raw_kernel_s, seconds_per_call(case.raw_kernel))
    return {"ours_s": ours_s, "raw_kernel_s": raw_kernel_s, "ratio": ours_s / raw_kernel_s}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=300, help="default: 300")
    parser.add_argument("-o", "--output", type=Path, help="also write the figures as JSON")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    gpu = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    is_rehearsal = "emulat" in gpu.lower()
    if is_rehearsal and os.environ.get("HOSTCUDA_NULL") != "1":
        os.execve(sys.executable, sys.orig_argv, os.environ | {"HOSTCUDA_NULL": "1"})

    print(f"{gpu} (a rehearsal: the driver's own time is left out)" if is_rehearsal else gpu)
    report: dict[str, Any] = {"gpu": gpu, "rehearsal": is_rehearsal, "limit": LIMIT, "cases": {}}
    print(f"{'host time for each call':36}{'ours':>10}{'RawKernel':>11}{'ratio':>8}")
    try:
        for case in cases():
            figures = report["cases"][case.name] = measure(case, options.rounds, is_rehearsal)
            ours_s, raw_kernel_s, ratio = figures.values()
            times = f"{ours_s * 1e6:7.1f} us{raw_kernel_s * 1e6:8.1f} us"
            verdict = "meets" if ratio <= LIMIT else "MISSES"
            print(f"{case.name:36}{times}{ratio:7.2f}x  {verdict} {LIMIT:g}x")
            if options.output:  # after each case, because ci/gpu may stop this before the last
                options.output.write_text(json.dumps(report))
    except CannotCompile as error:
        report["not_measured"] = str(error)
        print(f"Not measured: {error}")
    if options.output:
        options.output.write_text(json.dumps(report))
    # A rehearsal may lack the compilers, but a machine with a GPU should not.
    sys.exit(1 if "not_measured" in report and not is_rehearsal else 0)


if __name__ == "__main__":
    main()
