"""Histograms, searches among sorted edges, quantiles and distinct rows."""

import ast
import functools
import math
from collections.abc import Iterator

from ...sources import indent
from .. import forms
from ..forms import Form, unless_none
from ..helpers import Swap
from ..site import Site

RULE = "binning"
REASON = "The same places and counts take fewer comparisons this way."

# Rounding keeps the order of the scaled values, so a cell's edges surely bracket the answer.
PLACES = '''\
@{numba}.njit(cache=True)
def places_among(edges, values, is_right):
    """Return `searchsorted`, with a table of even cells that spares most of each search."""
    cells = min(16 * len(edges), len(values)) + 1
    first, scale = edges[0], cells / (edges[-1] - edges[0])
    before, result = NP.zeros(cells + 2, NP.int64), NP.empty(len(values), NP.int64)
    for edge in edges:
        before[int((edge - first) * scale) + 1] += 1
    for cell in range(cells + 1):
        before[cell + 1] += before[cell]
    for n in range(len(values)):
        value, cell = values[n], (values[n] - first) * scale
        low = high = 0 if cell < 0 else len(edges)
        if 0 <= cell < cells + 1:
            low, high = before[int(cell)], before[int(cell) + 1]
        while low < high:
            middle = (low + high) >> 1
            is_past = edges[middle] <= value if is_right else edges[middle] < value
            low, high = (middle + 1, high) if is_past else (low, middle)
        result[n] = low
    return result'''
_ARE_EDGES = '''\
def are_edges(edges):
    """Tell whether this is a plain row of doubles that rise over a moderate range."""
    if type(edges) is not NP.ndarray or edges.dtype != float or edges.ndim != 1 or len(edges) < 2:
        return False
    return (edges[1:] >= edges[:-1]).all() and 1e-200 < edges[-1] - edges[0] < 1e200'''
_COUNTED = '''\
def counts_in_bins(samples, bins, ranges, weights):
    """Return a histogram and its edges along each axis, or None for unusual arguments."""
    places, all_edges = None, []
    for x, edges, limits in zip(samples, bins, ranges):
        if type(edges) in (int, NP.int64) and edges > 0:
            low, high = (x.min(), x.max()) if limits is None else limits
            edges = NP.linspace(low, high, edges + 1) if abs(high - low) < 1e200 else None
        if not {are_edges}(edges) or not NP.diff(edges).all():
            return None
        closed = NP.append(edges[:-1], NP.nextafter(edges[-1], NP.inf))  # as the last bin is
        found = {places_among}(closed, x.ravel(), True)
        places = found if places is None else places * (len(edges) + 1) + found
        all_edges.append(edges)
    shape = [len(edges) + 1 for edges in all_edges]
    counts = NP.bincount(places, weights, NP.prod(shape)).reshape(shape)
    counts = counts[(slice(1, -1),) * len(shape)]
    return counts.astype(float if shape[1:] else counts.dtype), *all_edges'''
_QUANTILES = '''\
def quantiles_by_sorting(x, shares, axis=None):
    """Return `np.quantile`, or None unless the values are finite."""
    lines = NP.sort(x.ravel() if axis is None else NP.moveaxis(x, axis, -1))
    if not (abs(lines[..., [0, -1]]) < 1e300).all():
        return None
    places = (lines.shape[-1] - 1) * shares
    below = NP.floor(places).astype(int)
    a, b = lines[..., below], lines[..., NP.minimum(below + 1, lines.shape[-1] - 1)]
    t = places - below
    result = NP.where(t < 0.5, a + (b - a) * t, b - (b - a) * (1 - t))
    return NP.moveaxis(result, -1, 0).copy() if shares.ndim else result[()]'''
_NAN_QUANTILES = '''\
def quantiles_without_nans(x, shares, axis):
    """Return `np.nanquantile`, or None if a line has an infinity or nothing but NaNs."""
    lines = NP.sort(NP.moveaxis(x, axis, -1))  # That puts the NaNs last.
    lasts = NP.count_nonzero(lines == lines, axis=-1, keepdims=True) - 1
    if lasts.min() < 0 or (abs(lines) > 1e300).any():
        return None
    below = NP.floor(places := lasts * shares).astype(int)
    a, b = (NP.take_along_axis(lines, NP.minimum(below + n, lasts), -1) for n in (0, 1))
    t = places - below
    result = NP.where(t < 0.5, a + (b - a) * t, b - (b - a) * (1 - t))
    return NP.moveaxis(result, -1, 0).copy() if NP.ndim(shares) else result[..., 0]'''

