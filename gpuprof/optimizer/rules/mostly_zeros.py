"""A matrix of mostly zeros that is stored in full, and that a loop applies again and again."""

import ast
import contextlib
import dataclasses
import importlib.util
from collections.abc import Iterator

from .. import names
from ..evidence import Evidence
from ..idioms import settled
from ..idioms.helpers import Helper, Swap, has_builtins
from ..idioms.lanes.terms import RefusedError, refuse_unless
from ..idioms.loop_writes import written_through
from ..idioms.proposals import HelperNames, is_in_added_code
from ..idioms.site import DOUBLES, Site
from ..rewrites import Rewrite
from ..traps import traps_float_errors

_REASON = "The loop leaves this matrix as it is, so its zeros are found only once."
_LEAST_ROWS, _LEAST_ZEROS, _LEAST_RUNS = 150, 0.9, 20
_SPARSE_COPY = '''\
def sparse_copy(matrix, *changing):
    """Return a matrix of mostly zeros as a sparse one, unless it is part of what will change."""
    if type(matrix) is not NP.ndarray or matrix.dtype not in (float, complex) or matrix.ndim != 2:
        return None
    for v in changing:
        is_array = type(v) is NP.ndarray and v.dtype != object
        if NP.may_share_memory(v, matrix) if is_array else not NP.isscalar(v):
            return None
    if NP.count_nonzero(matrix) < matrix.size / 8 and NP.isfinite(matrix).all():
        return {sparse}.csr_array(matrix)
    return None'''
_FACTORS = '''\
def factors_of(matrix):
    """Return the LU factors of a sparse matrix, or None if it is singular or nearly so."""
    if matrix is not None and matrix.shape[0] == matrix.shape[1]:
        with {contextlib}.suppress(RuntimeError):
            factors = {linalg}.splu(matrix.tocsc())
            pivots = abs(factors.U.diagonal())
            return factors if pivots.min() > 1e-10 * pivots.max() else None
    return None'''


def rewrites(evidence: Evidence) -> Iterator[Rewrite]:
    if traps_float_errors(evidence) or not importlib.util.find_spec("scipy"):
        return
    helper_names, taken = HelperNames(), set[ast.AST]()
    for loop in evidence.hot_statements():
        if isinstance(loop, ast.For | ast.While) and loop not in taken:
            with contextlib.suppress(RefusedError):
                yield _Loop(Site(evidence, loop), helper_names).rewrite()
                taken.update(ast.walk(loop))


def _or_none(node: ast.expr) -> str:
    """Spell a matrix for the lines before the loop. It may be missing if the loop skips its use."""
    if isinstance(node, ast.Attribute):
        return f'getattr({_or_none(node.value)}, "{node.attr}", None)'
    return ast.unparse(node)


