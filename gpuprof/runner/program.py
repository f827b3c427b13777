"""Runs a script or module as `python` would, under a profile."""

import atexit
import builtins
import contextlib
import functools
import importlib.machinery
import io
import os
import pkgutil
import runpy
import signal
import sys
import threading
import types
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from ..capture import user_code
from ..capture.recorder import paused
from ..errors import GpuprofError, UnsupportedError
from ..model.processes import labelled, with_children
from ..profiling.profiler import Profiler
from . import _signals, process_record, ranks
from .abrupt_exits import sudden_ends
from .child_processes import Family
from .module_clashes import forget_modules_shadowed_by


@dataclass(frozen=True)
class Program:
    target: str  # a path, or a module's name
    args: Sequence[str] = ()
    is_module: bool = False

    @property
    def name(self) -> str:
        return self.target if self.is_module else os.path.basename(os.path.abspath(self.target))

    def require_exists(self) -> None:
        if self.is_module:
            with _first_on_path(os.getcwd()):
                if not user_code.module_paths(self.target):
                    raise GpuprofError(f"cannot run {self.target}: no such module")
        elif not os.path.exists(self.target):
            raise GpuprofError(f"cannot run {self.target}: no such file")
        elif not os.access(self.target, os.R_OK):
            raise GpuprofError(f"cannot run {self.target}: permission denied")

    def search_folder(self) -> str:
        """What `python` puts first on `sys.path`."""
        if self.is_module:
            return os.getcwd()
        path = os.path.realpath(self.target)
        return path if _holds_a_main(path) else os.path.dirname(path)


def _holds_a_main(path: str) -> bool:
    return os.path.isdir(path) or (os.path.isfile(path) and zipfile.is_zipfile(path))


@contextlib.contextmanager
def _first_on_path(folder: str) -> Iterator[None]:
    sys.path.insert(0, folder)
    try:
        yield
    finally:
        sys.path.remove(folder)


def new_profiler(program: Program, include: Sequence[str], **options: Any) -> Profiler:
    with _first_on_path(program.search_folder()):
        own = user_code.package_of(program.target) if program.is_module else [program.target]
        return Profiler(include=[*include, *map(Path, own)], name=program.name, **options)


def execute(
    program: Program, profiler: Profiler, deliver: Callable[[], object]
) -> BaseException | None:
    """Become the program, and return what ended it, if anything did. It cannot be undone.

    An uncaught exception's traceback is printed here, as Python would print it. The profile then
    holds the program's other processes too. If SIGTERM or `os._exit` ends this one before
    `as_exit` is called, `deliver` is called first.
    """
    process, folder, rank = os.getpid(), program.search_folder(), ranks.current()
    main = types.ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    profiler._start()  # first: if it refuses, nothing has been touched
    with paused:
        family = Family.of(profiler, folder)

    @functools.cache
    def conclude() -> None:
        _conclude(profiler, family, rank)

    def conclude_and_deliver() -> None:
        conclude()
        deliver()

    sudden_ends.watch(conclude_and_deliver)
    try:
        sys.argv[:] = ["-m" if program.is_module else program.target, *program.args]
        if not sys.flags.safe_path:
            sys.path[0] = folder
            forget_modules_shadowed_by(folder)
        sys.modules["__main__"] = main
        ending = _run_as_main(program, main)
        if os.getpid() != process:  # a child that the program forked: the parent reports
            sudden_ends.save()
            raise as_exit(ending)
        _wait_as_python_does(family)
    finally:
        if os.getpid() == process:
            with sudden_ends.postponed():
                conclude()
    return ending


