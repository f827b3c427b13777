"""A rule's proposal, and how proposals are written into a file."""

import ast
import collections
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from . import names
from .sources import Scope, Source, comments, first_line


@dataclass(frozen=True, kw_only=True, eq=False)
class Rewrite:
    """New code for some consecutive statements of one block.

    The new code may `return`, `break` and `continue` as the old does. It must assign the variables
    in `Evidence.read_later`, and none that the old code leaves alone, other than fresh ones.

    Attributes:
        rule: a few words that name the kind of change, such as "compiled loop".
        reason: one sentence of at most 80 characters. It becomes a comment above the new code,
            unless the code or a definition holds it already.
        statements: what is replaced. A change to the whole process replaces nothing.
        imports: statements such as "import numba", from `Source.module`.
        definitions: top-level code, which goes before the function or class that is changed, or
            else after the imports. Until it is called, it may use none of the module's names but
            its imports.
        changes_precision: whether the answer changes on purpose, so that the user must ask for it.
        expected_saving_s: what the process saves apart from the statements, as in its start-up.
            No trial can time that.
        most_speed_up: a limit for code that keeps its results, since a trial repeats one call.
        compile_s_per_node: about how long Numba takes for each node of the code's syntax tree.
        last_edit: gives the file's final content, once all the chosen rewrites are written in it.
    """

    rule: str
    reason: str
    source: Source
    statements: Sequence[ast.stmt]
    code: str = ""
    imports: tuple[str, ...] = ()
    definitions: tuple[str, ...] = ()
    changes_precision: bool = False
    expected_saving_s: float = 0.0
    most_speed_up: float = math.inf
    compile_s_per_node: float = 0.001
    last_edit: Callable[[Source], bytes] | None = None

    @property
    def lines(self) -> range:
        if not self.statements:
            return range(0)
        return range(first_line(self.statements[0]), (self.statements[-1].end_lineno or 0) + 1)

    @property
    def is_compiled(self) -> bool:
        return any("njit" in each for each in self.definitions)

    @property
    def compile_s(self) -> float:
        trees = (ast.parse(each) for each in self.definitions if "njit" in each)
        return self.compile_s_per_node * sum(1 for tree in trees for _ in ast.walk(tree))

    @property
    def new_definitions(self) -> list[str]:
        """The imports and definitions, without those that an earlier round has put in place."""
        texts, top = [*self.imports, *self.definitions], _top_statement(self)
        return [text for text in texts if not _is_defined(self.source, text, top)]

    def clashes_with(self, other: "Rewrite") -> bool:
        """Whether the two replace the same lines, or give one name two meanings."""
        if self.source is not other.source:
            return False
        mine, theirs = self._meanings(), other._meanings()
        is_name_shared = any(mine[name] != theirs[name] for name in mine.keys() & theirs.keys())
        return is_name_shared or not set(self.lines).isdisjoint(other.lines)

    def _meanings(self) -> dict[str, str]:
        texts = [*self.imports, *self.definitions]
        meanings = {name: text for text in texts for name in names.written(ast.parse(text).body)}
        fresh = names.written(ast.parse(self.code).body) - names.written(self.statements)
        if self.statements and self.source.scope(self.statements[0]) is not self.source.tree:
            scope = self.source.scope(self.statements[0])
            return meanings | {f"{id(scope)} {name}": self.code for name in fresh}
        return meanings | dict.fromkeys(fresh, self.code)


