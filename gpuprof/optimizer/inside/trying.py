"""The run that proves and times rewrites, on the program's own values.

The old code drives the run. At some entries to a piece of it, the state is saved, the old and each
new version run in turn from that state, and it is put back. So every trial starts from values that
the real program had, and an error cannot grow from one step to the next.
"""

import ast
import builtins
import collections
import faulthandler
import os
import sys
import threading
import time
import types
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ...util.own_errors import report_own_error
from ..outputs import is_same_text
from ..sources import Source
from . import effects, versions
from .kinds import kind_of_call, size_class
from .states import State, UncheckableError
from .tasks import Task
from .versions import Ran, Version

RUNNING = "running"  # the file that names the candidate that is running, in case it never returns
_ENTER, _RAISED = "__gpuprof_enter__", "__gpuprof_raised__"
_TIMED_S, _MOST_ROUNDS = 0.01, 7  # Short code is timed again, up to so long or so often.
_COMPILE_LIMIT_S = 120
_MOST_KINDS = 200
_CLEARLY_SLOWER, _WORTH_STOPPING_S = 1.1, 0.1  # Such a candidate is not tried any further.


class Timing(NamedTuple):
    weight: int  # the entries since the trial before
    old_s: float
    new_s: float


@dataclass
class Candidate:
    """One rewrite as this run sees it. The fields after `changes_precision` are what it showed."""

    number: int
    code: str
    global_names: Sequence[str]
    own_names: set[str]  # the variables and functions that only the new code has
    definitions_file: str
    is_compiled: bool
    changes_precision: bool
    checks: int = 0  # those in which the old code raised nothing
    difference: float = 0.0
    timings: dict[int, list[Timing]] = field(default_factory=dict)  # by size class
    speed_up: float = 1.0
    spent_s: float = 0.0
    compile_s: float = 0.0
    mismatch: str = ""

    @property
    def is_out(self) -> bool:
        is_slower = self.checks >= 2 and _CLEARLY_SLOWER * self.speed_up < 1
        return bool(self.mismatch) or (is_slower and self.spent_s > _WORTH_STOPPING_S)

    def weigh(self, entries: dict[int, int]) -> None:
        """Work out `speed_up`, given how many entries each size class has had.

        One function may serve large and small arrays in turn, and gain only on the large ones.
        """
        old_s = new_s = 0.0
        for size, timings in self.timings.items():
            share = entries[size] / sum(each.weight for each in timings)
            old_s += share * sum(each.weight * each.old_s for each in timings)
            new_s += share * sum(each.weight * each.new_s for each in timings)
        self.speed_up = old_s / new_s if old_s and new_s else 1.0


@dataclass
class Unit:
    """Some statements and their rewrites. The fields after `candidates` are what the run showed."""

    path: str
    statements: Sequence[int]  # their places in `Source.nodes`
    code: str
    global_names: Sequence[str]
    names: set[str]  # every variable and attribute that any version names
    inputs: Sequence[str]
    live: set[str]
    dead: set[str]
    has_handler: bool  # The variables matter after an exception too.
    planned: set[int]  # the entries to try if time allows, counting from 1
    required: set[int]
    allowance_s: float
    candidates: list[Candidate]
    entries: int = 0
    entries_by_size: collections.Counter[int] = field(default_factory=collections.Counter)
    kinds: int = 0
    obstacle: str = ""  # why some entry that had to be tried was not
    is_out_of_time: bool = False
    raised_untried: list[int] = field(default_factory=list)


