"""The forms that stand in for SciPy's signal and image functions, and a few for NumPy's."""

import pytest
from support.idioms import Cases
from support.optimizing import WatchedProgram, printed_by

from gpuprof.optimizer.rules import expressions, repeated_work

pytest.importorskip("scipy")

HEADER = """
    from scipy import integrate, ndimage, signal, sparse, special, stats
    from scipy.interpolate import interp1d
    from scipy.spatial.distance import pdist, squareform
    from scipy.signal import windows
"""
IMAGE = "x=normal(40, 37)"
MASK = "x=normal(20, 17) > -0.6"
POINTS = "x=normal(600), y=normal(600)"
GAPS = "x=np.where(normal(30, 20) > 1, np.nan, normal(30, 20))"
CURVES = "x=normal(3, 8), t=positive(8).cumsum()"
LINES = "x=normal(3, 90)"
FILTER = f"{LINES}, b=np.array([0.2, 0.3, 0.1]), a=np.array([2, -1.1, 0.45, 0.1])"
SECTIONS = f"{LINES}, s=np.array([[0.2, 0.3, 0, 1, -0.5, 0], [1, 2, 1, 1, -1.1, 0.45]])"
BANK = "x=normal(3, 4, 50), k=waves(1, 1, 12)"
TAKEN = {
    "image filter": [
        ("ndimage.uniform_filter(x, n)", f"{IMAGE}, n=4"),
        ("ndimage.uniform_filter(x, (n, 3), mode='constant')", f"{IMAGE}, n=5"),
        ("ndimage.uniform_filter(x, (n, 1, 2), mode='wrap')", "x=normal(9, 8, 7), n=5"),
        ("ndimage.uniform_filter1d(x, n, a, mode='mirror')", f"{IMAGE}, n=6, a=0"),
        ("ndimage.gaussian_filter(x, (s, 0))", f"{IMAGE}, s=1.5"),
        ("ndimage.gaussian_filter1d(x, s, axis=a)", f"{IMAGE}, s=1.5, a=-1"),
        (
            "ndimage.convolve1d(x, [1, 0, -1], n), ndimage.correlate1d(x, k)",
            f"{IMAGE}, n=0, k=np.ones(5)",
        ),
        (
            "ndimage.gaussian_filter(x, s, (n, 2)), ndimage.gaussian_laplace(x, s)",
            f"{IMAGE}, s=1.5, n=1",
        ),
        ("ndimage.generic_filter(x, np.std, n, mode='nearest')", "x=normal(6, 7), n=3"),
        ("ndimage.prewitt(x, 0)", IMAGE),
        ("ndimage.median_filter(x, size=n)", f"{IMAGE}, n=5"),
        (
            "ndimage.median_filter(x, (2, n), mode='nearest')",
            "x=indices(99, 9, 9).astype('B'), n=4",
        ),
        ("signal.medfilt(x, n)", "x=normal(50), n=5"),
        ("ndimage.maximum_filter(x, (n, 11))", f"{IMAGE}, n=4"),
        ("ndimage.grey_erosion(x, size=(n, 3)), ndimage.grey_dilation(x, n)", f"{IMAGE}, n=3"),
        ("ndimage.binary_erosion(x), ndimage.binary_dilation(~x, iterations=n)", f"{MASK}, n=2"),
        (
            "ndimage.binary_opening(x, s), ndimage.binary_closing(x, s, n)",
            f"{MASK}, s=np.array([[1, 0, 0], [0, 0, 1], [0, 1, 0]]), n=2",
        ),
        ("ndimage.generate_binary_structure(n, c)", "n=2, c=1"),
        *(
            (f"ndimage.{call}", f"{IMAGE}, {more}")
            for call, more in [
                ("map_coordinates(x, p, cval=c)", "p=30 * normal(2, 9, 9), c=2"),
                ("rotate(x, a)", "a=33.0"),
                ("rotate(x, a, order=1)", "a=90"),
                ("shift(x, (a, 2))", "a=-1.25"),
                ("shift(x, (3.5, a), order=1, mode='nearest')", "a=-1.25"),
                ("zoom(x, a, order=1)", "a=1.7"),
                ("affine_transform(x, m, offset=(a, 0.1), order=1)", "m=np.tri(2) / 10, a=-0.3"),
            ]
        ),
    ],
    "filter design": [
        *(
            (f"signal.butter(n, {edges}, {kind}{output})", f"n={n}, w=0.2")
            for edges, kind in [
                ("w", "'low'"),
                ("50 * w", "btype='high', fs=90"),
                ("[w, 0.3]", "'band'"),
                ("(w / 9, 0.9)", "'bandpass'"),
                ("[w, 0.3]", "'bandstop'"),
            ]
            for n, output in [(3, ""), (3, ", output='sos'")]
        ),
        ("signal.firwin(cutoff=w, numtaps=n)", "n=11, w=0.2"),
        ("signal.iirnotch(w, q, 250)", "w=50, q=30.0"),
        ("signal.firwin(n, w), signal.firwin(n, [w, 0.6], pass_zero=False)", "n=11, w=0.2"),
        ("signal.firwin(n, w, window='hann', pass_zero='highpass', fs=9)", "n=11, w=2"),
        ("signal.freqz(b, a, n, fs=9), signal.freqz(b)", f"{FILTER}, n=16"),
        ("signal.get_window('blackman', n), signal.get_window(('kaiser', a), n)", "n=9, a=5.0"),
        ("windows.hann(n, sym=False), windows.tukey(n, a), windows.gaussian(n, a)", "n=9, a=0.6"),
    ],
    "signal filter": [
        ("signal.lfilter(b, [c], x, n)", f"{FILTER}, c=2.0, n=1"),
        ("signal.lfilter(b, a, x), signal.lfilter([1], [1, -0.9], x, axis=n)", f"{FILTER}, n=0"),
        ("signal.filtfilt(b, a, x), signal.filtfilt(b, 1, x.T, axis=0)", FILTER),
        (  # SciPy leaves the last state of an empty signal unset.
            "y, z = signal.lfilter(b, a, x[0], zi=signal.lfilter_zi(b, a))\n"
            "return y, z if len(y) else None",
            FILTER,
        ),
        (
            "signal.upfirdn(h, x, n, 2), signal.resample_poly(x, n, m)",
            "h=normal(5), x=waves(20), n=3, m=2",
        ),
        ("signal.sosfilt(s, x, n), signal.sosfiltfilt(s, x)", f"{SECTIONS}, n=0"),
        (
            "signal.convolve(x, k, 'same'), signal.correlate(x, k, 'same')",
            "x=normal(20), k=normal(4)",
        ),
        ("signal.savgol_filter(x, n, p)", f"{LINES}, n=7, p=2"),
        ("signal.savgol_filter(x.T, 9, 3, deriv=d, delta=h, axis=0)", f"{LINES}, d=1, h=0.5"),
        ("signal.detrend(x), signal.detrend(x, n, type='constant')", f"{LINES}, n=0"),
    ],
    "spectral estimate": [
        ("signal.welch(x, fs, nperseg=n)", f"{LINES}, fs=8.0, n=16"),
        (
            "signal.welch(x.T, 8, 'hamming', 15, k, m, scaling='spectrum', axis=0)",
            f"{LINES}, k=4, m=20",
        ),
        (
            "signal.csd(x, y, nperseg=9), signal.coherence(x, y, 2, nperseg=8)",
            f"{LINES}, y={LINES[2:]}",
        ),
        ("signal.spectrogram(x, fs, nperseg=n)", f"{LINES}, fs=8.0, n=16"),
        ("signal.stft(x, fs, nperseg=n, noverlap=k)", f"{LINES}, fs=8.0, n=16, k=5"),
        ("signal.istft(z, fs, nperseg=n, noverlap=k)", "z=waves(9, 6), fs=8.0, n=16, k=12"),
        ("signal.periodogram(x, fs)", f"{LINES}, fs=8.0"),
        ("signal.hilbert(x), signal.hilbert(x, axis=n)", f"{LINES}, n=0"),
    ],
    "signal feature": [
        ("signal.find_peaks(x)[0]", "x=normal(200)"),
        (
            "p, more = signal.find_peaks(x, h, distance=d)\nreturn p, *more, *more.values()",
            "x=normal(200), h=0.5, d=4.5",
        ),
        (
            "p, more = signal.find_peaks(x, prominence=h)\nreturn p, *more, *more.values()",
            "x=normal(200), h=1",
        ),
        (
            "signal.chirp(t, f, 2, 9), signal.square(9 * t, f), signal.sawtooth(9 * t)",
            "t=normal(50), f=0.3",
        ),
        ("signal.correlation_lags(n, m)", "n=5, m=3"),
    ],
    "convolution by FFT": [
        ("signal.correlate(x, k, 'same'), signal.convolve(x, k)", "x=normal(2100), k=waves(600)"),
        ("signal.fftconvolve(x, k, mode='same', axes=n)", f"{BANK}, n=-1"),
        ("signal.fftconvolve(x, k), signal.oaconvolve(x, k, 'valid')", f"{IMAGE}, k=normal(4, 5)"),
        (
            "y = []\nfor n in range(6):\n    y += [signal.fftconvolve(x, k + n, 'same')]\n"
            "    x[0] += n == 3\nreturn y",
            BANK,
        ),
    ],
    "binning": [
        (
            "np.searchsorted(e, x), e.searchsorted(x, 'right')",
            f"{IMAGE}, e=np.arange(-4, 5) // 2.0",
        ),
        ("np.digitize(x, e), np.digitize(x, e, right=True)", f"{IMAGE}, e=np.geomspace(1e-9, 1)"),
        ("np.histogram(x, n), np.histogram(x, n, (-1, a), density=True)", f"{IMAGE}, n=4, a=1"),
        ("np.histogram(x, bins=e, weights=y)", f"{POINTS}, e=np.arange(-2.0, 2)"),
        ("np.histogram2d(x, y, n, [[0, 1], [-1, n]], weights=x)", f"{POINTS}, n=3"),
        (
            "np.histogram2d(x, y, bins=(n, e)), np.histogram2d(x, y, e)",
            f"{POINTS}, n=3, e=np.arange(3.0)",
        ),
        ("np.percentile(x, q), np.percentile(x, [0, q, 100], axis=n)", f"{LINES}, q=2.5, n=0"),
        ("np.nanmedian(x, n), np.nanpercentile(x, [5, q], 1)", f"{GAPS}, n=0, q=30"),
        ("np.nanquantile(x, q, axis=-1)", f"{GAPS}, q=0.3"),
        ("np.unique(x, return_inverse=True)", "x=indices(900, 600)"),
        ("np.quantile(x, q, 1)", f"{LINES}, q=0.3"),
        ("np.unique(x, axis=0), np.unique(x, axis=0, return_counts=True)", "x=indices(5, 300, 2)"),
    ],
    "small call": [
        ("np.sum(x > 0), (x > 0).mean()", "x=normal(9000)"),
        ("np.linspace(a, b, n)", "a=0.1, b=3, n=7"),
        ("np.cov(x), np.cov(x[0], x[1]), np.cov(x.T, rowvar=False)", LINES),
        ("np.roll(x, n)", "x=normal(9), n=2"),
        ("np.polyfit(x, y, 1)", POINTS),
    ],
    "FFT with padded rows": [("np.fft.fft2(z), np.fft.ifftn(z)", "z=waves(2, 128, 256)")],
    "small draw": [("np.random.choice(4, n, p=p)", "n=3000, p=np.array([0, 0.3, 0, 0.7])")],
    "order": [
        (
            "np.argsort(x, kind='stable'), y.argsort(kind='stable')",
            "x=indices(9, 600), y=normal(600)",
        ),
        ("np.argsort(np.argsort(x, axis=0), axis=n)", f"{IMAGE}, n=0"),
    ],
    "pairwise distances": [("pdist(x), squareform(pdist(x, 'sqeuclidean') + 1)", "x=normal(9, 3)")],
    "samples of a curve": [
        ("integrate.trapezoid(x, t), integrate.trapezoid(x, dx=2, axis=n)", f"{CURVES}, n=0"),
        (
            "integrate.cumulative_trapezoid(x, t, initial=0), "
            "integrate.cumulative_trapezoid(x, axis=n)",
            f"{CURVES}, n=0",
        ),
        ("integrate.simpson(x, x=t), integrate.simpson(x, dx=h, axis=0)", f"{CURVES}, h=0.5"),
        ("f = interp1d(t, x[0], fill_value='extrapolate')\nreturn f(p)", f"{CURVES}, p=2.5"),
    ],
    "statistic": [
        (
            "slope, start, r, p, error = stats.linregress(x, y)\nreturn slope, start, r, p, error",
            POINTS,
        ),
        ("fit = stats.linregress(x, y)\nx = x * fit.slope\nreturn x, fit.stderr", POINTS),
        ("stats.spearmanr(x, y).correlation, stats.spearmanr(x, y)[1], stats.rankdata(x)", POINTS),
        ("stats.ttest_rel(x, y).pvalue, stats.ttest_1samp(x, m)[0]", f"{POINTS}, m=0.5"),
    ],
    "image regions": [
        ("ndimage.label(~x), ndimage.label(~x, s)", f"{MASK}, s=np.ones((3, 3))"),
        (
            "ndimage.sum(x, k, range(1, n)), ndimage.mean(x, k, [2, n])",
            "x=normal(5, 6), k=indices(5, 5, 6), n=4",
        ),
    ],
    "convolution": [
        (
            "signal.convolve2d(x, k, 'same', 'symm'), ndimage.correlate(x, k)",
            f"{IMAGE}, k=normal(2, 4)",
        ),
        ("signal.correlate(x, k, 'same', method='direct')", f"{IMAGE}, k=normal(2, 4)"),
        ("ndimage.convolve(x, k)", "x=normal(30, 20, dtype='float32'), k=normal(3, 3)"),
        ("ndimage.convolve(x, k * n)", "x=indices(2, 30, 20).astype('B'), k=indices(4, 3, 3), n=9"),
    ],
    "Bessel function": [
        ("special.jv(n, x), special.yv(1, x), special.hankel1(0, x)", "x=9 * positive(60), n=0"),
        ("special.iv(1, x), special.kv(0, x), special.hankel2(1, x)", "x=positive(60)"),
    ],
    "distribution": [
        (", ".join(f"stats.{name}.{each}(x, {shapes})" for each in methods.split()), arguments)
        for name, shapes, methods, arguments in [
            ("expon", "0, a", "cdf sf ppf", "x=0.3, a=2.0"),
            ("lognorm", "a, scale=2", "pdf cdf sf ppf", "x=0.3, a=0.5"),
            ("weibull_min", "a", "pdf cdf sf", "x=positive(4), a=1.5"),
            ("f", "a, 7", "cdf sf", "x=0.3, a=2"),
            ("gamma", "a", "cdf sf ppf", "x=0.3, a=2.5"),
            ("beta", "a, 3", "cdf ppf", "x=0.3, a=2.5"),
            ("poisson", "a", "cdf sf", "x=3, a=2.5"),
            ("binom", "n, p", "pmf logpmf", "x=np.arange(6), n=5, p=0.3"),
        ]
    ],
    "unit phasor": [
        ("np.exp(1j * np.angle(z))", "z=waves(600)"),
        ("p = np.angle(z) - np.angle(w)\nreturn np.exp(p * -1j)", "z=waves(600), w=waves(600)"),
    ],
    "stack in blocks": [
        ("np.stack([x, y] * 3, axis=-1)", "x=normal(200, 170), y=normal(200, 170)"),
        ("np.dstack([x] * 6), np.stack([x] * 6, n)", "x=normal(200, 170), n=2"),
    ],
}
CASES = [(rule, case) for rule, found in TAKEN.items() for case in found]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return Cases(tmp_path_factory.mktemp("forms"), expressions, [x for _, x in CASES], HEADER)


