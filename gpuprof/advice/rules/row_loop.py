"""Rewrites as one call a loop whose steps each take one row, and do not depend on each other.

Such a loop is a snippet of its own, whose tree works on all rows at once. So every other rule is
tried on that tree as well: the plain whole-array form is often slower than the loop.
"""

import ast
import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...model import Apply, Loop, Operand
from ...model.advice import Edit
from ...ops.elementwise import REDUCTIONS
from .. import expression
from ..expression import FLOATS, Leaf, Term
from ..reading import Reader, is_pure, leaf
from ..snippets import Rewrite, Snippet, mentions
from ..sources import SourceFile

_MOST_STATEMENTS = 6
_INDEX = "_index"


@dataclass(frozen=True, kw_only=True)
class LoopSnippet(Snippet):
    step: Term  # what one step computes
    target: str  # the new statement's left side and operator, such as "out[:n] ="
    output: Leaf | None  # the array that is filled; None if the steps are added up

    @property
    def leaves(self) -> list[Leaf]:
        return self.step.leaves() + ([self.output] if self.output else [])

    @property
    def introduction(self) -> str:
        return "One call can do all steps of this loop. "

    def original(self) -> list[str]:
        names = self.names
        lines, value = expression.steps(self.step, names, self.source.numpy)
        rows = names[next(node for node in self.step.walk() if node.op == "row").args[0]]
        result = names[self.output] if self.output else "_total"
        lines.append(f"{result}[{_INDEX}] = {value}" if self.output else f"_total += {value}")
        loop = [f"for {_INDEX} in range({rows}.shape[0]):", *(f"    {line}" for line in lines)]
        return ["_total = 0.0", *loop, f"return {result}"]

    def rewritten(self, tree: Term) -> list[str]:
        value = expression.text(tree, self.names, self.source.numpy)
        if not self.output:
            return [f"return 0.0 + {value}"]
        return [f"{self.names[self.output]}[:] = {value}", f"return {self.names[self.output]}"]

    def edits(self, tree: Term) -> tuple[Edit, ...]:
        return (self.source.edit(self.syntax, f"{self.target} {self.code(tree)}"),)


def rewrites(snippet: Snippet) -> Iterator[Rewrite]:
    if isinstance(snippet, LoopSnippet):
        yield Rewrite("loop", "", snippet.tree)


def snippets(source: SourceFile, loops: Sequence[Loop]) -> Iterator[LoopSnippet]:
    by_line = {loop.line: loop for loop in loops if loop.file == source.file}
    for syntax in source.nodes:
        loop = by_line.get(syntax.lineno) if isinstance(syntax, ast.For) else None
        if (
            loop
            and isinstance(syntax, ast.For)
            and (snippet := _StepReader(source, syntax).snippet(loop))
        ):
            yield snippet


