"""One of the user's files: its syntax tree, and its text as rules read and write it.

Rules see code with no margin, with four spaces for each level and with "\\n" line ends, whatever
the file uses. `Source.indented` turns such code back into the file's own style.
"""

import ast
import builtins
import collections
import functools
import io
import itertools
import keyword
import re
import tokenize
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

LEVEL = "    "
Scope = ast.Module | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_USUAL_ALIASES = {"numpy": "np"}
_QUICK_NUMBA = "gpuprof.quick_numba"


class Source:
    """A parsed file. `path` is where the user keeps it, though `content` may be a patched version.

    Attributes:
        lines: the text, each line with its own line end.
        nodes: every node of `tree`. A node's place in this list names it in another process.
        module_name: its `__name__` in the run.
        reserved: names that it does not use, but that a patch must not add to it.
    """

    def __init__(self, path: str, content: bytes, module_name: str = "") -> None:
        self.path, self.content, self.module_name = path, content, module_name
        self.reserved: set[str] = set()
        self.encoding, _ = tokenize.detect_encoding(
            io.BytesIO(content.replace(b"\r", b"\n")).readline
        )
        self.lines = io.StringIO(content.decode(self.encoding), newline="").readlines()
        self._plain = [line.rstrip("\r\n") for line in self.lines]
        with warnings.catch_warnings(action="ignore"):
            self.tree = ast.parse("\n".join([*self._plain, ""]), path)
        self.nodes = list(ast.walk(self.tree))
        self._parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}

    @property
    def name(self) -> str:
        return Path(self.path).name

    def parent(self, node: ast.AST) -> ast.AST | None:
        return self._parents.get(node)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """Yield the nodes that enclose `node`, the innermost first."""
        while parent := self.parent(node):
            yield (node := parent)

    def scope(self, node: ast.AST) -> Scope:
        """Return the innermost function or class around a node, or else the module."""
        return next((each for each in self.ancestors(node) if isinstance(each, Scope)), self.tree)

    def block(self, statement: ast.stmt) -> list[ast.stmt]:
        """Return the list of statements that a statement is one of."""
        return next(each for each in blocks(self._parents[statement]) if statement in each)

    def text(self, node: ast.expr, replacing: Mapping[ast.expr, str] | None = None) -> str:
        """Return an expression as the user wrote it, with some of its parts replaced.

        No brackets are added to a replacement. An expression of several lines gets brackets.
        """
        start, end = _span(node)
        text = self._between(start, end, replacing or {})
        return f"({text})" if "\n" in text else text

    def code(
        self, statements: Sequence[ast.stmt], replacing: Mapping[ast.expr, str] | None = None
    ) -> str:
        """Return consecutive statements with their comments, and with some expressions replaced."""
        first, last = first_line(statements[0]), statements[-1].end_lineno or 0
        end = last, len(self._plain[last - 1].encode())
        margin, level = self.margin(statements[0]), self._level

        def normalised(line: str) -> str:
            return _with_level(line.removeprefix(margin), level, LEVEL)

        return _map_lines(self._between((first, 0), end, replacing or {}), normalised)

    def indented(self, code: str, margin: str = "") -> list[str]:
        """Return the lines of some code in this file's indentation and line ends."""
        text = _map_lines(code, lambda line: margin + _with_level(line, LEVEL, self._level))
        return [line + self.line_end for line in text.rstrip("\n").split("\n")]

    def margin(self, statement: ast.stmt | ast.ExceptHandler) -> str:
        line = self._plain[statement.lineno - 1]
        return line[: len(line) - len(line.lstrip())]

    def has_own_lines(self, statements: Sequence[ast.stmt]) -> bool:
        """Whether replacing the statements' lines would touch no other code."""
        first, last = statements[0], statements[-1]
        before = self._plain[first.lineno - 1].encode()[: first.col_offset]
        after = self._plain[(last.end_lineno or 0) - 1].encode()[last.end_col_offset :]
        is_elif = self._plain[first.lineno - 1].lstrip().startswith(("elif ", "elif("))
        return not before.strip() and not is_elif and after.strip(b" \t;")[:1] in (b"", b"#")

    def fresh(self, wanted: str) -> str:
        """Return `wanted` if the file does not use that name, or else a name close to it."""
        numbered = (f"{wanted}{number}" for number in itertools.count(2))
        choices = itertools.chain([wanted, f"{wanted}_"], numbered)
        return next(name for name in choices if not self._is_taken(name))

    def module(self, module: str, near: ast.AST) -> tuple[str, tuple[str, ...]]:
        """Return how code at `near` can spell a module, and the import that this needs, if any."""
        top = next(x for x in (near, *self.ancestors(near)) if self.parent(x) in (self.tree, None))
        for statement in itertools.takewhile(lambda each: each is not top, self.tree.body):
            # An earlier patch has imported Numba in a `try`.
            first = statement.body[0] if isinstance(statement, ast.Try) else statement
            for name, imported in _imports(first if quick_numba_name(first) else statement):
                if imported == module and name.partition(".")[0] in self._only_imported:
                    return name, ()
        package, _, last = module.rpartition(".")
        name = self.fresh(_USUAL_ALIASES.get(module, last))
        if module == "numba":  # `numba_import` gives this line its final form.
            package, _, last = _QUICK_NUMBA.rpartition(".")
        statement_text = f"from {package} import {last}" if package else f"import {module}"
        return name, (statement_text if name == last else f"{statement_text} as {name}",)

    def helper(self, name: str, definition: str) -> tuple[str, tuple[str, ...]]:
        """Return the name to call a function by, and its definition unless the file has it."""
        wanted = ast.dump(ast.parse(definition).body[-1])
        if any(ast.dump(each) == wanted for each in self.tree.body if _defines(each, name)):
            return name, (definition,)  # The patch leaves out a definition that is there already.
        free = self.fresh(name)
        return free, (re.sub(rf"(?<![\w.]){name}\b", free, definition),)

    @functools.cached_property
    def line_end(self) -> str:
        ends = [line[len(plain) :] for line, plain in zip(self.lines, self._plain, strict=True)]
        return max(("\n", "\r\n", "\r"), key=ends.count)

    @functools.cached_property
    def _level(self) -> str:
        """The file's own indentation for one level.

        If it has several, none is converted, since two depths could then come out the same.
        """
        heads = (each for each in self.nodes if isinstance(each, ast.stmt | ast.ExceptHandler))
        steps = {
            self.margin(block[0]).removeprefix(self.margin(head))
            for head in heads
            for block in blocks(head)
        } - {""}
        return steps.pop() if len(steps) == 1 else LEVEL

    @functools.cached_property
    def _names(self) -> set[str]:
        fields = (getattr(node, key, None) for node in self.nodes for key in ("id", "name", "arg"))
        aliases = (node.asname for node in self.nodes if isinstance(node, ast.alias))
        return {each.partition(".")[0] for each in (*fields, *aliases) if isinstance(each, str)}

    def _is_taken(self, name: str) -> bool:
        is_used = name in self._names or name in self.reserved
        return is_used or keyword.iskeyword(name) or hasattr(builtins, name)

    @functools.cached_property
    def _only_imported(self) -> set[str]:
        """The names to which no scope in the file gives any meaning but one imported module."""
        meanings = collections.defaultdict(set)
        for spelling, imported in (each for node in self.nodes for each in _imports(node)):
            name = spelling.partition(".")[0]
            meanings[name].add(imported if name == spelling else name)
        return {
            name
            for name in meanings
            if len(meanings[name]) == 1 and not any(_defines(node, name) for node in self.nodes)
        }

    def _between(
        self, start: tuple[int, int], end: tuple[int, int], replacing: Mapping[ast.expr, str]
    ) -> str:
        pieces = []
        for node in sorted(replacing, key=_span):
            node_start, node_end = _span(node)
            if start <= node_start and node_end <= end:
                pieces += [self._slice(start, node_start), replacing[node]]
                start = node_end
        return "".join([*pieces, self._slice(start, end)])

    def _slice(self, start: tuple[int, int], end: tuple[int, int]) -> str:
        lines = [line.encode() for line in self._plain[start[0] - 1 : end[0]]]
        lines[-1] = lines[-1][: end[1]]  # Columns count bytes of UTF-8.
        lines[0] = lines[0][start[1] :]
        return b"\n".join(lines).decode()


def blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    """Yield the lists of statements that are directly inside a node."""
    for field in "body", "orelse", "finalbody":
        if isinstance(block := getattr(node, field, None), list) and block:
            yield block


def first_line(statement: ast.stmt) -> int:
    return min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))


def indent(code: str, levels: int = 1) -> str:
    """Indent code, leaving alone the text inside strings that span lines."""
    return _map_lines(code, lambda line: LEVEL * levels + line)


def comments(code: str) -> list[str]:
    return [token.string for token in _tokens(code) if token.type == tokenize.COMMENT]


def quick_numba_name(node: ast.AST) -> str | None:
    """Return the name under which a statement imports `quick_numba`, if that is all it does."""
    match node:
        case ast.ImportFrom(module, [alias], 0) if f"{module}.{alias.name}" == _QUICK_NUMBA:
            return alias.asname or alias.name
    return None


def _span(node: ast.expr) -> tuple[tuple[int, int], tuple[int, int]]:
    return (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)


def _tokens(code: str) -> Iterator[tokenize.TokenInfo]:
    # Inside brackets the tokenizer does not judge indentation, so any fragment can be read.
    return tokenize.generate_tokens(io.StringIO(f"({code}\n)").readline)


def _map_lines(code: str, change: Callable[[str], str]) -> str:
    in_strings = {n for token in _tokens(code) for n in range(token.start[0], token.end[0])}
    return "\n".join(
        line if number in in_strings else change(line) if line.strip() else ""
        for number, line in enumerate(code.split("\n"))
    )


def _with_level(line: str, old: str, new: str) -> str:
    levels = 0
    while line.startswith(old):
        line, levels = line.removeprefix(old), levels + 1
    return new * levels + line


def _imports(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Yield the spelling and the full name of each thing that a statement imports."""
    if name := quick_numba_name(node):
        yield name, "numba"
    elif isinstance(node, ast.Import):
        yield from ((each.asname or each.name, each.name) for each in node.names)
    elif isinstance(node, ast.ImportFrom):
        origin = "." * node.level + (node.module or "")
        yield from ((each.asname or each.name, f"{origin}.{each.name}") for each in node.names)


def _defines(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.Name):
        return node.id == name and not isinstance(node.ctx, ast.Load)
    if isinstance(node, ast.arg):
        return node.arg == name
    return not isinstance(node, ast.alias) and getattr(node, "name", None) == name
