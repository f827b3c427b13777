"""Our Numba kernels against their NumPy references."""

import json
import math
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import hostcuda
import numpy as np
import pytest
from support.real_compilers import require_numba_kernels

pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("error")]

ACCUMULATIONS = ["maximum", "minimum", "fmax", "fmin"] + [
    f"{kind}_{operation}" for kind in ("logical", "bitwise") for operation in ("and", "or", "xor")
]
REDUCTIONS = ["sum", "prod", "max", "min", "any", "all"]
DTYPES = ["bool", "int8", "uint64", "float32", "float64"]
SEVERAL_BLOCKS = 20_001  # on a GPU too, and three passes deep
LAYOUTS = {
    "C": lambda array: array,
    "permuted": lambda array: array.transpose(2, 0, 1),
    "strided": lambda array: array[::-1, ::2],
}


@pytest.fixture
def kernels(cp):
    require_numba_kernels()
    from gpuprof.kernels import accumulate, masked_reduce, scatter

    return SimpleNamespace(**vars(accumulate) | vars(masked_reduce) | vars(scatter))


def sample(shape, dtype, seed=0):
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return random.random(shape) < 0.7
    if dtype.kind in "iu":
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    values = random.uniform(0.5, 1.5, shape)
    return (values * (1 + 2j) if dtype.kind == "c" else values).astype(dtype)


def assert_same(actual, expected, is_rounded=False):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if is_rounded and expected.dtype.kind == "f":
        np.testing.assert_allclose(actual.get(), expected, rtol=100 * np.finfo(expected.dtype).eps)
    else:
        np.testing.assert_array_equal(actual.get(), expected)


@pytest.fixture
def check_accumulate(cp, kernels):
    def check(name, array, axis=0, view=LAYOUTS["C"]):
        actual = kernels.accumulate(name, view(cp.asarray(array)), axis)
        expected = getattr(np, name).accumulate(view(array), axis)
        assert_same(actual, expected)
        return actual, expected

    return check


@pytest.fixture
def check_reduce(cp, kernels):
    def check(name, array, where, axis=None, keepdims=False, initial=None, view=LAYOUTS["C"]):
        options = axis, keepdims, 1 if initial is None and name in ("max", "min") else initial
        actual = kernels.masked_reduce(name, view(cp.asarray(array)), cp.asarray(where), *options)
        start = {} if options[2] is None else {"initial": options[2]}
        with np.errstate(all="ignore"):
            expected = getattr(np, name)(view(array), axis, keepdims=keepdims, where=where, **start)
        assert_same(actual, np.asarray(expected), is_rounded=name in ("sum", "prod"))

    return check


@pytest.mark.parametrize("dtype", [*DTYPES, "float16", "complex64", "complex128"])
@pytest.mark.parametrize("count", [0, 1, 700])
def test_the_last_scattered_value_wins(cp, kernels, dtype, count):
    arrays = sample(300, dtype), sample(count, "int64") % 300, sample(count, dtype, seed=1)
    target, indices, values = map(cp.asarray, arrays)
    assert kernels.scatter_last(target, indices, values) is target
    arrays[0][arrays[1]] = arrays[2]
    assert_same(target, arrays[0])


@pytest.mark.parametrize("step", [1, -1])
def test_scatter_takes_views_of_its_own_target(cp, kernels, step):
    host = sample(50, "int64") % 50
    device = cp.asarray(host)
    kernels.scatter_last(device, device[::-step], device[::step])
    host[host[::-step].copy()] = host[::step].copy()
    assert_same(device, host)


@pytest.mark.parametrize("name", ACCUMULATIONS)
def test_accumulate_over_dtypes(check_accumulate, name):
    for dtype in DTYPES[:3] if name.startswith("bitwise") else DTYPES:
        array = sample(70, dtype)
        array[40] = 0
        check_accumulate(name, array)


@pytest.mark.parametrize("name", ACCUMULATIONS[:7])
def test_accumulate_follows_the_rules_for_nan(check_accumulate, name):
    array = sample((3, 70), "float64")
    array[0, :35] = array[1, 32] = array[2, 50] = np.nan
    array[2, 5], array[2, 6] = np.inf, -np.inf
    check_accumulate(name, array, 1)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_accumulate_over_axes_and_strides(check_accumulate, layout, axis):
    array = sample((2, 70, 3), "int8")
    actual, expected = check_accumulate("bitwise_xor", array, axis, LAYOUTS[layout])
    assert actual.strides == expected.strides