class Trying(Task):
    def __init__(self, units: list[Unit], user_files: set[str], time_limit_s: float) -> None:
        self._units, self._user_files, self._time_limit_s = units, user_files, time_limit_s

    def begin(self, folder: Path) -> None:
        self.deadline = time.monotonic() + self._time_limit_s
        self.is_busy = False
        self.loaded_as: set[str] = set()
        self.running = os.open(folder / RUNNING, os.O_WRONLY | os.O_CREAT)
        trials = [_Trials(unit, self) for unit in self._units]
        hooks = {_ENTER: [x.enter for x in trials], _RAISED: [x.note_raise for x in trials]}
        vars(builtins).update(hooks)
        sys.dont_write_bytecode = True  # An import in a trial would count as writing a file.
        sys.addaudithook(versions.audit)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: setattr(self, "is_busy", True))

    def compiled(self, path: str, loaded_from: str) -> types.CodeType | None:
        if not (units := [pair for pair in enumerate(self._units) if pair[1].path == path]):
            return None
        source = Source(loaded_from, Path(loaded_from).read_bytes())
        inside: dict[Any, list[int]] = {}
        for number, unit in units:
            for index in unit.statements:
                inside.setdefault(source.nodes[index], []).append(number)
        for statement, numbers in inside.items():
            first = [n for n in numbers if source.nodes[self._units[n].statements[0]] is statement]
            handler = ast.ExceptHandler(None, None, [*_calls(_RAISED, numbers), ast.Raise()])
            new = [*_calls(_ENTER, first), ast.Try([statement], [handler], [], [])]
            block = source.block(statement)
            position = block.index(statement)
            block[position : position + 1] = [ast.copy_location(each, statement) for each in new]
        tree = ast.fix_missing_locations(source.tree)
        return compile(tree, loaded_from, "exec", dont_inherit=True)

    def answer(self) -> list[Unit]:
        for unit in self._units:
            for candidate in unit.candidates:
                candidate.weigh(unit.entries_by_size)
        return self._units

    def user_files(self) -> set[str]:
        """Return the `__file__` of each of the user's modules that has been loaded."""
        files = (
            getattr(each, "__dict__", {}).get("__file__") for each in list(sys.modules.values())
        )
        new = {file for file in files if isinstance(file, str)} - self.loaded_as
        self.loaded_as |= new
        self._user_files |= {file for file in new if os.path.realpath(file) in self._user_files}
        return self._user_files


def _calls(hooks: str, numbers: list[int]) -> list[ast.stmt]:
    hook = (
        ast.Subscript(ast.Name(hooks, ast.Load()), ast.Constant(n), ast.Load()) for n in numbers
    )
    return [ast.Expr(ast.Call(each, [], [])) for each in hook]


