"""The spectral estimates of `scipy.signal`, which is very slow to import."""

import ast
from collections.abc import Iterator

from ...sources import indent
from .. import forms
from ..forms import Form
from ..helpers import Swap
from ..site import Site
from .filter_designs import REASON, WINDOW, form
from .signal_filters import HAS_AXIS

RULE = "spectral estimate"

_SEGMENTS = '''\
def segment_spectra(x, window, step, nfft, is_centred):
    """Return the spectra of overlapping segments along the last axis, one in each column."""
    segments = NP.lib.stride_tricks.sliding_window_view(x, len(window), axis=-1)[..., ::step, :]
    if is_centred:
        segments = segments - segments.mean(axis=-1, keepdims=True)
    return NP.fft.rfft(segments * window, nfft).swapaxes(-1, -2)'''
_DENSITIES = '''\
def segment_densities(x, y, fs, window, step, nfft, scaling):
    """Return the frequencies, and each segment's one-sided power or cross power."""
    first = {segment_spectra}(x, window, step, nfft, True)
    if y is None:
        power = first.real**2 + first.imag**2
    else:
        power = first.conj() * {segment_spectra}(y, window, step, nfft, True)
    power /= fs * (window @ window) if scaling == "density" else window.sum() ** 2
    power[..., 1 : (nfft + 1) // 2, :] *= 2
    return NP.fft.rfftfreq(nfft, 1 / fs), power'''

_SCALING = "scaling:density|spectrum='density'"
_CUTTING = "nperseg:int=256 noverlap:int={nperseg}//2 nfft:int={nperseg}"
_IS_CUT = (
    HAS_AXIS + "\nand 1 < {nperseg} <= {x}.shape[{axis}]\nand {fs} > 0\n"
    "and 0 <= {noverlap} < {nperseg}\nand {nfft} >= {nperseg}"
)
_LINES = "{x}.swapaxes({axis}, -1)"


def _segmented(op: str, signature: str, body: str, test: str = "") -> Form:
    """Return a form whose body has `window_`, `step_` and the `count_` of points in a transform."""
    return form(
        f"scipy.signal.{op}",
        signature,
        "window_ = {named_window}({window}, {nperseg}, False)\n"
        "step_, count_ = {nperseg} - {noverlap}, {nfft}\n"
        f"if window_ is not None:\n{indent(body)}",
        _IS_CUT + test,
        shared=(WINDOW, _SEGMENTS, _DENSITIES) if "densities" in body else (WINDOW, _SEGMENTS),
    )


def _densities(x: str, y: str) -> str:
    return f"{{segment_densities}}(\n    {x}, {y}, {{fs}}, window_, step_, count_, {{scaling}}\n)\n"


