"""An error on the way to the device is put down to the device, the program or gpuprof."""

import numpy as np
import pytest
from support import calls, fallbacks, run_both

import gpuprof

pytestmark = pytest.mark.gpu


def cuda_error(name):
    import cupy

    def driver_error(status):
        """The class's own constructor asks a real driver for the message."""
        error = RuntimeError.__new__(cupy.cuda.driver.CUDADriverError)
        error.status = status
        return error

    make = {
        "driver out of memory": lambda: driver_error(2),
        "runtime out of memory": lambda: cupy.cuda.runtime.CUDARuntimeError(2),
        "no room for a handle": lambda: type("CUBLASError", (RuntimeError,), {})(
            "CUBLAS_STATUS_ALLOC_FAILED"
        ),
        "too many resources": lambda: cupy.cuda.runtime.CUDARuntimeError(701),
        "illegal address": lambda: cupy.cuda.runtime.CUDARuntimeError(700),
    }
    return make[name]()


@pytest.fixture
def failing_sin(cp, monkeypatch):
    """Makes CuPy's sin raise these errors, one in each call, and then work."""
    from gpuprof.offload import planner, shortcuts

    def install(*errors):
        def sin(x):
            if remaining:
                raise remaining.pop()
            return cp.sin(x)

        remaining, in_cupy = list(errors), planner.in_cupy
        monkeypatch.setattr(planner, "in_cupy", lambda n: sin if n == "sin" else in_cupy(n))
        monkeypatch.setattr(shortcuts, "known", {})

    return install


def three_ops():
    x = np.arange(1000.0)
    with gpuprof.profile(device="gpu", eager=True) as p:
        y = np.cos(np.sin(x + x))
    np.testing.assert_allclose(y, np.cos(np.sin(x + x)), atol=1e-12)
    return p


@pytest.mark.parametrize(
    "name", ["driver out of memory", "runtime out of memory", "no room for a handle"]
)
def test_when_loading_finds_no_memory_the_pool_is_freed_and_the_op_runs(failing_sin, name):
    failing_sin(cuda_error(name))
    assert calls(three_ops(), "gpu") == {"add": 1, "sin": 1, "cos": 1}


def test_a_device_that_stays_full_costs_only_that_op(failing_sin):
    failing_sin(*[cuda_error("driver out of memory") for _ in range(9)])
    assert fallbacks(three_ops()) == {"sin": "the device is full"}


def test_a_recoverable_error_costs_only_that_op(failing_sin):
    failing_sin(cuda_error("too many resources"))
    p = three_ops()
    assert calls(p, "gpu") == {"add": 1, "cos": 1}
    assert fallbacks(p)["sin"].startswith("CUDA failed")


def test_a_sticky_error_ends_offload(failing_sin):
    failing_sin(cuda_error("illegal address"))
    assert set(fallbacks(three_ops())) == {"sin", "cos"}


@pytest.fixture(params=[AttributeError, TypeError, ValueError, IndexError, KeyError])
def bug(request, monkeypatch):
    """A bug in the planner. Its type may be one that NumPy raises for wrong calls."""
    from gpuprof.offload import planner, shortcuts
    from gpuprof.util import own_errors

    def broken(call):
        raise request.param("a slip")

    monkeypatch.setitem(planner._PLANNERS, planner.Recipe.UFUNC, broken)
    monkeypatch.setattr(shortcuts, "known", {})
    monkeypatch.setattr(own_errors, "_reported", set())
    return request.param


def test_a_bug_of_ours_is_raised_in_tests(bug):
    x = np.ones(8)
    with pytest.raises(bug, match="a slip"), gpuprof.profile(device="gpu"):
        x + x


def test_users_get_one_warning_about_a_bug_of_ours_and_their_answer(bug, monkeypatch, recwarn):
    monkeypatch.delenv("GPUPROF_DEBUG")
    x = np.ones(2)
    with gpuprof.profile(device="gpu") as p:
        y = (x + x) * x
    assert y.tolist() == [2, 2]
    assert ["a slip" in str(warning.message) for warning in recwarn] == [True]
    assert fallbacks(p)["add"] == f"gpuprof has a bug ({bug.__name__}: {bug('a slip')})"