_form = functools.partial(Form, smallest=500, largest=math.inf)
_HISTOGRAM = PLACES, _ARE_EDGES, _COUNTED
_WEIGHTED = "{weights}.shape == {x}.shape and NP.isfinite({weights}).all()"
_ARE_SHARES = "\nand {q}.ndim < 2 and 0 <= {q}.min() <= {q}.max() <= WHOLE"
_ROWS = (
    "low_ = {x}.min(axis=0)\n"
    "spans_ = [high - low + 1 for low, high in zip(low_.tolist(), {x}.max(axis=0).tolist())]\n"
    "if {math}.prod(spans_) < 2**62:\n"
    "    keys_ = NP.ravel_multi_index(({x} - low_).T, spans_)\n"
    "    keys_, counts_ = NP.unique(keys_, return_counts=True)\n"
    "    return NP.stack(NP.unravel_index(keys_, spans_), axis=1) + low_"
)
_FORMS = (
    _form(
        "searchsorted",
        "edges:vector x:doubles side:left|right='left'",
        'return {places_among}({edges}, {x}.ravel(), {side} == "right").reshape({x}.shape)',
        "{x}.ndim and {x}.size > len({edges}) / 2 and {are_edges}({edges})",
        smallest=4,
        shared=(PLACES, _ARE_EDGES),
    ),
    _form(
        "digitize",
        "x:doubles bins:vector right:bool=False",
        "return {places_among}({bins}, {x}.ravel(), not {right}).reshape({x}.shape)",
        "{x}.ndim and {are_edges}({bins})",
        shared=(PLACES, _ARE_EDGES),
    ),
    *(
        _form(
            "histogram",
            f"x:doubles bins=10 range:reals=None * {density} weights:vector=None",
            "found_ = {counts_in_bins}([{x}], [{bins}], [{range}], {weights})\n"
            f"if found_ is not None:\n    return {result}",
            "{x}.size\nand {range}.shape == (2,)\nand " + _WEIGHTED,
            shared=_HISTOGRAM,
            is_exact=False,
        )
        for density, result in (
            ("density:False=False", "found_"),
            ("density:True", "found_[0] / NP.diff(found_[1]) / found_[0].sum(), found_[1]"),
        )
    ),
    _form(
        "histogram2d",
        "x:vector y:vector bins=10 range:reals=[None,None] * weights:vector=None",
        "pair_ = {bins} if type({bins}) in (list, tuple) else [{bins}, {bins}]\n"
        "if len(pair_) == 2 and (pair_ is {bins} or NP.size({bins}) != 2):\n"
        + indent(unless_none("{counts_in_bins}([{x}, {y}], pair_, {range}, {weights})")),
        "len({x}) == len({y}) > 0\nand {range}.shape == (2, 2)\nand " + _WEIGHTED,
        shared=_HISTOGRAM,
    ),
    *(
        _form(
            op,
            "x:doubles q:numbers axis:int=None",
            unless_none(f"{{quantiles_by_sorting}}({{x}}, {{q}} / {whole}, {{axis}})"),
            "{x}.size\nand -{x}.ndim <= {axis} < {x}.ndim" + _ARE_SHARES.replace("WHOLE", whole),
            smallest=0,
            shared=(_QUANTILES,),
        )
        for op, whole in (("percentile", "100"), ("quantile", "1"))
    ),
    *(
        _form(
            op,
            f"x:doubles {parameter} axis:int",
            unless_none(f"{{quantiles_without_nans}}({{x}}, {shares}, {{axis}})"),
            "{x}.size and {x}.ndim > 1 and -{x}.ndim <= {axis} < {x}.ndim" + test,
            shared=(_NAN_QUANTILES,),
            is_exact=False,
        )
        for op, parameter, shares, test in (
            ("nanmedian", "", "0.5", ""),
            ("nanpercentile", "q:numbers", "{q} / 100", _ARE_SHARES.replace("WHOLE", "100")),
            ("nanquantile", "q:numbers", "{q}", _ARE_SHARES.replace("WHOLE", "1")),
        )
    ),
    _form(
        "unique",
        "x:array * return_inverse:True",
        "is_used_ = NP.bincount({x}) > 0\n"
        "return is_used_.nonzero()[0], (is_used_.cumsum() - 1)[{x}]",
        '{x}.dtype == "int64" and {x}.ndim == 1 and {x}.size\n'
        "and 0 <= {x}.min() <= {x}.max() < 4 * {x}.size",
        name="renumbered",
    ),
    *(
        _form(
            "unique",
            f"x:image * axis:0 {option}",
            _ROWS + counts,
            '{x}.dtype == "int64" and {x}.size and {x}.shape[1] < 32',
            name="distinct_rows",
        )
        for option, counts in (("", ""), ("return_counts:True", ", counts_"))
    ),
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    return forms.swaps(site, node, _FORMS, REASON)
