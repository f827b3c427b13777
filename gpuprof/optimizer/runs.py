"""Runs versions of the program in fresh processes. The user's files are never touched."""

import hashlib
import marshal
import os
import pickle
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..runner.program import Program
from ..runner.stdin_replay import InputReplay
from ..util import helper_processes, own_errors
from .inside.tasks import Task
from .outputs import Output, kept_content

Files = Mapping[str, bytes]  # the new content of the files that a version changes, by their paths
_START = Path(__file__).with_name("inside") / "start.py"


class OutOfTimeError(Exception):
    """The budget ended before a run did."""


class Finished(NamedTuple):
    wall_s: float
    cpu_s: float  # 0 where the system does not count it
    system_s: float  # the part of cpu_s that the kernel took, mostly for page faults
    work_s: float  # the part of wall_s that would grow in a longer run
    output: Output
    answer: Any  # the task's; None if the run did not get to give one
    last_words: str
    folder: Path


class Runner:
    """`included` holds the paths of installed code that counts as the user's."""

    def __init__(self, program: Program, folder: Path, included: list[str]) -> None:
        self.program, self._folder = program, folder
        self.included = [*included, *program.own_paths()]
        self._replay = None if os.isatty(0) else InputReplay()
        self._seed = secrets.randbits(32)
        self.runs = 0
        self.was_last_run_plain = False  # that is, of the unchanged program, and to its end

    def keep(self, name: str, content: bytes) -> str:
        """Return a file with this content. It stays the same, so that Numba's cache serves it."""
        path = self._folder / hashlib.sha256(content).hexdigest()[:16] / name
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
        return str(path)

    def forget_compiled_code(self) -> None:
        """Keep files in a new place from now on, for which Numba's cache holds nothing."""
        self._folder = Path(tempfile.mkdtemp(dir=self._folder))

    def run(self, files: Files, deadline: float, task: Task | None = None) -> Finished:
        """Raises OutOfTimeError if it is still going at the deadline, by `time.monotonic`."""
        self.runs += 1
        self.was_last_run_plain = False
        finished = self._run(self.program, files, deadline, task)
        self.was_last_run_plain = not files and task is None
        return finished

    def run_script(self, text: str, args: list[str], deadline: float) -> Finished:
        """Run a script of our own in the same way."""
        return self._run(Program(self.keep("probe.py", text.encode()), args), {}, deadline, None)

    def _run(self, program: Program, files: Files, deadline: float, task: Task | None) -> Finished:
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        job = {
            "target": program.target,
            "args": list(program.args),
            "is_module": program.is_module,
            "search_folder": program.search_folder(),
            "replacements": {path: self.keep(Path(path).name, files[path]) for path in files},
            "package_parent": str(helper_processes.PACKAGE_PARENT),
            "has_task": task is not None,
            "seed": self._seed,
        }
        (folder / "job").write_bytes(marshal.dumps(job))
        (folder / "task").write_bytes(pickle.dumps(task))
        before = os.times()
        exit_code, wall_s = self._wait_for_a_run(folder, deadline)
        after = os.times()
        system_s = after.children_system - before.children_system
        printed, errors = ((folder / name).read_text(errors="replace") for name in ("out", "err"))
        own_errors.report_forwarded(errors)
        answer, notes = folder / "answer", folder / "notes"
        work_s, written = marshal.loads(notes.read_bytes()) if notes.exists() else (wall_s, [])
        return Finished(
            wall_s,
            after.children_user - before.children_user + system_s,
            system_s,
            work_s,
            Output(exit_code, printed, _contents(written)),
            pickle.loads(answer.read_bytes()) if answer.exists() else None,
            helper_processes.last_words(errors, exit_code),
            folder,
        )

    def _wait_for_a_run(self, folder: Path, deadline: float) -> tuple[int, float]:
        if time.monotonic() >= deadline:
            raise OutOfTimeError
        flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        stdin = self._replay.open_pipe() if self._replay else os.open(os.devnull, os.O_RDONLY)
        # A plot's window would wait for someone to close it, in every run.
        environment = {"PYTHONHASHSEED": str(self._seed), **os.environ, "MPLBACKEND": "agg"}
        with (
            open(stdin, "rb"),
            (folder / "out").open("wb") as out,
            (folder / "err").open("wb") as err,
        ):
            command = [sys.executable, *flags, _START, folder]
            began = time.perf_counter()
            child = subprocess.Popen(command, stdin=stdin, stdout=out, stderr=err, env=environment)
            # Waiting with a timeout would poll, and so add to the time.
            alarm = threading.Timer(min(deadline - time.monotonic(), 1e6), child.kill)
            alarm.start()
            try:
                child.wait()
                wall_s = time.perf_counter() - began
            finally:
                alarm.cancel()
                child.kill()
                child.wait()
        if child.returncode and time.monotonic() >= deadline:
            raise OutOfTimeError
        return child.returncode, wall_s


def _contents(written: list[str]) -> dict[str, bytes]:
    paths = (Path(each) for each in written if os.path.isfile(each) and os.access(each, os.R_OK))
    return {str(path): kept_content(path) for path in paths if "__pycache__" not in path.parts}
