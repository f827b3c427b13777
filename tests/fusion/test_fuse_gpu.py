"""Fused CUDA kernels: on CuPy arrays, and under offload."""

import json
import math
import subprocess
import sys
from pathlib import Path

import hostcuda
import numpy as np
import pytest
from support import calls, fallbacks, moved, only
from support.fuse_cases import SPECIALS, assert_numpys, check, random_case, sample
from support.real_compilers import require_numba_kernels

import gpuprof
from gpuprof.fusion.decorator import FuseWarning, fuse
from gpuprof.ops.elementwise import UFUNCS

pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("error")]
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def numba_kernels():
    require_numba_kernels()


@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 400), marks=slow)])
def test_random_expressions(cp, seeds):
    refused = 0
    for seed in seeds:
        source, operands, scale = random_case(seed, [1, 2, 3, 150], with_maths=False)
        print(seed, source)
        try:
            check(source, *operands, roundings=16 * bool(scale), scale=scale, cupy=cp)
        except FuseWarning as warning:
            assert "float16" in str(warning) or "signed with unsigned" in str(warning)
            refused += 1
        except TypeError:  # it was refused, and CuPy lacks what NumPy has
            with pytest.raises(FuseWarning):
                check(source, *operands)
            refused += 1
    assert refused <= len(seeds) // 3


@slow
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "int64", "float32", "float64"])
def test_every_ufunc_on_awkward_values(cp, dtype):
    values = np.unique(sample(40, dtype, specials=0.3))
    values = np.append(values[::4], np.array(SPECIALS, dtype)) if "float" in dtype else values
    compared = 0
    for name in UFUNCS:
        ufunc = getattr(np, name)
        is_native = any(loop.startswith(values.dtype.char * ufunc.nin) for loop in ufunc.types)
        is_refused = name in ("reciprocal", "fmod") or (name == "power" and dtype[0] == "i")
        if is_native and (name, dtype) not in [("subtract", "bool"), ("negative", "bool")]:
            if is_refused and "float" not in dtype:
                continue
            source = f"x, y: np.{name}({', '.join('xy'[: ufunc.nin])})"
            scale = float(name == "logaddexp")  # near zero, it is a difference of terms below 1
            check(source, values[:, None], values, roundings=8, scale=scale, cupy=cp)
            compared += 1
    assert compared > 20


@pytest.mark.parametrize(("shape", "axis"), [(4200, None), ((3, 300), 1), ((300, 3), 0)])
def test_sums_of_several_launches_survive_cancellation(cp, shape, axis):
    x = np.full(shape, 0.5)
    x.flat[:2] = 2.0**40, 2.0**-10
    exact = np.apply_along_axis(math.fsum, axis or 0, x)
    total = fuse(lambda x: cp.mean(x * 1, axis=axis))(cp.asarray(x))
    np.testing.assert_array_equal(total.get(), exact / (x.size // exact.size))


def test_what_a_gpu_cannot_do_is_left_to_cupy(cp):
    with pytest.warns(FuseWarning, match="cannot keep the order"):
        assert fuse(lambda x: (x * 1).prod())(cp.ones(20_000)) == 1
    with pytest.raises(TypeError):
        fuse(lambda x, y: x + y)(cp.ones(3), np.ones(3))


def test_it_is_one_watched_row(cp):
    x, fused = cp.arange(200.0), fuse(lambda x: (cp.sqrt(x[1:]) * 2).sum())
    with gpuprof.profile() as p:
        for _ in range(2):
            fused(x)
    assert calls(p) == {"fused (sqrt(x[1:]) * 2).sum()": 2}
    (row,) = p.applies
    assert (row.device, row.implementation, row.op_class) == ("gpu", "numba", "Reduce")
    assert row.compile_s > 0


def test_it_is_offloaded(mode):
    def plain(x, s):
        return np.maximum(x * s, x[0])

    x, fused, total = sample((30, 4), "float32").T, fuse(plain), fuse(lambda x: (x * x).sum())
    with gpuprof.profile(device="gpu") as p:
        results = [fused(x, s) for s in (2.0, 3.0)]
        scalar = total(results[1])
    assert_numpys(results[0], plain(x, 2.0))
    assert_numpys(scalar, (plain(x, 3.0) ** 2).sum(), roundings=8)
    assert calls(p, "gpu") == {"fused maximum(x * s, x[0])": 2, "fused (x * x).sum()": 1}
    assert not calls(p, "cpu") and only(p, "fused (x * x).sum()").implementation == "numba"
    assert moved(p, "GpuFromHost") == x.nbytes


def test_offload_falls_back_to_the_cpu_kernel(mode):
    fused, x = fuse(lambda x: (x * 1).prod()), np.ones(20_000)
    with gpuprof.profile(device="gpu") as p:
        assert fused(x * -1) == 1
    assert list(fallbacks(p).values()) == ["a GPU cannot keep the order of so long a product"]


@pytest.mark.emulator
def test_nothing_is_transferred_or_waited_for(cp):
    x = cp.ones(400)[::-2]
    with hostcuda.record() as ops:
        fuse(lambda x, s: (x * s).sum())(x, 2.0)
    assert {op.name for op in ops if op.kind == "kernel"} == {"gpuprof_fused"}
    assert not {op.kind for op in ops} & {"htod", "dtoh", "sync"}


@slow
@pytest.mark.emulator
def test_the_benchmark_says_that_it_is_a_rehearsal(tmp_path):
    benchmark, output = (
        Path(__file__).resolve().parents[2] / "bench/fuse.py",
        tmp_path / "fuse.json",
    )
    command = [sys.executable, benchmark, "--gpu", "-o", output]
    assert "rehearsal" in subprocess.check_output(command, text=True)
    assert len(json.loads(output.read_text())["cases"]) == 8
