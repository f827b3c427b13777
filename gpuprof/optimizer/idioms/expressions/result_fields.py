"""SciPy's tests and fits, where only fields of the result are read, so any holder will do."""

import ast
import dataclasses
import math
from collections.abc import Iterator
from typing import NamedTuple

from ... import names
from ...sources import indent
from .. import forms
from ..forms import Form
from ..helpers import Swap
from ..site import Site
from .statistics import CORRELATION, RANKS, REASON, is_spread

RULE = "statistic"


class _Result(NamedTuple):
    """`fields` has the formulas in the tuple's order. They hold after `lines`, if `is_fine`."""

    op: str
    signature: str
    test: str
    lines: str
    is_fine: str
    fields: dict[str, str]
    shared: tuple[str, ...] = ()


_PAIRED = f"len({{x}}) == len({{y}})\nand {is_spread('x')}\nand {is_spread('y')}"
_P_OF_T = "2 * {special}.stdtr(freedom_, -abs(t_))"
_T_TEST = {"statistic": "t_", "pvalue": _P_OF_T}
_OF_MEAN = "\nt_, freedom_ = d_.mean() / (d_.var(ddof=1) / len(d_)) ** 0.5, len(d_) - 1"
_IS_MEAN_FINE = "NP.isfinite(t_) and NP.ptp(d_) > 1e-6 * abs(d_[0])"
_OF_TWO_MEANS = "\nt_ = ({x}.mean() - {y}.mean()) / NP.sqrt(variance_)"
_R_TEST = {"statistic": "r_", "pvalue": "{special}.betainc(len({x}) / 2 - 1, 0.5, 1 - r_**2)"}
_IS_R_FINE = "1e-100 < spread_ < 1e100 and abs(r_ := dx_ @ dy_ / spread_) < 1"
_RESULTS = (
    _Result("pearsonr", "x:vector y:vector", _PAIRED, CORRELATION, _IS_R_FINE, _R_TEST),
    _Result(
        "spearmanr",
        "x:vector y:vector",
        _PAIRED,
        "first_, second_ = {ranks_of}({x}), {ranks_of}({y})\n"
        + CORRELATION.format(x="first_", y="second_"),
        _IS_R_FINE,
        _R_TEST,
        (RANKS,),
    ),
    _Result(
        "ttest_ind",
        "x:vector y:vector * equal_var:True=True",
        f"{is_spread('x')}\nand {is_spread('y')}",
        "n_, m_, freedom_ = len({x}), len({y}), len({x}) + len({y}) - 2\n"
        "variance_ = (n_ * {x}.var() + m_ * {y}.var()) / freedom_ * (1 / n_ + 1 / m_)"
        + _OF_TWO_MEANS,
        "NP.isfinite(t_)",
        _T_TEST,
    ),
    _Result(
        "ttest_ind",
        "x:vector y:vector * equal_var:False",
        f"{is_spread('x')}\nand {is_spread('y')}",
        "n_, m_ = len({x}) - 1, len({y}) - 1\n"
        "variance_ = (a_ := {x}.var() / n_) + (b_ := {y}.var() / m_)\n"
        "freedom_ = variance_**2 / (a_**2 / n_ + b_**2 / m_)" + _OF_TWO_MEANS,
        "NP.isfinite(t_)",
        _T_TEST,
    ),
    _Result(
        "ttest_1samp",
        "x:vector popmean:number",
        is_spread("x") + "\nand abs({popmean}) < 1e300",
        "d_ = {x} - {popmean}" + _OF_MEAN,
        _IS_MEAN_FINE,
        _T_TEST,
    ),
    _Result(
        "ttest_rel",
        "x:vector y:vector",
        _PAIRED + "\nand NP.ptp({x} - {y}) > 0",
        "d_ = {x} - {y}" + _OF_MEAN,
        _IS_MEAN_FINE,
        _T_TEST,
    ),
    _Result(
        "linregress",
        "x:reals y:reals",
        "{x}.ndim == {y}.ndim == 1\nand " + _PAIRED,
        "xx_, xy_, yy_ = NP.cov({x}, {y}, bias=True).take([0, 1, 3])\n"
        "slope_, freedom_ = xy_ / xx_, len({x}) - 2",
        "1e-100 < xx_ * yy_ < 1e100 and abs(r_ := xy_ / NP.sqrt(xx_ * yy_)) < 1",
        {
            "slope": "slope_",
            "intercept": "{y}.mean() - slope_ * {x}.mean()",
            "rvalue": "r_",
            "pvalue": _P_OF_T.replace("(t_)", "(r_) * (freedom_ / (1 - r_) / (1 + r_)) ** 0.5"),
            "stderr": "NP.sqrt((1 - r_**2) * yy_ / xx_ / freedom_)",
        },
    ),
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    name = site.spellings.parts(node)[0]
    for result in (each for each in _RESULTS if name == f"scipy.stats.{each.op}"):
        uses, readers = _uses(site, node)
        if holder := _holder(site, uses, result.fields):
            body = f"return {holder}"
            # Near no correlation or a perfect one, the p-value would amplify rounding.
            if _R_TEST["pvalue"] in holder:
                body = f"if 1e-4 < abs(r_) < 0.999:\n{indent(body)}"
            elif "(1 - r_" in holder:  # So would the errors of an almost perfect fit.
                body = f"if abs(r_) < 1 - 1e-6:\n{indent(body)}"
            body = f"{result.lines}\nif {result.is_fine}:\n{indent(body)}"
            form = Form(name, result.signature, body, result.test, "{op}_of", shared=result.shared)
            form = dataclasses.replace(form, largest=math.inf, is_exact=False)
            for swap in forms.swaps(site, node, [form], REASON):
                yield dataclasses.replace(swap, readers=readers)


def _uses(site: Site, node: ast.expr) -> tuple[list[ast.expr], frozenset[ast.stmt]]:
    """Return the expressions that give a call's result, and the later statements with those."""
    match site.statement:
        case ast.Assign([ast.Name(name)], value) if value is node:
            block = site.source.block(site.statement)
            run = block[block.index(site.statement) :]
            end = next((n for n, x in enumerate(run) if n and name in names.written([x])), None)
            readers = [each for each in run[1:end] if name in names.read([each])]
            if readers and name not in site.evidence.read_later(run[: run.index(readers[-1]) + 1]):
                inner = names.walk(readers)
                found = [each for each in inner if isinstance(each, ast.Name) and each.id == name]
                return [*found], frozenset(readers)
    return [node], frozenset()


def _holder(site: Site, uses: list[ast.expr], fields: dict[str, str]) -> str:
    """Return a tuple or a namespace with the fields that are read, or "" if neither would do."""
    by_name, by_place, order = set(), set(), list(fields)
    for use in uses:
        match site.source.parent(use):
            case ast.Attribute(_, name, ast.Load()) if name in fields:
                by_name.add(name)
            case ast.Attribute(_, "correlation", ast.Load()) if fields is _R_TEST:
                by_name.add("correlation")
            case ast.Subscript(_, ast.Constant(int(n)), ast.Load()) if n < len(order):
                by_place.add(order[n])
            case ast.Assign([ast.Tuple(targets)]) as statement if len(targets) == len(order):
                read = site.evidence.read_later([statement])
                for name, target in zip(order, targets, strict=True):
                    if isinstance(target, ast.Starred):
                        return ""
                    if not isinstance(target, ast.Name) or target.id in read:
                        by_place.add(name)
            case _:
                return ""
    if by_name and all(isinstance(site.source.parent(each), ast.Attribute) for each in uses):
        items = (f"{x}={fields.get(x) or fields['statistic']}," for x in sorted(by_name))
        return "{types}.SimpleNamespace(\n" + indent("\n".join(items)) + "\n)"
    items = (f"{x}," if name in by_place else f"None,  # {name}" for name, x in fields.items())
    return "" if by_name else "(\n" + indent("\n".join(items)) + "\n)"