def rewritten(source: Source, rewrites: Iterable[Rewrite]) -> bytes:
    """Return a file's content with rewrites that do not clash. All other lines keep their bytes."""
    lines = [[line] for line in source.lines] + [[]]
    imports: dict[int, list[str]] = collections.defaultdict(list)  # by the line that they precede
    definitions: dict[int, list[str]] = collections.defaultdict(list)
    placed: set[str] = set()
    rewrites = sorted(rewrites, key=lambda each: each.lines.start)
    for rewrite in rewrites:
        top = _top_statement(rewrite)
        after_imports = _end_of_imports(source, top)
        # Definitions in the middle of a script's steps would make those hard to follow.
        is_in_a_definition = rewrite.statements and isinstance(top, Scope)
        before = start_of_comments(source, top) if is_in_a_definition else after_imports
        for text in *rewrite.imports, *rewrite.definitions:
            if text not in placed and not _is_defined(source, text, top):
                placed.add(text)
                is_import = text in rewrite.imports
                (imports[after_imports] if is_import else definitions[before]).append(text)
        if rewrite.statements:
            for number in rewrite.lines:
                lines[number - 1] = []
            margin = source.margin(rewrite.statements[0])
            lines[rewrite.lines[0] - 1] = source.indented(_with_comments(rewrite), margin)
    for index in imports.keys() | definitions.keys():
        lines[index] = _inserted(source, index, imports[index], definitions[index]) + lines[index]
    content = "".join(line for each in lines for line in each).encode(source.encoding)
    for edit in filter(None, (each.last_edit for each in rewrites)):
        content = edit(Source(source.path, content))
    return content


def _with_comments(rewrite: Rewrite) -> str:
    """Return the new code under its reason, and under the user's comments that it has lost."""
    new = "\n".join([rewrite.code, *rewrite.definitions])
    lost = [each for each in comments(rewrite.source.code(rewrite.statements)) if each not in new]
    above = rewrite.source.lines[max(rewrite.lines.start - 2, 0)]  # An earlier round may say it.
    reason = [] if rewrite.reason in new + above else [f"# {rewrite.reason}"]
    return "\n".join([*lost, *reason, rewrite.code])


def _inserted(source: Source, index: int, imports: list[str], definitions: list[str]) -> list[str]:
    """Return the lines to put before a line, with two blank ones around each definition."""
    blank = source.line_end
    new = [line for each in imports for line in source.indented(each)]
    for each in definitions:
        previous = [*source.lines[:index], *new][-2:]
        blanks = len(previous) - len("".join("x" if x.strip() else " " for x in previous).rstrip())
        new += [blank] * (2 - blanks if previous else 0) + source.indented(each)
    if definitions:
        following = "".join(
            "x" if line.strip() else " " for line in source.lines[index : index + 2]
        )
        new += [blank] * (2 - (len(following) - len(following.lstrip())))
    return new


def _top_statement(rewrite: Rewrite) -> ast.stmt:
    """Return the top-level statement that holds the change, or else the first that is no import."""
    body = rewrite.source.tree.body
    if not rewrite.statements:
        return next((each for each in body if not _is_preamble(each)), body[-1])
    around = {rewrite.statements[0], *rewrite.source.ancestors(rewrite.statements[0])}
    return next(each for each in body if each in around)


def _is_preamble(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or isinstance(statement, ast.Import | ast.ImportFrom)


def _end_of_imports(source: Source, top: ast.stmt) -> int:
    """Return the line after the last import before `top`.

    A new import goes no earlier, since the program may set variables that NumPy reads as it loads.
    """
    earlier = source.tree.body[: source.tree.body.index(top)]
    ends = [each.end_lineno or 0 for each in earlier if _is_preamble(each)]
    imports = [
        each.end_lineno or 0
        for each in earlier
        if isinstance(each, ast.Import | ast.ImportFrom) or _sets_the_environment(each)
    ]
    start = start_of_comments(source, top)
    return min((imports[-1:] or ends[:1] or [start])[0], start)


def _sets_the_environment(statement: ast.stmt) -> bool:
    is_simple = isinstance(statement, ast.Assign | ast.Expr)
    return is_simple and ast.unparse(statement).startswith(("os.environ", "environ"))


def start_of_comments(source: Source, top: ast.stmt) -> int:
    """Return the index of the first line of the comments that stand directly above a statement."""
    body, index = source.tree.body, first_line(top) - 1
    if not (position := body.index(top)):
        return index  # The comments that open a file may name its encoding or its interpreter.
    while index > (body[position - 1].end_lineno or 0) and source.lines[index - 1].startswith("#"):
        index -= 1
    return index


def _is_defined(source: Source, text: str, top: ast.stmt) -> bool:
    """Whether the same code stands before `top` already, as an earlier round may have left it."""
    earlier = {ast.dump(each) for each in source.tree.body[: source.tree.body.index(top)]}
    return all(ast.dump(each) in earlier for each in ast.parse(text).body)