@pytest.mark.slow
@pytest.mark.parametrize(("rule", "case"), CASES, ids=[case[0] for _, case in CASES])
def test_no_input_tells_a_form_from_the_library(cases, rule, case):
    cases.check(case, rule)


@pytest.mark.slow
def test_later_inputs_that_amplify_rounding_get_the_results_of_the_library(tmp_path):
    text = """
        import sys
        import numpy as np
        from scipy import signal, stats

        edge, cutoff, noise = map(float, sys.argv[1:])
        x = np.sin(np.arange(300.0))
        print(signal.butter(4, [0.25, edge], "band", output="sos").round(9) + 0)
        b, a = signal.butter(7, cutoff)
        print(signal.filtfilt(b, a, x + 1).round(11))
        error = stats.linregress(x, 0.1 * x + noise * x**2).stderr
        print(f"{error:.9g}")
    """
    program = WatchedProgram(tmp_path, text, ["0.4", "0.3", "1"])
    new = program.patched(program.proposals(expressions))
    assert all(each in new.read_text() for each in ("butterworth", "steady_state", "linregress_of"))
    later = "0.75", "0.01", "1e-7"
    assert printed_by(new, *later) == printed_by(program.folder / "main.py", *later)


def test_a_program_does_without_the_signal_package(tmp_path):
    text = """
        import sys
        import numpy as np
        from scipy import signal

        b, a = signal.butter(4, [0.01, 0.02], btype=sys.argv[1])
        x = signal.lfilter(b, 1, np.sin(np.arange(300.0)))
        for k in range(6):
            y = signal.fftconvolve(x, b + k)
        _, power = signal.welch(y, nperseg=64)
        print(b.tolist(), a.tolist(), f"{power.max():.9g}", "scipy.signal" in sys.modules)
    """
    program = WatchedProgram(tmp_path, text, ["band"])
    new = program.patched(program.proposals(expressions))
    # Such a narrow filter would amplify a change in the last bit of its coefficients.
    old = printed_by(program.folder / "main.py", "band")
    assert printed_by(new, "band") == old.replace("True", "False")


