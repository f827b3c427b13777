"""SciPy's and NumPy's statistics, whose checks and options cost more than their formulas."""

import ast
import functools
import math
from collections.abc import Iterator

from .. import forms
from ..forms import Form
from ..helpers import Helper, Swap
from ..site import Site
from ..spelling import Call

RULE = "statistic"
REASON = "The formula takes a small part of the time that the library's checks take."

CORRELATION = (
    "dx_, dy_ = {x} - {x}.mean(), {y} - {y}.mean()\nspread_ = NP.sqrt((dx_ @ dx_) * (dy_ @ dy_))"
)
RANKS = '''\
def ranks_of(x):
    """Rank some values from 1. Equal ones share the mean of their ranks."""
    _, groups, counts = NP.unique(x, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[groups]'''


def is_spread(name: str) -> str:
    """Return a form's test of a sample. With less spread, SciPy warns of cancellation."""
    return "X.size > 2 and 1e-6 * abs(X[0]) < X.max() - X.min() < 1e300".replace("X", f"{{{name}}}")


_IS_SAMPLE = is_spread("a")
_form = functools.partial(Form, name="{op}_of", largest=math.inf, is_exact=False)
_FORMS = (
    _form(
        "scipy.stats.skew",
        "a:vector",
        "d_ = {a} - {a}.mean()\nreturn (d_ * d_ * d_).mean() / (d_ * d_).mean() ** 1.5",
        _IS_SAMPLE,
    ),
    _form(
        "scipy.stats.kurtosis",
        "a:vector",
        "squares_ = ({a} - {a}.mean()) ** 2\n"
        "return (squares_**2).mean() / squares_.mean() ** 2 - 3",
        _IS_SAMPLE,
    ),
    _form("scipy.stats.sem", "a:vector", "return {a}.std(ddof=1) / len({a}) ** 0.5", _IS_SAMPLE),
    _form("scipy.stats.zscore", "a:vector", "return ({a} - {a}.mean()) / {a}.std()", _IS_SAMPLE),
    _form(
        "scipy.stats.rankdata",
        "a:vector",
        "return {ranks_of}({a})",
        "NP.isfinite({a}).all() and {a}.size",
        shared=(RANKS,),
    ),
    _form(
        "scipy.spatial.distance.euclidean",
        "u:vector v:vector",
        "d_ = {u} - {v}\nif 1e-200 < (square_ := d_.dot(d_)) < 1e200:\n"
        "    return {scalar}({math}.sqrt(square_))",
        name="{op}_distance",
    ),
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    yield from forms.swaps(site, node, _FORMS, REASON)
    yield from _log_sum_exp(site, node)
    match node:
        case ast.Subscript(inner, index) if ast.unparse(index) in ("(0, 1)", "(1, 0)"):
            if call := site.read(inner, "corrcoef", "x y"):
                yield from _correlation(site, node, call)


def _log_sum_exp(site: Site, node: ast.expr) -> Iterator[Swap]:
    call = site.read(node, "scipy.special.logsumexp", "a axis? * keepdims?")
    if not call or not site.array(call["a"], ["float64"]):
        return
    helper = Helper(site, node)
    x = helper.array(call["a"], "x")
    axis = helper.take(call["axis"], "axis") if "axis" in call.arguments else "None"
    helper.require(f"{x}.size > 0")
    total = "top_ + NP.log1p(rest_)"
    if keeps := call.get("keepdims"):
        total = f"NP.sum({total}, {axis}, keepdims={helper.take(keeps, 'keepdims')})"
    else:
        total = f"NP.sum({total}, {axis})"
    body = (
        f"top_ = {x}.max({axis}, keepdims=True)\n"
        "if NP.isfinite(top_).all():\n"
        f"    terms_, is_top_ = NP.exp({x} - top_), {x} == top_\n"
        f"    rest_ = (terms_ - is_top_).sum({axis}, keepdims=True)\n"
        f"    rest_ += is_top_.sum({axis}, keepdims=True) - 1\n"
        f"    return {total}"
    )
    yield from helper.swap("log_sum_exp", REASON, body)


def _correlation(site: Site, node: ast.expr, call: Call) -> Iterator[Swap]:
    if all((seen := site.array(call[k], ["float64"])) and seen.ndim == 1 for k in "xy"):
        helper = Helper(site, node)
        x, y = helper.array(call["x"], "x"), helper.array(call["y"], "y")
        helper.require(*(is_spread("x").format(x=each) for each in (x, y)), f"len({x}) == len({y})")
        body = (
            f"{CORRELATION.format(x=x, y=y)}\n"
            "if 1e-100 < spread_ < 1e100 and abs(r_ := dx_ @ dy_ / spread_) < 1:\n"
            "    return r_"
        )
        yield from helper.swap("correlation_of", REASON, body)