_PAIR = f"x:doubles y:doubles fs:number=1.0 window='hann' {_CUTTING} * axis:-1=-1"
_IS_PAIR = "\nand {x} is not {y} and {x}.shape == {y}.shape and NP.isfinite({y}).all()"
_FORMS = (
    _segmented(
        "welch",
        f"x:doubles fs:number=1.0 window='hann' {_CUTTING} * {_SCALING} axis:int=-1",
        f"frequencies_, power_ = {_densities(_LINES, 'None')}"
        "return frequencies_, power_.mean(axis=-1).swapaxes({axis}, -1)",
    ),
    _segmented(
        "csd",
        f"{_PAIR} {_SCALING}",
        f"frequencies_, power_ = {_densities('{x}', '{y}')}"
        "return frequencies_, power_.mean(axis=-1)",
        _IS_PAIR,
    ),
    _segmented(
        "coherence",
        _PAIR,
        "a_, b_ = ({segment_spectra}(v, window_, step_, count_, True) for v in ({x}, {y}))\n"
        "cross_ = abs((a_.conj() * b_).mean(axis=-1)) ** 2\n"
        "own_ = (abs(a_) ** 2).mean(axis=-1) * (abs(b_) ** 2).mean(axis=-1)\n"
        "if own_.min() > 1e-24 * own_.max():\n"
        "    return NP.fft.rfftfreq(count_, 1 / {fs}), cross_ / own_",
        _IS_PAIR,
    ),
    _segmented(
        "spectrogram",
        "x:doubles fs:number=1.0 window=('tukey',0.25) "
        f"{_CUTTING.replace('//2', '//8')} * {_SCALING} axis:-1=-1",
        f"frequencies_, power_ = {_densities('{x}', 'None')}"
        "times_ = ({nperseg} / 2 + step_ * NP.arange(power_.shape[-1])) / {fs}\n"
        "return frequencies_, times_, power_",
    ),
    _segmented(
        "stft",
        f"x:doubles fs:number=1.0 window='hann' {_CUTTING} * axis:-1=-1",
        "half_ = {nperseg} // 2\n"
        "spare_ = -({x}.shape[-1] + 2 * half_ - {nperseg}) % step_\n"
        "padded_ = NP.pad({x}, [(0, 0)] * ({x}.ndim - 1) + [(half_, half_ + spare_)])\n"
        "spectra_ = {segment_spectra}(padded_, window_ / window_.sum(), step_, count_, False)\n"
        "times_ = ({nperseg} / 2 + step_ * NP.arange(spectra_.shape[-1])) / {fs}\n"
        "return NP.fft.rfftfreq(count_, 1 / {fs}), times_ - {nperseg} / 2 / {fs}, spectra_",
    ),
    form(
        "scipy.signal.istft",
        "spectra:image fs:number=1.0 window='hann' nperseg:int noverlap:int={nperseg}//2",
        "window_, step_ = {named_window}({window}, {nperseg}, False), {nperseg} - {noverlap}\n"
        "if window_ is not None:\n"
        "    segments_ = NP.fft.irfft({spectra}.T, {nperseg}) * (window_.sum() * window_)\n"
        "    places_ = step_ * NP.arange(len(segments_))[:, None] + NP.arange({nperseg})\n"
        "    total_, weights_ = (\n"
        "        NP.bincount(places_.ravel(), each.ravel())[{nperseg} // 2 : -({nperseg} // 2)]\n"
        "        for each in (segments_, NP.tile(window_**2, len(segments_)))\n"
        "    )\n"
        "    if weights_.min(initial=1) > 1e-3:\n"
        "        return NP.arange(len(total_)) / {fs}, total_ / weights_",
        "{spectra}.dtype == complex and {spectra}.size and NP.isfinite({spectra}).all()\n"
        "and {nperseg} > 1 and len({spectra}) == {nperseg} // 2 + 1\n"
        "and 0 <= {noverlap} < {nperseg}\nand {fs} > 0",
        shared=(WINDOW,),
    ),
    form(
        "scipy.signal.periodogram",
        f"x:doubles fs:number=1.0 window='boxcar' * {_SCALING} axis:int=-1",
        "step_ = count_ = {x}.shape[{axis}]\n"
        "if (window_ := {named_window}({window}, count_, False)) is not None:\n"
        + f"    frequencies_, power_ = {_densities(_LINES, 'None')}".replace("\n", "\n    ")
        + "return frequencies_, power_[..., 0].swapaxes({axis}, -1)",
        HAS_AXIS + "\nand {fs} > 0",
        shared=(WINDOW, _SEGMENTS, _DENSITIES),
    ),
    form(
        "scipy.signal.hilbert",
        "x:doubles * axis:int=-1",
        "length_ = {x}.shape[{axis}]\n"
        "half_ = NP.fft.rfft({x}, axis={axis})\n"
        "half_.swapaxes({axis}, 0)[1 : (length_ + 1) // 2] *= 2\n"
        "return NP.fft.ifft(half_, length_, {axis})",
        HAS_AXIS,
    ),
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    return forms.swaps(site, node, _FORMS, REASON)
