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
    _form(
        _in("fft", "irfft"),
        "x:array n:int=None axis:int=-1",
        "return NP.fft.irfft({x}, {others})",
        _IS_DOUBLE + " and NP.min({x}.shape) > 1",
    ),
    _form(
        _in("fft", "rfft2", "rfftn"),
        "x:doubles",
        "return NP.fft.{op}({x})",
        _IS_DOUBLE + "\nand {x}.ndim > 1",
    ),
    _form(
        _in("fft", "irfft2", "irfftn"),
        "x:array s",
        "return NP.fft.irfftn({x}, {s}, range({x}.ndim))",
        _IS_DOUBLE + "\nand type({s}) is tuple and len({s}) == {x}.ndim == 2\n"
        "and type({s}[0]) is type({s}[1]) is int and {s}[0] > 0 < {s}[1]",
    ),
    _form(
        _in("fft", "fftfreq", "rfftfreq"),
        "n:int d:number=1.0",
        "return NP.fft.{op}({n}, {d})",
    ),
    _form(
        _in("fft", "fftshift", "ifftshift"),
        "x:array axes=None",
        "return NP.fft.{op}({x}, {others})",
    ),
    _form(
        _in("linalg", "toeplitz"),
        "c:vector",
        "places_ = NP.arange(len({c}))\nreturn {c}[abs(places_[:, None] - places_)]",
    ),
    _form(
        _in("linalg", "toeplitz"),
        "c:vector r:vector",
        "places_ = NP.arange(len({c}))[:, None] - NP.arange(len({r}))\n"
        "return NP.append({c}, {r}[:0:-1])[places_]",
        "len({c}) and len({r})",
    ),
    *(
        _form(
            _in("linalg", "norm"),
            f"a:{kind}",
            "if 1e-100 < (result_ := NP.linalg.norm({a})) < 1e100:\n    return {scalar}(result_)",
        )
        for kind in ("vector", "matrix")  # The type of SciPy's result depends on the rank.
    ),
    _form(_in("linalg", "eigvalsh"), "a:matrix", "return NP.linalg.eigvalsh({a})", _IS_SQUARE),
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
        _in("special", "erf", "erfc"),
        "x:doubles",
        'return NP.vectorize({math}.{op}, "d")({x})',
        "{x}.ndim and {x}.size < 100_000",
    ),
    _form(
        _in("special", "gammaln"),
        "x:number",
        "return NP.float64({math}.lgamma({x}))",
        "(2.5 < {x} < 1e100 or {x} in (1, 2))",
    ),
    _form(
        _in("special", "comb"),
        "n:int k:int * exact:True",
        "return {math}.comb({n}, {k})",
        "{n} >= 0 <= {k}",
    ),
    _form(
        _in("special", "comb"),
        "n:int k:int",
        "return {scalar}({math}.comb({n}, {k}))",
        "0 <= {k} <= {n} < 31",
    ),
    _form(
        _in("special", "factorial"),
        "n:int",
        "return {scalar}({math}.factorial({n}))",
        "0 <= {n} < 23",
    ),
    _form(
        _in("special", "gamma"),
        "x:number",
        "return NP.float64({math}.gamma({x}))",
        "1e-9 < {x} < 170",
    ),
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    return forms.swaps(site, node, _FORMS, REASON)