def test_strict_raises_for_a_bug_of_ours(bug, monkeypatch, recwarn):
    monkeypatch.delenv("GPUPROF_DEBUG")
    x = np.ones(2)
    strict = gpuprof.profile(device="gpu", strict=True)
    with pytest.raises(gpuprof.FallbackError, match="gpuprof has a bug"), strict:
        x + x


@pytest.mark.parametrize(
    "source",
    ["np.quantile(x)", "np.interp(x)", "x.repeat()", "np.add.reduceat(x)"],
)
def test_a_wrong_call_gets_numpys_error_and_is_no_bug_of_ours(source):
    code, names = compile(source, __file__, "eval"), {"np": np, "x": np.arange(3.0)}
    with pytest.raises(TypeError) as expected:
        eval(code, names)
    with pytest.raises(TypeError) as raised, gpuprof.profile(device="gpu", strict=True):
        eval(code, names)
    assert str(raised.value) == str(expected.value)


@pytest.mark.filterwarnings("ignore:`axes` should not be `None`")
@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("np.std([v, v], axis=0)", "an operand is of type list"),
        ("np.nanmedian((v, v))", "an operand is of type tuple"),
        ("np.sinc([v, v])", "the operand is not an array"),
        ("np.convolve(2.0, v)", "the second operand is the longer"),
        ("np.fft.fftn(v, ())", "the lengths are not positive"),
        ("np.take_along_axis(v, i)", "the axis is not given"),
        ("v.clip([1.0, 0.0, 3.0])", "an operand is a sequence"),
        ("v.clip(2**70, v)", "does not fit 64 bits"),
        ("np.maximum.accumulate(v, axis=None)", "axis= is of type NoneType"),
        ("np.maximum.accumulate(v, np.array(0))", "axis= is of type ndarray"),
        ("v[(None,) * 33 + (i,)] = v", "too many dimensions"),
    ],
)
def test_an_unusual_call_that_numpy_accepts_is_no_bug_of_ours(source, reason):
    reasons = fallbacks(run_both(source, v=np.arange(3.0), i=np.array([2, 0, 1]))).values()
    assert any(reason in each for each in reasons), reasons


def test_a_list_of_axes_is_no_bug_of_ours():
    assert not fallbacks(run_both("np.nanmedian(m, [0])", m=np.arange(6.0).reshape(3, 2)))


def test_an_error_that_cupy_meets_in_pythons_own_modules_is_no_bug_of_ours(cp, tmp_path):
    """CuPy makes the folder of its kernel cache with os.makedirs, for example."""
    from gpuprof.offload.failures import explain

    (tmp_path / "file").touch()
    names = {"__name__": cp.cuda.compiler.__name__, "folder": tmp_path / "file/cache"}
    with pytest.raises(NotADirectoryError) as raised:
        exec("import os; os.makedirs(folder)", names)
    assert explain(raised.value, right_call())[1] == "limit"


def test_a_kernel_of_ours_that_numba_rejects_is_a_bug_of_ours(cp):
    import numba

    from gpuprof.offload.failures import explain

    with pytest.raises(numba.TypingError) as raised:
        numba.njit("void(f8)")(lambda x: x.no_such_attribute)
    assert explain(raised.value, right_call())[1] == "gpuprof"


def right_call():
    from gpuprof.offload.plan import Call
    from gpuprof.ops import describe

    return Call(describe("sum"), np.sum, (np.ones(2),), {}, False)


def test_a_bug_in_watching_is_one_warning_and_the_program_goes_on(cp, monkeypatch, recwarn):
    from gpuprof.util import own_errors
    from gpuprof.watch import calls as watched_calls

    monkeypatch.delenv("GPUPROF_DEBUG")
    monkeypatch.setattr(own_errors, "_reported", set())
    monkeypatch.setattr(watched_calls, "shapes_of", None)
    a = cp.ones(2)
    with gpuprof.profile():
        b = a + a + a
    assert b.tolist() == [3, 3]
    assert ["gpuprof has a bug" in str(warning.message) for warning in recwarn] == [True]
