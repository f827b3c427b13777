"""Many large arrays stacked along the last axis, for each of which NumPy passes over the result."""

import ast
import math
from collections.abc import Iterator

from .. import forms
from ..forms import Form, unless_none
from ..helpers import Swap
from ..site import Site

RULE = "stack in blocks"
REASON = "A block at a time, the result is written once and stays in the cache."

_LEAST_SIZE, _LEAST_COUNT = 200_000, 6
_STACKED = '''\
def stacked_last(arrays, ndim):
    """Stack arrays of this rank along a new last axis, or return None unless they are alike."""
    for a in arrays:
        if type(a) is not NP.ndarray or not a.flags.c_contiguous or ndim not in (None, a.ndim):
            return None
        is_alike = (a.dtype, a.shape) == (arrays[0].dtype, arrays[0].shape)
        if not (is_alike and a.dtype.kind in "biufc" and a.dtype.isnative):
            return None
    flat = [a.ravel() for a in arrays]
    result = NP.empty((len(flat[0]), len(flat)), flat[0].dtype)
    for start in range(0, len(result), 1000):
        result[start : start + 1000] = NP.array([a[start : start + 1000] for a in flat]).T
    return result.reshape(*arrays[0].shape, len(flat))'''
_FORMS = tuple(
    Form(
        op,
        f"arrays:list {axis}",
        unless_none(f"{{stacked_last}}({{arrays}}, {ndim})"),
        "{arrays}",
        name="{op}_in_blocks",
        smallest=_LEAST_COUNT,
        largest=math.inf,
        shared=(_STACKED,),
    )
    for op, axis, ndim in (
        ("stack", "axis:-1", None),
        ("stack", "axis:1|2|3", "{axis}"),
        ("dstack", "", 2),
        ("column_stack", "", 1),
    )
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    if (result := site.array(node, None)) and result.size >= _LEAST_SIZE:
        yield from forms.swaps(site, node, _FORMS, REASON)
