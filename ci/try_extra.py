"""Tries the installed CUDA libraries on the null driver. ci/extras runs it."""

import cupy
import numpy as np
from cuda import pathfinder
from cuda.bindings import nvjitlink, nvrtc
from hostcuda import null_driver
from numba import cuda

import gpuprof

OLDEST_CUDA_13_DRIVER = (13, 0)


@cuda.jit
def double(values):
    values[cuda.grid(1)] *= 2


def main() -> None:
    # This is first, because our own kernels work round a fault that a user's would meet.
    host = np.ones(128 * 32)
    with null_driver.launches() as launches:
        double[128, 32](cuda.to_device(host))
    assert len(launches) == 1
    print("a user's Numba kernel compiles, links and launches")

    with null_driver.launches() as launches, gpuprof.profile() as profile:
        on_device = cupy.asarray(host)
        double[128, 32](on_device)
        cupy.negative(on_device)
        gpuprof.fuse(lambda x: np.exp(x) * x)(on_device)
    for name in ("double", "cupy_negative", "gpuprof_gate", "gpuprof_fused"):
        assert any(name in launch.name for launch in launches), f"{name} was not launched"
    ops = {row.op for row in profile.applies}
    assert {"GpuFromHost", "double", "negative", "fused exp(x) * x"} <= ops, ops
    assert not profile.to_dict()["unseen"]
    print("CuPy's kernels and ours compile and launch, and a profile sees them")

    for library in ("cublas", "cusolver", "cufft", "curand", "cusparse"):
        assert pathfinder.load_nvidia_dynamic_lib(library).found_via == "site-packages", library
    _, *compiler = nvrtc.nvrtcVersion()
    linker = nvjitlink.version()
    assert tuple(compiler) == linker <= OLDEST_CUDA_13_DRIVER, (compiler, linker)
    print(f"the libraries load, and the toolkit is {linker[0]}.{linker[1]}")


if __name__ == "__main__":
    main()
