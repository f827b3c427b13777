"""What gpuprof adds to a small GPU op, beside a bare pair of events that is waited for.

It exits with 3 if watching misses its target on a real GPU. Offload's figures have no target.
"""

import argparse
import contextlib
import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy
import numpy as np

import gpuprof

MISSED_TARGET = 3
TARGET_S = 10e-6


def add(a: Any, calls: int) -> None:
    for _ in range(calls):
        a + a


def add_between_events(a: Any, calls: int) -> None:
    start, stop = cupy.cuda.Event(), cupy.cuda.Event()
    for _ in range(calls):
        start.record()
        a + a
        stop.record()
        stop.synchronize()
        cupy.cuda.get_elapsed_time(start, stop)


def per_call_s(
    loop: Callable[[Any, int], None], a: Any, calls: int, options: dict[str, Any] | None
) -> float:
    """Time the loop, under a profile with these options unless they are None."""
    with contextlib.nullcontext() if options is None else gpuprof.profile(**options) as profile:
        loop(a, 2)
        started = time.perf_counter()
        loop(a, calls)
        elapsed = time.perf_counter() - started
    cupy.cuda.Device().synchronize()
    if options is None:
        return elapsed / calls
    if sum(row.calls for row in profile.applies if row.device == "gpu") < calls:
        raise SystemExit("the ops were not recorded on the GPU, so their cost means nothing")
    if options.get("eager") is False and (reason := profile.environment.eager_reason):
        raise SystemExit(f"the run was eager, because {reason}")
    return elapsed / calls


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, help="also write the figures as JSON")
    output = parser.parse_args().output
    gpu = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    emulated = "hostcuda" in gpu
    calls, rounds = (20, 2) if emulated else (1000, 7)
    on_host, on_device = np.ones(8, "f"), cupy.ones(8, "f")
    trials = {
        "not waited for": (add, on_device, None),
        "bare event pair": (add_between_events, on_device, None),
        "watched": (add, on_device, {}),
        "watched, sync=False": (add, on_device, {"sync": False}),
        "offloaded, eager": (add, on_host, {"device": "gpu", "eager": True}),
        "offloaded, guarded": (add, on_host, {"device": "gpu", "eager": False}),
    }
    best: dict[str, float] = {}
    for _ in range(rounds):  # In turns, so that a busy moment cannot favour one of them.
        for name, (loop, a, options) in trials.items():
            best[name] = min(best.get(name, math.inf), per_call_s(loop, a, calls, options))
            if output:
                figures = {"gpu": gpu, "rehearsal": emulated, "seconds_per_op": best}
                output.write_text(json.dumps(figures, indent=1))

    print(f"An add of 8 elements on {gpu}, the best of {rounds} rounds")
    for name, seconds in best.items():
        print(f"  {name:22}{seconds * 1e6:9.1f} us")
    if emulated:
        print("A rehearsal: no time here is a GPU's")
        return 0
    own_s = best["watched"] - best["bare event pair"]
    print(
        f"Watching adds {own_s * 1e6:.1f} us to an event pair; the target is {TARGET_S * 1e6:.0f}"
    )
    return MISSED_TARGET if own_s > TARGET_S else 0


if __name__ == "__main__":
    raise SystemExit(main())
