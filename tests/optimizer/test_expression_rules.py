import pytest
from support.idioms import Cases

from gpuprof.optimizer.rules import expressions

HEADER = """
    import numpy
    from copy import deepcopy
    from numpy import sum as total
    from numpy.fft import fft, fft2, fftn, ifft, ifft2, ifftn
    from numpy.lib.stride_tricks import sliding_window_view
    from numpy.linalg import inv, norm

    either = np.sum if len(__name__) else np.max


    def doubled(a):
        a *= 2
        return a
"""
PAIRS = "a=normal(30, 3), b=normal(20, 3)"
WIDE_PAIRS = "a=normal(30, 12), b=normal(20, 12)"
TWO = "a=normal(40, 30), b=normal(40, 30)"
TAKEN = {
    "small power": [
        *((f"x ** {n}", "x=normal(30, 30)") for n in (3, 4, 7, 12, -2, -3, -6, 3.0)),
        *((f"x ** {n}", "x=positive(600)") for n in (0.25, 1.5, 2.5, 3.5, -0.5, -1.5, -2.5, -3.5)),
        ("numpy.power(x + 1, -(3 / 2))", "x=positive(600)"),
        ("pow(x, n)", "x=normal(30, 30, dtype='float32'), n=7"),
        ("z**3 - 1", "z=waves(600)"),
        ("[(x**3 + k) ** 4 for k in range(2)]", "x=normal(600)"),
        ("if (x**3).max() > 1:\n    return x\nreturn -x", "x=normal(600)"),
    ],
    "sum of products": [
        ("np.sum(a * b)", TWO),
        ("total(np.multiply(a, b), 0)", TWO),
        ("(a * b).mean(axis=-1, keepdims=True)", TWO),
        ("np.sum(a / b, axis=axis)", f"{TWO}, axis=1"),
        ("np.mean(np.square(a - b))", TWO),
        ("norm(a, axis=1)", "a=normal(40, 30)"),
        ("np.sum(a * (b > 0), axis=1)", TWO),
        ("np.sum(0.5 * m * v**2)", "m=positive(300, 1), v=normal(300, 3)"),
        ("np.sum(w * x, axis=1)", "w=normal(30), x=normal(40, 30)"),
        ("np.sum(w * x, axis=0)", "w=waves(40, 1), x=normal(40, 30)"),
        ("np.sum(w * x)", "w=normal(600, dtype='float32'), x=normal(600, dtype='float32')"),
        ("np.sum(a[:, None] * b, axis=2)", WIDE_PAIRS),
        ("np.sum(a[:, :, None] * b[:, None, :], axis=0)", TWO),
        ("np.sum(f * c, 2)", "f=normal(10, 12, 9), c=indices(3, 9)"),
        ("np.sum(f * c, axis=(2, 3))", "f=normal(10, 12, 3, 3), c=normal(3, 3)"),
        ("np.sum(f * c, axis=(1, 2))", "f=normal(10, 3, 4, 1), c=normal(1, 3, 4, 8)"),
        (
            "np.sum(g * m[:, None, None] * m[None, :, None] * d / r[:, :, None] ** 3, axis=1)",
            "g=2.0, m=positive(25), d=normal(25, 25, 3), r=positive(25, 25)",
        ),
        ("c = a * b\nc = c / 2\nn = len(a)\nreturn c.sum(axis=1) / n", TWO),
        ("c = a * b\na = a + 1\nreturn (c * a).sum(axis=1)", TWO),
        ("c = a * b\nd = (c * b).sum(axis=1)\nreturn c, d", TWO),
        ("import numpy as xp\nreturn xp.sum(a * b, axis=1)", TWO),
    ],
    "pairwise distances": [
        ("np.sum((a[:, None] - b[None]) ** 2, axis=-1)", PAIRS),
        ("np.abs(a[:, None] - b).sum(2)", PAIRS),
        ("norm(b[None] - a[:, None], axis=2)", WIDE_PAIRS),
        ("norm(a[:, None] + 1e9 - (b + 1e9), axis=2)", WIDE_PAIRS),
        ("norm(a[:, None] - a, axis=2) == 0", "a=normal(30, 12, dtype='float32')"),
        ("d = a[:, None] - b\nreturn np.sqrt((d * d).sum(axis=2, keepdims=True))", WIDE_PAIRS),
    ],
    "short axis": [
        *((f"x.{name}(axis=-1)", "x=normal(300, 3)") for name in ("sum", "mean", "max", "prod")),
        ("np.amin(x, 1, keepdims=True)", "x=normal(100, 10)"),
        ("np.all(x > 0, axis=1)", "x=normal(300, 2)"),
        ("x.sum(2)", "x=indices(9, 10, 12, 5)"),
        ("x.sum(2)", "x=waves(10, 12, 9)"),
        ("x.mean(0)", "x=normal(300, 3)"),
        ("x.max(0)", "x=normal(300, 3)"),
    ],
    "real FFT": [
        ("np.real(ifft2(fft2(u) * k))", "u=normal(30, 21), k=waves(30, 21)"),
        ("ifft2(1j * k * fft2(u) / 3).real", "u=normal(31, 20), k=normal(31, 1)"),
        ("h = fftn(u)\nreturn ifftn(-h / k).real, h", "u=normal(8, 9, 10), k=positive(8, 9, 10)"),
        ("ifft(fft(a, n) * fft(b, n).conj()).real", "a=normal(400), b=normal(300), n=701"),
        ("f = fft(a, axis=0)\nreturn ifft(f * np.conj(f), axis=0).real", "a=normal(40, 30)"),
        ("ifft(np.abs(fft(a)) ** 2 * c).real", "a=normal(600), c=0.5"),
        ("ifft2(fft2(u) * (k > 0) - fft2(k) / k).real", "u=normal(30, 20), k=normal(30, 20)"),
        ("ifft2(fft2(u) * fft2(k, u.shape)).real", "u=normal(30, 20), k=normal(3, 3)"),
        ("ifft2(z, axes=(1, 0)).real", "z=waves(10, 9, 8)"),
        ("fft2(u)", "u=normal(30, 21)"),
        ("fft(u, axis=0)", "u=normal(30, 20, dtype='float32')"),
    ],
    "round trip": [("u = ifft2(z)\nreturn fft2(u)", "z=waves(30, 20)")],
    "convolution": [
        ("np.convolve(x, k)", "x=normal(600), k=np.ones(201)"),  # too long for the Numba form
        *(
            (f"np.{name}(x, k, '{mode}')", "x=normal(600), k=np.ones(30) / 30")
            for name in ("convolve", "correlate")
            for mode in ("same", "full", "valid")
        ),
    ],
    "moving window": [
        (f"sliding_window_view(x, w).{name}(axis=-1)", "x=normal(600), w=11")
        for name in ("mean", "max", "sum")
    ],
    "gather": [
        ("x[i]", "x=normal(30, 3), i=indices(30, 600)"),
        ("x[x[:, 0] > 0, :]", "x=normal(600, 3)"),
        ("x[m]", "x=normal(30, 20, 2), m=normal(30, 20) > 0"),
        ("i = np.arange(w) + s[:, None]\nreturn x[i]", "x=normal(99), s=indices(70, 40), w=20"),
    ],
    "scatter": [
        ("np.add.at(f, i, v)", "f=normal(30, 3), i=indices(30, 200), v=normal(200, 3)"),
        ("np.add.at(f, i, 1)", "f=normal(30), i=indices(30, 200)"),
        (
            "np.subtract.at(f, (i, j), v)",
            "f=normal(9, 8), i=indices(9, 200), j=indices(8, 200), v=2.0",
        ),
        ("np.maximum.at(f, i, 1)", "f=normal(30), i=indices(30, 100, 3)"),
    ],
    "where": [
        ("np.where(x > 0, x, 0)", "x=normal(600)"),
        ("np.where(x >= c, c, x)", "x=normal(600), c=0.5"),
        ("np.where(a < b, a, b)", TWO),
        ("np.where(x > 0, x, c * x)", "x=normal(600, dtype='float32'), c=0.1"),
        ("np.where(x > 0, c * x, x)", "x=normal(600), c=0.1"),
        ("np.where(x > 0, 1, c)", "x=normal(30, 30), c=0.1"),
    ],
    "sum of angles": [
        (f"np.{name}(a[:, None] {sign} a)", "a=normal(30)")
        for name in ("sin", "cos")
        for sign in "+-"
    ],
    "remainder": [("x % c", "x=normal(600), c=5.0"), ("np.mod(x, 4)", "x=normal(600)")],
    "roll": [
        ("np.roll(np.roll(x, n, axis=0), -1, axis=1)", "x=normal(30, 20), n=2"),
        ("np.roll(x, n)", "x=normal(30), n=2"),
    ],
    "matrix product": [
        ("a @ b @ v", "a=normal(40, 30), b=normal(30, 30), v=normal(30)"),
        ("a.T.dot(np.diag(w)).dot(a)", "a=normal(40, 20), w=normal(40)"),
        ("np.diag(w) @ a", "a=normal(40, 20), w=normal(40)"),
        ("d = np.diag(w)\nreturn d @ a @ d", "a=normal(30, 30), w=normal(30)"),
        ("inv(a) @ b.T @ v", "a=normal(30, 30) + 9 * np.eye(30), b=normal(50, 30), v=normal(50)"),
        ("np.trace(a @ b.T)", TWO),
        ("np.diag(np.dot(a, b.T))", TWO),
        ("a @ b", "a=indices(9, 30, 30), b=indices(9, 30, 30)"),
        ("np.dot(a, b)", "a=normal(10, 9, 8), b=normal(8, 7)"),
        ("a.T @ b", "a=normal(40, 30) * (normal(40, 30) > 2), b=normal(40, 9)"),
        ("np.dot(b, a)", "a=np.eye(40)[indices(40, 30)], b=normal(9, 30)"),
        ("-a @ v", "a=normal(40, 30), v=normal(30)"),
        ("c * (a * b) / 3 @ v", f"{TWO}, v=normal(30, 1), c=0.5"),
        ("np.dot(v, a * c)", "a=normal(40, 30), v=normal(40), c=2"),
        ("a @ z", "a=normal(40, 30), z=waves(30)"),
        ("a.dot(z.T)", "a=normal(40, 30), z=waves(4, 30)"),
        ("np.einsum('ij,jk,ik->i', a, c, b)", f"{TWO}, c=normal(30, 30)"),
    ],
    "decomposition": [
        ("w, v = np.linalg.eigh(a)\nreturn w", "a=np.cov(normal(5, 9))"),
        ("np.linalg.eigh(a)[0]", "a=waves(5, 5)"),
        ("_, s, _ = np.linalg.svd(a, False)\nreturn s", "a=normal(5, 9)"),
        ("u, s, v = np.linalg.svd(a)\nreturn s, v", "a=normal(40, 5)"),
        ("u, s, v = np.linalg.svd(a)\nreturn u", "a=normal(5, 40)"),
        ("np.linalg.pinv(a) @ b", "a=normal(40, 5), b=normal(40)"),
        ("np.linalg.lstsq(a, b, rcond=None)[0]", "a=normal(40, 5), b=normal(40, 2)"),
    ],
    "partial sort": [
        ("np.argsort(x)[:k]", "x=normal(600), k=5"),
        ("x.argsort(axis=1)[:, 1 : k + 1]", "x=normal(5, 300), k=5"),
        ("np.argsort(x)[::-1][:3]", "x=normal(600)"),
        ("np.argsort(x)[-k:]", "x=normal(600), k=5"),
        ("np.sort(x)[..., -k:]", "x=normal(3, 300), k=5"),
        ("np.median(x)", "x=normal(40)"),
        ("np.median(x, axis=1)", "x=normal(40, 9)"),
    ],
    "builtin on an array": [
        *((f"{name}(x)", "x=normal(60)") for name in ("sum", "max", "min", "any")),
        ("sum(x > 0)", "x=normal(60, 3)"),
    ],
    "statistic": [("np.corrcoef(a, b)[0, 1]", "a=normal(40), b=normal(40)")],
    "small call": [
        ("np.cross(a, b)", "a=normal(3), b=normal(3)"),
        ("np.clip(x, 0, c)", "x=0.5, c=2.0"),
        ("np.clip(x, 0, c)", "x=5, c=2"),
        *(
            (f"np.{name}(x)", given)
            for name in ("max", "amin", "any", "all", "mean", "var", "std", "sum", "argmax")
            for given in ("x=normal(3, 4)", "x=[1, 2.5, 0]")
        ),
        ("x.mean() + x.min()", "x=indices(9, 5)"),
        ("np.mean(x, axis=n, keepdims=True)", "x=normal(3, 4), n=0"),
        ("np.max(x, n)", "x=normal(3, 4), n=0"),
        ("np.argsort(x), np.cumsum(x, axis=0)", "x=normal(3, 4)"),
        ("np.clip(x, -c, c, out=x)", "x=normal(3, 4), c=0.5"),
        ("norm(x, axis=1)", "x=normal(3, 4)"),
        ("np.zeros_like(x), np.diff(x)", "x=normal(3, 4)"),
        ("np.allclose(a, b, atol=c)", "a=normal(5), b=normal(5), c=9.0"),
        ("np.maximum(0, x), np.minimum(x, y)", "x=0.5, y=2"),
        ("np.unique(x), np.unique(x, return_counts=True)", "x=indices(9, 4, 3)"),
        ("np.argwhere(x > 0)", "x=normal(9)"),
        ("np.average(x, weights=w)", "x=normal(9), w=positive(9)"),
        ("np.nan_to_num(x), np.pad(x, n)", "x=normal(3, 4), n=2"),
        ("np.kron(a, b)", "a=normal(3, 4), b=waves(2, 5)"),
        ("f'é {np.max(x)!r:>9} {np.min(x)=} {np.mean(x[:2]):.{np.argmax(x)}f}'", "x=normal(3)"),
        ('return f"""a\n{np.max(x)}\n b {np.max(x)}""" + f"{np.max(x)}"', "x=normal(3)"),
        ("np.power(x, n)", "x=0.5, n=3"),
        ("np.round(x, n), np.round(x)", "x=2.675, n=2"),
        ("np.isclose(x, y)", "x=1.000001, y=1"),
        ("y = deepcopy(x)\ny[0][0] = 7\nreturn x, y", "x=[[1, 2.0], [3, 'a']]"),
        ("deepcopy([x, 1])", "x=2.0"),
    ],
    "repeated draw": [
        (
            f"kept = []\nfor k in range(7):\n    {seed}\n    z = g.{draw}\n    {use}\n"
            "    kept.append(g.random())\nreturn kept",
            "n=600, c=2.0",
        )
        for seed, draw, use in [
            ("g = np.random.default_rng(k // 5)", "normal(c, size=(n, 2))", "kept.append(z + k)"),
            (
                "g = np.random.RandomState(1)",
                "randn(n + 1)",
                "z *= 2\n    kept.append(z + g.randn())",
            ),
            ("g = np.random.default_rng(1)", "random(n)", "kept.append(doubled(z[1:]) + 1)"),
        ]
    ],
    "small draw": [
        ("np.random.choice(n, p=p)", "n=4, p=np.array([0.1, 0.2, 0.3, 0.4])"),
        ("[np.random.choice(x) for _ in range(9)]", "x=normal(5)"),
        ("[np.random.choice(range(a, n)) for _ in range(9)]", "a=1, n=6"),
        ("[np.random.randint(n) for _ in range(50)]", "n=1"),
        ("[np.random.randint(a, n) for _ in range(50)]", "a=-3, n=14"),
        ("np.random.choice(x, n, replace=False)", "x=normal(9), n=3"),
        ("np.random.choice(n, replace=False)", "n=3"),
        *(
            (f"g = np.random.{kind}(1)\nreturn [g.{draw} for _ in range(9)]", given)
            for kind in ("default_rng", "RandomState")
            for draw, given in [
                ("choice(n)", "n=3"),
                ("choice([n, 1])", "n=3"),
                ("choice(n, size=n)", "n=3"),
                ("choice(['a', 'b'], n, p=[0.25, 0.75])", "n=3"),
                ("choice(['a', n], p=[0.25, 0.75])", "n=3"),
                ("uniform(a, b)", "a=-1, b=2.5"),
                ("multivariate_normal(m, c)", "m=normal(3), c=np.cov(normal(3, 9))"),
            ]
        ),
    ],
}
LEFT_ALONE = [
    ("x**2 + x**0.5 + x**1.7", "x=positive(600)"),
    ("x**3", "x=indices(9, 600)"),
    ("x**3", "x=normal(5)"),
    ("x**3", "x=np.ma.masked_array(normal(600))"),
    ("either(a * b, axis=1)", TWO),
    ("np.sum(a * b, axis=1, dtype='float32')", TWO),
    ("np.sum(a * b, axis=1, where=a > 0)", TWO),
    ("np.sum(a * b * doubled(a))", TWO),
    ("np.sum(a * b)", "a=indices(99, 600).astype('int8'), b=indices(99, 600).astype('int8')"),
    ("c = a * b\ndoubled(a)\nreturn c.sum()", TWO),
    ("norm(a, 1, axis=1)", "a=normal(40, 30)"),
    ("fft(z, norm='ortho') + ifft(z, 600).real", "z=waves(600)"),
    ("np.where(a > 0, a, b)", TWO),
    ("u, s, v = np.linalg.svd(a)\nreturn u", "a=normal(40, 5)"),
    ("a @ (b @ v)", "a=normal(40, 30), b=normal(30, 30), v=normal(30)"),
    ("np.add.at(f, i, 0.5)", "f=indices(9, 30), i=indices(30, 200)"),
]
SCIPY_HEADER = """
    import scipy.fft
    from scipy import ndimage, signal, sparse, stats
    from scipy.sparse.linalg import spsolve
    from scipy.spatial.distance import cdist, euclidean
    from scipy.special import logsumexp
    from scipy.stats import norm
"""
IMAGE = "x=normal(30, 24), k=normal(5, 7)"
BANDED = "a=np.triu(np.tril(normal(40, 40), 1), -2) + 9 * np.eye(40), b=normal(40)"
SAMPLES = "a=normal(40), b=normal(40)"
GAUSSIAN = "m=normal(3), c=np.cov(normal(3, 9))"
WITH_SCIPY = [
    ("real FFT", ("scipy.fft.ifft2(scipy.fft.fft2(a) * b).real", TWO)),
    ("convolution", ("np.convolve(k, x)", "x=normal(600), k=np.hanning(30)")),
    *(
        ("convolution", (call, f"x={x}(600), k={k}(31)"))
        for call, x, k in [
            ("np.correlate(x, k)", "waves", "waves"),
            ("np.correlate(x, k, 'same')", "normal", "waves"),
            ("np.convolve(x, k)", "waves", "waves"),
            ("signal.correlate(x, k, 'full')", "waves", "normal"),
        ]
    ),
    ("convolution", ("signal.correlate2d(x, k, 'same')", "x=waves(30, 24), k=waves(5, 7)")),
    *(
        ("convolution", (f"signal.{name}(x, k, {options})", IMAGE))
        for name in ("convolve2d", "correlate2d")
        for options in ("'full', 'symm'", "mode='same', boundary='wrap'", "'valid'")
    ),
    (
        "convolution",
        ("signal.convolve2d(x > 0, k, 'same')", "x=normal(30, 24), k=indices(2, 3, 3)"),
    ),
    *(
        ("convolution", (f"ndimage.{name}(x, k, mode='{mode}')", IMAGE))
        for name, mode in zip(
            3 * ["convolve", "correlate"],
            ["reflect", "constant", "nearest", "mirror", "wrap"],
            strict=False,
        )
    ),
    *(
        (
            "linear system",
            (f"for k in range(6):\n    b = {solve}\n    a[0] *= 1 + (k == 2)\nreturn b", system),
        )
        for solve, system in [
            ("np.linalg.solve(a, b)", "a=normal(40, 40) + 20 * np.eye(40), b=normal(40, 2)"),
            ("np.linalg.solve(a + k * np.eye(40), b)", BANDED),
            ("spsolve(sparse.csr_matrix(a), b)", BANDED),
        ]
    ),
    *(
        ("distribution", case)
        for case in [
            ("norm.pdf(x, m, scale=s)", "x=normal(9), m=1.0, s=2.0"),
            ("stats.norm.logpdf(x, 1, s)", "x=0.5, s=positive(4)"),
            ("prior = norm(m, scale=s)\nreturn prior.logpdf(x)", "x=0.5, m=1, s=2.0"),
            ("norm(m, s).pdf(x)", "x=normal(9), m=1, s=2.0"),
            ("norm.cdf(x), norm.sf(x, 1, 2), norm.ppf(x, scale=2), norm.isf(x)", "x=0.3"),
            ("norm.cdf(x), norm.ppf(x, 1, 2)", "x=positive(4) / 3"),
            ("norm(m, s).rvs(), norm.rvs(m, s, n), norm.rvs()", "m=1.0, s=2.0, n=3"),
            ("stats.uniform.pdf(x, a, 2), stats.uniform(a, 2).logpdf(x)", "x=0.5, a=-1"),
            ("stats.uniform.rvs(a, 2), stats.expon.rvs(scale=a, size=3)", "a=2"),
            ("stats.expon.pdf(x, scale=s), stats.expon.logpdf(x, 0, s)", "x=positive(4), s=2.0"),
            ("stats.t.cdf(x, n), stats.t.sf(x, df=n), stats.t.ppf(x, n, 1, 2)", "x=0.3, n=5"),
            ("stats.chi2.cdf(x, n), stats.chi2.sf(x, n), stats.chi2.ppf(x, n)", "x=0.3, n=5"),
            ("stats.gamma.pdf(x, a, scale=2), stats.gamma.rvs(a)", "x=positive(4), a=2.5"),
            ("stats.beta.pdf(x, a, b), stats.beta(a, b).rvs(2)", "x=0.3, a=2.0, b=3"),
            ("stats.poisson.pmf(k, m), stats.poisson(m).logpmf(k)", "k=indices(5, 9), m=2.5"),
            ("stats.multivariate_normal.pdf(x, m, cov=c)", f"x=normal(9, 3), {GAUSSIAN}"),
            ("stats.multivariate_normal(m, c).logpdf(x)", f"x=normal(3), {GAUSSIAN}"),
        ]
    ),
    *(
        ("statistic", (f"stats.{name}(x)", "x=positive(9)"))
        for name in ("skew", "kurtosis", "sem", "zscore")
    ),
    ("statistic", ("euclidean(a, b)", SAMPLES)),
    ("pairwise distances", ("cdist(a, b), cdist(a, a, 'sqeuclidean')", WIDE_PAIRS)),
    ("convolution", ("signal.fftconvolve(x, k, mode='same')", IMAGE)),
    *(
        ("image filter", (f"ndimage.{call}", f"x=normal(50, 44), {more}"))
        for call, more in [
            ("gaussian_filter(x, s)", "s=1.5"),
            ("gaussian_filter(x, sigma=s, mode='wrap')", "s=2"),
            ("sobel(x, n, mode='nearest')", "n=0"),
            ("laplace(x, mode='constant')", ""),
            ("median_filter(x, n, mode='mirror')", "n=3"),
            ("minimum_filter(x, size=n)", "n=5"),
            ("map_coordinates(x, p, order=1, cval=c)", "p=30 * normal(2, 9, 9), c=2"),
            ("map_coordinates(x, [p, 9 * p], order=1, mode='nearest')", "p=30 * normal(99)"),
            ("rotate(x, a, reshape=False, order=1)", "a=45.0"),
            ("rotate(x[:, :44], a, reshape=False, order=1)", "a=90"),
            ("rotate(x, 90 + a * 1e-14 if a < 0 else a, reshape=False, order=1)", "a=3.0"),
            ("map_coordinates(x, p**a, order=1, mode='nearest')", "p=positive(2, 99) + 1, a=2"),
        ]
    ),
    ("statistic", ("r, p = stats.pearsonr(a, b)\nreturn r, p", SAMPLES)),
    ("statistic", ("t, p = stats.ttest_ind(a, b[5:], equal_var=False)\nreturn t, p", SAMPLES)),
    ("statistic", ("stats.ttest_ind(a, b).pvalue", SAMPLES)),
    ("statistic", ("logsumexp(x, axis=1)", "x=normal(9, 4)")),
    ("statistic", ("logsumexp(x)", "x=normal(9)")),
    ("statistic", ("stats.pearsonr(a, b)[0]", SAMPLES)),
    ("statistic", ("stats.ttest_ind(a, b).statistic", SAMPLES)),
    ("statistic", ("stats.ttest_ind(a, b[5:], equal_var=False)[0]", SAMPLES)),
]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    every = [*(case for each in TAKEN.values() for case in each), *LEFT_ALONE]
    return Cases(tmp_path_factory.mktemp("expressions"), expressions, every, HEADER)


