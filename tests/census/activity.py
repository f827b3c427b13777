"""The kernels and copies behind each call, on its first try and on its second."""

import importlib.util
import json
import tempfile
import time
from collections import Counter
from pathlib import Path

import cupy as cp
from cupy.cuda import runtime

from . import inputs, trace
from .questions import CALLS
from .recording import UnavailableError

_LEDGER_COPIES = {"htod": "HtoD", "dtoh": "DtoH", "dtod": "DtoD"}
_MARGIN_S = 0.2  # torch drops the records that seem to lie outside the time it was profiling for.


def _cold_and_warm(cold, warm):
    return {"outcome": trace.directions(warm), "cold": cold, "warm": warm}


def by_ledger():
    import hostcuda

    def once(call):
        exec(call.setup, names)
        with hostcuda.record() as ops:
            eval(call.source, names)
        return {
            "kernels": dict(Counter(op.name for op in ops if op.kind in ("kernel", "library"))),
            "copies": [
                [_LEDGER_COPIES[op.kind], op.nbytes] for op in ops if op.kind in _LEDGER_COPIES
            ],
        }

    names = inputs.for_calls()
    for call in CALLS:
        yield call.source, _cold_and_warm(once(call), once(call))


def by_cupti():
    if not importlib.util.find_spec("torch"):
        raise UnavailableError("torch is not installed")
    import torch

    if not torch.cuda.is_available():
        raise UnavailableError(f"torch {torch.__version__} cannot use the GPU")
    torch.cuda.init()
    events, failures = traced_calls(torch)
    summaries = trace.between_marks(events, pairs=2 * len(CALLS))
    for call, cold, warm in zip(CALLS, summaries[::2], summaries[1::2], strict=True):
        yield call.source, failures.get(call) or _cold_and_warm(cold, warm)


def traced_calls(torch):
    """Make each call twice, each time between two marks. Return the trace, and the failures."""
    names, failures = inputs.for_calls(), {}
    mark = cp.RawKernel(f'extern "C" __global__ void {trace.MARK}() {{}}', trace.MARK)
    mark((1,), (1,), ())
    runtime.deviceSynchronize()
    with torch.profiler.profile() as profiler:
        time.sleep(_MARGIN_S)
        for call in (each for each in CALLS for _ in range(2)):
            exec(call.setup, names)
            mark((1,), (1,), ())
            try:
                eval(call.source, names)
            except Exception as error:  # noqa: BLE001  One failure must not lose the whole trace.
                failures[call] = {"outcome": type(error).__name__, "message": str(error)[:300]}
            mark((1,), (1,), ())
            runtime.deviceSynchronize()
        time.sleep(_MARGIN_S)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        profiler.export_chrome_trace(str(path))
        return json.loads(path.read_text(errors="replace"))["traceEvents"], failures
