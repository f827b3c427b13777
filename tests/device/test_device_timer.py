"""GPU time lands on the op, with waits and compiling apart."""

import time

import hostcuda
import numpy as np
import pytest
from support import NO_GPU, Stopwatch, assert_adds_up, assert_between, only, python

import gpuprof
from gpuprof.capture.recorder import paused
from gpuprof.device.discovery import open_gpu

LONG = 0.1  # seconds: far longer than any small op, on any device


@pytest.mark.gpu
@pytest.mark.parametrize("non_blocking", [None, False, True])
def test_the_timer_waits_on_the_ops_own_stream(spin, non_blocking):
    import cupy

    stream = cupy.cuda.Stream(null=non_blocking is None, non_blocking=bool(non_blocking))
    with stream:
        started = time.perf_counter()
        timing = open_gpu().time(spin, [LONG])[1]
        assert stream.done
    assert 0.8 * LONG < timing.time_s <= time.perf_counter() - started
    assert timing.launch_s < timing.time_s / 2
    assert timing.wait_s == 0


@pytest.mark.gpu
def test_earlier_work_is_wait(spin):
    a = np.ones(8)
    with gpuprof.profile(device="gpu"):
        a + 1
    with gpuprof.profile(device="gpu") as p:
        with paused:  # as if another library had queued it
            spin(5 * LONG)
        with Stopwatch() as adding:
            a + 1
    own_s = only(p, "add").time_s + p.totals.transfers_s
    assert_between(2 * LONG, p.totals.wait_s, adding.seconds - own_s)
    assert 0 < only(p, "add").launch_s <= only(p, "add").time_s
    assert_adds_up(p.totals)


@pytest.mark.gpu
def test_compiling_is_not_op_time(script, tmp_path, monkeypatch):
    monkeypatch.setenv("CUPY_CACHE_DIR", str(tmp_path / "empty cache"))
    source = "import numpy as np\nx = np.ones(8)\nx += 1\nnp.tanh(x).sum()"
    totals = gpuprof.run(script(source), device="gpu").totals
    assert totals.compile_s > 10 * totals.ops_s > 0
    assert_adds_up(totals)


@pytest.mark.gpu
def test_compiling_inside_the_timed_span_is_taken_out():
    import cupy

    from gpuprof.device.compile_clock import wrap_cupys_compiler

    gpu = open_gpu()
    unique = f"y = x + {time.time_ns()}"
    kernel, x = cupy.ElementwiseKernel("int64 x", "int64 y", unique), cupy.zeros(1, "int64")
    unwrap = wrap_cupys_compiler()
    try:
        timing = gpu.time(kernel, [x])[1]
    finally:
        unwrap()
    assert timing.compile_s > timing.time_s
    assert not hasattr(cupy.cuda.compiler._compile_module_with_cache, "__wrapped__")


@pytest.mark.emulator
def test_transfers_are_timed_as_they_ran(monkeypatch, mode):
    monkeypatch.setattr(hostcuda.settings, "bandwidth", 1e6)
    a = np.ones(10_000)
    with gpuprof.profile(device="gpu") as p:
        (a + 1 + 1).tolist()
    assert min(only(p, "GpuFromHost").time_s, only(p, "HostFromGpu").time_s) >= 0.08
    if mode == "eager":
        assert p.totals.profiler_s >= 0.08  # the write-back that nobody read
    assert p.environment.emulated
    assert "emulated" in p.summary()
    assert_adds_up(p.totals)


@pytest.mark.emulator
def test_a_cuda_error_loses_nothing():
    import cupy

    broken = cupy.RawKernel('extern "C" __global__ void k() { __syncthreads(); __trap(); }', "k")
    a = np.ones(4)
    with gpuprof.profile(device="gpu") as p:
        a += 1
        with paused:
            broken((1,), (2,), ())
        a *= 3
        a -= 1
    assert a.tolist() == [5] * 4
    assert "CUDA failed" in only(p, "subtract").fallback


@pytest.mark.parametrize(
    ("preamble", "advice"), [("", "NVIDIA GPU"), ("sys.modules['cupy'] = None", "[cuda13]")]
)
def test_no_gpu_is_a_clear_error(preamble, advice):
    done = python(
        "-c",
        f"""if True:
        import sys, numpy as np, gpuprof
        {preamble}
        try:
            with gpuprof.profile(device="gpu"):
                print("pretended")
        except gpuprof.NoGpuError as error:
            print(error)
        comparison = gpuprof.compare(np.sum, np.ones(3))
        print(comparison.gpu, [op.name for op in comparison.cpu.ops])""",
        env=NO_GPU,
    )
    message, comparison = done.stdout.splitlines()
    assert advice in message
    assert comparison == "None ['sum']"
