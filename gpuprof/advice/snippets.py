"""Finds the snippets of a program: the expressions that a rewrite could replace."""

import ast
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

from ..model import Apply
from ..model.advice import Edit
from . import expression
from .expression import Leaf, Term
from .reading import Reader, is_pure
from .sources import SourceFile

_MOST_ASSIGNMENTS = 3  # that one snippet may absorb
_NEED_NO_BRACKETS = ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Return | ast.Call | ast.keyword
_NOT_RUN_IN_PLACE = ast.Lambda | ast.IfExp | ast.BoolOp | ast.GeneratorExp | ast.DictComp


@dataclass(frozen=True)
class Snippet:
    """A piece of the program's text that can be replaced as a whole, and the time that it took."""

    source: SourceFile
    syntax: ast.expr | ast.stmt
    tree: Term  # what it computes
    applies: tuple[Apply, ...]
    time_s: float
    calls: int
    absorbed: tuple[ast.stmt, ...] = ()  # assignments that only it reads, which a rewrite deletes
    reuses_a_leaf: bool = False  # NumPy wrote a result over a temporary array that is a leaf.

    @property
    def shapes_vary(self) -> bool:
        return any(apply.shapes_vary for apply in self.applies)

    @property
    def span(self) -> tuple[tuple[str, int, int], tuple[str, int, int]]:
        first, last, file = (*self.absorbed, self.syntax)[0], self.syntax, self.source.file
        end = file, last.end_lineno or 0, last.end_col_offset or 0
        return (file, first.lineno, first.col_offset), end

    @property
    def leaves(self) -> list[Leaf]:
        return self.tree.leaves()

    @property
    def names(self) -> dict[Term, str]:
        return expression.parameters(self.leaves, self.source.numpy)

    @property
    def introduction(self) -> str:
        """What the advice says before any rule's own words."""
        return ""

    def helper_name(self, prefix: str) -> str:
        """Return a function name that neither the file nor another snippet uses."""
        _, (_, line, column) = self.span
        return expression.fresh(f"{prefix}_{line}_{column}", self.source.names)

    def original(self) -> list[str]:
        """Return the body of a function that takes `names` and does what the program does now."""
        lines, result = expression.steps(self.tree, self.names, self.source.numpy)
        return [*lines, f"return {result}"]

    def rewritten(self, tree: Term) -> list[str]:
        return [f"return {expression.text(tree, self.names, self.source.numpy)}"]

    def edits(self, tree: Term) -> tuple[Edit, ...]:
        code = self.code(tree)
        is_one_term = isinstance(ast.parse(code, mode="eval").body, ast.Call)
        if not is_one_term and not isinstance(self.source.parent(self.syntax), _NEED_NO_BRACKETS):
            code = f"({code})"
        deletions = (self.source.edit(each, "") for each in self.absorbed)
        return *deletions, self.source.edit(self.syntax, code)

    def code(self, tree: Term) -> str:
        """Return a tree as text, with the program's own text for its leaves."""
        return expression.text(tree, {x: x.source for x in tree.leaves()}, self.source.numpy)


@dataclass(frozen=True)
class Rewrite:
    kind: str
    text: str
    tree: Term
    definitions: tuple[str, ...] = ()
    is_compiled: bool = False  # It makes the program pay for Numba's start-up.
    is_narrower: bool = False  # Its result has less precision.


def expressions(source: SourceFile) -> Iterator[Snippet]:
    """Yield each outermost expression, alone and then with the preceding assignments it reads."""
    understood: set[ast.AST] = set()
    for syntax in source.nodes:
        if not isinstance(syntax, ast.expr) or syntax in understood:
            continue
        if not source.applies_at(syntax):
            continue
        if any(isinstance(each, ast.JoinedStr) for each in source.ancestors(syntax)):
            continue  # before Python 3.12, new quotes could end the string
        absorbed: list[ast.Assign] = []
        while snippet := _read(source, syntax, absorbed, understood):
            yield snippet
            assignment = _movable_assignment(source, syntax, absorbed)
            if not assignment or len(absorbed) == _MOST_ASSIGNMENTS:
                break
            absorbed.insert(0, assignment)


def _read(
    source: SourceFile, syntax: ast.expr, absorbed: list[ast.Assign], understood: set[ast.AST]
) -> Snippet | None:
    reader = Reader(source)
    for assignment in absorbed:
        value = reader.read(assignment.value, is_root=False)
        if not value.args:
            return None
        name = ast.unparse(assignment.targets[0])
        reader.variables[name] = dataclasses.replace(value, variable=name)
    tree = reader.read(syntax)
    applies = tuple(reader.applies.values())
    if not tree.args or len({apply.calls for apply in applies}) != 1:
        return None
    if not absorbed:
        understood |= reader.understood
    elif not all(x.is_pure and not mentions(x, set(reader.variables)) for x in tree.leaves()):
        return None
    time_s = sum(apply.time_s for apply in applies)
    return Snippet(
        source, syntax, tree, applies, time_s, applies[0].calls, (*absorbed,), reader.reuses_a_leaf
    )


def mentions(leaf: Leaf, names: set[str]) -> bool:
    nodes = ast.walk(ast.parse(f"({leaf.source})", mode="eval"))
    return any(isinstance(node, ast.Name) and node.id in names for node in nodes)


def _movable_assignment(
    source: SourceFile, syntax: ast.expr, absorbed: list[ast.Assign]
) -> ast.Assign | None:
    """Return the assignment just before, if it can move into the expression unnoticed."""
    scope = source.scope(syntax)
    statement = next(each for each in source.ancestors(syntax) if isinstance(each, ast.stmt))
    if not isinstance(scope, ast.FunctionDef) or not _runs_first(statement, syntax):
        return None  # Outside a function, other code could read the variable.
    following = absorbed[0] if absorbed else statement
    block = getattr(source.parent(following), "body", [])
    index = block.index(following) if following in block else 0
    match block[index - 1] if index else None:
        case ast.Assign([ast.Name(name) as target]) as assignment:
            has_its_own_lines = (assignment.end_lineno or 0) < following.lineno and (
                assignment.col_offset == following.col_offset
            )
            inside = {node for each in (*absorbed, syntax) for node in ast.walk(each)}
            uses = {node for node in ast.walk(scope) if _may_read(node, name)} - {target}
            return assignment if has_its_own_lines and uses and uses <= inside else None
    return None


def _may_read(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.Global | ast.Nonlocal):
        return name in node.names
    return isinstance(node, ast.Name) and node.id in (name, "locals", "eval")


def _runs_first(statement: ast.stmt, syntax: ast.expr) -> bool:
    """Return whether the statement always evaluates the expression once, before any side effect."""
    if not isinstance(statement, ast.Assign | ast.AugAssign | ast.Return | ast.Expr):
        return False
    start = syntax.lineno, syntax.col_offset
    return not any(
        isinstance(node, _NOT_RUN_IN_PLACE | ast.ListComp | ast.SetComp)
        or (
            isinstance(node, ast.expr)
            and (node.end_lineno or 0, node.end_col_offset or 0) <= start
            and not is_pure(node)
        )
        for node in ast.walk(statement)
    )
