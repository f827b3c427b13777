"""Our Numba kernels through the real numba-cuda, as far as the driver.

The simulator runs Python, so only these tests see a typing error or a wrongly passed argument.
"""

import json
from pathlib import Path

import pytest
from support import python
from support.real_compilers import FOR_CUPY, FOR_NUMBA, require, run_with_real_numba

pytestmark = pytest.mark.emulator

BOTH_LAUNCHERS = """
    import struct, warnings
    import cupy, numpy as np
    from hostcuda import null_driver
    from gpuprof.kernels import compiling, launching
    from numba import cuda

    def work(item, *arguments):
        pass

    arrays = [cupy.zeros(9, code)[1:] for code in "?bHqfdD"]
    scalars = [True, np.False_, np.int8(-3), np.uint16(65_000), np.int32(-(2**31))]
    scalars += [np.uint64(2**64 - 2), -(2**40), np.float32(0.1), np.float64(1e300), -0.5]
    parameters = tuple(map(launching._parameter_for, arrays + scalars))
    kernel, stream = launching.Kernel("any", work), cupy.cuda.Stream(non_blocking=True)

    signature = compiling.signature_of(parameters)
    theirs = compiling.entry_point("any", work, parameters).compile(signature)
    # numba-cuda takes addresses as integers, and booleans only as Python's.
    values = [array.data.ptr for array in arrays] + [True, False, *scalars[2:]]
    with null_driver.launches() as launches, stream:
        their_stream = cuda.cudadrv.driver._to_core_stream(cuda.external_stream(stream.ptr))
        theirs.launch((1000, *values), (4, 1, 1), (256, 1, 1), their_stream)
        kernel.launch(1000, *arrays, *scalars)
        pointers = [array.data for array in arrays]
        kernel.launcher(1000, parameters)((launching.packed(1000), *pointers, *scalars))

    expected = [struct.pack("q", each) for each in (1000, *values[: len(arrays)])]
    expected += [np.array(scalar).tobytes() for scalar in scalars]
    for launch in launches:
        print(launch[1:] == ((4, 1, 1), (256, 1, 1), stream.ptr, expected) or launch)
"""


def test_the_driver_gets_the_same_bytes_as_from_numbas_own_launcher():
    assert run_with_real_numba(BOTH_LAUNCHERS) == ["True"] * 3


LAUNCH_EACH = """
    import re, sys
    import cupy, numpy as np
    from hostcuda import null_driver

    had_row_stack = hasattr(np, "row_stack")
    from gpuprof.kernels import accumulate, masked_reduce, scatter

    with null_driver.launches() as launches:
        for case in sys.argv[1:]:
            name, dtype = case.split(":")
            array, mask = cupy.empty(100, dtype), cupy.empty(100, bool)
            if name == "scatter":
                scatter.scatter_last(array, cupy.empty(100, "int64"), cupy.empty(100, dtype))
            elif name in accumulate.NAMES:
                accumulate.accumulate(name, array, 0)
            else:
                initial = 1 if name in ("max", "min") else None
                masked_reduce.masked_reduce(name, array, mask, None, False, initial)
    assert hasattr(np, "row_stack") == had_row_stack
    print(*{re.search("gpuprof_[a-z_]+", each.name)[0] for each in launches}, sep="\\n")
"""
ACCUMULATIONS = ["maximum", "minimum", "fmax", "fmin"] + [
    f"{kind}_{operation}" for kind in ("logical", "bitwise") for operation in ("and", "or", "xor")
]
REDUCTIONS = ["sum", "prod", "max", "min", "any", "all"]


def test_every_kernel_compiles_and_launches():
    cases = """
        scatter:complex128 maximum:float32 minimum:int8 fmax:float64 fmin:bool logical_and:float32
        logical_or:bool logical_xor:bool bitwise_and:uint8 bitwise_or:int32 bitwise_xor:uint64
        sum:float64 prod:uint8 max:float32 min:int16 any:float64 all:bool
    """
    kernel_names = run_with_real_numba(LAUNCH_EACH, *cases.split())
    assert len(kernel_names) == 2 * (1 + len(ACCUMULATIONS) + len(REDUCTIONS))


@pytest.mark.slow
@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint8", "int32", "int64", "uint64", "float32", "float64"]
)
def test_every_kind_of_dtype_compiles_for_the_oldest_architecture(dtype):
    names = ["scatter", *(ACCUMULATIONS[:7] if "float" in dtype else ACCUMULATIONS), *REDUCTIONS]
    cases = [f"{name}:{dtype}" for name in names]
    assert len(run_with_real_numba(LAUNCH_EACH, *cases, HOSTCUDA_ARCH="75")) == 2 * len(names)


FAILURES = """
    import cupy, numpy as np, gpuprof, warnings
    from gpuprof.kernels.launching import Kernel
    from numba.cuda.cudadrv import nvvm

    def mistyped(item, array):
        array[item] = array.no_such_attribute

    try:
        Kernel("mistyped", mistyped).launch(1, cupy.empty(1))
    except Exception as error:
        print(type(error).__name__)

    def missing(*arguments, **options):
        raise OSError("libNVVM cannot be found")

    nvvm.compile_ir = missing
    with gpuprof.profile(device="gpu") as p:
        print(np.maximum.accumulate(np.array([1.0, 3, 2])))
    print(*[row.fallback for row in p.applies if row.op == "maximum.accumulate"])
    with warnings.catch_warnings(record=True, action="always") as caught:
        print(gpuprof.fuse(lambda x: x + x)(cupy.ones(2)))
    print(*[each.message for each in caught])
"""


def test_a_broken_compiler_is_told_from_a_bug_in_a_kernel():
    bug, offloaded, fallback, fused, warning = run_with_real_numba(FAILURES)
    assert (bug, offloaded, fused) == ("TypingError", "[1. 3. 3.]", "[2. 2.]")
    for reason in fallback, warning:
        assert "Numba cannot compile for this GPU (OSError: libNVVM cannot be found)" in reason


@pytest.mark.slow
def test_the_benchmark_rehearses_on_the_null_driver(tmp_path):
    require(FOR_NUMBA + FOR_CUPY)
    benchmark, output = Path(__file__).parents[2] / "bench/launch.py", tmp_path / "launch.json"
    done = python(benchmark, "--rounds", 1, "-o", output)
    assert done.returncode == 0 and "rehearsal" in done.stdout, done.stderr
    assert len(json.loads(output.read_text())["cases"]) == 5
