"""Ties, NaN and signed zeros give NumPy's answers, whichever of a GPU's threads comes first.

The arrays span many blocks of CuPy's kernels, and the awkward values lie in different blocks.
"""

import hostcuda
import numpy as np
import pytest
from support import calls, fallbacks, run_both

import gpuprof

pytestmark = pytest.mark.gpu

LENGTH = 20_000  # a block takes at most 2048 elements at a time
FAR_APART = [1, 512, 2049, 7000, 16_385, LENGTH - 1]


def tied(dtype="f8"):
    """Each of 7 values, the smallest and largest too, occurs all over the array."""
    return np.random.default_rng(0).integers(-3, 4, LENGTH).astype(dtype)


def with_nans(dtype="f8", places=FAR_APART):
    x = tied(dtype)
    x[places] = np.nan
    x[places[::2]] = -np.nan
    return x


def with_both_zeros():
    x = np.minimum(tied(), 0)
    x[::3] *= np.where(x[::3] == 0, -1, 1)
    return x


@pytest.fixture
def cub_histogram(cp, monkeypatch):
    """Has CuPy take its CUB path on the emulator too. CUB's last bin excludes its upper edge."""
    if not hostcuda.installed():
        return
    from cupy._core import _accelerator

    def count(x, counts, edges):
        return ((edges[:-1, None] <= x) & (x < edges[1:, None])).sum(1)

    cub = [_accelerator.ACCELERATOR_CUB]
    monkeypatch.setattr(_accelerator, "get_routine_accelerators", lambda: cub)
    monkeypatch.setattr(cp.cuda.cub, "cub_histogram", count)
    assert cp.histogram(cp.asarray([0, 1e18]), 2)[0].tolist() == [1, 0]


def assert_on_the_device(source, **arrays):
    profile = run_both(source, **arrays)
    assert fallbacks(profile) == {}
    assert calls(profile, "gpu")


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2"])
@pytest.mark.parametrize("places", [FAR_APART, FAR_APART[2:], [0, 9000], [LENGTH - 1]], ids=str)
def test_the_first_nan_is_the_extreme(places, dtype):
    x = with_nans(dtype, places)
    with gpuprof.profile(device="gpu", strict=True):
        found = np.argmax(x), x.argmin()
    assert found == (places[0], places[0])


@pytest.mark.parametrize("layout", ["m", "m.T", "m[::-1, :, ::2]", "m.transpose(1, 2, 0)"])
def test_the_first_nan_is_found_along_any_axis_of_any_layout(layout):
    m = tied()[:7200].reshape(2, 3, 1200)
    m[0, 0, [3, 512, 1100]] = m[1, 1, [700, 1024]] = m[:, 1:, 600] = np.nan
    found = "[(x.argmax(a), x.argmin(a, keepdims=True)) for x in x for a in (None, 0, 1, -1)]"
    assert_on_the_device(f"x = [{layout}]; {found}", m=m)


def test_more_lines_than_searching_threads():
    m = np.tile([1, np.nan, np.nan, 5], (17_000, 1))
    m[::2] = 1, 7, 7, 0
    assert_on_the_device("m.argmax(1)", m=m)


@pytest.mark.parametrize("dtype", ["f8", "i4", "?"])
def test_the_first_of_tied_numbers_is_the_extreme(dtype):
    x = tied(dtype)
    x[:5000] = 1
    source = "x.argmax(), x.argmin(), m.argmin(), np.nanargmax(m), m.argmax(0), m.argmin(1)"
    assert_on_the_device(source, x=x, m=x.reshape(10, -1).T[::50])


def test_zeros_of_either_sign_tie():
    x = with_both_zeros()
    source = "x.argmax(), (-x).argmin(), x.argsort(kind='stable'), np.unique(x, True, True, True)"
    assert_on_the_device(source, x=x)


@pytest.mark.parametrize(
    "source",
    [
        "x.max(), x.min(), np.ptp(x), np.maximum.reduce(x), x.reshape(10, -1).max(1)",
        "np.nanmax(x), np.nanmin(x), np.fmax.reduce(x), np.fmin.reduce(x)",
        "np.nanargmax(x), np.nanargmin(x), np.nanargmax(x.reshape(10, -1).T)",
        "np.maximum.reduceat(x, np.array([0, 600, 2000, 9000]))",
        "x[2:].cumsum(), np.nancumsum(x), np.nansum(x)",
        "x.any(), np.count_nonzero(x), np.flatnonzero(x)",
    ],
)
def test_reductions_over_scattered_nans(source):
    assert_on_the_device(source, x=with_nans())


