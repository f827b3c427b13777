"""Fused CUDA kernels through the real numba-cuda, as far as the driver.

The simulator runs Python, so only these tests see a typing error or a wrongly passed argument.
"""

import numpy as np
import pytest
from support.real_compilers import run_with_real_numba

from gpuprof.ops.elementwise import UFUNCS

pytestmark = pytest.mark.emulator

ARGUMENTS = """
    import struct
    import cupy, numpy as np, gpuprof
    from hostcuda import null_driver

    def words(launch):
        return [int.from_bytes(each, "little") for each in launch.arguments]

    x, stream = cupy.empty((3, 200), "float32"), cupy.cuda.Stream()
    choose = gpuprof.fuse(lambda x, y, s, keep: np.where(keep, np.exp(x) * y, s))
    with null_driver.launches() as launches, stream:
        result = choose(x[1:].T, x[0, ::-1, None], 0.1, cupy.empty((2, 200), bool).T)
        total = gpuprof.fuse(lambda x, n: (x * n).mean())(x, 3)
    elementwise, first, second = launches

    assert {launch.stream for launch in launches} == {stream.ptr}
    assert (result.shape, result.strides, result.dtype) == ((200, 2), (4, 800), "float32")
    # A reversed operand is passed by its lowest address.
    assert words(elementwise)[:4] == [100, result.data.ptr, x[1].data.ptr, x.data.ptr]
    assert struct.pack("d", 0.1) in elementwise.arguments[4:6]
    assert (total.shape, total.dtype) == ((), "float32")
    assert words(first)[2:4] == [x.data.ptr, 3]
    assert words(second)[:3] == [1, total.data.ptr, words(first)[1]]
    assert words(second)[-1] == x.size  # what the mean is divided by
    print("checked")
"""


def test_the_driver_gets_the_operands_and_the_current_stream():
    assert run_with_real_numba(ARGUMENTS) == ["checked"]


PROFILED = """
    import cupy, numpy as np, gpuprof, hostcuda
    from hostcuda import null_driver

    fused, x = gpuprof.fuse(lambda x: x * x + 1), cupy.empty(10)
    with null_driver.launches() as launches, gpuprof.profile() as watched:
        for _ in range(3):
            fused(x)
    print(len(launches))
    with gpuprof.profile(device="gpu") as offloaded:
        fused(np.ones(10, "float32"))
    for profile in watched, offloaded:
        (row,) = [row for row in profile.applies if row.op.startswith("fused")]
        is_compile_apart = profile.totals.compile_s > row.time_s
        print(row.op, row.calls, row.device, row.implementation, is_compile_apart, sep=", ")
    print(len(watched.applies))
"""


def test_it_is_one_row_and_compiling_is_not_its_time(tmp_path):
    assert run_with_real_numba(PROFILED, XDG_CACHE_HOME=str(tmp_path)) == [
        "3",
        "fused x * x + 1, 3, gpu, numba, True",
        "fused x * x + 1, 1, gpu, numba, True",
        "1",
    ]


FUSE_EACH = """
    import sys
    import cupy, numpy as np, gpuprof
    from gpuprof.kernels.fusion import gpu
    from hostcuda import null_driver

    def compile_aloud(*arguments, compile_cubin=gpu.compile_cubin):
        print("compiled")
        return compile_cubin(*arguments)

    gpu.compile_cubin = compile_aloud
    with null_driver.launches(lambda launch: print("launched")):
        for case in sys.argv[1:]:
            dtype, text = case.split(":", 1)
            x = cupy.empty((3, 200), dtype)
            gpuprof.fuse(eval(f"lambda x, y, s: {text}"))(x, x[0, ::-1], x.dtype.type(5))
"""


@pytest.mark.slow
def test_kernels_are_cached_for_each_architecture(tmp_path):
    for architecture, compilations in ("90", 2), ("90", 0), ("75", 2):
        environment = {"XDG_CACHE_HOME": str(tmp_path), "HOSTCUDA_ARCH": architecture}
        printed = run_with_real_numba(FUSE_EACH, "float64:(x * y).mean(1)", **environment)
        assert printed == ["compiled"] * compilations + ["launched"] * 2


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float32", "float64"])
def test_every_op_compiles_and_launches(dtype):
    one, terms = np.ones(1, dtype), []
    for name in UFUNCS:
        ufunc = getattr(np, name)
        is_native = any(loop.startswith(one.dtype.char * ufunc.nin) for loop in ufunc.types)
        is_refused = name in ("reciprocal", "fmod") or (
            dtype == "bool" and name in ("subtract", "negative")
        )
        if is_native and ("float" in dtype or not is_refused):
            terms.append(f"np.{name}({', '.join('xs'[: ufunc.nin])})")
    reductions = ["sum()", "mean(0)", "prod(1)", "max(0)", "min(1)", "any(0)", "all(1)"]
    cases = [" + ".join(terms), *(f"(x * y).{each}" for each in reductions)]
    printed = run_with_real_numba(FUSE_EACH, *(f"{dtype}:{case}" for case in cases))
    assert printed.count("launched") >= len(cases)