class _Loop:
    def __init__(self, site: Site, helper_names: HelperNames) -> None:
        self._site, self._helper_names = site, helper_names
        self._before: dict[str, str] = {}  # the variables that are set in front of the loop
        self._replacing: dict[ast.expr, str] = {}
        self._imports: list[str] = []
        self._definitions: list[str] = []

    def rewrite(self) -> Rewrite:
        site, loop = self._site, self._site.statement
        refuse_unless(not isinstance(site.source.scope(loop), ast.ClassDef))
        self._changing = sorted(written_through(site.evidence, [loop]))
        refuse_unless(all(settled.can_be_read(site.source, loop, x) for x in self._changing))
        for statement in (each for each in ast.walk(loop) if isinstance(each, ast.stmt)):
            inner = Site(site.evidence, statement)
            inner.definitions = {}
            if site.evidence.runs(statement) >= _LEAST_RUNS * site.evidence.runs(loop):
                # Inner expressions come first, since the outer ones' new text holds theirs.
                for node in reversed(list(names.walk(inner.expressions))):
                    if isinstance(node, ast.BinOp | ast.Call):
                        self._swap_in(inner, node)
        lines = [f"{name} = {text}" for name, text in self._before.items()]
        refuse_unless(self._replacing and has_builtins(site, [*self._definitions, *lines]))
        refuse_unless(not is_in_added_code(site, [_REASON]))
        return Rewrite(
            rule="mostly zeros",
            reason=_REASON,
            source=site.source,
            statements=[loop],
            code="\n".join([*lines, site.source.code([loop], self._outermost())]),
            imports=tuple(dict.fromkeys(self._imports)),
            definitions=tuple(dict.fromkeys(self._definitions)),
        )

    def _swap_in(self, site: Site, node: ast.expr) -> None:
        call = site.read(node, ("matmul", "dot", "linalg.solve", "scipy.linalg.solve"), "a b")
        if not call:
            return
        is_solve = call.name.endswith("solve")
        is_on_the_left = is_solve or self._is_fixed(call["a"])
        matrix, other = (call[each] for each in ("ab" if is_on_the_left else "ba"))
        seen = site.array(other, DOUBLES)
        if not self._is_fixed(matrix) or not seen or seen.ndim > 2:
            return
        helper = Helper(site, node)
        a, x = helper.take(matrix, "matrix"), helper.array(other, "x")
        helper.require(
            "prepared is not None",
            f"{x}.shape[{0 if is_on_the_left else -1}] == {a}.shape[{int(is_on_the_left)}]",
        )
        spare, spelt = ast.unparse(matrix).replace(".", "_"), _or_none(matrix)
        copy = helper.shared(
            "sparse_copy", _SPARSE_COPY.format(sparse=helper.module("scipy.sparse"))
        )
        prepared = f"{copy}({', '.join([spelt, *self._changing])})"
        result = f"prepared @ {x}" if is_on_the_left else f"{x} @ prepared"
        if is_solve:
            modules = {"linalg": helper.module("scipy.sparse.linalg")}
            text = _FACTORS.format(contextlib=helper.module("contextlib"), **modules)
            prepared, result = (
                f"{helper.shared('factors_of', text)}({prepared})",
                f"prepared.solve({x})",
            )
            helper.require(f"NP.can_cast({x}.dtype, {a}.dtype)", f"{x}.size > 0")
        helper.require(f"NP.isfinite({x}).all()")
        body = f"return NP.ascontiguousarray({result})"
        for swap in helper.swap("sparse_solve" if is_solve else "sparse_product", _REASON, body):
            variable = site.source.fresh(f"{spare}_{'factors' if is_solve else 'sparse'}")
            self._before[variable] = prepared
            self._call(site, swap, variable)

    def _call(self, site: Site, swap: Swap, variable: str) -> None:
        definition = swap.definition.replace("def HELPER(", "def HELPER(prepared, ")
        name = self._helper_names.name(site, dataclasses.replace(swap, definition=definition))
        operands = (site.source.text(each, self._outermost()) for each in swap.operands)
        self._replacing[swap.node] = f"{name}({', '.join([variable, *operands])})"
        self._imports += swap.imports
        self._definitions += [*swap.shared_definitions, definition.replace("HELPER", name, 1)]

    def _outermost(self) -> dict[ast.expr, str]:
        ancestors, every = self._site.source.ancestors, self._replacing
        return {x: text for x, text in every.items() if every.keys().isdisjoint(ancestors(x))}

    def _is_fixed(self, node: ast.expr) -> bool:
        """Whether an operand is a large matrix of mostly zeros that the loop does not rebind."""
        site, seen = self._site, self._site.array(node, DOUBLES)
        while isinstance(node, ast.Attribute) and (
            node.attr == "T" or ast.unparse(node.value) == "self"
        ):
            node = node.value
        return (
            bool(seen and seen.ndim == 2 and min(seen.shape) >= _LEAST_ROWS)
            and bool(seen and seen.zeros >= _LEAST_ZEROS)
            and isinstance(node, ast.Name)
            and node.id not in {*names.written([site.statement]), *self._changing}
            and settled.can_be_read(site.source, site.statement, node.id)
        )
