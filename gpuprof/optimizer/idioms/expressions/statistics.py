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

# Below this spread around the mean, SciPy warns of cancellation.
_IS_SPREAD = "{0}.size > 2 and {0}.max() - {0}.min() > 1e-6 * abs({0}[0])"
_IS_SAMPLE = "NP.isfinite({a}).all() and " + _IS_SPREAD.format("{a}")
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
        "scipy.spatial.distance.euclidean",
        "u:vector v:vector",
        "d_ = {u} - {v}\nif 1e-200 < (square_ := d_.dot(d_)) < 1e200:\n"
        "    return {math}.sqrt(square_)",
        name="{op}_distance",
    ),
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    yield from forms.swaps(site, node, _FORMS, REASON)
    yield from _unpacked_test(site, node)
    yield from _log_sum_exp(site, node)
    match node:
        case ast.Attribute(inner, "statistic" | "correlation"):
            yield from _test(site, node, inner)
        case ast.Subscript(inner, index) if ast.unparse(index) == "0":
            yield from _test(site, node, inner)
        case ast.Attribute(inner, "pvalue") | ast.Subscript(inner, ast.Constant(1)):
            if site.read(inner, "scipy.stats.ttest_ind", "x y * equal_var?"):
                yield from _test(site, node, inner)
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


def _samples(site: Site, node: ast.expr, call: Call) -> tuple[Helper, str, str] | None:
    if not all((seen := site.array(call[k], ["float64"])) and seen.ndim == 1 for k in "xy"):
        return None
    helper = Helper(site, node)
    x, y = helper.array(call["x"], "x"), helper.array(call["y"], "y")
    helper.require(_IS_SPREAD.format(x), _IS_SPREAD.format(y))
    return helper, x, y


def _correlation(site: Site, node: ast.expr, call: Call, with_p: bool = False) -> Iterator[Swap]:
    if found := _samples(site, node, call):
        helper, x, y = found
        helper.require(f"len({x}) == len({y})")
        result, limit = "r_", "1"
        if with_p:  # Near a perfect correlation, the p-value would amplify rounding.
            half = f"len({x}) / 2 - 1"
            result = f"r_, {helper.module('scipy.special')}.betainc({half}, 0.5, 1 - r_**2)"
            limit = "0.999"
        body = (
            f"dx_, dy_ = {x} - {x}.mean(), {y} - {y}.mean()\n"
            "spread_ = NP.sqrt((dx_ @ dx_) * (dy_ @ dy_))\n"
            f"if 1e-100 < spread_ < 1e100 and {'1e-4 < ' if with_p else ''}"
            f"abs(r_ := dx_ @ dy_ / spread_) < {limit}:\n"
            f"    return {result}"
        )
        yield from helper.swap("correlation_of", REASON, body)


def _unpacked_test(site: Site, node: ast.expr) -> Iterator[Swap]:
    """Where a test's result is unpacked at once, a plain tuple serves as well as SciPy's class."""
    match site.statement:
        case ast.Assign([ast.Tuple([ast.Name(), ast.Name()])], value) if value is node:
            yield from _test(site, node, node, with_p=True)


def _test(site: Site, node: ast.expr, inner: ast.expr, with_p: bool = False) -> Iterator[Swap]:
    if call := site.read(inner, "scipy.stats.pearsonr", "x y"):
        yield from _correlation(site, node, call, with_p)
    call = site.read(inner, "scipy.stats.ttest_ind", "x y * equal_var?")
    if not call or getattr(node, "attr", "") == "correlation":
        return
    is_pooled = site.constant(call["equal_var"]) if "equal_var" in call.arguments else True
    if is_pooled is None or not (found := _samples(site, node, call)):
        return
    helper, x, y = found
    helper.fixed(call.get("equal_var"), "equal_var")
    lines = [f"n_, m_ = len({x}), len({y})"]
    if is_pooled:
        freedom, pooled = "n_ + m_ - 2", f"(n_ * {x}.var() + m_ * {y}.var()) / (n_ + m_ - 2)"
        lines.append(f"variance_ = {pooled} * (1 / n_ + 1 / m_)")
    else:
        freedom = "variance_**2 / (a_**2 / (n_ - 1) + b_**2 / (m_ - 1))"
        lines += [f"a_, b_ = {x}.var() / (n_ - 1), {y}.var() / (m_ - 1)", "variance_ = a_ + b_"]
    lines += [f"t_ = ({x}.mean() - {y}.mean()) / NP.sqrt(variance_)", "if NP.isfinite(t_):"]
    result = "t_"
    if with_p or not _is_statistic(node):
        lines.append(f"    freedom_ = {freedom}")
        p = f"2 * {helper.module('scipy.special')}.stdtr(freedom_, -abs(t_))"
        result = f"t_, {p}" if with_p else p
    yield from helper.swap("t_test", REASON, "\n".join([*lines, f"    return {result}"]))


def _is_statistic(node: ast.expr) -> bool:
    return not ast.unparse(node).endswith((".pvalue", "[1]"))
