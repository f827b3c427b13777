"""A fused function means what the plain one does, or it runs as the plain one and says why."""

import collections
import gc
import math
import pickle
import types
import warnings
import weakref

import numpy as np
import pytest
from support import assert_adds_up, calls
from support.fuse_cases import assert_numpys, function_of, sample

import gpuprof
from gpuprof.fusion.decorator import FuseWarning, fuse

pytestmark = pytest.mark.filterwarnings("error")
X = sample(40)


def defined(source, **names):
    exec(source, names := {"np": np, **names})
    return names["f"], names


def agree(plain, fused, *args, **kwargs):
    assert_numpys(fused(*args, **kwargs), plain(*args, **kwargs))


@fuse
def scaled(x, by=2.0):
    """Its docstring."""
    return x * by


def test_it_stays_a_function():
    assert pickle.loads(pickle.dumps(scaled)) is scaled and scaled.__doc__ == "Its docstring."
    for args, kwargs in [((X,), {}), ((X, 3.0), {}), ((), {"by": 4.0, "x": X})]:
        agree(scaled.__wrapped__, scaled, *args, **kwargs)
    with pytest.raises(TypeError, match="fuse takes a function, not int"):
        fuse(3)


def test_globals_are_read_at_each_call():
    plain, names = defined("def f(x): return op(x, w)", op=np.multiply, w=2.0)
    fused = fuse(plain)
    for change in [{}, {"w": 3.0}, {"w": X + 1}, {"op": np.subtract}, {"op": lambda a, b: b * a}]:
        names.update(change)
        agree(plain, fused, X)
    names["w"][:] = 7
    agree(plain, fused, X)
    del names["w"]
    with pytest.raises(NameError):
        fused(X)


def test_closures_attributes_and_containers_are_read_at_each_call():
    rate, pair = 1.0, collections.namedtuple("Pair", "low high")(1.0, 2.0)
    settings, table = types.SimpleNamespace(gain=2.0), {"steps": [1.0, 2.0]}

    class Model:
        bias = 0.5

        def offset(self):
            return self.bias * sum(table["steps"])

        def plain(self, x):
            return scaled(x, math.sqrt(rate) * settings.gain + self.offset() + pair.high)

        fused = fuse(plain)

    model = Model()
    agree(model.plain, model.fused, X)
    rate, settings.gain, model.bias, pair = 9.0, -1.0, 4.0, pair._replace(high=0.0)
    agree(model.plain, model.fused, X)
    table["steps"].append(5.0)
    agree(model.plain, model.fused, X)


def test_a_changing_number_is_not_traced_again_unless_it_changes_a_branch():
    def plain(x, s):
        return x * (s / len(x)) if s > 0 else x * 2.0

    fused = fuse(plain)
    for s in np.linspace(-1, 1, 100).tolist():
        agree(plain, fused, X, s)


def test_views_loops_and_in_place_operators():
    def plain(x, terms):
        total = alias = x[1:, None] * 1
        for power in range(terms):
            total += x[:-1, None] * power
        return alias - x[0]

    fused = fuse(plain)
    for terms in (1, 2):
        agree(plain, fused, X, terms)


def test_it_keeps_no_array_alive():
    fused, array = fuse(lambda x: x * 2.0), X.copy()
    reference = weakref.ref(array)
    gc.disable()
    try:
        fused(array)
        del array
        assert reference() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("log.append(1); return x * 2", "it calls log.append"),
        ("log[0] += 1; return x * 2", "it uses log in a way"),
        ("global count; count += 1; return x * count", "it assigns to a global"),
        ("return x + random.random()", "random.random"),
        ("return x * next(numbers)", "it calls next"),
        ("x += 1; return x * 2", "it changes x in place"),
        ("x[0] += 1; return x * 2", "it assigns to a part of x"),
        ("return np.add(x, 1, out=x)", "add is given out"),
    ],
)
def test_side_effects_happen_once_for_each_call(body, reason):
    outcomes = []
    for decorate in (lambda f: f), fuse:
        state = {"log": [0], "count": 0, "random": np.random.default_rng(0)}
        function, names = defined(f"def f(x): {body}", numbers=iter(range(9)), **state)
        function, x = decorate(function), X.copy()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            results = [function(x).tolist() for _ in range(3)]
        outcomes.append((results, x.tolist(), names["log"], names["count"]))
    assert outcomes[0] == outcomes[1]
    (warning,) = caught
    assert str(warning.message).startswith("gpuprof cannot fuse f: ") and reason in str(
        warning.message
    )
    assert (warning.category, warning.filename) == (FuseWarning, __file__)


