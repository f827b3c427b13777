"""The float64 chain: its first cause, and all that follows from it."""

import numpy as np
import pytest
from support import only

import gpuprof
from gpuprof.analysis.tips import arithmetic
from gpuprof.model.merge import merge

XP = ["numpy", pytest.param("cupy", marks=pytest.mark.gpu)]
scalars_widen = pytest.mark.skipif(
    np.__version__.startswith("1."), reason="before NumPy 2, a scalar does not widen an array"
)


@pytest.fixture(params=XP)
def xp(request):
    return np if request.param == "numpy" else request.getfixturevalue("cp")


def float64_tips(profile):
    return list(arithmetic.promotions(profile.record))


@scalars_widen
def test_a_numpy_scalar_is_the_cause_and_both_products_follow(xp):
    w, head = xp.ones((8, 8), "f"), xp.ones((8, 4), "f")
    with gpuprof.profile() as p:
        x = w
        for _ in range(3):
            x = (x @ w) / np.sqrt(1.1)
        x @ head
    (found,) = p.promotions
    assert (found.apply.op, found.origin.op, found.scalar) == ("divide", "sqrt", "float64")
    products = {each.source: each for each in found.followers}
    assert products.keys() == {"x @ w", "x @ head"}
    varying = products["x @ w"]
    assert varying.double_s == pytest.approx(varying.time_s - varying.first_s)
    parts_s = found.apply.time_s + varying.double_s + products["x @ head"].time_s
    assert found.time_s == pytest.approx(parts_s)
    (tip,) = float64_tips(p)
    assert "`np.sqrt(1.1)` is a NumPy float64 scalar" in tip.text
    assert tip.saving_s == found.time_s


def test_a_python_float_widens_nothing(xp):
    x = xp.ones(8, "f")
    with gpuprof.profile() as p:
        (x / float(np.sqrt(1.1))) * np.float32(2)
    assert p.promotions == []


@scalars_widen
def test_a_scalar_that_turns_into_numpys_in_a_later_call(xp):
    x = xp.ones(8, "f")
    with gpuprof.profile() as p:
        for rate in 0.5, 0.5, np.float64(0.5):
            xp.tanh(rate * x)
    (found,) = p.promotions
    assert (found.apply.op, found.scalar_source) == ("multiply", "rate")
    assert [each.op for each in found.followers] == ["tanh"]
    assert not found.apply.shapes_vary
    assert 0 < found.apply.double_s < found.apply.time_s


@scalars_widen
def test_the_scalar_among_a_methods_arguments_is_named(xp):
    x, limit = xp.ones(8, "f"), np.int64(3)
    with gpuprof.profile() as p:
        x.clip(0, limit)
    assert [(each.scalar, each.scalar_source) for each in p.promotions] == [("integer", "limit")]


@pytest.mark.parametrize("is_made_inside", [True, False])
def test_in_a_recurrence_the_bias_is_blamed_and_not_the_product(is_made_inside):
    w, bias = np.ones((8, 8), "f"), np.zeros(8)
    with gpuprof.profile() as p:
        h = w
        if is_made_inside:
            bias = np.zeros(8)
        for _ in range(3):
            h = np.tanh(h @ w + bias)
    (found,) = p.promotions
    assert found.apply.op == "add"
    assert (found.origin and found.origin.op) == ("zeros" if is_made_inside else None)
    assert {each.op for each in found.followers} == {"tanh", "matmul"}


@scalars_widen
def test_a_conversion_back_to_single_ends_the_chain():
    x, scale = np.ones(8, "f"), np.float64(2)
    with gpuprof.profile() as p:
        narrow = (x * scale).astype(np.float32)
        np.exp(narrow + scale).sum()
    chains = {each.apply.op: {op.op for op in each.followers} for each in p.promotions}
    assert chains == {"multiply": {"astype"}, "add": {"exp", "sum"}}


@scalars_widen
def test_only_the_ops_own_dtype_counts_as_asked_for():
    x = np.ones(8, "f")
    with gpuprof.profile() as p:
        x.astype(np.float64)
        np.cumsum(x, dtype=float)
        np.array(x, np.float64)
        x.astype(np.float32) / np.float64(2)
    assert [tip.applies for tip in float64_tips(p)] == [(only(p, "divide").id,)]


@scalars_widen
def test_adding_profiles_up_keeps_the_time_in_double(tmp_path):
    def run(scale):
        with gpuprof.profile() as p:
            np.ones(8, "f") * scale
        return p

    single, double = run(2.0), run(np.float64(2))
    gpuprof.Profile(merge([single.record, double.record])).save(tmp_path / "sum.json")
    (found,) = gpuprof.load(tmp_path / "sum.json").promotions
    assert (found.scalar_source, found.time_s) == ("scale", only(double, "multiply").time_s)
