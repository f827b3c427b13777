"""Kernels must round, overflow and treat infinities and NaNs as NumPy does."""

import itertools

import numpy as np
import pytest
from support.array_functions import assert_same, loaded, outcome
from support.kernel_versions import Versions, compiled_kernels, kernel_text
from support.optimizing import WatchedProgram

from gpuprof.optimizer.rules import array_kernels

SUMS = """
    import numpy as np

    def sums(x, nine):
        return (x * x / 3).sum(axis=1), (nine * nine).sum(axis=-1), (x / 7).min(axis=1)

    if __name__ == "__main__":
        sums(np.ones((20, 30)), np.ones((20, 30, 9)))
    """


@pytest.mark.slow
def test_the_exact_variant_adds_rows_of_any_length_in_numpys_order(tmp_path):
    versions, rng = Versions(tmp_path, SUMS), np.random.default_rng(0)
    assert "pairwise_sum(" in kernel_text(versions.proposals[-1])
    exact = versions.patched(versions.proposals[-1:])
    for length in 1, 7, 8, 23, 128, 129, 257, 1000, 70_001:
        arguments = rng.normal(size=(5, length)), rng.normal(size=(5, 4, 9))
        arguments[0][:3, 0] = np.nan, -np.inf, np.inf
        assert_same(versions.old.sums(*arguments), exact.sums(*arguments), 0)
    assert compiled_kernels(exact)


ORBITS = """
    import numpy as np

    def orbit(z, c, radius):
        z = z**2 + c * z
        return z, np.abs(z), np.abs(c) <= radius, np.abs(c) > 5

    if __name__ == "__main__":
        orbit(np.ones(20, complex), np.ones(20, complex), 2.0)
    """


@pytest.mark.slow
def test_the_exact_variant_rounds_complex_numbers_as_numpy_does(tmp_path):
    versions = Versions(tmp_path, ORBITS)
    exact = versions.patched(versions.proposals[-1:])
    sides = [*np.arange(-50, 51) / 10, np.inf, np.nan, 1e200, 1e-200]
    c = np.array([complex(*each) for each in itertools.product(sides, repeat=2)])
    z = np.exp(1j * np.arange(len(c)))
    for radius in 2.0, 1.3, 0.0, -1.0, np.inf:
        assert_same(*(outcome(each.orbit, [z, c, radius]) for each in (versions.old, exact)), 0)
    assert compiled_kernels(exact)


@pytest.mark.slow
def test_the_series_serve_for_a_power_with_any_exponent(tmp_path):
    main = "import numpy as np\ndef f(x, k):\n    return 2 * x**k + 0\nf(np.ones(20), 1.4)\n"
    versions = Versions(tmp_path, main.replace("\nf(", "\nif __name__ == '__main__':\n    f("))
    new = versions.patched([x for x in versions.proposals if "simd_power" in kernel_text(x)])
    x = np.array([0, -0.0, -2, 1, 0.3, 77, 1e-200, 1e200, np.inf, np.nan])
    for k in 1.4, -0.7, 3.0, 0.0, np.inf:
        (expected, _), (found, _) = (outcome(each.f, [x, k]) for each in (versions.old, new))
        np.testing.assert_allclose(found, expected, rtol=1e-12)
    assert compiled_kernels(new)


WAVES = """
    import numpy as np

    def waves(x):
        return np.exp(x), np.tanh(x), np.sin(x), np.cos(x), np.exp(x * 1j - 0.5), np.log(x)

    if __name__ == "__main__":
        waves(np.linspace(1, 2, 20))
    """


@pytest.mark.slow
def test_the_series_are_right_to_a_few_bits_for_any_number(tmp_path):
    watched = WatchedProgram(tmp_path, WAVES)
    [proposal] = [x for x in watched.proposals(array_kernels) if "simd_exp" in kernel_text(x)]
    old, new = (
        loaded(watched.folder / "main.py", "waves"),
        loaded(watched.patched([proposal]), "series"),
    )
    rng = np.random.default_rng(0)
    moderate = [0.0, -0.0, 1e-310, 1e-20, -745.0, -720.0, 709.7, 710.0, 999_999.0]
    samples = [rng.uniform(-scale, scale, 20_000) for scale in (1e-3, 3, 700, 1e6, 1e15)]
    for x in *samples, np.pi / 2 * np.arange(5000), moderate, [np.inf, -np.inf, np.nan, 1e300]:
        (expected, _), (found, _) = (outcome(each.waves, [np.array(x)]) for each in (old, new))
        for pair in zip(found, expected, strict=True):
            np.testing.assert_allclose(*pair, rtol=1e-15, atol=1e-323)
    assert compiled_kernels(new)
    assert "sin_in_place(" in kernel_text(proposal)
    assert [each.item() for each in new.waves(np.zeros(1))] == [1, 0, 0, 1, np.exp(-0.5), -np.inf]


ROOTS = """
    import numpy as np

    def roots(x, y):
        return np.hypot(x, y), x**-0.5, x**1.5, x**-2.5

    if __name__ == "__main__":
        roots(np.ones(20), np.ones(20))
    """