@pytest.mark.parametrize(
    ("rule", "case"),
    [
        pytest.param(rule, case, id=case[0], marks=[pytest.mark.slow] if number else [])
        for rule, found in TAKEN.items()
        for number, case in enumerate(found)
    ],
)
def test_no_input_tells_the_new_code_from_the_old(cases, rule, case):
    # LAPACK's own SVD may never return from a matrix with an infinity.
    cases.check(case, rule, without=("inf", "-inf") if rule == "decomposition" else ())


def test_neighbouring_small_calls_are_also_offered_together(tmp_path):
    body = (
        "for _ in range(1000):\n    a = np.max(x)\n    x = x + 1\n    b = np.mean(x)\nreturn a, b"
    )
    cases = Cases(tmp_path, expressions, [case := (body, "x=normal(3)")])
    assert [len(each.statements) for each in cases.proposals(case)] == [1, 1, 3]
    assert cases.compare(case, is_exact=True, only=("list",)) == 3 * ["small call"]


@pytest.fixture(scope="module")
def scipy_cases(tmp_path_factory):
    pytest.importorskip("scipy")
    every = [case for _, case in WITH_SCIPY]
    return Cases(tmp_path_factory.mktemp("scipy"), expressions, every, SCIPY_HEADER)


@pytest.mark.slow
@pytest.mark.parametrize(("rule", "case"), WITH_SCIPY, ids=[case[0] for _, case in WITH_SCIPY])
def test_no_input_tells_the_new_code_from_scipy(scipy_cases, rule, case):
    # SciPy's own convolve2d can crash the process on an empty image.
    scipy_cases.check(case, rule, without=("no rows", "no columns") if "2d" in case[0] else ())