@pytest.mark.slow
def test_a_filter_of_the_same_image_is_kept_unless_it_has_an_output(tmp_path):
    every = [
        (f"for n in range(6):\n    y = y + ndimage.sobel({more})\nreturn y", f"{IMAGE}, y=0")
        for more in ("x, 0", "x, 0, x", "x, output=x")
    ]
    cases = Cases(tmp_path, repeated_work, every, HEADER)
    assert [len(cases.proposals(each)) for each in every] == [1, 0, 0]


@pytest.mark.slow
def test_a_result_that_is_used_whole_keeps_its_class(tmp_path):
    every = [
        (f"fit = stats.linregress(x, y)\n{use}", POINTS)
        for use in (
            "return fit",
            "return fit.slope, fit[1]",
            "return fit.slope, fit.intercept_stderr",
            "return fit.slope, lambda: fit.rvalue",
            "a, b, c, d, *e = fit\nreturn e",
        )
    ]
    cases = Cases(tmp_path, expressions, every, HEADER)
    assert not any(map(cases.proposals, every))


@pytest.mark.slow
def test_numpy_stands_in_for_small_calls_that_keep_an_import(tmp_path):
    every = [
        ("fft.irfft(x, n), fft.rfft2(x), fft.irfft2(x, (3, n)), fft.fftshift(x)", f"{LINES}, n=8"),
        ("fft.rfftfreq(n, d), fft.fftfreq(n)", "n=13, d=0.5"),
        ("linalg.toeplitz(x), linalg.toeplitz(x, y), linalg.norm(x)", "x=normal(4), y=normal(3)"),
        ("linalg.norm(x), linalg.eigvalsh(x), special.erf(x)", "x=normal(4, 4)"),
        (
            "special.factorial(k), special.gammaln(n), special.comb(n, k), "
            "special.comb(n, k, exact=True)",
            "n=9, k=4",
        ),
    ]
    cases = Cases(tmp_path, expressions, every, "from scipy import fft, linalg, special")
    for case in every:
        cases.check(case, "call without SciPy")


@pytest.mark.slow
def test_a_sparse_matrix_is_built_again_only_if_its_parts_change(tmp_path):
    body = """
        a, eye = sparse.csr_matrix(m), sparse.eye(len(m))
        for n in range(12):
            x = (eye - 0.1 * a) @ x
            a.data[:1] += n == 5
            a.indices[:1] += n == 8
        return x
    """
    cases = Cases(tmp_path, repeated_work, [case := (body, "m=np.eye(9), x=normal(9)")], HEADER)
    assert cases.compare(case, is_exact=True, only=("float32",)) == ["repeated work"]


@pytest.mark.slow
def test_a_window_does_without_its_import_although_the_patch_spells_its_name(tmp_path):
    text = """
        import sys
        from scipy.signal.windows import hann
        print(len(hann(9)), "scipy" in sys.modules)
    """
    program = WatchedProgram(tmp_path, text)
    assert printed_by(program.patched(program.proposals(expressions))) == "9 False\n"


@pytest.mark.slow
def test_no_form_relies_on_a_builtin_that_a_starred_import_may_replace(tmp_path):
    text = "from numpy import *\nfrom scipy import signal\nsignal.butter(2, 0.1, output='sos')"
    assert WatchedProgram(tmp_path, text).proposals(expressions) == []