@pytest.mark.parametrize(
    "source",
    [
        "x.argsort(kind='stable'), np.lexsort((x, x[::-1])), np.sort_complex(x + 1j * x[::-1])",
        "np.unique_all(x), np.isin(x, x[:2]), np.setxor1d(x, x + 1)",
        "np.searchsorted(np.sort(x), x), np.searchsorted(np.sort(x), x, 'right')",
        "np.median(x), np.median(x.reshape(10, -1), 1), np.quantile(x, 0.3)",
        "np.bincount(i, x), np.bincount(i), np.histogram(x, 6)",
        "np.add.at(x, i, x.copy())",
        "np.maximum.at(s, i, s.copy()), np.minimum.at(s, i + 7, s.copy())",
        "np.bitwise_xor.at(i, i[::-1].copy(), i + 1)",
        "x[i[:600]] = np.arange(600) * 1.0",
    ],
)
def test_sorts_and_scatters_of_ties(source):
    assert_on_the_device(source, x=tied(), s=tied("f4"), i=tied("i8")[::-1] + 3)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("np.argsort(t)", "values tie"),
        ("np.argsort(np.array([1, 0.0, -0.0]))", "values tie"),
        ("np.argsort(x, kind='stable')", "NaN"),
        ("np.median(x)", "NaN"),
        ("np.maximum.at(t.astype('f4'), np.array([0, 0]), x[:2].astype('f4'))", "NaN"),
        ("(x + 1j).argmax()", "complex"),
        ("(x + 1j).max()", "complex"),
        ("np.argpartition(t, 5)", "no device implementation"),
        ("np.argmax([t, t])", "not an array"),
    ],
)
def test_an_order_that_the_device_cannot_match_is_left_to_numpy(source, reason):
    reasons = fallbacks(run_both(source, x=with_nans(), t=tied())).values()
    assert any(reason in each for each in reasons), reasons


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_plain_cupy_puts_a_negative_nan_first_in_a_vector_only(cp, dtype):
    x = cp.asarray(np.array([0.0, np.nan, -0.0, -np.nan, -np.inf, 1], dtype))
    assert x.argsort().tolist() == [3, 4, 0, 2, 5, 1]
    assert cp.sort(x).get().tobytes() == x.get()[[3, 4, 0, 2, 5, 1]].tobytes()
    assert x[None].argsort().tolist() == [[4, 0, 2, 5, 1, 3]]


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2"])
def test_a_nan_of_either_sign_sorts_last(dtype):
    source = "np.sort(x), np.sort(x.reshape(10, -1).T, None), np.sort(x.reshape(10, -1), 0)"
    assert_on_the_device(f"y = {source}; x.sort()", x=with_nans(dtype))


def test_quantiles_skip_a_nan_of_either_sign():
    x = with_nans() + np.arange(LENGTH)
    assert_on_the_device("np.nanmedian(x), np.nanquantile(x, [0, 0.3, 1])", x=x)


def test_partial_sums_of_float16_are_kept_in_float32(cp, monkeypatch):
    """The emulator has no CUB, so this also looks at what CuPy is asked for."""
    x = np.repeat(np.array([60_000, -60_000], "f2"), 128)
    plain_sum, dtypes = cp.ndarray.sum, []

    def noting_sum(array, **options):
        dtypes.append(options.get("dtype"))
        return plain_sum(array, **options)

    monkeypatch.setattr(cp.ndarray, "sum", noting_sum, raising=False)
    assert_on_the_device("x.sum(), np.add.reduce(x), np.sum(x, dtype='f2')", x=x)
    assert set(dtypes) == {np.float32}


@pytest.mark.parametrize("largest", [6.0, 1.7e18])
def test_a_histogram_counts_the_values_on_its_last_edge(cub_histogram, largest):
    x = (tied() + 3) / 6 * largest
    assert_on_the_device("np.histogram(x, 4), np.histogram(x, 4, density=True)", x=x)
