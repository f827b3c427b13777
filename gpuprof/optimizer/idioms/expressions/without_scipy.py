"""SciPy's calls that NumPy can make as well. They gain nothing but that SciPy is not imported."""

import ast
import math
from collections.abc import Iterator

from .. import forms
from ..forms import Form
from ..helpers import Swap
from ..site import Site

RULE = "call without SciPy"
REASON = "NumPy can do this too, and SciPy is slow to import."

_IS_DOUBLE = '{x}.dtype.char in "dDl"\nand {x}.size and {x}.ndim\nand NP.isfinite({x}).all()'
_IS_SQUARE = "{a}.shape == {a}.T.shape and {a}.size and NP.isfinite({a}).all()"


def _form(ops: str, signature: str, body: str, test: str = "") -> Form:
    return Form(ops, signature, body, test, "{op}_by_numpy", largest=math.inf, is_exact=False)


def _in(packages: str, *functions: str) -> str:
    return " ".join(f"scipy.{x}.{each}" for x in packages.split() for each in functions)


_FORMS = (
    _form(
        _in("fft fftpack", "fft2", "ifft2", "fftn", "ifftn"),
        "x:array",
        "return NP.fft.{op}({x})",
        _IS_DOUBLE + "\nand {x}.ndim > 1",
    ),
    _form(
        _in("fft fftpack", "fft", "ifft"),
        "x:array n:int=None axis:int=-1",
        "return NP.fft.{op}({x}, {others})",
        _IS_DOUBLE,
    ),
    _form(
        _in("fft", "rfft"),
        "x:doubles n:int=None axis:int=-1",
        "return NP.fft.rfft({x}, {others})",
        _IS_DOUBLE,
    ),
    _form(
        _in("fft fftpack", "dct"),
        "x:doubles type:2=2 * axis:int=-1 norm:ortho",
        "n_ = {x}.shape[{axis}]\n"
        "waves_ = NP.cos(NP.pi / n_ * NP.outer(NP.arange(n_) + 0.5, NP.arange(n_)))\n"
        "waves_[:, 0] = 0.5**0.5\n"
        "result_ = {x}.swapaxes({axis}, -1) @ (waves_ * (2 / n_) ** 0.5)\n"
        "return result_.swapaxes({axis}, -1).copy()",
        "-{x}.ndim <= {axis} < {x}.ndim\n"
        "and 0 < {x}.shape[{axis}] <= 64 and NP.isfinite({x}).all()",
    ),
    _form(_in("linalg", "det"), "a:matrix", "return NP.linalg.det({a})", _IS_SQUARE),
    _form(
        _in("linalg", "cholesky"),
        "a:matrix * lower=False",
        "return NP.linalg.cholesky({a}) if {lower} else NP.linalg.cholesky({a}.T).T",
        _IS_SQUARE,
    ),
    _form(
        _in("special", "expit"),
        "x:doubles",
        "return 1 / (1 + NP.exp(-{x}))",
        "{x}.min(initial=0) > -700",
    ),
    _form(
        _in("special", "softmax"),
        "x:doubles axis=None",
        "terms_ = NP.exp({x} - {x}.max({axis}, keepdims=True))\n"
        "return terms_ / terms_.sum({axis}, keepdims=True)",
    ),
    _form(_in("special", "erf", "erfc"), "x:float", "return NP.float64({math}.{op}({x}))"),
    _form(
        _in("special", "gamma"),
        "x:number",
        "return NP.float64({math}.gamma({x}))",
        "1e-9 < {x} < 170",
    ),
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    return forms.swaps(site, node, _FORMS, REASON)
