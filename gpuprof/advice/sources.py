"""One file of the program as a syntax tree, with the Applies that were recorded in it."""

import ast
import contextlib
import importlib.util
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..model import Apply
from ..model.advice import Edit
from .expression import fresh

PositionedSyntax = ast.expr | ast.stmt

_LARGEST_FILE_BYTES = 4 << 20
_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


class SourceFile:
    """A parsed file. If it is gone or was edited, the tree holds only the Applies' own text."""

    def __init__(self, file: str, applies: Sequence[Apply]) -> None:
        self.file = file
        self._text = _unchanged_text(file, applies)
        whole = _parse(self._text) if self._text else None
        self.is_whole = whole is not None
        self.tree = whole or ast.Module(list(_fragments(applies)), [])
        self.applies = {apply.id: apply for apply in applies}
        self._ending_at: dict[tuple[int | None, int | None], list[Apply]] = {}
        for apply in applies:
            self._ending_at.setdefault((apply.end_line, apply.end_column), []).append(apply)
        self.nodes = list(ast.walk(self.tree))  # Each comes before the nodes inside it.
        self._parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}
        self.names = {name for node in self.nodes for name in _names_in(node)}
        self.numpy_names = set(_numpy_names(self.nodes)) if whole else {"np", "numpy"}
        at_the_top = next(_numpy_names(self.tree.body), None) if whole else "np"
        self.numpy = at_the_top or fresh("np", self.names - self.numpy_names)
        self.imports = () if at_the_top else (f"import numpy as {self.numpy}",)

    def applies_at(self, node: PositionedSyntax) -> list[Apply]:
        # Python says that a method call which spans lines starts at the method's name.
        return [
            apply
            for apply in self._ending_at.get((node.end_lineno, node.end_col_offset), ())
            if (apply.line, apply.column) == (node.lineno, node.col_offset)
            or (isinstance(node, ast.Call) and apply.line == node.func.end_lineno != node.lineno)
        ]

    def parent(self, node: ast.AST) -> ast.AST | None:
        return self._parents.get(node)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        """Yield the nodes that enclose `node`, the innermost first."""
        while parent := self.parent(node):
            yield (node := parent)

    def scope(self, node: ast.AST) -> ast.AST:
        scopes = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
        return next((each for each in self.ancestors(node) if isinstance(each, scopes)), self.tree)

    def edit(self, node: PositionedSyntax, new: str) -> Edit:
        old = ast.get_source_segment(self._text, node, padded=True) if self.is_whole else None
        lines = (old or ast.unparse(node)).splitlines()
        margin = min(len(line) - len(line.lstrip()) for line in lines if line.strip())
        return Edit(
            line=node.lineno,
            column=node.col_offset,
            end_line=node.end_lineno or node.lineno,
            end_column=node.end_col_offset or 0,
            old="\n".join(line[margin:] for line in lines).strip(),
            new=new,
        )


def _parse(text: str) -> ast.Module | None:
    with contextlib.suppress(*_UNPARSABLE), warnings.catch_warnings(action="ignore"):
        return ast.parse(text)
    return None


def _unchanged_text(file: str, applies: Sequence[Apply]) -> str:
    try:
        path = Path(file)
        if not path.is_file() or not 0 < path.stat().st_size <= _LARGEST_FILE_BYTES:
            return ""  # a saved profile may name a pipe or a device
        text = importlib.util.decode_source(path.read_bytes())
    except (OSError, LookupError, *_UNPARSABLE):
        return ""
    lines = text.encode(errors="replace").split(b"\n")
    return text if all(_is_still_there(apply, lines) for apply in applies) else ""


def _is_still_there(apply: Apply, lines: list[bytes]) -> bool:
    if apply.column is None or not apply.source:
        return True
    if not 0 < apply.line <= len(lines):
        return False
    end = apply.end_column if apply.end_line == apply.line else None
    first_line = lines[apply.line - 1][apply.column : end].decode(errors="replace")
    start = re.split(r"[#\\]", first_line)[0].strip()
    return apply.source.startswith(start[:150])  # long sources were cut short


def _fragments(applies: Sequence[Apply]) -> Iterator[ast.stmt]:
    """Parse the outermost one-line expressions, and put each back at its position."""
    spans = {
        (apply.line, apply.column, -apply.end_column): apply.source
        for apply in applies
        if apply.line == apply.end_line and apply.column is not None and apply.end_column
    }
    reached = (0, 0)
    for (line, column, negated_end), source in sorted(spans.items()):
        is_complete = len(source.encode(errors="replace")) == -negated_end - column
        if (line, column) >= reached and is_complete and (module := _parse(source)):
            reached = line, -negated_end
            for node in ast.walk(module):
                if isinstance(node, PositionedSyntax):
                    node.lineno = node.end_lineno = line
                    node.col_offset += column
                    node.end_col_offset = (node.end_col_offset or 0) + column
            yield from module.body


def _names_in(node: ast.AST) -> Iterator[str]:
    for field in "id", "name", "asname", "arg":
        if isinstance(name := getattr(node, field, None), str):
            yield name


def _numpy_names(nodes: Sequence[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (each.asname or each.name for each in node.names if each.name == "numpy")
