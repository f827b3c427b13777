"""All that the rules may know of a program: its code, where its time went, and what it computed."""

import ast
import collections
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..model import Apply, Outside, ProfileRecord, Totals
from . import names
from .imported import ImportedNames, reserve_starred_names
from .sources import Source, blocks, first_line
from .values import Value, describe

HOT_SHARE = 0.02  # Code that takes less of the run is not worth a change.


@dataclass
class Observed:
    """What a run showed of one file. Nodes are named by their places in `Source.nodes`."""

    path: str  # where the user keeps it
    loaded_from: str  # the name that its code and the profile bear
    content: bytes
    is_main: bool = False
    module: str = ""  # its `__name__`
    values: dict[int, list[Value]] = field(default_factory=dict)
    runs: dict[int, int] = field(default_factory=dict)
    idle_collections_s: float = 0.0  # of the whole process


class Evidence:
    """A program, as a profile and a watched run showed it.

    Values are sampled: each statement is watched in its first runs, and then ever more rarely. So a
    rare kind of value can be missing here, and a run with other arguments can bring any kind.

    Attributes:
        sources: the user's files that ran, the main one first.
        record: the profile. Without one, every statement that ran counts as hot.
        whole_s: the profiled run's time, without imports, compiling and the profiler.
        idle_collections_s: the time of Python's garbage collections that freed nothing.
    """

    def __init__(self, files: Sequence[Observed], record: ProfileRecord | None) -> None:
        self.record = record
        self.idle_collections_s = max((each.idle_collections_s for each in files), default=0.0)
        self.sources = [Source(each.path, each.content, each.module) for each in files]
        reserve_starred_names(self.sources)
        self._source_of = {node: each for each in self.sources for node in each.nodes}
        self._values: dict[ast.AST, list[Value]] = {}
        self._runs: dict[ast.AST, int] = {}
        self._functions: dict[tuple[str, int] | None, ast.FunctionDef] = {}
        self._line_s: dict[Source, dict[int, float]] = {}
        self._loaded_from = {
            x: file.loaded_from for file, x in zip(files, self.sources, strict=True)
        }
        for file, source in zip(files, self.sources, strict=True):
            self._values |= {source.nodes[index]: seen for index, seen in file.values.items()}
            self._runs |= {source.nodes[index]: runs for index, runs in file.runs.items()}
            for node in source.nodes:
                if isinstance(node, ast.FunctionDef):
                    self._functions[file.loaded_from, first_line(node)] = node
            self._line_s[source] = _time_by_line(record, file.loaded_from)
        self._times_s: dict[ast.stmt, float] = {}
        totals = record.totals if record else Totals()
        self.whole_s = max(
            totals.wall_s - totals.profiler_s - totals.imports_s - totals.compile_s, 1e-6
        )

    def source(self, node: ast.AST) -> Source:
        return self._source_of[node]

    def values(self, expression: ast.expr) -> list[Value]:
        """Return each kind of value that an expression gave, or none if it was never seen to run.

        A name that is assigned has what it was given. Slices, starred items and f-strings have no
        values, though most expressions in them do.
        """
        if isinstance(expression, ast.Constant):
            return [describe(expression.value)]
        return self._values.get(expression, [])

    def value(self, expression: ast.expr) -> Value | None:
        """Return an expression's kind of value, if exactly one was seen."""
        seen = self.values(expression)
        return seen[0] if len(seen) == 1 else None

    def name(self, expression: ast.expr) -> str:
        """Return the one module, class or function that an expression was, however it is spelt."""
        value = self.value(expression)
        return value.name if value else ""

    def function(self, expression: ast.expr) -> ast.FunctionDef | None:
        """Return the one function or method of the user's that an expression was."""
        value = self.value(expression)
        return self._functions.get(value.defined_at) if value else None

    def runs(self, statement: ast.stmt) -> int:
        """Return how often a statement began."""
        return self._runs.get(statement, 0)

    def time_s(self, statements: Sequence[ast.stmt]) -> float:
        """Return the time in some statements, with their share of the functions that they call."""
        return min(sum(map(self._statement_s, statements)), self.whole_s)

    def import_s(self, statement: ast.stmt) -> float:
        """Return the time of an import statement, which `time_s` and `whole_s` leave out."""
        place = "import", self._loaded_from[self.source(statement)], statement.lineno
        rows = self.record.outside if self.record else ()
        return sum(each.time_s for each in rows if (each.kind, each.file, each.line) == place)

    def is_hot(self, statements: Sequence[ast.stmt]) -> bool:
        has_run = any(map(self.runs, statements))
        return has_run and (not self.record or self.time_s(statements) >= HOT_SHARE * self.whole_s)

    def hot_blocks(self) -> Iterator[list[ast.stmt]]:
        """Yield the hot bodies of modules, functions, loops and branches, outer ones first."""
        for source in self.sources:
            for node in source.nodes:
                if not isinstance(node, ast.ClassDef):
                    yield from filter(self.is_hot, blocks(node))

    def hot_statements(self) -> Iterator[ast.stmt]:
        """Yield the hot statements, simple and compound, outer ones first."""
        return (each for block in self.hot_blocks() for each in block if self.is_hot([each]))

    def callees(self, statements: Sequence[ast.stmt]) -> set[ast.FunctionDef]:
        """Return the user's functions that the statements were seen to call, at any depth."""
        found: set[ast.FunctionDef] = set()
        waiting = list(statements)
        while waiting:
            for node in ast.walk(waiting.pop()):
                new = set(self._called_by(node)) - found
                found |= new
                waiting += new
        return found

    def read_later(self, statements: Sequence[ast.stmt]) -> set[str]:
        """Return the variables that a replacement for the statements must still assign."""
        source = self.source(statements[0])
        # A module that is imported may have readers that this run did not load.
        is_main = source is self.sources[0]
        elsewhere = self.read_from_main if is_main else names.written(statements)
        return names.read_later(source, statements, elsewhere)

    @functools.cached_property
    def imported(self) -> ImportedNames:
        return ImportedNames(self.sources)

    @functools.cached_property
    def read_from_main(self) -> set[str]:
        """The main file's variables that other files may read."""
        main, found = self.sources[0], set[str]()
        for source in self.sources:
            for node in source.nodes:
                if isinstance(node, ast.Constant) and node.value == "__main__":
                    if not isinstance(source.parent(node), ast.Compare):
                        return names.written(main.tree.body)
                elif isinstance(node, ast.Attribute) and self.name(node.value) == "__main__":
                    found.add(node.attr)
                elif isinstance(node, ast.ImportFrom) and node.module == "__main__":
                    found.update(each.name for each in node.names)
        return found

    def _called_by(self, node: ast.AST) -> Iterator[ast.FunctionDef]:
        """Yield the functions that an expression calls, or hands to other code to call."""
        if isinstance(node, ast.expr) and isinstance(self.source(node).parent(node), ast.Call):
            places = (value.defined_at for value in self._values.get(node, ()))
            yield from filter(None, map(self._functions.get, places))

    @functools.cached_property
    def _calls(self) -> dict[ast.stmt, list[ast.FunctionDef]]:
        calls = collections.defaultdict(list)
        for node in self._values:
            for function in self._called_by(node):
                around = list(self.source(node).ancestors(node))
                if function not in around:  # A recursion's whole time is its outside callers'.
                    calls[next(x for x in around if isinstance(x, ast.stmt))].append(function)
        return calls

    @functools.cached_property
    def _times_called(self) -> collections.Counter[ast.FunctionDef]:
        counts = collections.Counter[ast.FunctionDef]()
        for statement, functions in self._calls.items():
            for function in functions:
                counts[function] += self.runs(statement)
        return counts

    def _statement_s(self, statement: ast.stmt) -> float:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            return 0.0
        if statement not in self._times_s:
            self._times_s[statement] = 0.0  # A recursive call adds nothing to its caller's time.
            parts = statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())
            inner = [each for part in parts for block in blocks(part) for each in block]
            last = max(inner[0].lineno - 1, statement.lineno) if inner else statement.end_lineno
            line_s = self._line_s[self.source(statement)]
            total_s = sum(line_s[line] for line in range(statement.lineno, (last or 0) + 1))
            for function in self._calls.get(statement, ()):
                share = self.runs(statement) / max(self._times_called[function], 1)
                total_s += share * sum(map(self._statement_s, function.body))
            self._times_s[statement] = total_s + sum(map(self._statement_s, inner))
        return self._times_s[statement]


def _time_by_line(record: ProfileRecord | None, file: str) -> dict[int, float]:
    times_s: dict[int, float] = collections.defaultdict(float)
    if record:
        outside = [each for each in record.outside if each.kind != "import"]
        for row in list[Apply | Outside]([*record.applies, *outside]):
            if row.file == file:
                times_s[row.line] += row.time_s
    return times_s
