"""What it costs to send a warm small op to the device, in guarded mode, without the device's work.

Once each op is warm, CuPy's function is swapped for one that returns its last result, and each call
to CUDA for one that does nothing. What is left is gpuprof's own: the hook, the decision, the
timer's Python, the result array and the counting. So the emulator gives the same figure as a GPU.
"""

import argparse
import contextlib
import json
import timeit
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import cupy
import numpy as np
from tabulate import tabulate

import gpuprof
from gpuprof.kernels.gate import Gate
from gpuprof.offload import shortcuts

OPS = ["a + b", "a * 0.5", "np.add(a, b, out=a)", "m @ m", "m.sum(axis=0)", "m[0] = b", "a[1:]"]
CUDA_CALLS = """eventRecord eventSynchronize eventElapsedTime streamQuery streamIsCapturing
    getDevice"""
CALLS = 2000
TARGET_US = 10


def operands() -> dict[str, Any]:
    return {"np": np, "a": np.ones(8), "b": np.zeros(8), "m": np.ones((8, 8))}


def keep_results(shortcut: shortcuts.Shortcut) -> None:
    run = shortcut.run

    def run_once(*args: Any, **kwargs: Any) -> Any:
        result = run(*args, **kwargs)
        shortcut.run = lambda *args, **kwargs: result
        return result

    shortcut.run = run_once


@contextlib.contextmanager
def no_cuda_calls() -> Iterator[None]:
    stream = cupy.cuda.get_current_stream()
    with (
        mock.patch.multiple(cupy.cuda.runtime, **dict.fromkeys(CUDA_CALLS.split(), lambda *_: 0)),
        mock.patch.object(cupy.cuda, "get_current_stream", lambda: stream),
        mock.patch.object(Gate, "close", lambda *_: 1),
    ):
        yield


def per_call_us(timer: timeit.Timer) -> float:
    return timer.timeit(CALLS) / CALLS * 1e6


def dispatch_us(op: str) -> float:
    shortcuts.known.clear()
    with gpuprof.profile(device="gpu", strict=True) as profile:
        names = operands()
        # Not by timeit's own template, whose code counts as a library's.
        exec(f"def loop(calls):\n    for _ in range(calls): {op}", names)
        names["loop"](2)
        for shortcut in shortcuts.known.values():
            keep_results(shortcut)
        names["loop"](1)
        with no_cuda_calls():
            started = timeit.default_timer()
            names["loop"](CALLS)
            elapsed = timeit.default_timer() - started
    if profile.environment.offload != "guarded":
        raise SystemExit(f"the run was eager, because {profile.environment.eager_reason}")
    return elapsed / CALLS * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("-o", "--output", type=Path, help="also write the figures as JSON")
    options = parser.parse_args()
    best = {op: {"numpy_us": np.inf, "dispatch_us": np.inf} for op in OPS}
    for _ in range(options.rounds):
        for op, figures in best.items():
            plain = per_call_us(timeit.Timer(op, globals=operands()))
            figures["numpy_us"] = min(figures["numpy_us"], plain)
            figures["dispatch_us"] = min(figures["dispatch_us"], dispatch_us(op))
    rows = [
        (op, plain, ours, ours / plain)
        for op, (plain, ours) in ((k, v.values()) for k, v in best.items())
    ]
    print(tabulate(rows, ["op", "NumPy, us", "dispatch, us", "ratio"], floatfmt=".2f"))
    print(f"The target is {TARGET_US} us.")
    if options.output:
        options.output.write_text(json.dumps(best, indent=1))


if __name__ == "__main__":
    main()