class _Trials:
    """Decides at which entries to try one unit, and tries it."""

    def __init__(self, unit: Unit, run: Trying) -> None:
        self._unit, self._run = unit, run
        self._old = Version(unit.code, unit.global_names)
        self._new = {
            each.number: Version(each.code, each.global_names, each.definitions_file)
            for each in unit.candidates
        }
        self._ignored = unit.dead.union(*(each.own_names for each in unit.candidates))
        self._kinds: set[object] = set()
        self._globals_read: list[tuple[dict[str, Any], str]] = []
        self._last_tried = self._next_look = 0
        self._looking_s = self._trying_s = 0.0
        self._has_tried_a_raise = False

    def note_raise(self) -> None:
        unit = self._unit
        is_new = not self._run.is_busy and self._last_tried != unit.entries
        if is_new and not self._has_tried_a_raise and len(unit.raised_untried) < 3:
            unit.raised_untried.append(unit.entries)

    def enter(self) -> None:
        unit = self._unit
        if threading.current_thread() is not threading.main_thread():
            unit.obstacle = "it runs on other threads too"
            return
        if self._run.is_busy:
            return
        unit.entries += 1
        is_listed = unit.entries in unit.planned or unit.entries in unit.required
        if not is_listed and unit.entries < self._next_look:
            return
        self._run.is_busy = True
        try:
            self._look(sys._getframe(1))
        except UncheckableError as error:
            unit.obstacle = str(error)
        except (MemoryError, RecursionError):
            unit.obstacle = "its values are too large to keep copies of"
        except Exception as error:  # noqa: BLE001
            unit.obstacle = "gpuprof has a bug"
            report_own_error(error, "a rewrite was not checked")
        finally:
            self._run.is_busy = False

    def _look(self, frame: types.FrameType) -> None:
        unit, began = self._unit, time.perf_counter()
        if unit.obstacle or unit.is_out_of_time or all(each.is_out for each in unit.candidates):
            self._next_look = sys.maxsize
            return
        module, own = frame.f_globals, frame.f_locals
        variables = {} if own is module else {k: own[k] for k in sorted(unit.names) if k in own}
        size = size_class(variables.get(name, module.get(name)) for name in unit.inputs)
        is_new = self._is_new_kind(variables, module) or size not in unit.entries_by_size
        unit.entries_by_size[size] += unit.entries - unit.entries_by_size.total()
        self._looking_s += time.perf_counter() - began
        # Very many short entries are not all looked at. The gaps double with each allowance spent.
        # They are odd, so that calls which alternate are both seen.
        self._next_look = unit.entries + (2 ** int(self._looking_s / unit.allowance_s) | 1)
        is_planned = unit.entries in unit.planned and self._trying_s < unit.allowance_s
        if not (is_new or is_planned or unit.entries in unit.required):
            return
        if time.monotonic() > self._run.deadline:
            unit.is_out_of_time = True
            return
        if unit.kinds > _MOST_KINDS:
            raise UncheckableError("it meets too many kinds of call to check them all")
        state = State(variables, module, unit.names, self._run.user_files())
        if not self._last_tried:  # Only now is it known which globals its callees read.
            self._globals_read, self._kinds = state.globals_read, set()
            self._is_new_kind(variables, module)
        compile_s = sum(each.compile_s for each in unit.candidates)
        try:
            self._try(state, variables, module, size)
        finally:
            state.restore()
        self._last_tried = unit.entries
        compile_s = sum(each.compile_s for each in unit.candidates) - compile_s
        self._trying_s += time.perf_counter() - began - compile_s

    def _is_new_kind(self, variables: dict[str, Any], module: dict[str, Any]) -> bool:
        inputs = [variables.get(name, module.get(name)) for name in self._unit.inputs]
        inputs += [
            space.get(name) for space, name in self._globals_read if name not in self._ignored
        ]
        numpy = sys.modules.get("numpy")
        kind = kind_of_call(inputs), tuple(numpy.geterr().values()) if numpy else ()
        is_new = kind not in self._kinds
        self._kinds.add(kind)
        self._unit.kinds = len(self._kinds)
        return is_new

    def _try(
        self, state: State, variables: dict[str, Any], module: dict[str, Any], size: int
    ) -> None:
        def run(version: Version) -> Ran:
            state.restore()
            return version.run(variables, module, is_confined=version is self._old)

        old = run(self._old)
        expected = self._effects(state, old)
        self._has_tried_a_raise |= old.has_raised
        best_s: dict[Version, float] = {self._old: old.time_s}
        for candidate in self._unit.candidates:
            if candidate.is_out:
                continue
            version = self._new[candidate.number]
            self._announce(candidate.number, _COMPILE_LIMIT_S + 20 * old.time_s)
            try:
                new = run(version)
                self._judge(candidate, state, old, expected, new)
                best_s[version] = new.time_s
                # The first call on each kind of argument compiles.
                if candidate.is_compiled and not candidate.mismatch and new.time_s > _TIMED_S:
                    best_s[version] = min(new.time_s, run(version).time_s)
                    candidate.compile_s += new.time_s - best_s[version]
            finally:
                self._announce(None, 0.0)
        for _ in range(min(int(_TIMED_S / (old.time_s or _TIMED_S)), _MOST_ROUNDS)):
            for version in best_s:
                best_s[version] = min(best_s[version], run(version).time_s)
        for candidate in self._unit.candidates:
            if (version := self._new[candidate.number]) in best_s:
                candidate.spent_s += best_s[version]
                if not old.has_raised:
                    weight = self._unit.entries - self._last_tried
                    timing = Timing(weight, best_s[self._old], best_s[version])
                    candidate.timings.setdefault(size, []).append(timing)
                    candidate.weigh(self._unit.entries_by_size)

    def _effects(self, state: State, ran: Ran) -> dict[str, Any]:
        results = {k: v for k, v in ran.results.items() if k not in ("printed", "error")}
        ignored = self._ignored
        if ran.has_raised and not self._unit.has_handler:
            ignored = ignored | self._unit.live
        elif "the result" not in results or self._unit.has_handler:
            results |= {k: ran.variables[k] for k in sorted(self._unit.live) if k in ran.variables}
        return effects.described(state, results, ignored)

    def _judge(
        self, candidate: Candidate, state: State, old: Ran, expected: dict[str, Any], new: Ran
    ) -> None:
        comparer = effects.Comparer(state, candidate.changes_precision)
        try:
            if new.has_raised and not old.has_raised:
                error = new.results["error"]
                message = " ".join(str(error).split())[:300]
                raise effects.MismatchError(f"it raises {type(error).__name__}: {message}")
            if old.has_raised and not new.has_raised:
                raise effects.MismatchError(f"only the old code {old.results['the ending']}")
            comparer.compare(expected, self._effects(state, new))
            printed = old.results["printed"], new.results["printed"]
            if not candidate.changes_precision and not is_same_text(*printed):
                raise effects.MismatchError("it prints something else")
        except effects.MismatchError as mismatch:
            candidate.mismatch = f"in call {self._unit.entries}, {mismatch}"
        else:
            candidate.checks += not old.has_raised
            candidate.difference = max(candidate.difference, comparer.largest)

    def _announce(self, number: int | None, time_limit_s: float) -> None:
        """Let the parent blame a candidate that crashes, and end the run if it hangs."""
        running = self._run.running
        os.ftruncate(running, os.lseek(running, 0, os.SEEK_SET))
        if number is None:
            faulthandler.cancel_dump_traceback_later()
        else:
            os.write(running, str(number).encode())
            faulthandler.dump_traceback_later(time_limit_s, exit=True, file=2)
