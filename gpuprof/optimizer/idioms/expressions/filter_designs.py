"""The commonest filter designs and windows of `scipy.signal`, which is very slow to import."""

import ast
import functools
import math
from collections.abc import Iterator

from .. import forms
from ..forms import Form, unless_none
from ..helpers import Swap
from ..site import Site

RULE = "filter design"
REASON = "A few lines do this too, and scipy.signal is slow to import."

WINDOW = '''\
def named_window(window, length, is_symmetric):
    """Return one of the usual windows, or None for any other."""
    name, *more = window if type(window) is tuple and window else [window]
    size = length if is_symmetric else length + 1
    if type(name) is not str or length < 2 or not {{int, float}}.issuperset(map(type, more)):
        return None
    from_middle = abs(NP.arange(length) - (size - 1) / 2)
    if name in ("hann", "hamming", "blackman", "bartlett", "boxcar") and not more:
        return getattr(NP, {{"hann": "hanning", "boxcar": "ones"}}.get(name, name))(size)[:length]
    if name == "kaiser" and len(more) == 1 and 0 <= more[0] < 100:
        return NP.kaiser(size, more[0])[:length]
    if name == "gaussian" and len(more) == 1 and more[0] > 1e-9:
        return NP.exp(-0.5 * (from_middle / more[0]) ** 2)
    if name == "tukey" and len(more) == 1 and 1e-9 < more[0] <= 1:
        rise = NP.minimum((1 - 2 * from_middle / (size - 1)) / more[0], 1)
        return 0.5 - 0.5 * NP.cos(NP.pi * rise)
    return None'''
# A filter can amplify the last bit of its coefficients, so these steps keep SciPy's order.
_BUTTERWORTH = '''\
def butterworth(order, edges, kind):
    """Return a digital filter's zeros, poles and gain. The edges are shares of Nyquist's rate."""
    poles = -NP.exp(1j * NP.pi * NP.arange(1.0 - order, order, 2) / (2 * order))
    low, high = (4 * NP.tan(NP.pi * edges / 2))[[0, -1]].tolist()
    width, centre = high - low, float(NP.sqrt(low * high))
    zeros, gain = NP.zeros(order, complex), (1 / NP.prod(-poles)).real
    if kind in ("low", "lowpass"):
        zeros, poles, gain = zeros[:0], low * poles, low**order
    elif kind in ("high", "highpass"):
        poles = low / poles
    else:
        if kind in ("band", "bandpass"):
            poles, gain = poles * width / 2, width**order
        else:
            zeros, poles = NP.repeat([1j * centre, -1j * centre], order), width / 2 / poles
        apart = NP.sqrt(poles**2 - centre**2)
        poles = NP.append(poles + apart, poles - apart)
    gain *= (NP.prod(4 - zeros) / NP.prod(4 - poles)).real
    zeros = NP.append((4 + zeros) / (4 - zeros), -NP.ones(len(poles) - len(zeros)))
    return zeros, (4 + poles) / (4 - poles), gain'''
_SECTIONS = '''\
def second_order_sections(zeros, poles, gain):
    """Pair each pole with the nearest zeros, from the unit circle inwards, as SciPy does."""

    def taken(roots, key):
        return roots.pop(roots.index(min(roots, key=key)))

    def one_of_each_pair(roots):
        roots = NP.sort(NP.append(roots, [0] * (len(roots) % 2))).tolist()
        real = [x.real for x in roots if abs(x.imag) <= 2e-14 * abs(x)]
        return [x for x in roots if x.imag > 2e-14 * abs(x)] + real

    zeros, poles, rows = one_of_each_pair(zeros), one_of_each_pair(poles), []
    while poles:
        p = taken(poles, lambda x: abs(1 - abs(x)))
        q = p.conjugate() if p.imag else taken(poles, lambda x: (x.imag != 0, abs(1 - abs(x))))
        y = taken(zeros, lambda x: abs(x - p))
        z = y.conjugate() if y.imag else taken(zeros, lambda x: abs(x - p))
        rows.insert(0, NP.append(NP.poly([y, z]), NP.poly([p, q])).real)
    rows[0][:3] *= gain
    return NP.array(rows)'''
