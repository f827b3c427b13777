"""Distances between all pairs of points, without the array of all their differences."""

import ast
import dataclasses
import math
from collections.abc import Iterator

from .. import forms
from ..helpers import Helper, Swap
from ..reductions import LONGEST_IN_ORDER, Reduction, reduction, squared
from ..site import FLOATS, LEAST_SIZE, Site

RULE = "pairwise distances"
REASON = "These distances need no array of all the pairs' differences."

_BY_PRODUCT = '''\
def squared_distances(a, b):
    """Return the squared distance from each row of a to each row of b, by a matrix product."""
    a, b = a.astype("float64", copy=False), b.astype("float64", copy=False)
    a_squared = NP.einsum("ij,ij->i", a, a)[:, None]
    result = a @ (-2 * b).T
    result += a_squared
    result += NP.einsum("ij,ij->i", b, b)
    # That formula cancels for points that are close together, so those are done directly.
    i, j = NP.divmod(NP.flatnonzero(~(result > 1e-3 * a_squared)), len(b))
    result[i, j] = NP.square(a[i] - b[j]).sum(axis=1)
    return result'''
_CDIST = forms.Form(
    "scipy.spatial.distance.cdist",
    "a:matrix b:matrix metric:euclidean|sqeuclidean='euclidean'",
    "squares_ = {squared_distances}({a}, {b})\n"
    'return squares_ if {metric} == "sqeuclidean" else NP.sqrt(squares_, out=squares_)',
    "{a}.shape[1] == {b}.shape[1] and {a}.size and {b}.size\n"
    "and abs({a}).max() < 1e100 > abs({b}).max()",
    name="pairwise_distances",
    largest=math.inf,
    shared=(_BY_PRODUCT,),
    is_exact=False,
)
_PDIST = dataclasses.replace(
    _CDIST,
    ops="scipy.spatial.distance.pdist",
    signature="a:matrix metric:euclidean|sqeuclidean='euclidean'",
    body="squares_ = {squared_distances}({a}, {a})[~NP.tri(len({a}), dtype=bool)]\n"
    + _CDIST.body.partition("\n")[2],
    test="{a}.size and len({a}) < 5000 and abs({a}).max() < 1e100",
)
_SQUAREFORM = forms.Form(
    "scipy.spatial.distance.squareform",
    "x:vector",
    "count_ = {math}.isqrt(2 * len({x})) + 1\n"
    "if count_ * (count_ - 1) == 2 * len({x}):\n"
    "    result_, is_above_ = NP.zeros((count_, count_)), ~NP.tri(count_, dtype=bool)\n"
    "    result_[is_above_] = result_.T[is_above_] = {x}\n"
    "    return result_",
    name="square_matrix",
    largest=math.inf,
)


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    yield from forms.swaps(site, node, [_CDIST, _PDIST, _SQUAREFORM], REASON)
    found = reduction(site, node, ("sum", "mean", "norm"))
    if not found or found.value.dtype not in FLOATS or found.value.size < LEAST_SIZE:
        return
    if found.value.ndim < 2 or found.axes != (found.value.ndim - 1,):
        return
    bases, term = [found.operand], "({}) ** 2"
    if found.name != "norm" and not (bases := squared(site, found.operand)):
        call = site.read(found.operand, "abs", "x")
        bases, term = [call["x"]] if call else [], "NP.abs({})"
    call = site.read(bases[0], "subtract", "a b") if bases else None
    if not call:
        return
    operands = call["a"], call["b"]
    values = [site.array(each, [found.value.dtype]) for each in operands]
    if not all(each and each.shape[-1] == found.value.shape[-1] for each in values):
        return
    shapes = [(1, 1, *each.shape)[-3:] for each in values if each]
    if found.value.shape[-1] <= LONGEST_IN_ORDER:
        yield from _by_coordinates(site, node, found, operands, term)
    if found.value.ndim == 3 and found.value.shape[-1] > 2 and term == "({}) ** 2":
        for order in 1, -1:
            rows, columns = shapes[::order]
            if rows[1] == 1 == columns[0] and rows[0] > 1 < columns[1]:
                yield from _by_product(site, node, found, operands[::order])


def _by_coordinates(
    site: Site, node: ast.expr, found: Reduction, operands: tuple[ast.expr, ...], term: str
) -> Iterator[Swap]:
    helper = Helper(site, node)
    a, b = helper.array(operands[0], "a"), helper.array(operands[1], "b")
    found.fix_options(helper)
    helper.require(f"0 < {a}.shape[-1] == {b}.shape[-1] <= {LONGEST_IN_ORDER}")
    body = (
        f"total_ = {term.format(f'{a}[..., 0] - {b}[..., 0]')}\n"
        f"for k_ in range(1, {a}.shape[-1]):\n"
        f"    total_ += {term.format(f'{a}[..., k_] - {b}[..., k_]')}\n"
        f"return {found.finished('total_', f'{a}.shape[-1]')}"
    )
    yield from helper.swap("distances_by_coordinate", REASON, body, is_exact=True)


def _by_product(
    site: Site, node: ast.expr, found: Reduction, operands: tuple[ast.expr, ...]
) -> Iterator[Swap]:
    helper = Helper(site, node)
    a, b = helper.array(operands[0], "a"), helper.array(operands[1], "b")
    found.fix_options(helper)
    helper.require(f"{a}.shape[1] == 1", f"0 < {a}.shape[-1] == {b}.shape[-1]")
    columns = b
    if (value := site.array(operands[1])) and value.ndim == 3:
        helper.require(f"len({b}) == 1")
        columns = f"{b}[0]"
    total = f"{helper.shared('squared_distances', _BY_PRODUCT)}({a}[:, 0], {columns})"
    if found.value.dtype != "float64":
        total += f".astype({a}.dtype)"
    body = "return " + found.finished(total, f"{a}.shape[-1]")
    yield from helper.swap("pairwise_distances", REASON, body)
