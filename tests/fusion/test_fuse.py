"""Fused CPU kernels give NumPy's answers."""

import math
import warnings

import numpy as np
import pytest
from support.fuse_cases import DTYPES, SPECIALS, check, random_case, sample

from gpuprof.fusion.decorator import FuseWarning, fuse
from gpuprof.ops.elementwise import UFUNCS

pytestmark = pytest.mark.filterwarnings("error")
slow = pytest.mark.slow
LARGE = 4_200_001  # several segments, and a last block that is not full


@pytest.mark.parametrize(
    "seeds", [range(5), *(pytest.param(range(n, n + 50), marks=slow) for n in (5, 55, 105, 155))]
)
def test_random_expressions(seeds):
    refused = 0
    for seed in seeds:
        source, operands, scale = random_case(seed, [1, 3, 17, 2100], with_maths=True)
        print(seed, source)
        try:
            check(source, *operands, roundings=16 * bool(scale), scale=scale)
        except FuseWarning as warning:
            assert "float16" in str(warning) or "signed with unsigned" in str(warning)
            refused += 1
    assert refused <= len(seeds) // 3


@slow
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "int64", "float32", "float64"])
def test_every_ufunc_on_awkward_values(dtype):
    values = np.unique(sample(200, dtype, specials=0.3)[: 30 if "float" in dtype else None])
    values = np.append(values, np.array(SPECIALS, dtype)) if "float" in dtype else values
    compared = 0
    for name in UFUNCS:
        source = f"x, y: np.{name}({', '.join('xy'[: getattr(np, name).nin])})"
        try:
            with np.errstate(all="ignore"):
                check(source, values[:, None], values, roundings=2 * (name in ("arctan2", "power")))
            compared += 1
        except (FuseWarning, TypeError, ValueError):
            assert (
                "float" not in dtype
                or name.endswith("shift")
                or "bitwise" in name
                or name == "invert"
            )
    assert compared > 20


def test_only_sums_are_reassociated():
    x = np.array([1e308, 1.0, np.inf, np.nan, 1e-17, 0.1] * 50)
    check("x: np.where(x * x - x * x == 0, (x + 1) - 1, x * 10 / 10)", x)
    assert fuse(lambda x: ((x + 1e17) - 1e17).sum())(np.ones(1000)) == 0
    factors = np.repeat([1e-200, 1e200], 64)
    for order in (factors, factors[::-1].copy()):
        check("x: (x * 1).prod()", order)


@pytest.mark.parametrize("name", ["sum", "max"])
def test_nan_and_infinity_reach_the_result(name):
    rows = sample((4, 1500))
    rows[0, 1499] = np.nan
    rows[1:3, 7], rows[2, 1100] = np.inf, -np.inf
    check(f"x: (x * 2).{name}(1)", rows, roundings=1000)
    check(f"x: (x * 2).{name}(0)", rows, roundings=16, scale=10)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("length", [100, 300, 5000, pytest.param(100_000, marks=slow)])
def test_sums_are_as_accurate_as_numpys(dtype, length):
    """NumPy sums pairwise only along rows, and ours must match that down columns too."""
    along, down = fuse(lambda x: (x * x - 1).sum(1)), fuse(lambda x: (x * x - 1).sum(0))
    count = max(24, 60_000 // length)
    constants = np.linspace(0.1, 0.9, count)[:, None].repeat(length, 1).astype(dtype)
    for rows in (sample((count, length), dtype), sample((count, length), dtype) / 2, constants):
        terms = rows * rows - 1

        def error(sums, terms=terms):
            pairs = zip(terms.tolist(), sums.tolist(), strict=True)
            return math.hypot(*(math.fsum([*row, -total]) for row, total in pairs))

        allowed = error(terms.sum(1))
        assert error(along(rows)) <= allowed and error(down(rows.T.copy())) <= allowed


def test_a_large_sum_is_shared_and_stays_exact():
    x = np.ones(LARGE)
    x[::128] = 2.0**-30
    assert fuse(lambda x: (x * 1).sum())(x) == math.fsum(x.tolist())
    check("x: (x * 2).mean(0)", x[1:].reshape(-1, 20), roundings=1e5)
    check("x: x * 2", x)


@slow
@pytest.mark.parametrize("name", ["sum", "mean", "max", "min", "prod", "any", "all"])
@pytest.mark.parametrize("dtype", ["int8", "float32", "float64"])
def test_large_reductions(name, dtype):
    x = sample(LARGE - 1, dtype)
    for shape, axis in [(-1, None), ((-1, 3), 0), ((-1, 3), 1), ((50, 20, -1), (0, 2))]:
        is_sum = name in ("sum", "mean")
        check(f"x: abs(x).{name}({axis})", x.reshape(shape), roundings=1e4 * is_sum)


@pytest.mark.parametrize(
    ("source", "dtypes", "scalar"),
    [
        ("x, y, s: x * s + 0.1", "float32 bool", 0.3),
        ("x, y, s: x * s + y", "float32 int8", np.float64(0.3)),
        ("x, y, s: (x * s + 100 > x) + y", "int8 bool", 50),
        ("x, y, s: (x + y).sum(1, keepdims=True)", "uint8 bool", None),
        ("x, y, s: np.mean(x / y, axis=0, dtype=np.float64) if s else x + 1", "float32 bool", 0),
        ("x, y, s: x ** s + y ** -1 + y ** 0.5 + y ** 1.5", "int32 float64", 5),
    ],
)
def test_dtype_rules(source, dtypes, scalar):
    arrays = [sample((3, 40), dtype, specials=0.1) for dtype in dtypes.split()]
    check(source, *arrays, scalar)


@slow
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 4, 7, 0.5, -1.0, 2.5])
def test_powers(dtype, exponent):
    x = sample(100, dtype, specials=0.3)
    for form in ("x ** s", "np.power(x, s)"):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*float16")
            check(f"x, s: {form}", x, exponent, roundings=2)


def test_layouts_and_result_types():
    x = sample((3, 20, 30))
    for left, right in [
        (x, x[0]),
        (x.T, x.T),
        (x.T, x.T.copy()),
        (x.transpose(1, 0, 2), x[0, 0]),
        (np.broadcast_to(x[0], x.shape), np.float64(2)),
    ]:
        check("x, y: x - y", left, right)
    check("x: (x * 2).max(1)", x.T)
    if np.lib.NumpyVersion(np.__version__) >= "2.0.0":
        check("x, y: x - y", np.array(1.0), np.array(2.0))


def test_empty_arrays_are_left_to_numpy_in_silence():
    check("x: (x + 1).sum(0)", np.ones((0, 3)))
    with pytest.raises(ValueError, match="zero-size array"):
        fuse(lambda x: (x + 1).max())(np.ones(0))