@pytest.mark.parametrize(
    ("source", "operand", "reason"),
    [
        ("x: np.sort(x * 2)", X, "it calls np.sort"),
        ("x: (x * 2).cumsum()", X, "it uses .cumsum"),
        ("x: x - x.mean()", X, r"it goes on computing after mean\(\)"),
        ("x: x @ x", X, "it has a matrix product"),
        ("x: x[x > 0] * 2", X, "it indexes with an array or a mask"),
        ("x: x * 2 if x.any() else x", X, "it branches on the values of an array"),
        ("x: (x + 1, x - 1)", X, "it returns several results"),
        ("x: x", X, "its result is not computed from an array"),
        ("x: (x * 2).astype(int)", X, "it casts float64 to int64"),
        ("x: x * 1j", X, "it computes in complex128"),
        ("x: x * 2", X.astype("float16"), "it computes in float16"),
        ("x: x * 2", X.astype(X.dtype.newbyteorder()), "it computes in .f8"),
        ("x: x * 2", np.ma.masked_less(X, 0), "x is of type MaskedArray"),
        ("x: x * 2", np.ones(4, "f8,i1")["f0"], "strides are not whole elements"),
        ("x: np.exp(x)", [1.0, 2.0], "an operand is of type list"),
        ("x: 2 ** x", np.arange(4), "an integer exponent may be negative"),
        ("x: x.max(initial=9)", X, r"max\(\) is given initial"),
    ],
)
def test_what_cannot_be_fused_runs_as_it_is(source, operand, reason):
    plain = function_of(source)
    fused = fuse(plain)
    with pytest.warns(FuseWarning, match=reason):
        np.testing.assert_array_equal(fused(operand), plain(operand))
    np.testing.assert_array_equal(fused(operand), plain(operand))


@pytest.mark.parametrize(
    ("source", "bad", "good", "error"),
    [
        ("x, s: x * s", X[:3], X, ValueError),
        ("x, s: x * (1 / s)", 0.0, 2.0, ZeroDivisionError),
        ("x, s: x * x[s]", 40, 3, IndexError),
        ("x, s: (x * 2.0).sum(s)", 1, 0, np.exceptions.AxisError),
        ("x, s: (x > 0) ** s", -2, 5, ValueError),
    ],
)
def test_a_wrong_call_raises_numpys_error_and_spoils_nothing(source, bad, good, error):
    fused = fuse(plain := function_of(source))
    for _ in range(2):
        with pytest.raises(error):
            fused(X, bad)
        np.testing.assert_allclose(fused(X, good), plain(X, good))


def test_errstate_is_obeyed():
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        scaled(X * 1e300, 1e300)


def test_it_is_one_row_and_its_compiling_is_not_op_time():
    def distance(x, y):
        return (np.exp(x[::2] - y) ** 2 * np.log(1.2345)).sum(axis=0)

    fused, y = fuse(distance), X[:20]
    with gpuprof.profile() as p:
        for _ in range(3):
            fused(X, y)
        scaled(X)
    name = "fused (exp(x[::2] - y) ** 2 * log(1.2345)).sum(0)"
    assert calls(p) == {name: 3, "fused x * by": 1}
    assert {apply.op: apply.op_class for apply in p.applies} == {
        name: "Reduce",
        "fused x * by": "Elemwise",
    }
    assert {apply.source for apply in p.applies} == {"fused(X, y)", "scaled(X)"}
    assert p.totals.compile_s > 5 * p.totals.ops_s
    assert_adds_up(p.totals)


def test_a_fallback_shows_its_own_ops():
    fused = fuse(lambda x: np.sort(x * 2))
    with pytest.warns(FuseWarning), gpuprof.profile() as p:
        fused(X)
    assert calls(p) == {"multiply": 1, "sort": 1}