@pytest.mark.parametrize("shape", [(0,), (3, 0), 1, 32, 33, 1025, SEVERAL_BLOCKS])
def test_accumulate_over_sizes(check_accumulate, shape):
    check_accumulate("bitwise_xor", sample(shape, "uint64"))


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_reduce_over_dtypes(check_reduce, name, dtype):
    where = sample((3, 70), "bool", seed=1)
    where[1] = False
    check_reduce(name, sample((3, 70), dtype), where, axis=1)


@pytest.mark.parametrize("name", REDUCTIONS)
def test_only_selected_nans_and_infinities_count(check_reduce, name):
    array, where = sample((4, 70), "float64"), np.arange(70) != 9
    array[0, 9] = array[1, 10] = np.nan
    array[2:, 11], array[3, 12] = np.inf, -np.inf
    check_reduce(name, array, where, axis=1)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("axis", [None, 0, 1, -1, (), (2, 0), (0, 1)])
def test_reduce_over_axes_and_strides(check_reduce, layout, axis):
    array, view = sample((2, 70, 3), "int8"), LAYOUTS[layout]
    where = sample(view(array).shape[1:], "bool")
    for keepdims in (False, True):
        check_reduce("sum", array, where, axis, keepdims, view=view)


@pytest.mark.parametrize("shape", [(), (0,), (0, 3), (3, 0), 64, 65, SEVERAL_BLOCKS])
def test_reduce_over_sizes(check_reduce, shape):
    array, where = np.asarray(sample(shape, "int8")), np.asarray(sample(shape, "bool", seed=1))
    check_reduce("sum", array, where, axis=0, initial=7)


@pytest.mark.parametrize("name", REDUCTIONS[:4])
@pytest.mark.parametrize(("dtype", "initial"), [("int8", 2.5), ("float32", 3), ("float64", np.nan)])
def test_initial_is_cast_and_counted_once(check_reduce, name, dtype, initial):
    check_reduce(name, np.ones(200, dtype), np.array(True), initial=initial)


@pytest.mark.parametrize(("dtype", "large"), [("float32", 1e8), ("float64", 1e17)])
def test_sums_survive_cancellation(cp, kernels, dtype, large):
    array = np.ones(500, dtype)
    array[:2] = large, -large
    total = kernels.masked_reduce("sum", cp.asarray(array), cp.asarray(True), None, False, None)
    assert total.item() == math.fsum(array.tolist())


def test_what_is_not_covered_is_refused(cp, kernels):
    floats, halves, complexes, mask = (cp.empty(3, code) for code in "deD?")
    for function, *arguments in [
        (kernels.accumulate, "add", floats, 0),
        (kernels.accumulate, "bitwise_or", floats, 0),
        (kernels.accumulate, "maximum", halves, 0),
        (kernels.masked_reduce, "mean", floats, mask, None, False, None),
        (kernels.masked_reduce, "sum", complexes, mask, None, False, None),
        (kernels.masked_reduce, "sum", floats, floats, None, False, None),
        (kernels.scatter_last, floats, cp.empty(3, "int32"), floats),
        (kernels.scatter_last, floats, cp.empty(3, "int64"), halves),
    ]:
        with pytest.raises(NotImplementedError):
            function(*arguments)


@pytest.mark.emulator
def test_nothing_is_transferred_or_waited_for(cp, kernels):
    array, indices, mask = cp.ones(140)[::2], cp.arange(70), cp.asarray(True)
    with hostcuda.record() as ops:
        kernels.scatter_last(cp.empty(70), indices, array)
        kernels.accumulate("maximum", array, 0)
        kernels.masked_reduce("sum", array, mask, None, False, 1.0)
    assert "gpuprof_masked_sum" in {op.name for op in ops}
    assert not {op.kind for op in ops} & {"htod", "dtoh", "sync"}


@pytest.mark.emulator
def test_the_benchmark_says_that_it_is_a_rehearsal(kernels, tmp_path):
    benchmark, output = (
        Path(__file__).resolve().parents[2] / "bench/kernels.py",
        tmp_path / "kernels.json",
    )
    printed = subprocess.check_output([sys.executable, benchmark, "-o", output], text=True)
    assert "rehearsal" in printed
    report = json.loads(output.read_text())
    assert report["rehearsal"]
    assert all(name in printed for name in report["cases"])
    moved = {name: case["bytes"] / report["elements"] for name, case in report["cases"].items()}
    assert moved["maximum.accumulate, 1-D"] == 4 + 4  # a float32 read, and one written
