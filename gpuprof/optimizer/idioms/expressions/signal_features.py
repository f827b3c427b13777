"""The peaks and test signals of `scipy.signal`, which is very slow to import."""

import ast
from collections.abc import Iterator

from .. import forms
from ..helpers import Swap
from ..site import Site
from .filter_designs import REASON, form

RULE = "signal feature"

_PEAKS = '''\
def peaks_of(x, height=None, distance=None):
    """Return `find_peaks`. A flat top counts once, at its middle."""
    changes = NP.flatnonzero(x[1:] != x[:-1])
    rises = x[changes + 1] > x[changes]
    tops = NP.flatnonzero(rises[:-1] & ~rises[1:])
    peaks = (changes[tops] + 1 + changes[tops + 1]) // 2
    if height is not None:
        peaks = peaks[x[peaks] >= height]
    if distance is not None:
        starts = peaks.searchsorted(peaks - NP.ceil(distance), "right").tolist()
        ends, keep = peaks.searchsorted(peaks + NP.ceil(distance)).tolist(), [True] * len(peaks)
        for n in x[peaks].argsort()[::-1].tolist():
            if keep[n]:
                keep[starts[n] : ends[n]] = [False] * (ends[n] - starts[n])
                keep[n] = True
        peaks = peaks[NP.array(keep, bool)]
    return peaks, {{}} if height is None else {{"peak_heights": x[peaks]}}'''
_BASES = '''\
@{numba}.njit(cache=True)
def peak_bases(x, peaks, step):
    """Return the lowest point on one side of each peak, before the signal rises above that peak."""
    bases = peaks.copy()
    for n in range(len(peaks)):
        i = peaks[n]
        while 0 <= i < len(x) and x[i] <= x[peaks[n]]:
            if x[i] < x[bases[n]]:
                bases[n] = i
            i += step
    return bases'''

_IS_SERIES = "{x}.ndim == 1\nand 1 <= {distance} < 2**53"
_PHASE = "{t} % (2 * NP.pi)"
_IS_FINITE = "{t}.ndim and NP.isfinite({t}).all()"
_FORMS = (
    form(
        "scipy.signal.find_peaks",
        "x:numbers height:number=None * distance:number=None",
        "return {peaks_of}(1.0 * {x}, {others})",
        _IS_SERIES,
        shared=(_PEAKS,),
    ),
    form(
        "scipy.signal.find_peaks",
        "x:numbers height:number=None * distance:number=None prominence:number",
        "{x} = 1.0 * {x}\n"
        "peaks_, found_ = {peaks_of}({x}, {height}, {distance})\n"
        "left_, right_ = {peak_bases}({x}, peaks_, -1), {peak_bases}({x}, peaks_, 1)\n"
        "rises_ = {x}[peaks_] - NP.maximum({x}[left_], {x}[right_])\n"
        "found_.update(prominences=rises_, left_bases=left_, right_bases=right_)\n"
        "keep_ = rises_ >= {prominence}\n"
        "return peaks_[keep_], {{name: values[keep_] for name, values in found_.items()}}",
        _IS_SERIES,
        shared=(_PEAKS, _BASES),
    ),
    form(
        "scipy.signal.chirp",
        "t:doubles f0:number t1:number f1:number method:linear='linear'",
        "rate_ = (float({f1}) - {f0}) / {t1}\n"
        "return NP.cos(2 * NP.pi * ({f0} * {t} + 0.5 * rate_ * {t} * {t}))",
        "{t1}",
    ),
    form(
        "scipy.signal.square",
        "t:doubles duty:number=0.5",
        f"return NP.where({_PHASE} < {{duty}} * 2 * NP.pi, 1.0, -1.0)",
        _IS_FINITE + "\nand 0 <= {duty} <= 1",
    ),
    form(
        "scipy.signal.sawtooth",
        "t:doubles",
        f"if (phase_ := {_PHASE}).max(initial=0) < 2 * NP.pi:\n    return phase_ / NP.pi - 1",
        _IS_FINITE,
    ),
    form(
        "scipy.signal.correlation_lags",
        "in1_len:int in2_len:int mode:full='full'",
        "return NP.arange(1 - {in2_len}, {in1_len})",
    ),
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    return forms.swaps(site, node, _FORMS, REASON)