class _StepReader(Reader):
    def __init__(self, source: SourceFile, loop: ast.For) -> None:
        super().__init__(source)
        self._loop = loop
        self._index: str | None = None
        self._count = ""  # the number of steps, in the program's terms
        self._whole = ""  # an array that has exactly one row for each step

    def snippet(self, loop: Loop) -> LoopSnippet | None:
        *assignments, last = self._loop.body
        if self._loop.orelse or len(assignments) >= _MOST_STATEMENTS or not self._read_header():
            return None
        if not all(map(self._assign, assignments)) or not (result := self._result(last)):
            return None
        step, written, output = result
        rows = {node.args[0].shape[0] for node in step.walk() if node.op == "row"}
        applies = tuple(self.applies.values())
        if len(rows) != 1 or not loop.steps or loop.steps % min(rows):
            return None
        is_all_seen = {part.id for part in loop.parts} == set(self.applies)
        if not is_all_seen or any(x.shapes_vary or x.calls != loop.steps for x in applies):
            return None
        tree = _over_all_rows(step)
        if not self._is_self_contained(step, written) or (output and output.shape != tree.shape):
            return None
        return LoopSnippet(
            self.source,
            self._loop,
            tree if output else _added_up(tree),
            applies,
            time_s=loop.outside_s + sum(part.time_s for part in loop.parts),
            calls=loop.steps // min(rows),
            step=step,
            target=f"{written}[:{self._count}] =" if output else f"{written} +=",
            output=output,
        )

    def _assign(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Assign([ast.Name(name)], value) if name not in (self._index, *self.variables):
                self.variables[name] = dataclasses.replace(self.read(value), variable=name)
                return True
        return False

    def _result(self, statement: ast.stmt) -> tuple[Term, str, Leaf | None] | None:
        """Return what a step computes, the name that receives it, and that name's array if any."""
        match statement:
            case ast.Assign([ast.Subscript(array, ast.Name(self._index)) as stored], value):
                step, output = self.read(value), leaf(array)
                reads = list(self.applies.values())
                store = self.recorded(stored, "setitem")
                if not store or not store.inputs or not output.is_cheap:
                    return None
                if self._origins([store]) & self._origins(reads):
                    return None  # a step may read what an earlier one wrote
                made = store.inputs[0]
                return step, output.source, _bound(output, made)
            case ast.AugAssign(ast.Name(name), ast.Add(), value):
                step = self.read(value)
                return (step, name, None) if not step.shape and step.dtype in FLOATS else None
        return None

    def _origins(self, users: list[Apply]) -> set[int]:
        """Return the ids of the Applies outside the step that wrote the inputs of `users`."""
        found: set[int] = set()
        waiting = [id_ for user in users for id_ in user.producers]
        while waiting:
            id_ = waiting.pop()
            apply = self.source.applies.get(id_)
            is_of_this_step = id_ in self.applies and self.applies[id_].op != "setitem"
            if id_ not in found and not is_of_this_step:
                found.add(id_)
                if apply and (apply.storage in ("view", "in place") or apply.op == "setitem"):
                    waiting += apply.producers
        return found

    def _read_header(self) -> bool:
        match self._loop.target, self._loop.iter:
            case ast.Name(index), ast.Call(ast.Name("range"), [count], []) if is_pure(count):
                self._index, self._count = index, ast.unparse(count)
                match count:
                    case ast.Call(ast.Name("len"), [array]) | ast.Subscript(
                        ast.Attribute(array, "shape"), ast.Constant(0)
                    ):
                        self._whole = ast.unparse(array)
                return True
            case (
                ast.Tuple([ast.Name(index), ast.Name(row)]),
                ast.Call(ast.Name("enumerate"), [array], []),
            ):
                self._index = index
                return self._iterate(row, array)
            case ast.Name(row), array:
                return self._iterate(row, array)
        return False

    def _iterate(self, row: str, array: ast.expr) -> bool:
        """Read `for row in array`. Python versions give the fetch of a row different positions."""
        self._whole = ast.unparse(array)
        self._count = f"len({self._whole})"
        found = self.source.applies_at(self._loop) or self.source.applies_at(self._loop.iter)
        at = self._loop if self.source.applies_at(self._loop) else self._loop.iter
        if len(found) == 1 and (node := self._row(array, at)):
            self.variables[row] = dataclasses.replace(node, variable=row)
        return row in self.variables

    def _row(self, array: ast.expr, at: ast.expr | ast.stmt) -> Term | None:
        apply = self.recorded(at, "getitem")
        if not apply or len(apply.inputs) != 1 or not apply.inputs[0].shape:
            return None
        whole, rows = apply.inputs[0], leaf(array)
        text = rows.source if rows.source == self._whole else f"{rows.source}[:{self._count}]"
        matrix = dataclasses.replace(_bound(rows, whole), source=text)
        node = Term("row", f"{{0}}[{_INDEX}]", (matrix,), whole.dtype, whole.shape[1:])
        return node if rows.is_cheap else None

    def understand(self, syntax: ast.expr, is_root: bool) -> Term | None:
        match syntax:
            case ast.Subscript(array, ast.Name(self._index)):
                return self._row(array, syntax)
            case ast.BinOp(left, ast.MatMult(), right):
                return self._dot(syntax, "matmul", left, right)
            case ast.Call(_, [left, right], []) if self.numpy_function(syntax) == "dot":
                return self._dot(syntax, "dot", left, right)
        return super().understand(syntax, is_root=True)

    def _dot(self, syntax: ast.expr, op: str, left: ast.expr, right: ast.expr) -> Term | None:
        apply = self.recorded(syntax, op)
        args = apply and self.bind([self.read(left), self.read(right)], apply)
        if not args or len(args[0].shape) != 1 or args[0].shape != args[1].shape:
            return None
        dtype, form = args[0].dtype, f"{{np}}.{op}({{0}}, {{1}})"
        return Term("dot", form, args, dtype) if dtype == args[1].dtype in FLOATS else None

    def on_scalars(self, op: str, form: str, args: list[Term]) -> Term | None:
        """Arithmetic on single elements is not recorded, so its dtype is known only for floats."""
        dtypes = {arg.dtype for arg in args if arg.dtype}
        if any(arg.shape for arg in args) or not any(map(_has_rows, args)):
            return None
        is_arithmetic = op in ("add", "subtract", "multiply", "divide", "power", "negative")
        is_arithmetic |= op in ("sqrt", "exp", "log", "sin", "cos", "tanh", "absolute")
        if not is_arithmetic or len(dtypes) != 1 or not dtypes <= set(FLOATS):
            return None
        return Term(op, form, tuple(args), min(dtypes))

    def _is_self_contained(self, step: Term, written: str) -> bool:
        """Return whether only the rows vary between steps, and nothing else reads its variables."""
        own = {*self.variables, self._index or ""}
        if written in own or any(not each.args for each in self.variables.values()):
            return False
        if {node.variable for node in step.walk()} - {""} != set(self.variables):
            return False
        for each in step.leaves():
            if (
                not each.is_pure
                or mentions(each, own | {written})
                or written in each.source.split("[")
            ):
                return False
        scope, inside = self.source.scope(self._loop), set(ast.walk(self._loop))
        return not any(
            isinstance(node, ast.Name)
            and node.id in own
            and not isinstance(node.ctx, ast.Store)
            and not self._is_bound_elsewhere(node)
            for node in ast.walk(scope)
            if node not in inside
        )

    def _is_bound_elsewhere(self, name: ast.Name) -> bool:
        """Return whether the name is another loop's variable, or another function's parameter."""
        for outer in self.source.ancestors(name):
            if outer in self.source.ancestors(self._loop):
                break
            generators = getattr(outer, "generators", ())
            is_read_first = generators and name in ast.walk(generators[0].iter)
            binders: list[ast.AST] = [] if is_read_first else [each.target for each in generators]
            if isinstance(outer, ast.For) and name not in ast.walk(outer.iter):
                binders.append(outer.target)
            elif isinstance(outer, ast.FunctionDef):
                binders.append(outer)
            for node in (node for binder in binders for node in ast.walk(binder)):
                is_stored = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
                if name.id == (node.id if isinstance(node, ast.Name) and is_stored else None):
                    return True
                if isinstance(node, ast.arg) and node.arg == name.id:
                    return True
        return False


def _bound(unbound: Leaf, array: Operand) -> Leaf:
    return dataclasses.replace(unbound, dtype=array.dtype, shape=array.shape, strides=array.strides)


def _has_rows(node: Term) -> bool:
    return any(each.op == "row" for each in node.walk())


def _over_all_rows(node: Term) -> Term:
    """Return the tree with a first axis over the rows, wherever it depends on them."""
    if not _has_rows(node):
        return node
    if node.op == "row":
        return node.args[0]
    if node.op == "dot":
        product = Term("multiply", "{0} * {1}", node.args, node.dtype, node.args[0].shape)
        return _over_all_rows(expression.reduction("sum", product, (0,)))
    if node.op in REDUCTIONS:
        axes = tuple(axis + 1 for axis in node.axes)
        return expression.reduction(node.op, _over_all_rows(node.args[0]), axes, node.keepdims)
    args, rows = [], 0
    for arg in node.args:
        whole = _over_all_rows(arg)
        if _has_rows(arg):
            rows, missing = whole.shape[0], len(node.shape) - len(arg.shape)
            if missing:
                shape = rows, *(1,) * missing, *arg.shape
                whole = Term("view", f"{{0}}[:{', None' * missing}]", (whole,), arg.dtype, shape)
        args.append(whole)
    return dataclasses.replace(node, args=tuple(args), shape=(rows, *node.shape))


def _added_up(rows: Term) -> Term:
    values = rows.args[0] if rows.op == "sum" else rows
    return expression.reduction("sum", values, tuple(range(len(values.shape))))
