"""NumPy's functions that have a fixed translation, and the rarer random draws."""

import math
import sys

import numpy as np
from showing import show


def compiled_fits(x, y, out):
    for degree in range(1, 3):
        fit = np.polyfit(x, y, degree)
        out.append(np.r_[np.polyval(fit, x), np.polyval(fit, 2), np.trapezoid(y, x)])
        out.append(np.gradient(y, 0.5) + np.maximum.accumulate(y) + np.nanmean(y))
        out.append(np.cov(x, y)[0] + np.corrcoef(np.c_[x, y], rowvar=False)[0])
        out.append(np.c_[x, y].std(axis=0, ddof=1) + y[x > 1].mean())


def compiled_bins(x, labels, out):
    for count in range(2, 4):
        out.append(np.argsort(np.r_[9, 9, -x])[1:count])
        out.append(np.histogram(x, bins=count, range=(0, 3))[0])
        out.append(np.searchsorted(x, x, side="right").clip(max=count))
        out.append(np.setdiff1d(labels, [count]) + math.comb(9, count) + math.factorial(count))
        out.append(np.argsort(labels, kind="stable") + len(np.bincount(labels, weights=x)))


def compiled_lines(a, b, rng, out):
    for count in range(2, 4):
        fit, *_ = np.linalg.lstsq(a, b, rcond=None)
        np.add.at(fit, [0, 0], 0.5)
        spread = np.percentile(rng.choice(b, size=(count, 2)), [10, 75])
        out.append(np.concatenate([x + spread for x in (fit, np.linalg.eigvalsh(a[:2]))]))
        out.append(np.abs(np.diag(np.linalg.qr(a)[1])) + np.linalg.slogdet(a[:2])[1])


def line(x, slope, offset=1.0):
    return slope * x + offset


def compiled_filters(x, options, out):
    for n in range(1, 8):
        taps = line(np.arange(n), **options)
        out.append(np.convolve(x, taps, mode="same") + np.allclose(x, x + 1e-3 * n, atol=0.0045))
        out.append(np.correlate(x, taps) + np.vdot(x, x))


def compiled_shares(rng, chances, out):
    for n in range(12):
        shares = rng.dirichlet(1 + chances)
        out.append(rng.multinomial(n, chances) + shares + rng.binomial(n, chances))


def compiled_shares_by_twister(chances, out):
    for n in range(12):
        shares = np.random.dirichlet(1 + chances)
        out.append(np.random.multinomial(n, chances) + shares + np.random.binomial(n, chances))


def compiled_rarer_draws(rng, out):
    for i in range(len(out)):
        shape = 0.1 + i / 30
        out[i, :3] = rng.standard_t(shape + 2), rng.chisquare(shape), rng.weibull(shape)
        out[i, 3:6] = rng.laplace(0, shape), rng.logistic(), rng.standard_cauchy()
        out[i, 6] = rng.geometric(shape / 3) + rng.negative_binomial(shape, 0.3)
        out[i, 7] = rng.standard_gamma(shape)


X, Y, LABELS = (
    np.array([0.0, 1.0, 1.5, 3.0]),
    np.array([1.0, 0.5, 4.0, 2.0]),
    np.array([2, 0, 2, 1]),
)
show(compiled_fits, X, Y, [])
show(compiled_bins, X, LABELS, [])
show(compiled_filters, Y, {"slope": 0.5}, [])
show(compiled_lines, np.c_[X, Y], Y**2, np.random.default_rng(0), [])
for chances in np.array([[0.25, 0.0, 0.75], [0.5, 0.5, 0.0], [0.0, 1.0, 0.0]]):
    show(compiled_shares, np.random.default_rng(1), chances, [])
    show(compiled_shares_by_twister, chances, [])
show(compiled_rarer_draws, np.random.default_rng(2), np.zeros((60, 8)))
if sys.argv[1:]:
    show(compiled_fits, np.ones(4), Y, [])
    show(compiled_fits, X, Y[:3], [])
    show(compiled_filters, Y, {"slope": 0.5, "offset": 2.0}, [])
    show(compiled_bins, X * np.nan, LABELS, [])
    show(compiled_bins, X, -LABELS, [])
    show(compiled_shares, np.random.default_rng(1), np.array([0.75, 0.75, 0.0]), [])
