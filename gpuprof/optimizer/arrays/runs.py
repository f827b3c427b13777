"""Reads a run of statements, and sorts its parts into before, inside and after the kernel."""

import ast
import contextlib
import itertools
from collections.abc import Iterator, Sequence

from .. import names
from ..sources import Source
from .given import Given, Thing
from .indices import Unsupported
from .inlining import InliningReader
from .program import DTYPES, Array, Program, Variant
from .surroundings import Surroundings
from .variables import Variables

_UNMOVABLE = ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await, ast.Lambda
_LAST_PARTS = {ast.If: "test", **dict.fromkeys([ast.Return, ast.Assign, ast.AugAssign], "value")}
_LAST_PARTS |= {ast.Expr: "value", ast.AnnAssign: "value"}
_IN_ORDER = ast.Call, ast.BinOp, ast.UnaryOp, ast.Tuple, ast.List, ast.Attribute, ast.keyword


class Run(InliningReader):
    """Consecutive statements, as far as they have been read.

    Attributes:
        early: what goes before the kernel, since it cannot be compiled: whole statements, and
            expressions with the new variables that hold them.
        last: a statement that comes after the kernel, and uses the `results` that it gives.
        views: how the caller can spell each view of its own arrays that a variable holds.
        viewing: the statements that make those views.
    """

    def __init__(self, around: Surroundings, first: ast.stmt, variant: Variant) -> None:
        self.source: Source = around.evidence.source(first)
        numpy, self.imports = around.module("numpy", first)
        program = Program(variant, numpy, lambda node: around.is_fixed(node, first))
        super().__init__(program, Variables(around, first))
        self.statements: list[ast.stmt] = []
        self.early: dict[ast.stmt | ast.expr, str] = {}
        self.last: ast.stmt | None = None
        self.results: dict[ast.expr, Array | tuple[Thing, ...]] = {}
        self.views: dict[Array, str] = {}
        self.viewing: set[ast.stmt] = set()

    def add(self, statement: ast.stmt) -> bool:
        """Take the next statement, if it can be part of the kernel or go before it."""
        with contextlib.suppress(Unsupported), self._attempt():
            work, may_go_first = self.program.work, self._may_go_first(statement)
            self.statement(statement)
            value = getattr(statement, "value", None)
            made = [self.variables.assigned.get(each) for each in names.written([statement])]
            parts = [x for each in made for x in (each if isinstance(each, tuple) else [each])]
            is_scalar = all(isinstance(each, Given) and each.is_number for each in made)
            is_scalar |= any(x.type == "slice" for y in parts for x in getattr(y, "seen", ()))
            is_idle = work == self.program.work and may_go_first
            if is_idle and (is_scalar or value in self.early):
                raise Unsupported  # It reads best as the user wrote it.
            if is_idle and isinstance(statement, ast.Assign):
                self._note_views(statement)
            self.statements.append(statement)
            return True
        if not self.statements or not self._may_go_first(statement):
            return False
        self.early[statement] = ""
        self.statements.append(statement)
        return True

    def end_with(self, statement: ast.stmt) -> bool:
        """Take the array expressions that come first in a statement that stays as Python."""
        root = getattr(statement, _LAST_PARTS.get(type(statement), ""), None)
        if not root or any(isinstance(each, _UNMOVABLE) for each in ast.walk(root)):
            return False
        self.root = None
        if self.around.only_reads(getattr(statement, "target", ast.Pass())):
            self._take_parts(root)
        if self.results:
            self.last = statement
            self.statements.append(statement)
        return bool(self.results)

    def value(self, node: ast.expr) -> Thing:
        if self.nesting or not isinstance(node, ast.Call | ast.BinOp | ast.Subscript):
            return super().value(node)
        with contextlib.suppress(Unsupported), self._attempt():
            return super().value(node)
        seen = self.evidence.values(node)
        is_usable = all(each.dtype in DTYPES or each.is_number for each in seen)
        if not seen or not is_usable or not self._is_movable(node):
            raise Unsupported
        self.early[node] = name = self.fresh(_name_for(node))
        return Given(ast.Name(name), seen, name, is_named=True)

    def fresh(self, wanted: str, taken: Sequence[str] = ()) -> str:
        others = self.around.temporaries[self.source.scope(self.variables.first)]
        taken = [*taken, *self.early.values(), *others]
        wishes = itertools.chain([wanted], (f"{wanted}{number}" for number in itertools.count(2)))
        return next(name for name in map(self.source.fresh, wishes) if name not in taken)

    def _note_views(self, statement: ast.Assign) -> None:
        target, value = statement.targets[0], statement.value
        if any(isinstance(each, ast.Call) or each in self.early for each in ast.walk(value)):
            return  # To spell such a view would be to run some code twice.
        texts = {target: self.source.text(value)}
        if isinstance(target, ast.Tuple):
            rows = [f"{texts[target]}[{number}]" for number in range(len(target.elts))]
            parts = map(self.source.text, value.elts) if isinstance(value, ast.Tuple) else rows
            texts = dict(zip(target.elts, parts, strict=True))
        for name, text in texts.items():
            thing = self.variables.assigned.get(ast.unparse(name))
            if isinstance(thing, Array) and thing.is_view:
                self.views[thing] = text
                self.viewing.add(statement)

    @contextlib.contextmanager
    def _attempt(self) -> Iterator[None]:
        saved = self.program.copy(), self.variables.copy(), dict(self.early)
        try:
            yield
        except Unsupported:
            # The readers that are further up the stack hold these very objects.
            vars(self.program).update(vars(saved[0]))
            vars(self.variables).update(vars(saved[1]))
            self.early = saved[2]
            raise

    def _take_parts(self, node: ast.AST) -> bool:
        """Return whether what Python evaluates after the node may go into the kernel too."""
        if isinstance(node, ast.expr):
            with contextlib.suppress(Unsupported), self._attempt():
                work, early = self.program.work, len(self.early)
                thing = self.value(node)
                if isinstance(node, ast.Tuple | ast.List) or node in self.early:
                    raise Unsupported
                is_idle = self.program.work == work and len(self.early) == early
                if isinstance(thing, tuple):
                    if is_idle or not self.around.sequence_type(node):
                        raise Unsupported
                    self.results[node] = tuple(
                        self.variables.held(self.program, x, "") for x in thing
                    )
                    return True
                if is_idle:
                    return True
                if not isinstance(thing, Array) or thing.mask:
                    raise Unsupported
                if thing.is_transposed and not thing.is_fortran:
                    raise Unsupported
                held = self.variables.held(self.program, thing, "" if thing.buffer else "result")
                assert isinstance(held, Array)
                self.results[node] = held
                return True
        is_simple_test = isinstance(node, ast.Compare) and len(node.ops) == 1
        if not isinstance(node, _IN_ORDER) and not is_simple_test:
            return False
        parts = [x for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr | ast.keyword)]
        if not all(map(self._take_parts, parts)):
            return False
        if isinstance(node, ast.Attribute):
            return self.around.is_plain_attribute(node.attr)
        self.nesting += isinstance(node, ast.Call)  # A draw must not pass one that stays behind.
        return not isinstance(node, ast.Call) or self.around.is_harmless_call(node)

    def _may_go_first(self, statement: ast.stmt) -> bool:
        if not isinstance(statement, ast.Assign) or not self.source.has_own_lines([statement]):
            return False
        parts = list(names.walk(statement.targets))
        if not all(isinstance(each, ast.Name | ast.Tuple | ast.Store) for each in parts):
            return False
        touched = self.variables.used | self.variables.assigned.keys()
        return touched.isdisjoint(names.written([statement])) and self._is_movable(statement.value)

    def _is_movable(self, node: ast.expr) -> bool:
        """Whether an expression would give and do the same before all that has been read."""
        variables, nodes = self.variables, list(ast.walk(node))
        if any(isinstance(each, _UNMOVABLE) for each in nodes):
            return False
        if not names.read([node]).isdisjoint(variables.assigned):
            return False
        reads_objects = any(isinstance(each, ast.Attribute | ast.Subscript) for each in nodes)
        seen = [
            x for each in nodes if isinstance(each, ast.expr) for x in self.evidence.values(each)
        ]
        is_scalar = all(each.is_number or each.name for each in seen)
        if (variables.places and reads_objects) or (self.program.changed_inputs and not is_scalar):
            return False
        try:
            self.check_may_raise()
        except Unsupported:
            return False
        if self.around.only_reads(node):
            return True
        # The user's own code may change anything, so nothing may have been read before it.
        if self.program.work or self.program.steps or variables.assigned:
            return False
        statement = next(x for x in self.source.ancestors(node) if isinstance(x, ast.stmt))
        earlier = [
            each
            for each in ast.walk(statement)
            if isinstance(each, ast.Name | ast.Attribute | ast.Subscript)
            and (each.end_lineno or 0, each.end_col_offset or 0) <= (node.lineno, node.col_offset)
            and (isinstance(each.ctx, ast.Load) or isinstance(statement, ast.AugAssign))
        ]
        own = self.around.local_names(self.source.scope(statement))
        inner = list(names.walk(self.evidence.callees([statement])))
        shared = {
            x for each in inner if isinstance(each, ast.Global | ast.Nonlocal) for x in each.names
        }
        shared |= {
            x.attr for x in inner if isinstance(x, ast.Attribute) and type(x.ctx) is ast.Store
        }
        return all(
            not isinstance(each, ast.Subscript)
            and getattr(each, "id", getattr(each, "attr", "")) not in shared - own
            for each in earlier
        )


def _name_for(node: ast.expr) -> str:
    if isinstance(node, ast.BinOp):
        return "product" if isinstance(node.op, ast.MatMult | ast.Mult) else "term"
    inner = node.func if isinstance(node, ast.Call) else getattr(node, "value", node)
    word = str(getattr(inner, "id", getattr(inner, "attr", "chosen"))).strip("_")
    if word in ("dot", "matmul"):
        return "product"
    return f"{word}_values" if isinstance(node, ast.Call) else f"{word}_part"
