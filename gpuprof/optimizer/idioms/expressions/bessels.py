"""Bessel functions of order 0 and 1, for which SciPy has far quicker code under other names."""

import ast
import math
from collections.abc import Iterator

from .. import forms
from ..forms import Form
from ..helpers import Swap
from ..site import LEAST_SIZE, Site

RULE = "Bessel function"
REASON = "SciPy's code for this one order is much quicker than that for any order."

_FORMULAS = {
    "jv": "{special}.jN({x})",
    "yv": "{special}.yN({x})",
    "iv": "{special}.iN({x})",
    "kv": "{special}.kN({x})",
    "hankel1": "{special}.jN({x}) + 1j * {special}.yN({x})",
    "hankel2": "{special}.jN({x}) - 1j * {special}.yN({x})",
}
_FORMS = tuple(
    Form(
        f"scipy.special.{op}",
        f"order:{order} x:doubles",
        f"return {formula.replace('N', order)}",
        # The quick code loses digits far out, and has other results at the singular zero.
        f"{{x}}.size and {'0 <=' if op in ('jv', 'iv') else '1e-100 <'} {{x}}.min()\n"
        "and {x}.max() < 600",
        name=f"{op}_of_order_{order}",
        largest=math.inf,
        is_exact=False,
    )
    for op, formula in _FORMULAS.items()
    for order in "01"
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    if (result := site.array(node)) and result.size >= LEAST_SIZE / 10:
        yield from forms.swaps(site, node, _FORMS, REASON)
