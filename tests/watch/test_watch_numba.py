"""Numba-CUDA programs: for real on a GPU, and otherwise in Numba's simulator."""

import importlib.util
import subprocess

import numpy as np
import pytest
from numba import cuda
from support import calls, next_line, only, python

import gpuprof

pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("ignore:.*(Grid size|Host array used)")]


@pytest.fixture
def double(monkeypatch):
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
# Here they are the real ones, over a driver of four calls: the emulator's memory is the host's.
DRIVER = """
#include <string.h>
static int copy(void *to, void *from, size_t size) { memcpy(to, from, size); return 0; }
static int nothing(void) { return 0; }
int cuInit(unsigned flags) { return 0; }
int cuGetProcAddress_v2(const char *name, void **function, int version, long flags, int *status) {
    *function = !strncmp(name, "cuMemcpy", 8) ? (void *)copy : (void *)nothing;
    return 0;
}
"""
REAL_NUMBA = """
    import ctypes, types
    ctypes.CDLL("libcuda.so.1")
    import cupy, numpy as np, hostcuda, gpuprof
    from numba import cuda
    from numba.cuda.cudadrv.driver import driver

    @cuda.jit
    def kernel(x):
        pass

    host, device, stream = np.ones(4), cupy.zeros(4), cupy.cuda.Stream(non_blocking=True)

    def launch(*_):  # in place of the compiled kernel's, which needs a GPU
        driver.cuMemcpyHtoDAsync(device.data.ptr, host.ctypes.data, 32, stream.ptr)
        with stream:
            hostcuda.spin(0.2)
        driver.cuMemcpyDtoH(host.ctypes.data, device.data.ptr, 32)

    kernel._specialized, kernel.overloads["any"] = True, types.SimpleNamespace(launch=launch)
    configured = kernel[128, 1, cuda.cudadrv.driver.ExperimentalStream.from_handle(stream.ptr)]
    with gpuprof.profile() as p:
        for _ in range(2):
            configured(host)
        driver.cuStreamSynchronize(0)
    for row in sorted(p.applies, key=lambda row: row.op):
        print(row.op, row.calls, row.bytes, row.cause, round(row.time_s / 0.2), sep=", ")
    print(p.to_dict()["unseen"])
"""


@pytest.mark.emulator
def test_the_hooks_on_numba_cudas_real_dispatcher_and_driver(script, tmp_path):
    if not importlib.util.find_spec("numba_cuda"):
        pytest.skip("numba-cuda is not installed")
    library = tmp_path / "libcuda.so.1"
    command = ["g++", "-xc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", library, "-"]
    subprocess.run(command, input=DRIVER, text=True, check=True)
    done = python(
        script(REAL_NUMBA), env={"NUMBA_ENABLE_CUDASIM": "0", "LD_LIBRARY_PATH": str(tmp_path)}
    )
    assert done.stdout.splitlines() == [
        "GpuFromHost, 2, 64, a NumPy array passed to a kernel, 0",
        "HostFromGpu, 2, 64, a NumPy array passed to a kernel, 0",
        "kernel, 2, 0, None, 2",
        "synchronize, 1, 0, None, 0",
        "[]",
    ], done.stderr
