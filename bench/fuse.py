"""Times `@gpuprof.fuse` beside its peers, and beside the least time that the memory allows.

On the CPU, all on one thread: NumPy, numexpr, and a vectorised pass that only reads the same
bytes. With --gpu: CuPy, `cupy.fuse`, and a device-to-device copy that moves as many bytes.
"""

import argparse
import functools
import json
import math
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

os.environ["NUMBA_NUM_THREADS"] = os.environ["NUMEXPR_NUM_THREADS"] = "1"

import numpy as np

from gpuprof.fusion.decorator import fuse

SAMPLE_S = 0.001  # short calls are repeated for at least this long
SHARE_OF_COPY = 0.8  # the GPU's target


class Case(NamedTuple):
    name: str
    function: Callable[..., Any]
    arrays: tuple[Any, ...]
    in_numexpr: str = ""
    target: float | None = None  # over NumPy


def cpu_cases(shrink: int) -> Iterator[Case]:
    random = np.random.default_rng(0).random
    for name, size, target in ("8", 8, None), ("1e5", 10**5, 2.5), ("1e7", 10**7 // shrink, 3.0):
        pair = random(size), random(size)
        yield Case(f"(x+y).sum(), {name}", lambda x, y: (x + y).sum(), pair, "sum(x + y)", target)
    yield Case("2*x + 3*y*y, 1e7", lambda x, y: 2 * x + 3 * y * y, pair, "2*x + 3*y*y")
    yield Case("exp(-x*x) * y, 1e7", lambda x, y: np.exp(-x * x) * y, pair, "exp(-x*x) * y")
    matrix = (random((5000 // shrink, 10000), np.float32),)
    yield Case("row sums of squares", lambda x: (x * x).sum(1), matrix, "sum(x*x, axis=1)", 4.5)
    yield Case("column sums of squares", lambda x: (x * x).sum(0), matrix, "sum(x*x, axis=0)")


def reading(arrays: tuple[Any, ...]) -> Callable[[], Any]:
    """The floor. It reads two streams side by side, which is quicker than one after the other."""
    import numba

    @numba.njit
    def read(x: Any, y: Any) -> Any:
        bits = np.uint64(0)
        for index in range(x.size):
            bits ^= x[index] ^ y[index]
        return bits

    halves = arrays if len(arrays) == 2 else arrays[0].reshape(2, -1)
    return functools.partial(read, *(half.view(np.uint64) for half in halves))


def best_seconds(
    calls: dict[str, Callable[[], Any]], rounds: int, clock: Callable[[Callable[[], Any]], float]
) -> dict[str, float]:
    """The rounds are interleaved, so that a busy spell of the machine falls on all alike."""
    for call in calls.values():
        call()
    best = dict.fromkeys(calls, math.inf)
    for _ in range(rounds):
        for name, call in calls.items():
            best[name] = min(best[name], clock(call))
    return best


def host_seconds(call: Callable[[], Any]) -> float:
    """This thread's CPU time, which leaves out the turns of other programs."""
    repeats = 1
    while True:
        started = time.thread_time()
        for _ in range(repeats):
            call()
        if (elapsed := time.thread_time() - started) >= SAMPLE_S:
            return elapsed / repeats
        repeats *= 4


def on_cpu(rounds: int, is_small: bool) -> dict[str, Any]:
    try:
        import numexpr
    except ImportError:
        numexpr = None
        print("numexpr is left out: install the bench extra")
    print(f"{'one thread':24}{'NumPy':>11}{'numexpr':>11}{'fuse':>11}{'floor':>11}  over NumPy")
    results = {}
    for name, function, arrays, text, target in cpu_cases(1000 if is_small else 1):
        calls = {
            "numpy_s": functools.partial(function, *arrays),
            "fuse_s": functools.partial(fuse(function), *arrays),
        }
        np.testing.assert_allclose(calls["fuse_s"](), calls["numpy_s"](), rtol=1e-4)
        if numexpr:
            named = dict(zip("xy", arrays, strict=False))
            calls["numexpr_s"] = functools.partial(numexpr.evaluate, text, named)
        if "sum" in text:  # the others also pay for the pages of a new result
            calls["floor_s"] = reading(arrays)
        times = best_seconds(calls, rounds * (10 if arrays[0].nbytes < 1e6 else 1), host_seconds)
        gain = times["numpy_s"] / times["fuse_s"]
        results[name] = times | {"target": target}
        columns = (_time(times.get(f"{each}_s")) for each in ("numpy", "numexpr", "fuse", "floor"))
        verdict = f"{'meets' if gain >= target else 'MISSES'} {target}x" if target else ""
        print(f"{name:24}{''.join(columns)}{gain:7.2f}x  {'' if is_small else verdict}".rstrip())
    return {"cases": results}


def gpu_cases(cupy: Any, side: int) -> Iterator[Case]:
    for dtype in ("float32", "float64"):
        x = cupy.linspace(0, 1, side * side, dtype=dtype).reshape(side, side)
        pair = x, 1 - x
        yield Case(f"(x+y).sum(), {dtype}", lambda x, y: cupy.sum(x + y), pair)
        yield Case(f"2*x + 3*y*y, {dtype}", lambda x, y: 2 * x + 3 * y * y, pair)
        yield Case(f"row sums, {dtype}", lambda x: cupy.sum(x * x, axis=1), (x,))
        yield Case(f"column sums, {dtype}", lambda x: cupy.sum(x * x, axis=0), (x,))


def on_gpu(rounds: int, output: Path | None) -> dict[str, Any]:
    import cupy

    gpu = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    emulated = "emulat" in gpu.lower()
    side, rounds = (12, 1) if emulated else (8192, rounds)
    start, stop = cupy.cuda.Event(), cupy.cuda.Event()

    def stream_seconds(call: Callable[[], Any], repeats: int = 1 if emulated else 3) -> float:
        """Back to back, as in a program: a call is launched while the one before it runs."""
        call()
        start.record()
        for _ in range(repeats):
            call()
        stop.record()
        stop.synchronize()
        return float(cupy.cuda.get_elapsed_time(start, stop)) / 1e3 / repeats

    print(gpu, "(a rehearsal: no time here is a GPU's)" if emulated else "")
    print(f"{f'{side} x {side}':24}{'CuPy':>11}{'cupy.fuse':>11}{'fuse':>11}{'copy':>11}")
    results: dict[str, Any] = {}
    report = {"gpu": gpu, "rehearsal": emulated, "elements": side * side, "cases": results}
    for name, function, arrays, *_ in gpu_cases(cupy, side):
        result = (fused := fuse(function))(*arrays)
        # On the host, comparing arrays of this size would take longer than all the timing.
        if not cupy.allclose(result, function(*arrays), rtol=1e-3, atol=0):
            raise SystemExit(f"the fused {name} does not give CuPy's answer")
        half = (sum(array.nbytes for array in arrays) + result.nbytes) // 2
        source, target = cupy.zeros(half, np.uint8), cupy.empty(half, np.uint8)
        calls = {
            "cupy_s": functools.partial(function, *arrays),
            "cupy_fuse_s": functools.partial(cupy.fuse(kernel_name="peer")(function), *arrays),
            "fuse_s": functools.partial(fused, *arrays),
            "copy_s": functools.partial(target.data.copy_from_device_async, source.data, half),
        }
        times = results[name] = best_seconds(calls, rounds, stream_seconds)
        line = f"{name:24}{''.join(map(_time, times.values()))}"
        if not emulated:
            gain, share = (times[peer] / times["fuse_s"] for peer in ("cupy_fuse_s", "copy_s"))
            verdict = "meets" if gain > 1 and share >= SHARE_OF_COPY else "MISSES"
            line += f"  {gain:.2f}x cupy.fuse, {share:.0%} of copy: {verdict}"
        print(line)
        if output:  # after each case, because ci/gpu may stop this before the last
            output.write_text(json.dumps(report))
    return report


def _time(seconds: float | None) -> str:
    if seconds is None:
        return f"{'-':>11}"
    return f"{seconds * 1e6:8.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:8.1f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true", help="time the CUDA kernels instead")
    parser.add_argument("--rounds", type=int, help="default: 15, or 3 with --gpu")
    parser.add_argument("--small", action="store_true", help="only show that the CPU part runs")
    parser.add_argument("-o", "--output", type=Path, help="also write the figures as JSON")
    options = parser.parse_args()
    rounds = options.rounds or (3 if options.gpu else 15)
    report = on_gpu(rounds, options.output) if options.gpu else on_cpu(rounds, options.small)
    if options.output:
        options.output.write_text(json.dumps(report))


if __name__ == "__main__":
    main()