@pytest.mark.slow
def test_numpy_stands_in_for_the_last_calls_of_scipy(tmp_path):
    pytest.importorskip("scipy")
    every = [
        ("fft.fft2(x), fftpack.ifft(x, axis=0), fft.rfft(x, n)", "x=normal(4, 6), n=8"),
        ("fftpack.dct(x, type=t, axis=n, norm='ortho')", "x=normal(4, 6), t=2, n=0"),
        (
            "linalg.det(c), linalg.cholesky(c), linalg.cholesky(c, lower=True)",
            "c=np.cov(normal(3, 9))",
        ),
        ("special.expit(x), special.softmax(x, axis=1)", "x=normal(4, 6)"),
        ("special.erf(x), special.gamma(x)", "x=0.5"),
    ]
    cases = Cases(tmp_path, expressions, every, "from scipy import fft, fftpack, linalg, special")
    for case in every:
        cases.check(case, "call without SciPy")


@pytest.mark.parametrize("case", LEFT_ALONE, ids=[case[0] for case in LEFT_ALONE])
def test_what_cannot_gain_or_be_proven_is_left_alone(cases, case):
    # A call of the array's own method is right whatever the operand, so it may still be offered.
    assert [each.code for each in cases.proposals(case) if "quick_sum(" not in each.code] == []