WINDOWED_SINC = '''\
def windowed_sinc(count, cutoff, window="hamming", pass_zero=True, fs=2):
    """Return `firwin`, or None for unusual arguments."""
    edges, window = [0, *(cutoff / (0.5 * fs)), 1], {named_window}(window, count, True)
    names = ("lowpass", "highpass") if len(cutoff) == 1 else ("bandstop", "bandpass")
    if window is None or NP.diff(edges).min() <= 0:
        return None
    if type(pass_zero) is not bool and not (type(pass_zero) is str and pass_zero in names):
        return None
    edges = edges if pass_zero in (True, names[0]) else edges[1:]
    bands, times = list(zip(edges[::2], edges[1::2])), NP.arange(count) - (count - 1) / 2
    if bands[-1][1] == 1 and count % 2 == 0:
        return None
    taps = window * NP.sum([b * NP.sinc(b * times) - a * NP.sinc(a * times) for a, b in bands], 0)
    low, high = bands[0]
    middle = 0 if low == 0 else 1 if high == 1 else (low + high) / 2
    return taps / (taps * NP.cos(NP.pi * times * middle)).sum()'''

_BUTTER = """\
edges_ = {Wn} / ({fs} / 2)
if 0 < edges_[0] and edges_[-1] < 1 and (len(edges_) == 1 or edges_[0] < edges_[1]):
    zeros_, poles_, gain_ = {butterworth}({N}, edges_, {btype})
    return """
_IS_BUTTER = (
    "0 < {N} < 25 and {Wn}.ndim == 1\nand {fs} > 0\n"
    "and (len({Wn}), {btype}) in [\n"
    '    *[(1, kind) for kind in ("low", "lowpass", "high", "highpass")],\n'
    '    *[(2, kind) for kind in ("band", "bandpass", "stop", "bandstop")],\n'
    "]"
)
_IN_SECTIONS = "{second_order_sections}(zeros_, poles_, gain_)"
# A band around half of Nyquist's rate has mirrored poles, whose order is up to rounding.
_HAS_NO_TIES = "\nand (len({Wn}) == 1 or abs(2 * {Wn}.sum() / {fs} - 1) > 1e-6)"
form = functools.partial(Form, name="{op}_without_scipy", largest=math.inf, is_exact=False)
_FORMS = (
    *(
        form(
            "scipy.signal.butter",
            f"N:int Wn:reals btype:str='low' analog:False=False {output} fs:number=2",
            _BUTTER + result,
            _IS_BUTTER + test,
            shared=(_BUTTERWORTH, *shared),
        )
        for output, result, test, shared in (
            ("output:ba='ba'", "gain_ * NP.poly(zeros_).real, NP.poly(poles_).real", "", ()),
            ("output:sos", _IN_SECTIONS, _HAS_NO_TIES, (_SECTIONS,)),
        )
    ),
    form(
        "scipy.signal.iirnotch",
        "w0:number Q:number fs:number=2.0",
        "centre_ = 2 * {w0} / {fs}\n"
        "gain_ = 1 / (1 + {math}.tan(centre_ / {Q} * NP.pi / 2))\n"
        "middle_ = -2 * {math}.cos(centre_ * NP.pi)\n"
        "return gain_ * NP.array([1, middle_, 1]), NP.array([1, gain_ * middle_, 2 * gain_ - 1])",
        "0 < 2 * {w0} < {fs} and {Q} >= 1",
    ),
    form(
        "scipy.signal.firwin",
        "numtaps:int cutoff:reals * window=None pass_zero=None fs:number=2",
        unless_none("{windowed_sinc}(\n    {numtaps}, {others}\n)"),
        "{cutoff}.ndim == 1\nand {fs} > 0",
        shared=(WINDOW, WINDOWED_SINC),
    ),
    form(
        "scipy.signal.freqz",
        "b:reals a:reals=[1] worN:int=512 * fs:number=2*NP.pi",
        "angles_ = NP.linspace(0, NP.pi, {worN}, endpoint=False)\n"
        "z_ = NP.exp(-1j * angles_)\n"
        "gains_ = NP.polyval({b}[::-1], z_) / NP.polyval({a}[::-1], z_)\n"
        "return angles_ * ({fs} / (2 * NP.pi)), gains_",
        "{b}.ndim == NP.ndim({a}) == 1 and {b}.dtype == float\nand {worN} > 0",
    ),
    form(
        "scipy.signal.get_window",
        "window Nx:int fftbins:bool=True",
        unless_none("{named_window}({window}, {Nx}, not {fftbins})"),
        shared=(WINDOW,),
    ),
    *(
        form(
            " ".join(f"scipy.signal.windows.{each}" for each in ops.split()),
            f"M:int {parameter} sym:bool=True",
            unless_none(f"{{named_window}}({window}, {{M}}, {{sym}})"),
            shared=(WINDOW,),
        )
        for ops, parameter, window in (
            ("hann hamming blackman bartlett boxcar", "", '"{op}"'),
            ("tukey", "alpha=0.5", '("tukey", {alpha})'),
            ("kaiser", "beta", '("kaiser", {beta})'),
            ("gaussian", "std", '("gaussian", {std})'),
        )
    ),
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    return forms.swaps(site, node, _FORMS, REASON)
