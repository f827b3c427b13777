"""Helpers for the tests."""

import collections
import ctypes
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import gpuprof

WORKLOADS = Path(__file__).resolve().parents[2] / "bench" / "workloads"
NO_GPU = {"HOSTCUDA_DEVICES": "0", "CUDA_VISIBLE_DEVICES": ""}
_HAS_VECTORCALL = 1 << 11


def hooks_are_installed():
    return not np.ufunc.__flags__ & _HAS_VECTORCALL


def data_address(array):
    """PyArray_DATA, as a C extension reads it. No hook sees this."""
    return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value


def calls(profile, device=None):
    counts = collections.Counter()
    for apply in profile.applies:
        if device in (None, apply.device):
            counts[apply.op] += apply.calls
    return dict(counts)


def only(profile, op):
    (apply,) = (apply for apply in profile.applies if apply.op == op)
    return apply


def moved(profile, op):
    return sum(apply.bytes for apply in profile.applies if apply.op == op)


def fallbacks(profile):
    return {apply.op: apply.fallback for apply in profile.applies if apply.fallback}


def next_line():
    return sys._getframe(1).f_lineno + 1


def assert_adds_up(totals):
    parts = ("ops_s", "transfers_s", "wait_s", "compile_s", "outside_s", "profiler_s")
    assert all(getattr(totals, part) >= 0 for part in parts)
    assert abs(totals.wall_s - sum(getattr(totals, part) for part in parts)) < 1e-9


def python(*args, env=None, **options):
    options.setdefault("input", "")
    command = [sys.executable, *map(str, args)]
    environment = os.environ | (env or {})
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=300, **options
    )


def cli(*args, **options):
    return python("-m", "gpuprof", *args, **options)


def assert_same(actual, expected):
    """NumPy's answer: its type, dtype, shape and layout, and its values up to rounding."""
    assert type(actual) is type(expected)
    if isinstance(expected, tuple | list):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
        return
    actual, expected = np.asarray(actual), np.asarray(expected)
    if expected.dtype.kind in "fc":
        tolerance = 50 * np.finfo(expected.dtype).eps
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0) if expected.size else 0
        floor = tolerance * min(float(scale), 10.0)
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=floor)
    else:
        np.testing.assert_array_equal(actual, expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.flags.c_contiguous or expected.flags.f_contiguous:
        assert actual.flags.c_contiguous == expected.flags.c_contiguous
        assert actual.flags.f_contiguous == expected.flags.f_contiguous
    else:
        assert np.argsort(actual.strides).tolist() == np.argsort(expected.strides).tolist()


def run_both(source, **arrays):
    """Run statements with and without offload, and require the same variables afterwards.

    The last statement may be an expression. Returns the offloaded run's profile.
    """
    *statements, last = source.split("; ")
    try:
        compile(last, "<case>", "eval")
        last = f"result = {last}"
    except SyntaxError:
        pass
    code = compile("\n".join([*statements, last]), "<case>", "exec")
    plain, offloaded = ({name: x.copy("K") for name, x in arrays.items()} for _ in range(2))
    with np.errstate(all="ignore"):
        exec(code, {"np": np}, plain)
        with gpuprof.profile(device="gpu") as profile:
            exec(code, {"np": np}, offloaded)
    for name, expected in plain.items():
        assert_same(offloaded[name], expected)
    return profile
