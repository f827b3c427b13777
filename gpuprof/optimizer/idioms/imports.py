"""Imports of slow libraries: which code needs them, and how they move down to that code.

Moving an import in front of each statement that uses it is right whichever statements run. What a
run shows only decides whether the move pays.
"""

import ast
import collections
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from .. import names
from ..evidence import Evidence
from ..sources import Source, first_line
from .settled import is_local

RULE = "late import"
# Importing these changes nothing for code that does not use them. `sklearn.experimental` does.
_SLOW = re.compile(r"scipy\.\w+|(matplotlib|pandas|sklearn)\b(?!\.experimental)")
_ON_TOP = "scipy.stats", "scipy.signal"  # These import most of SciPy, and no other part needs them.
_SEE_ALL_NAMES = {"locals", "globals", "vars", "eval", "exec", "dir"}
_PLAIN_DECORATORS = {"staticmethod", "classmethod", "property", "remembering"}  # The last is ours.
_COMPILER = re.compile(r"jit|vectorize|cfunc")


@dataclass(frozen=True)
class Import:
    """One name that the top of a file imports from a slow library, such as "scipy.stats"."""

    source: Source
    statement: ast.Import | ast.ImportFrom
    alias: ast.alias
    library: str

    @property
    def name(self) -> str:
        return self.alias.asname or self.alias.name.partition(".")[0]

    @property
    def is_loaded_on_use(self) -> bool:
        """SciPy loads `scipy.stats` when that is first read, so `import scipy` is enough."""
        return self.name == "scipy" and self.alias.name == self.library

    @property
    def uses(self) -> list[ast.Name]:
        found = [x for x in self.source.nodes if isinstance(x, ast.Name) and x.id == self.name]
        if self.is_loaded_on_use:
            parents = {each: self.source.parent(each) or each for each in found}
            found = [each for each in found if ast.unparse(parents[each]) == self.library]
        return [each for each in found if not is_local(self.source, each, self.name)]

    def can_move(self, is_patched: bool = False) -> bool:
        source = self.source
        if not source.has_own_lines([self.statement]) or source.name == "__init__.py":
            return False
        if self.is_loaded_on_use:
            return True
        others = [each for each in source.tree.body if each is not self.statement]
        declared = (x.names for x in source.nodes if isinstance(x, ast.Global))
        # A name in a string may be read through `__all__`, `getattr` or `timeit`. The strings that
        # a patch adds are harmless, and the user's own were looked at before.
        texts = (x.value for x in source.nodes if isinstance(x, ast.Constant) and not is_patched)
        later = names.written(each for each in others if each.lineno > self.statement.lineno)
        return (
            self.name not in {"*", *names.written(others)}.union(*declared)
            # Before this import, or after one of `*`, the name may mean something else.
            and "*" not in later
            and all(each.lineno > self.statement.lineno for each in self.uses)
            and _SEE_ALL_NAMES.isdisjoint(names.read([source.tree]))
            and not any(x == self.name or "__main__ import" in str(x) for x in texts)
            and all(_takes_an_import(source, user(source, each)) for each in self.uses)
        )


@dataclass(frozen=True)
class Library:
    """A slow library whose every import can move. `running` holds the uses that ran."""

    name: str
    imports: list[Import]
    running: list[ast.Name]
    time_s: float


def libraries(evidence: Evidence) -> Iterator[Library]:
    by_name = collections.defaultdict(list)
    for source in evidence.sources:
        for each in _imports(source):
            by_name[each.library].append(each)
    for name, found in by_name.items():
        is_shadowed = any(
            x.module_name.split(".")[0] == name.split(".")[0] for x in evidence.sources
        )
        # `matplotlib.patches` may be there only because another import has loaded it.
        is_entangled = len({x.alias.name for x in found}) > 1 and name in map(_package, found)
        is_entangled &= not name.startswith("scipy")  # SciPy loads its parts when they are read.
        if is_shadowed or is_entangled or any(_is_reached_otherwise(evidence, x) for x in found):
            continue
        if all(x.can_move() and not _is_shared(evidence, x) for x in found):
            running = [y for x in found for y in x.uses if evidence.runs(user(x.source, y))]
            time_s = sum(map(evidence.import_s, {each.statement for each in found}))
            yield Library(name, found, running, time_s)


def really_freed(evidence: Evidence, leaving: list[Library]) -> list[Library]:
    """Leave out the parts of SciPy that the parts which stay would import anyway."""
    every = {each.library for source in evidence.sources for each in _imports(source)}
    staying = {x for x in every if x.startswith("scipy")} - {each.name for each in leaving}
    if not staying:
        return leaving
    on_top = _ON_TOP if staying.isdisjoint(_ON_TOP) else ()
    return [each for each in leaving if each.name in on_top or not each.name.startswith("scipy")]


def moving(source: Source, found: Collection[Library]) -> Callable[[Source], bytes]:
    """Return the edit that moves a file's imports, unless a use that ran is still in it."""
    running = {
        each.name: {_place(source, use) for use in each.running if use in source.nodes}
        for each in found
    }

    def edit(patched: Source) -> bytes:
        chosen = [each for each in _imports(patched) if each.library in running]
        kept = {
            each.library
            for each in chosen
            if not each.can_move(is_patched=True)
            or any(_place(patched, use) in running[each.library] for use in each.uses)
        }
        return _moved(patched, [each for each in chosen if each.library not in kept])

    return edit