@pytest.mark.slow
def test_roots_keep_whole_results_and_ignore_the_sign_of_zero_and_infinity(tmp_path):
    versions = Versions(tmp_path, ROOTS)
    new = versions.patched(versions.proposals)
    x, y = np.indices((200, 200), float).reshape(2, -1)
    assert_same(*(outcome(each.roots, [x, y])[0][0].astype(int) for each in (versions.old, new)))
    sizes = np.array([0, 5e-324, 1e-200, 1e-90, 3, 1e200, 1.7e308, np.inf, np.nan])
    x, y = np.array(list(itertools.product([*sizes, *-sizes], repeat=2))).T.copy()
    (expected, _), (found, _) = (outcome(each.roots, [x, y]) for each in (versions.old, new))
    np.testing.assert_allclose(found, expected, rtol=1e-15, atol=1e-307)
    assert compiled_kernels(new)


HASHES = """
    import numpy as np

    def hashed(x, m):
        return (x * 6364136223846793005 + 2**61) % m, x * x % 1009, x * 1024 // 1024, x - 9 < x

    if __name__ == "__main__":
        hashed(np.zeros(20, np.int64), 1000)
    """


def test_integers_wrap_around_as_in_numpy(tmp_path):
    versions = Versions(tmp_path, HASHES)
    new, keys = versions.patched(versions.proposals), np.append(3 ** np.arange(40), -(2**63))
    assert_same(versions.old.hashed(keys, 1000), new.hashed(keys, 1000), 0)
    assert compiled_kernels(new)


FORMULAS = """
    import numpy as np
    from numpy.lib.stride_tricks import sliding_window_view
    from scipy import special

    def reals(x, y):
        return (
            np.expm1(x), np.log1p(x), np.log2(x), np.log10(x), np.sinh(x), np.cosh(x),
            np.arcsin(x), np.arccos(x), np.arctan(x), np.arctan2(x, y), np.logaddexp(x, y),
            np.exp2(y), x**y,
        )

    def errors(x, y):
        return special.erf(x), special.erfc(x), special.ndtr(x), special.erf(x * y)

    def complexes(z, y):
        turn = np.exp(1j * np.angle(z))
        return np.abs(z) ** 2, turn, np.exp(-1j * np.angle(z)), z / y, y / z, np.abs(z) > 2

    def compounds(x, y):
        return (
            np.nansum(x, axis=0), np.nanmean(x, axis=1), np.nanstd(x, axis=1, ddof=1),
            np.nanmax(x, axis=1), np.nanmin(x), np.ptp(x, axis=0), np.isclose(x, y, atol=0.5),
            np.polyval([2, 0.5, -1], x), np.sinc(x), np.trapezoid(x, y), np.diff(x, 2),
            sliding_window_view(x, 3, axis=1).max(axis=-1),
        )

    if __name__ == "__main__":
        x = np.linspace(0.1, 0.9, 20)
        reals(x, x), errors(x, x), complexes(x * 1j, x), compounds(np.outer(x, x), x)
    """
_SIZES = [0.0, 5e-324, 1e-200, 1e-9, 0.3, 1, 2, 8, 26, 710.3, 1000, 1e200, 1.7e308, np.inf, np.nan]


@pytest.mark.slow
def test_functions_in_other_terms_agree_at_zeros_infinities_and_nans(tmp_path):
    pytest.importorskip("scipy")
    versions = Versions(tmp_path, FORMULAS)
    series = [x for x in versions.proposals if "simd_log1p(" in kernel_text(x)]
    new, rng = versions.patched([*series, *versions.proposals]), np.random.default_rng(0)
    odd = np.array(list(itertools.product([*_SIZES, *np.negative(_SIZES)], repeat=2))).T
    x, y = np.hstack([odd, *(rng.uniform(-each, each, (2, 3000)) for each in (1e-3, 1, 25))])
    z, rows = np.stack([x, y], 1).view(complex)[:, 0], rng.normal(size=(6, 12))
    rows[0], rows[1, 1:], rows[2, :4] = np.nan, np.nan, (0, np.inf, np.nan, 1)
    for name, arguments, rounding in (
        ("reals", [x, y], {"rtol": 2e-15, "atol": 1e-323}),
        ("errors", [x, y], {"rtol": 2e-13, "atol": 1e-305}),
        ("complexes", [z, np.roll(y, 47)], {"rtol": 1e-15, "atol": 1e-323}),
        ("compounds", [rows, np.arange(12.0) ** 2], {"rtol": 1e-12}),
    ):
        (expected, _), (found, _) = (
            outcome(getattr(each, name), arguments) for each in (versions.old, new)
        )
        for number, (mine, theirs) in enumerate(zip(found, expected, strict=True)):
            assert (type(mine), mine.dtype) == (type(theirs), theirs.dtype)
            more = {"atol": 2e-16} if name == "reals" and number == 10 else {}
            more |= {"rtol": 4e-13} if name == "reals" and number > 10 else {}
            np.testing.assert_allclose(mine, theirs, **rounding | more, err_msg=f"{name} {number}")
    assert len(compiled_kernels(new)) == 4
    powers = np.arange(23.0)
    assert_same(new.reals(2**powers, powers)[2], powers, 0)
    assert_same(new.reals(0 * powers + 10, powers)[-1][:13], 10 ** powers[:13], 0)
    assert_same(new.reals(10**powers, powers)[3], powers, 0)
