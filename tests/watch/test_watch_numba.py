"""Numba-CUDA programs: for real on a GPU, and otherwise in Numba's simulator."""

import numpy as np
import pytest
from numba import cuda
from support import calls, next_line, only
from support.real_compilers import require_numba_kernels, run_with_real_numba

import gpuprof

pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("ignore:.*(Grid size|Host array used)")]


@pytest.fixture
def double(monkeypatch):
    require_numba_kernels()
    # numba-cuda needs this to compile, and NumPy 2.5 dropped it.
    monkeypatch.setattr(np, "row_stack", lambda arrays: np.vstack(arrays), raising=False)

    @cuda.jit
    def double(x):
        x[cuda.grid(1)] *= 2

    return double


def test_a_launch_is_one_row_and_its_hidden_copies_are_rows(cp, double):
    on_device, on_host = cp.ones(4), np.ones(4)
    with gpuprof.profile() as p:
        line = next_line()
        double[1, 4](on_device)
        double[1, 4](on_host)
    assert on_device.tolist() == on_host.tolist() == [2] * 4
    assert calls(p) == {"double": 2, "GpuFromHost": 1, "HostFromGpu": 1}
    kernels = [(x.line, x.op_class, x.device, x.inputs) for x in p.applies if x.op == "double"]
    inputs = (gpuprof.Operand("float64", (4,)),)
    assert sorted(kernels) == [(line + i, "Kernel", "gpu", inputs) for i in range(2)]
    for copy in only(p, "GpuFromHost"), only(p, "HostFromGpu"):
        assert (copy.bytes, copy.line) == (32, line + 1)
        assert copy.cause == "a NumPy array passed to a kernel"


def test_numbas_own_arrays(double):
    host = np.ones(4)
    with gpuprof.profile() as p:
        x = cuda.to_device(host)
        double[1, 4](x)
        assert x.copy_to_host()[0] == 2
    assert (only(p, "GpuFromHost").bytes, only(p, "HostFromGpu").bytes) == (32, 32)
    assert (only(p, "double").calls, only(p, "double").inputs[0].shape) == (1, (4,))


# The simulator replaces numba-cuda's dispatcher and driver, so it cannot test the hooks on them.
# These programs get the real ones, over the null driver.
PRELUDE = """
    import warnings
    warnings.simplefilter("ignore")
    import cupy, numpy as np, gpuprof, hostcuda
    from hostcuda import null_driver
    from numba import cuda

    np.row_stack = lambda arrays: np.vstack(arrays)

    @cuda.jit
    def kernel(x):
        x[cuda.grid(1)] += 1

    host, on_device = np.zeros(1000), cupy.empty(1000)
"""
ROWS = """
    import sys
    pinned, stream = cuda.pinned_array(500), cuda.stream()
    with gpuprof.profile() as p:
        first_line = sys._getframe().f_lineno
        x = cuda.to_device(host)
        for _ in range(3): kernel[4, 250](x)
        cuda.synchronize()
        x.copy_to_host()
        for _ in range(2): kernel[4, 250](on_device)
        for _ in range(2): kernel[4, 250](host)
        y = cuda.to_device(pinned, stream=stream)
        y.copy_to_host(pinned, stream=stream)
        stream.synchronize()
        y[3]
    for row in sorted(p.applies, key=lambda row: (row.line, row.op)):
        transfer = [row.bytes, row.memory, row.cause] if row.op_class == "Transfer" else []
        if row.device != "cpu":  # Numba makes and slices NumPy arrays of its own.
            print(row.line - first_line, row.op, row.calls, *transfer, sep=", ")
    print(p.to_dict()["unseen"])
    first = min((row for row in p.applies if row.op == "kernel"), key=lambda row: row.line)
    print(first.implementation, first.inputs[0].shape, first.compile_s > first.time_s)
"""


@pytest.mark.emulator
def test_the_rows_of_a_program_on_the_real_numba_cuda():
    assert run_with_real_numba(PRELUDE + ROWS) == [
        "1, GpuFromHost, 1, 8000, pageable, an explicit copy",
        "2, kernel, 3",
        "3, synchronize, 1",
        "4, HostFromGpu, 1, 8000, pageable, an explicit copy",
        "5, kernel, 2",
        "6, GpuFromHost, 2, 16000, pageable, a NumPy array passed to a kernel",
        "6, HostFromGpu, 2, 16000, pageable, a NumPy array passed to a kernel",
        "6, kernel, 2",
        "7, GpuFromHost, 1, 4000, pinned, an explicit copy",
        "8, HostFromGpu, 1, 4000, pinned, an explicit copy",
        "9, synchronize, 1",
        "10, HostFromGpu, 1, 8, pageable, an explicit copy",
        "[]",
        "numba (1000,) True",
    ]


OWN_STREAM = """
    stream = cupy.cuda.Stream(non_blocking=True)
    configured = kernel[4, 250, cuda.external_stream(stream.ptr)]

    def occupy_the_stream(launch):
        assert launch.stream == stream.ptr
        with stream:
            hostcuda.spin(0.2)

    hostcuda.spin(0)
    with null_driver.launches(occupy_the_stream), gpuprof.profile() as p:
        for _ in range(2):
            configured(on_device)
    print(*[(row.op, row.calls, row.time_s > 0.39) for row in p.applies])
"""


@pytest.mark.emulator
def test_a_real_numba_kernel_is_timed_on_its_own_stream():
    assert run_with_real_numba(PRELUDE + OWN_STREAM) == ["('kernel', 2, True)"]
