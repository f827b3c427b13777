"""Decompositions of which the program uses only a part, and well-posed least squares."""

import ast
from collections.abc import Iterator

from ..helpers import Helper, Swap
from ..site import DOUBLES, Site

RULE = "decomposition"
REASON = "What is used of this decomposition can be had with less work."

# The normal equations square the condition number, so this limit keeps eleven digits.
_GRAM = """\
gram_ = {a}.T @ {a}
spectrum_ = NP.linalg.eigvalsh(gram_)
if 1e-100 < spectrum_[-1] < 1e4 * spectrum_[0] < 1e100:
    return {result}"""


def swaps(site: Site, node: ast.expr) -> Iterator[Swap]:
    yield from _least_squares(site, node)
    match node, site.statement:
        case ast.Subscript(inner, ast.Constant(int(index))), _:
            yield from _parts(site, node, inner, {index}, is_unpacked=False)
        case _, ast.Assign([ast.Tuple(targets)], value) if value is node:
            read = site.evidence.read_later([site.statement])
            used = {n for n, x in enumerate(targets) if not isinstance(x, ast.Name) or x.id in read}
            if not any(isinstance(each, ast.Starred) for each in targets):
                yield from _parts(site, node, node, used, is_unpacked=True)


def _parts(
    site: Site, node: ast.expr, inner: ast.expr, used: set[int], is_unpacked: bool
) -> Iterator[Swap]:
    eigh = site.read(inner, ("linalg.eigh", "scipy.linalg.eigh"), "a")
    call = eigh or site.read(inner, ("linalg.svd", "scipy.linalg.svd"), "a full_matrices?")
    if not call or not (value := site.array(call["a"], DOUBLES)) or value.ndim != 2:
        return
    helper = Helper(site, node)
    a = helper.array(call["a"], "a")
    helper.require(f"{a}.size > 0", f"NP.isfinite({a}).all()")
    if eigh and used == {0}:
        helper.require(f"{a}.shape == {a}.T.shape")
        result = f"NP.linalg.eigvalsh({a})" + (", None" if is_unpacked else "")
    elif not eigh and used == {1}:
        result = f"NP.linalg.svd({a}, compute_uv=False)"
        result = f"None, {result}, None" if is_unpacked else result
    elif call.name == "linalg.svd" and is_unpacked and not call.get("full_matrices"):
        # The factor for the longer side is a large square, unless that option is turned off.
        is_tall = value.shape[0] > value.shape[1]
        if (0 if is_tall else 2) in used:
            return
        helper.require(f"{a}.shape[0] {'>=' if is_tall else '<='} {a}.shape[1]")
        result = f"NP.linalg.svd({a}, full_matrices=False)"
    else:
        return
    yield from helper.swap("used_factors", REASON, f"return {result}")


def _least_squares(site: Site, node: ast.expr) -> Iterator[Swap]:
    call = site.read(node, "linalg.pinv", "a")
    if isinstance(node, ast.Subscript) and ast.unparse(node.slice) == "0":
        call = site.read(node.value, "linalg.lstsq", "a b rcond?")
    value = call and site.array(call["a"], ["float64"])
    if not call or not value or value.ndim != 2 or value.shape[0] < 2 * value.shape[1]:
        return
    if call.get("rcond") or (call.get("b") and not site.array(call["b"], ["float64"])):
        return
    helper = Helper(site, node)
    a = helper.array(call["a"], "a")
    helper.require(f"{a}.size > 0", f"abs({a}).max() < 1e50")
    result = f"NP.linalg.inv(gram_) @ {a}.T"
    if call.get("b"):
        b = helper.array(call["b"], "b")
        helper.require(f"len({b}) == len({a})", f"{b}.ndim <= 2", f"NP.isfinite({b}).all()")
        result = f"NP.linalg.solve(gram_, {a}.T @ {b})"
    yield from helper.swap("by_normal_equations", REASON, _GRAM.format(a=a, result=result))
