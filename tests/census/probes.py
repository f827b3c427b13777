"""Asks the questions. Each probe needs a fresh process, and yields (question, what happened).

Usage: python -m census.probes PROBE FILE. Run `python -m census`, which does this for each.
"""

import ast
import contextlib
import datetime
import gc
import os
import platform
import statistics
import sys
import time
import warnings
from pathlib import Path

import cupy as cp
import numpy as np
from cupy.cuda import runtime

from . import activity, inputs, recording
from .questions import CALLS, FORK, MISTAKES, REDUCTIONS, SOLVERS

# A warm call counts as blocking only if it outlasts all of these spins. One alone could run out
# because the host was busy with something else.
_SPINS_S = 0.02, 0.05, 0.15
_LONGEST_SPIN_S = 2.0


def _describe(error):
    """Return a CUDA error's status, or another error's name."""
    if isinstance(error, runtime.CUDARuntimeError | cp.cuda.driver.CUDADriverError):
        return error.status
    return type(error).__name__


def _failure(error):
    return {"outcome": _describe(error), "message": str(error)[:300]}


def device():
    properties = runtime.getDeviceProperties(runtime.getDevice())
    name = properties["name"].decode()
    return {
        "name": name,
        "emulated": "hostcuda" in name,
        "compute_capability": f"{properties['major']}.{properties['minor']}",
        "driver": runtime.driverGetVersion(),
        "cuda": runtime.runtimeGetVersion(),
        "cupy": cp.__version__,
        "numpy": np.__version__,
        "python": platform.python_version(),
        "system": platform.platform(),
        "settings": {
            name: value
            for name, value in sorted(os.environ.items())
            if name in ("CUDA_LAUNCH_BLOCKING", "CUDA_MODULE_LOADING", "CUPY_TF32")
        },
        "date": datetime.date.today().isoformat(),
    }


def _try(call, names, spin=None, spin_s=0.0):
    """Time one call, behind a spin if one is given, and otherwise on an idle device."""
    code, start, stop = compile(call.source, "<call>", "eval"), cp.cuda.Event(), cp.cuda.Event()
    exec(call.setup, names)
    runtime.deviceSynchronize()
    with spin.running(spin_s) if spin else contextlib.nullcontext():
        start.record()
        started = time.perf_counter()
        result = eval(code, names)
        seen = {"host_s": time.perf_counter() - started}
        if spin:
            seen |= {"spin_s": spin_s, "blocked": spin.ran_out}
        stop.record()
    runtime.deviceSynchronize()
    del result  # It was kept until now, because a destructor may block.
    return seen | {"event_s": cp.cuda.get_elapsed_time(start, stop) / 1e3}


def _each_call(measure):
    gc.disable()  # A collection could free device memory, which blocks, in the middle of any call.
    names = inputs.for_calls()
    for call in CALLS:
        try:
            yield call.source, measure(call, names)
        except Exception as error:  # noqa: BLE001  It is recorded, and judged later.
            yield call.source, _failure(error)


def idle(recorded):
    """Each call's cost on an idle device, which also says how long its spin must be."""
    return _each_call(lambda call, names: {"cold": _try(call, names), "warm": _try(call, names)})


def blocking(recorded):
    """Each call behind a spin that is far longer than the call took on an idle device."""
    spin = inputs.Spin()

    def measure(call, names):
        def behind_spin(state, margin_s):
            idle_s = recorded["idle"][call.source][state]["host_s"]
            return _try(call, names, spin, min(margin_s + 3 * idle_s, _LONGEST_SPIN_S))

        if "message" in recorded["idle"][call.source]:  # It failed even on an idle device.
            return recorded["idle"][call.source]
        cold = behind_spin("cold", _SPINS_S[1])
        warm = [behind_spin("warm", margin_s) for margin_s in _SPINS_S]
        return {
            "outcome": "blocks" if all(each["blocked"] for each in warm) else "returns",
            "event_s": statistics.median(each["event_s"] for each in warm),
            "cold": cold,
            "warm": warm,
        }

    return _each_call(measure)


def copies(recorded):
    """Each call's kernels and copies, by the emulator's ledger or by torch.profiler."""
    return activity.by_ledger() if device()["emulated"] else activity.by_cupti()


def _attempt(source, names):
    """Run one line, which is an expression or a `with` around one, and say how it ended."""
    tree = ast.parse(source)
    block = tree.body[0].body if isinstance(tree.body[0], ast.With) else tree.body
    block[0] = ast.Assign([ast.Name("result", ast.Store())], block[0].value)
    try:
        exec(compile(ast.fix_missing_locations(tree), "<mistake>", "exec"), names)
    except Exception as error:  # noqa: BLE001  The error is the answer.
        return _failure(error)
    result = names["result"]
    return {"outcome": result if type(result) is int else str(result)}


def fork(recorded):
    runtime.getDeviceCount()
    reader, writer = os.pipe()
    warnings.simplefilter("ignore", DeprecationWarning)  # Python warns of forking with threads.
    if not (child := os.fork()):
        os.write(writer, repr(_attempt(FORK.source, {"runtime": runtime})).encode())
        os._exit(0)
    os.close(writer)
    seen = ast.literal_eval(os.read(reader, 4096).decode() or "{'outcome': 'crashed'}")
    os.waitpid(child, 0)
    yield FORK.source, seen


def errors(recorded):
    names = inputs.for_mistakes()
    for mistake in MISTAKES:
        yield mistake.source, _attempt(mistake.source, names)
    sys.excepthook = sys.unraisablehook = lambda *_: None  # From now on, every destructor fails.


def _answer(question, names):
    try:
        with np.errstate(all="ignore"):
            result = eval(question.source, names)
        parts = [cp.asnumpy(x) for x in (result if isinstance(result, tuple) else [result])]
        if question not in SOLVERS:
            return {"outcome": str(parts[0].tolist())}
        kind = "finite" if all(np.isfinite(part).all() for part in parts) else "not finite"
        if question.error and abs(eval(question.error, names | {"f": result})).max() < 1e-9:
            kind = "rebuilds"
        return {"outcome": kind, "values": [str(part.tolist()) for part in parts]}
    except Exception as error:  # noqa: BLE001  The error is the answer.
        return _failure(error)


def _answers(questions):
    on_host, on_device = inputs.for_answers(np), inputs.for_answers(cp)
    for each in questions:
        yield each.source, _answer(each, on_device) | {"numpy": _answer(each, on_host)["outcome"]}


def reductions(recorded):
    """By CuPy's own kernels, which are the ones that the emulator runs."""
    cp._core.set_reduction_accelerators([])
    cp._core.set_routine_accelerators([])
    return _answers(REDUCTIONS)


def cub(recorded):
    """The same as a default install computes them."""
    if device()["emulated"]:
        raise recording.UnavailableError("the emulator has no CUB")
    return _answers(REDUCTIONS)


def solvers(recorded):
    return _answers(SOLVERS)


def main(probe, path):
    recorded = recording.read(path)
    if probe != "fork":  # Asking about the device would start CUDA in that one.
        here = device()
        if (other := recorded.setdefault("device", here)["name"]) != here["name"]:
            sys.exit(f"{path} holds a recording from another device: {other}")
    answers = recorded[probe] = {}
    try:
        for question, seen in globals()[probe](recorded):
            answers[question] = seen
            recording.write(path, recorded)  # The next question may hang or crash.
        recorded["probes"][probe] = recording.FINISHED
    except recording.UnavailableError as reason:
        recorded["probes"][probe] = f"{recording.UNAVAILABLE}: {reason}"
    recording.write(path, recorded)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
