"""Sums over samples from `scipy.integrate`, which is slow to import, and lookups in `interp1d`."""

import ast
import functools
import math
from collections.abc import Iterator

from .. import forms
from ..forms import Form
from ..helpers import Helper, Swap
from ..site import Site

RULE = "samples of a curve"
REASON = "The formula needs neither the library's checks nor its import."

_SIMPSON = '''\
def simpson_sum(y, steps):
    """Integrate along the last axis by parabolas. An odd last step uses the last three points."""
    end = len(steps) // 2 * 2
    a, b = steps[0:end:2], steps[1:end:2]
    middle = y[..., 1:end:2] * ((a + b) ** 2 / (a * b))
    parts = y[..., 0:end:2] * (2 - b / a) + middle + y[..., 2 : end + 1 : 2] * (2 - a / b)
    total = ((a + b) / 6 * parts).sum(axis=-1)
    if end < len(steps):
        a, b = steps[-2:]
        outer = (2 * b + 3 * a) * y[..., -1] - b * b / a * y[..., -3]
        total += b / 6 * (outer / (a + b) + (b + 3 * a) / a * y[..., -2])
    return total'''
_AREAS = "areas_ = steps_ * (lines_[..., 1:] + lines_[..., :-1]) / 2\n"
# Each has its ops, its own parameters, and the lines that follow from `lines_` and `steps_`.
_SUMS = (
    ("trapezoid trapz scipy.integrate.trapezoid", "", _AREAS + "return areas_.sum(axis=-1)"),
    (
        "scipy.integrate.cumulative_trapezoid",
        "",
        _AREAS + "return NP.moveaxis(areas_.cumsum(axis=-1), -1, {axis})",
    ),
    (
        "scipy.integrate.cumulative_trapezoid",
        "initial:0|0.0",
        _AREAS + "return NP.moveaxis(NP.insert(areas_.cumsum(axis=-1), 0, 0, -1), -1, {axis})",
    ),
    (
        "scipy.integrate.simpson",
        "",
        "if NP.min(steps_) > 1e-100:\n"
        "    return {simpson_sum}(lines_, NP.broadcast_to(1.0 * steps_, lines_.shape[-1] - 1))",
    ),
)
_form = functools.partial(Form, name="{op}_of", largest=math.inf, is_exact=False)
_FORMS = tuple(
    _form(
        ops,
        f"y:doubles {spacing} axis:int=-1 {parameters}",
        f"lines_ = NP.moveaxis({{y}}, {{axis}}, -1)\nsteps_ = {steps}\n{lines}",
        "-{y}.ndim <= {axis} < {y}.ndim and {y}.size and {y}.shape[{axis}] > 2" + test,
        shared=(_SIMPSON,) if "simpson" in ops else (),
    )
    for ops, parameters, lines in _SUMS
    for spacing, steps, test in (
        ("x:vector *", "{x}[1:] - {x}[:-1]", "\nand len({x}) == {y}.shape[{axis}]"),
        ("* dx:number=1.0", "{dx}", ""),
    )
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    yield from forms.swaps(site, node, _FORMS, REASON)
    match node:
        case ast.Call(function, [points], []) if seen := site.evidence.value(function):
            is_number = (value := site.value(points)) and value.type in ("float", "numpy.float64")
            if seen.type == "scipy.interpolate.interp1d" and is_number:
                yield from _looked_up(site, node, function, points)


def _looked_up(site: Site, node: ast.expr, function: ast.expr, point: ast.expr) -> Iterator[Swap]:
    helper = Helper(site, node)
    f, x = helper.take(function, "curve"), helper.take(point, "x")
    helper.require(
        f'type({f}).__name__ == "interp1d" and getattr({f}, "_kind", "") == "linear"',
        f"type({x}) in (float, NP.float64)",
        f"{f}.y.ndim == 1 and {f}.x.dtype == {f}.y.dtype == float",
        f"{f}.x[0] < {x} < {f}.x[-1]",
    )
    body = (
        f"if {f}.x[(after_ := {f}.x.searchsorted({x}))] > {x}:  # A point may be listed twice.\n"
        f"    x0_, x1_ = {f}.x[after_ - 1 : after_ + 1].tolist()\n"
        f"    y0_, y1_ = {f}.y[after_ - 1 : after_ + 1].tolist()\n"
        f"    if x0_ < {x} and abs(y_ := (y1_ - y0_) / (x1_ - x0_) * ({x} - x0_) + y0_) < 1e300:\n"
        "        return NP.array(y_)"
    )
    yield from helper.swap("interpolated", REASON, body)
