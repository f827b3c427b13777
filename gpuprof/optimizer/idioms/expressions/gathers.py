"""Indexing by an array, where `take`, `compress` or a view of windows copies the same elements."""

import ast
from collections.abc import Iterator

from ..helpers import Helper, Swap
from ..site import LEAST_SIZE, Site
from ..spelling import index_items, is_whole_slice

RULE = "gather"
REASON = "This copies the same elements with less work for each than indexing does."


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    if not isinstance(node, ast.Subscript) or not (data := site.array(node.value, None)):
        return
    index, *rest = index_items(node)
    seen = site.array(index, ("int64", "int32", "bool"))
    if not seen or seen.size < LEAST_SIZE or not all(map(is_whole_slice, rest)):
        return
    if seen.dtype == "int64" and seen.ndim == 2 and data.ndim == 1:
        yield from _windows(site, node, index)
    helper = Helper(site, node)
    x = helper.array(node.value, "x")
    helper.require(f"{x}.flags.c_contiguous", f"{x}.size > 0")
    if seen.dtype != "bool":
        if data.ndim > 1 or seen.dtype == "int32":
            body = f"return {x}.take({helper.array(index, 'rows')}, axis=0)"
            yield from helper.swap("rows_of", REASON, body, is_exact=True)
        return
    mask = helper.array(index, "mask")
    helper.require(f"{mask}.shape == {x}.shape[:{seen.ndim}]")
    if seen.ndim > 1:
        x, mask = f"{x}.reshape(-1, *{x}.shape[{seen.ndim}:])", f"{mask}.ravel()"
    yield from helper.swap("selected", REASON, f"return {x}.compress({mask}, axis=0)", True)


def _windows(site: Site, node: ast.Subscript, index: ast.expr) -> Iterator[Swap]:
    """Take `x[starts[:, None] + np.arange(width)]`, as signals are cut into frames."""
    call = site.read(index, "add", "x y")
    for column, row in [(call["x"], call["y"]), (call["y"], call["x"])] if call else []:
        first, second = site.array(column, ["int64"]), site.array(row, ["int64"])
        if first and second and first.shape[1:] == (1,) and second.size == second.shape[-1]:
            helper = Helper(site, node)
            x = helper.array(node.value, "x")
            starts, offsets = helper.array(column, "starts"), helper.array(row, "offsets")
            helper.require(
                f"{starts}.shape[1] == 1",
                f"0 < {offsets}.size == {offsets}.shape[-1] <= len({x})",
                f"({offsets} == NP.arange({offsets}.size)).all()",
                f"{starts}.min(initial=0) >= 0",
            )
            view = f"NP.lib.stride_tricks.sliding_window_view({x}, {offsets}.size)"
            yield from helper.swap("frames_of", REASON, f"return {view}[{starts}[:, 0]]", True)
