"""NumPy's functions on one number or a few, where the Python code around the work costs most."""

import ast
import math
from collections.abc import Iterator

from .. import forms
from ..forms import Form
from ..helpers import Swap
from ..site import Site

RULE = "small call"
REASON = "On so few numbers, the library's checks cost more than the work."

_IS_REAL = '{x}.size and {x}.dtype.kind in "biuf"'
# For these dtypes, a mean or a variance is summed in double precision.
_IS_SUMMED_AS_DOUBLE = '{x}.size and {x}.dtype.char in "dl?"'
# Read without its sign, a negative number is a very large one.
_ARE_LABELS = '{x}.dtype == "int64" and {x}.size and {x}.view("uint64").max() < 1000'
_VARIANCE = (
    "deviations_ = {x} - NP.add.reduce({x}, None, float) / {x}.size\n"
    "variance_ = NP.add.reduce(deviations_ * deviations_, None) / {x}.size\n"
)
_TOLERANCES = "rtol:float=1e-05 atol:float=1e-08"
_FORMS = (
    # Between 0.0 and -0.0, `argmax` need not choose as `max` does.
    Form("max min", "x:values", "return {x}.flat[{x}.arg{op}()] or {x}.{op}()", _IS_REAL),
    *(
        Form(
            op,
            "x:mask",
            f"return NP.int_(NP.count_nonzero({{x}})){more}",
            "{x}.size",
            name="{op}_of_mask",
            largest=math.inf,
        )
        for op, more in (("sum", ""), ("mean", " / {x}.size"))
    ),
    Form("any", "x:values", "return NP.bool_(NP.count_nonzero({x}))", _IS_REAL),
    Form("all", "x:values", "return NP.bool_(NP.count_nonzero({x}) == {x}.size)", _IS_REAL),
    Form(
        "mean",
        "x:values",
        "return NP.add.reduce({x}, None, float) / {x}.size",
        _IS_SUMMED_AS_DOUBLE,
    ),
    Form(
        "mean",
        "x:values axis:int * keepdims=False",
        "return NP.add.reduce({x}, {axis}, float, keepdims={keepdims}) / {x}.shape[{axis}]",
        _IS_SUMMED_AS_DOUBLE + " and {x}.ndim",
    ),
    Form("var", "x:values", _VARIANCE + "return variance_", _IS_SUMMED_AS_DOUBLE),
    Form("std", "x:values", _VARIANCE + "return NP.sqrt(variance_)", _IS_SUMMED_AS_DOUBLE),
    Form(
        "sum prod max min any all argmax argmin",
        "x:values axis=None * keepdims=False",
        "return {x}.{op}({others})",
        for_methods=False,
    ),
    Form("cumsum argsort", "x:values axis=None", "return {x}.{op}({others})", for_methods=False),
    Form(
        "clip",
        "x:array a_min a_max * out=None",
        "return {x}.clip({a_min}, {a_max}, {out})",
        for_methods=False,
    ),
    Form(
        "linalg.norm",
        "x:doubles * axis:int keepdims=False",
        "return NP.sqrt(NP.add.reduce({x} * {x}, {others}))",
        "{x}.ndim",
    ),
    Form(
        "zeros_like",
        "x:array",
        "return NP.zeros({x}.shape, {x}.dtype)",
        _IS_REAL + " and {x}.flags.c_contiguous",
    ),
    Form("diff", "x:doubles", "return {x}[..., 1:] - {x}[..., :-1]", "{x}.ndim"),
    Form(
        "allclose",
        f"a:doubles b:doubles {_TOLERANCES}",
        "return (abs({a} - {b}) <= {atol} + {rtol} * abs({b})).all().item()",
        "{atol} >= 0 <= {rtol} and NP.isfinite({b}).all()",
    ),
    Form(
        "cross",
        "a:vector b:vector",
        "(ax_, ay_, az_), (bx_, by_, bz_) = {a}.tolist(), {b}.tolist()\n"
        "return NP.array([ay_ * bz_ - az_ * by_, az_ * bx_ - ax_ * bz_, ax_ * by_ - ay_ * bx_])",
        "len({a}) == len({b}) == 3",
        name="cross_product",
    ),
    Form(
        "unique",
        "x:array",
        "return NP.bincount({x}.ravel()).nonzero()[0]",
        _ARE_LABELS,
        largest=math.inf,
    ),
    Form(
        "unique",
        "x:array * return_counts:True",
        "counts_ = NP.bincount({x}.ravel())\n"
        "values_ = counts_.nonzero()[0]\n"
        "return values_, counts_[values_]",
        _ARE_LABELS,
        name="quick_counts",
        largest=math.inf,
    ),
    Form(
        "roll",
        "x:array shift:int",
        "cut_ = len({x}) - {shift} % len({x})\nreturn NP.concatenate(({x}[cut_:], {x}[:cut_]))",
        _IS_REAL + " and {x}.ndim == 1 and {x}.dtype.isnative",
    ),
    Form(
        "polyfit",
        "x:reals y:vector deg:1",
        "x_mean_, y_mean_ = NP.add.reduce({x}, None, float) / len({y}), {y}.sum() / len({y})\n"
        "dx_ = {x} - x_mean_\n"
        "spread_ = dx_.dot(dx_)\n"
        "if 1e-100 + 1e-6 * len({y}) * x_mean_**2 < spread_ < 1e100 > abs(y_mean_):\n"
        "    slope_ = dx_.dot({y} - y_mean_) / spread_\n"
        "    return NP.array([slope_, y_mean_ - slope_ * x_mean_])",
        "{x}.shape == {y}.shape",
        name="fitted_line",
        largest=math.inf,
        is_exact=False,
    ),
    Form(
        "linspace",
        "start:number stop:number num:int",
        "result_ = NP.arange(float({num})) * (({stop} - {start}) / ({num} - 1)) + {start}\n"
        "result_[-1] = {stop}\n"
        "return result_",
        "{num} > 1 and abs({start}) < 2**52 > abs({stop}) and abs({stop} - {start}) > 1e-200",
    ),
    *(
        Form(
            "cov",
            signature,
            f"rows_ = {rows}\n"
            "rows_ = rows_ - NP.add.reduce(rows_, 1, keepdims=True) / rows_.shape[1]\n"
            "return rows_.dot(rows_.T) * (1 / (rows_.shape[1] - 1))",
            test,
            is_exact=False,
        )
        for signature, rows, test in (
            ("x:vector y:vector", "NP.array([{x}, {y}])", "len({x}) == len({y}) > 1"),
            ("x:matrix", "{x}", "len({x}) > 1 < {x}.shape[1]"),
            ("x:matrix * rowvar:False", "{x}.T", "len({x}) > 1 < {x}.shape[1]"),
        )
    ),
    Form("argwhere", "x:array", "return {x}.nonzero()[0][:, None]", "{x}.ndim == 1"),
    Form(
        "average",
        "x:vector * weights:vector",
        "if total_ := {weights}.sum():\n    return ({x} * {weights}).sum() / total_",
        "{x}.shape == {weights}.shape",
    ),
    Form(
        "nan_to_num",
        "x:doubles",
        'return {x}.copy("K")',
        "{x}.ndim and NP.isfinite({x}).all()",
        largest=math.inf,
    ),
    Form(
        "kron",
        "a:array b:array",
        "blocks_ = {a}[:, None, :, None] * {b}[:, None, :]\n"
        "return blocks_.reshape(len({a}) * len({b}), {a}.shape[1] * {b}.shape[1])",
        "{a}.ndim == {b}.ndim == 2",
    ),
    Form(
        "pad",
        "x:array width:int mode:constant='constant'",
        "result_ = NP.zeros([n + 2 * {width} for n in {x}.shape], {x}.dtype)\n"
        "result_[(slice({width}, -{width}),) * {x}.ndim] = {x}\n"
        "return result_",
        _IS_REAL + "\nand {x}.ndim and {x}.flags.c_contiguous and {width} > 0",
    ),
    # The rest take single numbers, of which a ufunc with two inputs would first make arrays.
    Form(
        "clip",
        "x:float low:number high:number",
        "return NP.float64({low} if {x} < {low} else {high} if {x} > {high} else {x})",
        "-(2**53) < {low} <= {high} < 2**53",
        name="clipped",
    ),
    Form(
        "clip",
        "x:int low:int high:int",
        "return NP.int64({low} if {x} < {low} else {high} if {x} > {high} else {x})",
        "-(2**53) < {low} <= {high} < 2**53 and abs({x}) < 2**53",
        name="clipped",
    ),
    *(
        Form(
            op,
            signature,
            f"return NP.float64({{x}} if {{x}} {sign} {{y}} else {{y}})",
            "0 < abs({x} - {y}) < 2**53",
        )
        for op, sign in (("maximum", ">"), ("minimum", "<"))
        for signature in ("x:float y:number", "x:number y:float")
    ),
    Form("power", "x:float y:number", "return NP.float64({x}) ** {y}", "{x} > 0", is_exact=False),
    Form(
        "round around",
        "x:float decimals:int=0",
        "return NP.rint({x} * 10.0**{decimals}) / 10.0**{decimals}",
        "0 <= {decimals} < 16 and abs({x}) < 1e15",
    ),
    Form(
        "isclose",
        f"a:float b:number {_TOLERANCES}",
        "return NP.bool_(abs({a} - {b}) <= {atol} + {rtol} * abs({b}))",
        "{atol} >= 0 <= {rtol} and abs({b}) < 2**53",
    ),
    Form(
        "copy.deepcopy",
        "x:list",
        "plain_, kinds_ = {{int, float, bool, str, NP.float64, NP.int64}}, set(map(type, {x}))\n"
        "if kinds_ == {{list}} and len(set(map(id, {x}))) == len({x}):\n"
        "    if {{type(item) for row in {x} for item in row}} <= plain_:\n"
        "        return [row.copy() for row in {x}]\n"
        "if kinds_ <= plain_:\n"
        "    return {x}.copy()",
        largest=math.inf,
    ),
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    return forms.swaps(site, node, _FORMS, REASON)