@contextlib.contextmanager
def delivering_if_interrupted() -> Iterator[None]:
    """For `execute` and the delivery after it, during which a signal's handler may still raise."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit) as ending:
        with contextlib.suppress(KeyboardInterrupt, SystemExit):
            sudden_ends.save()
        raise as_exit(ending) from None


def _wait_as_python_does(family: Family) -> None:
    try:
        threading._shutdown()  # type: ignore[attr-defined]
    except KeyboardInterrupt as error:  # Python, too, only prints this one
        sys.__excepthook__(type(error), error, _without_our_frames(error).__traceback__)
    if family.has_children:  # multiprocessing ends them at exit, after the program's own handlers
        atexit._run_exitfuncs()


def _conclude(profiler: Profiler, family: Family, rank: ranks.Rank | None) -> None:
    if not (rank or family.has_children or sudden_ends.is_ending):
        family.gather()
        profiler._stop(end=None)
        return
    record = process_record.finish(profiler)
    # The signal may have gone to the whole group, whose other members are saving now.
    others = family.gather(patience_s=1.0 if sudden_ends.is_terminated else 0.0)
    if rank:
        process = process_record.this_process(f"rank {rank.number}", "rank")
        process.rank, process.ranks = rank
        record = labelled(record, process)
    elif others:
        record = labelled(record, process_record.this_process("main", "main"))
    profiler._last_record = with_children(record, others) if others else record


def _run_as_main(program: Program, main: types.ModuleType) -> BaseException | None:
    run_module = runpy._run_module_as_main  # type: ignore[attr-defined]
    try:
        if program.is_module:
            run_module(program.target)
        elif _holds_a_main(program.target):
            run_module("__main__", alter_argv=False)
        else:
            exec(_load_script(program.target, main), vars(main))
    except SystemExit as ending:
        return _with_status(ending)
    except UnsupportedError:  # the self-check runs when the program imports NumPy
        raise
    except BaseException as error:  # noqa: BLE001
        uncaught = _without_our_frames(error)
    else:
        return None
    return _report_uncaught(uncaught)  # out here, where the hook finds no exception being handled


def _with_status(ending: SystemExit) -> SystemExit:
    if ending.code is None or isinstance(ending.code, int):
        return ending
    _complain(ending.code)  # now, before threads and exit handlers
    return SystemExit(1)


def _report_uncaught(error: BaseException) -> BaseException:
    """Do as Python does, and return what ends the program: the program's hook may exit, or fail."""
    details = type(error), error, error.__traceback__
    sys.last_type, sys.last_value, sys.last_traceback = details
    if sys.version_info >= (3, 12):
        sys.last_exc = error
    try:
        sys.excepthook(*details)
    except SystemExit as ending:
        return _with_status(ending)
    except BaseException as failure:  # noqa: BLE001
        _complain("Error in sys.excepthook:")
        sys.__excepthook__(type(failure), failure, _without_our_frames(failure).__traceback__)
        _complain("\nOriginal exception was:")
        sys.__excepthook__(*details)
    return error


def _complain(message: object) -> None:
    with contextlib.suppress(OSError, ValueError):
        print(message, file=sys.stderr or sys.__stderr__)


def _load_script(script: str, main: types.ModuleType) -> types.CodeType:
    path = os.path.join(os.getcwd(), script)
    main.__file__ = path
    main.__loader__ = importlib.machinery.SourceFileLoader("__main__", path)
    with paused, io.open_code(path) as file:
        if path.endswith(".pyc") and (code := pkgutil.read_code(file)):
            return cast(types.CodeType, code)
        return compile(file.read(), path, "exec", dont_inherit=True)


def _without_our_frames(error: BaseException) -> BaseException:
    traceback = error.__traceback__
    while traceback and traceback.tb_frame.f_code.co_filename == __file__:
        traceback = traceback.tb_next
    return error.with_traceback(traceback)


def as_exit(ending: BaseException | None) -> SystemExit:
    """Return the exit that Python would make after `ending`. The profile is delivered by now."""
    sudden_ends.forget()
    if isinstance(ending, SystemExit):
        return ending
    if isinstance(ending, KeyboardInterrupt):
        _signals.die_at_exit(signal.SIGINT)  # a shell's loop stops only for that
        return SystemExit(128 + signal.SIGINT)
    return SystemExit(1 if ending else 0)