def user(source: Source, use: ast.AST) -> ast.stmt:
    """Return the innermost statement around a use that another line can stand in front of."""
    around = [each for each in source.ancestors(use) if isinstance(each, ast.stmt)]
    return next((each for each in around if source.has_own_lines([each])), around[-1])


def _imports(source: Source) -> Iterator[Import]:
    for statement in source.tree.body:
        if isinstance(statement, ast.Import | ast.ImportFrom) and not getattr(
            statement, "level", 0
        ):
            for alias in statement.names:
                if found := _SLOW.match(_full_name(statement, alias)):
                    yield Import(source, statement, alias, found[0])


def _full_name(statement: ast.AST | None, alias: ast.alias) -> str:
    return ".".join(filter(None, [getattr(statement, "module", ""), alias.name]))


def _is_reached_otherwise(evidence: Evidence, imported: Import) -> bool:
    """Whether a module that it loads may be read through another name, as in `stats.sampling`."""
    package, *parts = _full_name(imported.statement, imported.alias).split(".")
    loaded = parts[package == "scipy" :]  # SciPy loads its main parts when they are read.
    for source in evidence.sources if loaded else ():
        others = {
            each.asname or each.name.partition(".")[0]
            for each in source.nodes
            if isinstance(each, ast.alias) and each is not imported.alias
            if _full_name(source.parent(each), each).partition(".")[0] == package
        }
        reads = (x for x in source.nodes if isinstance(x, ast.Attribute) and x.attr in loaded)
        if not others.isdisjoint(names.read(reads)):
            return True
    return False


def _package(imported: Import) -> str:
    """Return the module that a plain `import` gives the name to."""
    if isinstance(imported.statement, ast.ImportFrom):
        return ""
    return imported.alias.name if imported.alias.asname else imported.name


def _takes_an_import(source: Source, statement: ast.stmt) -> bool:
    """An import would become a class's attribute, and would stop a function from compiling."""
    functions = [x for x in source.ancestors(statement) if isinstance(x, ast.FunctionDef)]
    calls = (each for each in source.nodes if isinstance(each, ast.Call))
    compiled = names.read(x for x in calls if _COMPILER.search(ast.unparse(x.func)))
    return (
        source.has_own_lines([statement])
        and not isinstance(source.scope(statement), ast.ClassDef)
        and all(each.name not in compiled for each in functions)
        and all(ast.unparse(x) in _PLAIN_DECORATORS for f in functions for x in f.decorator_list)
    )


def _is_shared(evidence: Evidence, imported: Import) -> bool:
    """Whether another file may read the name from this one."""
    name, module = imported.name, imported.source.name.removesuffix(".py")
    spellings = {module, imported.source.module_name.rpartition(".")[2]}
    for source in (each for each in evidence.sources if each is not imported.source):
        for node in source.nodes:
            match node:
                case ast.ImportFrom(origin, aliases) if str(origin).split(".")[-1] in spellings:
                    is_read = name in names.read([source.tree])
                    if any(x.name == name or (x.name == "*" and is_read) for x in aliases):
                        return True
                case ast.alias(origin) if origin.split(".")[-1] in spellings:
                    if any(getattr(each, "attr", "") == name for each in source.nodes):
                        return True
    return False


def _place(source: Source, use: ast.AST) -> tuple[str, str]:
    """Name a use in a way that outlasts edits to the lines around it."""
    while (parent := source.parent(use)) and use in (
        parent.value if isinstance(parent, ast.Attribute) else None,
        getattr(parent, "func", None),
    ):
        use = parent
    return getattr(source.scope(use), "name", ""), ast.dump(use)


def _moved(source: Source, imports: list[Import]) -> bytes:
    lines = [[line] for line in source.lines]
    earlier = source.tree.body[: source.tree.body.index(imports[0].statement)] if imports else []
    has_scipy = "import scipy" in map(ast.unparse, earlier)
    for statement in dict.fromkeys(each.statement for each in imports):
        gone = {each.alias: each for each in imports if each.statement is statement}
        kept = [each for each in statement.names if each not in gone]
        if not has_scipy and any(each.is_loaded_on_use for each in gone.values()):
            has_scipy = True
            kept.append(ast.alias("scipy"))
        for number in range(statement.lineno - 1, statement.end_lineno or 0):
            lines[number] = []
        if kept:
            lines[statement.lineno - 1] = source.indented(_text(statement, kept))
    for each in (each for each in reversed(imports) if not each.is_loaded_on_use):
        users = {user(source, use) for use in each.uses}
        for first in (x for x in users if not _follows(source, x, users)):
            text = f"{_text(each.statement, [each.alias])}  # Loading it is slow, so it waits."
            lines[first_line(first) - 1][:0] = source.indented(text, source.margin(first))
    return "".join(line for each in lines for line in each).encode(source.encoding)


def _follows(source: Source, statement: ast.stmt, users: set[ast.stmt]) -> bool:
    """Whether one of the other statements surely began earlier in the same scope."""
    for each in statement, *source.ancestors(statement):
        if each is source.scope(statement):
            break
        if isinstance(each, ast.stmt):
            block = source.block(each)
            if users.intersection(block[: block.index(each) + 1]) - {statement}:
                return True
    return False


def _text(statement: ast.Import | ast.ImportFrom, aliases: list[ast.alias]) -> str:
    start = f"from {statement.module} " if isinstance(statement, ast.ImportFrom) else ""
    return f"{start}import {', '.join(map(ast.unparse, aliases))}"
