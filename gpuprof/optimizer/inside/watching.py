"""The run that counts the user's statements, and samples the value of each of their expressions."""

import ast
import builtins
import copy
import gc
import itertools
import os
import re
import sys
import time
import types
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ...capture import _core, user_code
from ...util.own_errors import report_own_error
from ..evidence import Observed
from ..sources import Source, blocks
from ..values import Value, add_to, describe, with_digest
from .tasks import Task

_Thing = TypeVar("_Thing")
_Node = TypeVar("_Node", bound=ast.AST)

_NOTE, _IS_DUE = "__gpuprof_note__", "__gpuprof_is_due__"
# A statement is watched in each of its first runs, and then at gaps that grow by a fifth.
_WATCHED_RUNS = frozenset({*range(24), *(int(24 * 1.2**power) for power in range(120))})
_MOST_NOTES = 400  # for one expression, which in a comprehension can run very often
# A function that goes to a compiler must hold nothing of ours.
_COMPILER = re.compile(
    r"^(numba|nb|cuda|jax|torch|cython|tf|ti)\.|\b(n?jit|jitclass|(gu)?vectorize|cfunc|fuse)$"
)
_SIMPLE = ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Return, ast.Assert, ast.Delete
_HEADS = {ast.If: "test", ast.While: "test", ast.For: "iter", ast.Match: "subject"}


class Watching(Task):
    def __init__(self, included: Sequence[str]) -> None:
        self._included = included

    def begin(self, folder: Path) -> None:
        self._files: dict[str, tuple[Observed, types.CodeType]] = {}
        self._notes: list[tuple[Observed, int, dict[object, Value]]] = []
        self._notes_left: list[int] = []
        self._counters: list[tuple[Observed, int | None, itertools.count[int]]] = []
        self._is_due: list[Callable[[], bool]] = []
        self._collection_began = self._idle_collections_s = 0.0
        gc.callbacks.append(self._time_collection)
        vars(builtins).update({_NOTE: self._note, _IS_DUE: self._is_due})
        # The first answer imports sysconfig's data, which must not happen from within an import.
        user_code.code_kind(str(folder), ())

    def compiled(self, path: str, loaded_from: str) -> types.CodeType | None:
        if user_code.code_kind(path, self._included) != _core.USER_CODE:
            return None
        if path not in self._files:
            file = Observed(path, loaded_from, Path(loaded_from).read_bytes())
            source = Source(loaded_from, file.content)
            _Instrumenter(self, file, source).instrument(source.tree)
            tree = ast.fix_missing_locations(source.tree)
            self._files[path] = file, compile(tree, loaded_from, "exec", dont_inherit=True)
        return self._files[path][1]

    def answer(self) -> list[Observed]:
        for file, index, seen in self._notes:
            if seen:
                file.values[index] = list(seen.values())
        for file, statement, counter in self._counters:
            if statement is not None and (runs := next(counter)):
                file.runs[statement] = runs
        main = os.path.realpath(getattr(sys.modules["__main__"], "__file__", ""))
        modules = {
            os.path.realpath(path): vars(each).get("__name__", "")
            for each in [*sys.modules.values(), sys.modules["__main__"]]
            if type(each) is types.ModuleType and type(path := vars(each).get("__file__")) is str
        }
        return [
            replace(
                file,
                is_main=file.path == main,
                module=modules.get(file.path, ""),
                idle_collections_s=self._idle_collections_s,
            )
            for file, _ in self._files.values()
        ]

    def new_note(self, file: Observed, index: int) -> int:
        self._notes.append((file, index, {}))
        self._notes_left.append(_MOST_NOTES)
        return len(self._notes) - 1

    def new_counter(self, file: Observed, statement: int | None) -> int:
        counter = itertools.count()
        self._counters.append((file, statement, counter))
        # This runs before every statement, so it is built of C functions alone.
        self._is_due.append(map(_WATCHED_RUNS.__contains__, counter).__next__)
        return len(self._counters) - 1

    def _time_collection(self, phase: str, counts: dict[str, int]) -> None:
        if phase == "start":
            self._collection_began = time.thread_time()
        elif not counts["collected"]:
            self._idle_collections_s += time.thread_time() - self._collection_began

    def _note(self, number: int, thing: _Thing) -> _Thing:
        if self._notes_left[number] > 0:
            self._notes_left[number] -= 1
            try:
                add_to(self._notes[number][2], with_digest(describe(thing), thing))
            except Exception as error:  # noqa: BLE001
                report_own_error(error, "a value was not looked at")
        return thing


