"""Orders that need no second sort, or no merge sort."""

import ast
from collections.abc import Iterator

from ..helpers import Helper, Swap
from ..site import LEAST_SIZE, Site

RULE = "order"
REASON = "The same order takes less sorting this way."

_OF_INTEGERS = """\
low_, bits_ = int({x}.min()), len({x}).bit_length()
if int({x}.max()) - low_ < 2 ** (62 - bits_):
    keys_ = ({x} - low_) << bits_ | NP.arange(len({x}))  # Each place breaks its own ties.
    keys_.sort()
    return keys_ & (2**bits_ - 1)"""
_OF_FLOATS = """\
order_ = {x}.argsort()
values_ = {x}[order_]
if (values_[1:] > values_[:-1]).all():  # Without ties, every sort is stable.
    return order_"""
_INVERSE = """\
lines_, ranks_ = {order}.swapaxes({axis}, -1), NP.full({order}.shape, -1)
if 0 <= lines_.min() <= lines_.max() < lines_.shape[-1]:
    NP.put_along_axis(ranks_.swapaxes({axis}, -1), lines_, NP.arange(lines_.shape[-1]), -1)
    if ranks_.min() >= 0:  # Each line held every place once.
        return ranks_"""


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    if not (result := site.array(node, ["int64"])) or result.size < LEAST_SIZE:
        return
    helper = Helper(site, node)
    if call := site.read(node, "argsort", "a * kind"):
        value = site.array(call["a"], ["int64", "float64"])
        if value and value.ndim == 1 and site.constant(call["kind"]) in ("stable", "mergesort"):
            helper.require(f"{(x := helper.array(call['a'], 'x'))}.size")
            body = _OF_INTEGERS if value.dtype == "int64" else _OF_FLOATS
            yield from helper.swap("stable_order", REASON, body.format(x=x), is_exact=True)
    elif (call := site.read(node, "argsort", "a axis?")) and _is_order(site, call["a"]):
        order = helper.array(call["a"], "order")
        axis = helper.integer(call["axis"], "axis") if "axis" in call.arguments else "-1"
        helper.require(f"{order}.size", f"-{order}.ndim <= {axis} < {order}.ndim")
        body = _INVERSE.format(order=order, axis=axis)
        yield from helper.swap("inverse_order", REASON, body, is_exact=True)


def _is_order(site: Site, node: ast.expr) -> bool:
    is_sorting = site.spellings.parts(site.through(node))[0] == "argsort"
    return is_sorting and bool(site.array(node, ["int64"]))
