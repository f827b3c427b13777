"""Writes each case's device time per call, as CUPTI records it. Usage: cupti_times.py SIZE FILE

It is a process of its own, so that CUPTI cannot slow the calls that gpuprof times.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cupy
import torch
from cases import CALLS, kernels, warm_up

DEVICE_WORK = {"kernel", "gpu_memcpy", "gpu_memset"}
MARGIN_S = 0.02  # torch drops the records that seem to lie outside the time it was profiling for.


def durations_us(op: Callable[[], object]) -> list[float]:
    warm_up(op)
    with torch.profiler.profile() as profiler:
        time.sleep(MARGIN_S)
        for _ in range(CALLS):
            op()
            cupy.cuda.Device().synchronize()
        time.sleep(MARGIN_S)
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace.json")
        profiler.export_chrome_trace(str(trace))
        events = json.loads(trace.read_text(errors="replace"))["traceEvents"]
    return [event["dur"] for event in events if event.get("cat") in DEVICE_WORK]


def main() -> None:
    torch.cuda.init()
    figures = {}
    for name, op in kernels(int(sys.argv[1])).items():
        found = durations_us(op)
        if not found or len(found) % CALLS:
            print(f"CUPTI kept {len(found)} records of {CALLS} calls of {name}, so it lost some")
            continue
        figures[name] = {"device_s": sum(found) / 1e6 / CALLS, "launches": len(found) // CALLS}
        Path(sys.argv[2]).write_text(json.dumps(figures))


if __name__ == "__main__":
    main()