class _Instrumenter:
    """Gives each statement a copy that notes its values, and a counter that says when it runs."""

    def __init__(self, watching: Watching, file: Observed, source: Source) -> None:
        self._watching, self._file, self._source = watching, file, source
        self._index = {node: index for index, node in enumerate(source.nodes)}
        self._compiled_names = {
            argument.id
            for node in source.nodes
            if isinstance(node, ast.Call) and _names_a_compiler(node.func)
            for argument in node.args
            if isinstance(argument, ast.Name)
        }

    def instrument(self, node: ast.AST) -> None:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) and (
            node.name in self._compiled_names or any(map(_names_a_compiler, node.decorator_list))
        ):
            return
        for part in *getattr(node, "handlers", ()), *getattr(node, "cases", ()):
            self.instrument(part)
        for block in blocks(node):
            for statement in block:
                self.instrument(statement)
            if not isinstance(node, ast.ClassDef):
                block[:] = [new for statement in block for new in self._watched(statement)]

    def _watched(self, statement: ast.stmt) -> list[ast.stmt]:
        is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        if is_docstring or isinstance(statement, ast.Import | ast.ImportFrom):
            return [statement]  # Nothing may come before a docstring or a future import.
        is_due = self._is_due(self._index[statement])
        if isinstance(statement, _SIMPLE):
            noted = self._with_noted_parts(statement)
            before, after = [], self._noted_targets(statement)
            if isinstance(statement, ast.AugAssign):
                before, after = after, []
            watched = ast.If(is_due, [*before, noted, *after], [statement])
            return [ast.copy_location(watched, statement)]
        if not (field := _HEADS.get(type(statement))):
            return [ast.copy_location(ast.Expr(is_due), statement), statement]
        head = getattr(statement, field)
        setattr(statement, field, ast.IfExp(self._is_due(None), self._noted(head), head))
        if isinstance(statement, ast.For) and (targets := self._noted_targets(statement)):
            statement.body.insert(0, ast.If(self._is_due(None), targets, []))
        return [ast.copy_location(ast.Expr(is_due), statement), statement]

    def _is_due(self, statement: int | None) -> ast.expr:
        number = ast.Constant(self._watching.new_counter(self._file, statement))
        return ast.Call(ast.Subscript(ast.Name(_IS_DUE, ast.Load()), number, ast.Load()), [], [])

    def _noted_targets(self, statement: ast.stmt) -> list[ast.stmt]:
        is_bare = isinstance(statement, ast.AnnAssign) and not statement.value
        targets = getattr(statement, "targets", None) or [getattr(statement, "target", statement)]
        names = (node for target in targets if target is not statement for node in ast.walk(target))
        return [
            ast.Expr(self._note(name, ast.Name(name.id, ast.Load())))
            for name in names
            if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store) and not is_bare
        ]

    def _noted(self, node: Any) -> Any:
        if not isinstance(node, ast.AST) or isinstance(node, ast.Constant):
            return node
        if isinstance(node, ast.FormattedValue) and not _can_be_edited(self._source, node.value):
            return node  # No rule touches what has no values.
        if isinstance(node, ast.JoinedStr | ast.FormattedValue):
            return self._with_noted_parts(node)
        if type(node).__name__ == "TemplateStr":
            return node
        inner = self._with_noted_parts(node)
        is_value = isinstance(node, ast.expr) and not isinstance(node, ast.Slice | ast.Starred)
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        return self._note(node, inner) if is_value and is_read else inner

    def _with_noted_parts(self, node: _Node) -> _Node:
        twin = copy.copy(node)
        for field, part in ast.iter_fields(node):
            if field != "annotation":
                is_list = isinstance(part, list)
                setattr(twin, field, list(map(self._noted, part)) if is_list else self._noted(part))
        return twin

    def _note(self, node: ast.AST, expression: Any) -> ast.expr:
        number = ast.Constant(self._watching.new_note(self._file, self._index[node]))
        call = ast.Call(ast.Name(_NOTE, ast.Load()), [number, expression], [])
        return ast.copy_location(call, node)


def _can_be_edited(source: Source, field: ast.expr) -> bool:
    """Python 3.11 misplaces some fields of f-strings, and `{x=}` prints the text of its field."""
    try:
        line = source.lines[(field.end_lineno or 0) - 1].encode()
        with warnings.catch_warnings(action="ignore"):
            found = ast.parse(source.text(field), mode="eval").body
    except (SyntaxError, ValueError, IndexError):
        return False
    is_placed = ast.dump(found) == ast.dump(field)
    return is_placed and not line[field.end_col_offset :].lstrip(b" )").startswith(b"=")


def _names_a_compiler(node: ast.expr) -> bool:
    text = ast.unparse(node.func if isinstance(node, ast.Call) else node)
    return bool(_COMPILER.search(text)) and text not in ("np.vectorize", "numpy.vectorize")
