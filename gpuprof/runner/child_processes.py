"""Follows a program into the processes that it starts.

Each child puts an empty file into a shared folder when it begins, and its profile there when it
ends. So one that was killed outright is known to be missing.
"""

import atexit
import contextlib
import dataclasses
import functools
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..capture.recorder import is_imported, namespace_of, paused, recorder
from ..model import ProfileRecord, codec, files
from ..model.processes import Process
from ..profiling.measurement import Measurement
from ..profiling.settings import Settings
from ..util.helper_processes import PACKAGE_PARENT
from . import process_record
from .abrupt_exits import exit_guard
from .module_clashes import forget_modules_shadowed_by
from .shipped_code import restore_files

# Each has a `get_preparation_data`, whose result a new interpreter unpickles before all else.
_SPAWNERS = ("multiprocessing.spawn", "joblib.externals.loky.backend.spawn", "loky.backend.spawn")
# The child may be another Python, without gpuprof, and must run all the same.
_BOOTSTRAP = """\
import os, sys
own_path, sys.path = sys.path, setup["import_path"]
try:
    from gpuprof.runner.child_processes import join
    join(setup)
except Exception:
    try:
        open(os.path.join(setup["folder"], "%d-unable.json" % os.getpid()), "w").close()
    except OSError:
        pass
finally:
    sys.path = own_path"""


@dataclasses.dataclass(frozen=True)
class _ChildSetup:
    """What a child needs to know. It is plain data, since the child may lack gpuprof."""

    folder: str
    settings: dict[str, Any]
    import_path: list[str]
    search_folder: str  # the folder that is first on the program's sys.path


class _Starter:
    """Unpickling it starts a profile. It travels with the data that prepares a spawned child."""

    def __init__(self, setup: _ChildSetup) -> None:
        self._setup = setup

    def __reduce__(self) -> tuple[Any, ...]:
        return exec, (_BOOTSTRAP, {"setup": dataclasses.asdict(self._setup)})


class ChildProcesses:
    """Makes each child of this process profile itself, and gathers what they leave."""

    def __init__(self, setup: _ChildSetup, is_root: bool) -> None:
        self._setup = setup
        self._root = os.getpid() if is_root else None
        self._unhooked = set(_SPAWNERS)
        self._is_following = True
        self._without_a_folder = 0  # how many children had nowhere to leave a profile
        self.has_children = False
        recorder.import_listeners.append(self._hook_spawner)
        for name in _SPAWNERS:
            self._hook_spawner(name)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._before_fork, after_in_child=self._after_fork)

    @classmethod
    def follow(cls, measurement: Measurement, search_folder: str) -> "ChildProcesses":
        """Start following. Children are never offloaded, because a forked one cannot use CUDA."""
        cached, temporary = tempfile.tempdir, os.curdir
        with contextlib.suppress(OSError):
            temporary = tempfile.gettempdir()
        tempfile.tempdir = cached  # the program may yet set TMPDIR
        folder = os.path.abspath(os.path.join(temporary, f"gpuprof-{os.urandom(8).hex()}"))
        settings = dataclasses.asdict(measurement.settings.without_offload())
        settings["include"] = list(measurement.included)
        import_path = [*sys.path[not sys.flags.safe_path :], str(PACKAGE_PARENT)]
        return cls(_ChildSetup(folder, settings, import_path, search_folder), is_root=True)

    # ---- in a parent ----

    def _hook_spawner(self, module: str) -> None:
        if module not in self._unhooked:
            return
        with recorder.lock:
            if module in self._unhooked and is_imported(module):
                self._unhooked.remove(module)
                namespace = namespace_of(module)
                if original := namespace.get("get_preparation_data"):
                    namespace["get_preparation_data"] = self._with_starter(original)

    def _with_starter(self, original: Callable[..., dict[str, Any]]) -> Callable[..., Any]:
        @functools.wraps(original)
        def get_preparation_data(*args: Any, **kwargs: Any) -> dict[str, Any]:
            data = original(*args, **kwargs)
            if self._is_following:
                self._expect_child()
                data["gpuprof"] = _Starter(self._setup)
            return data

        return get_preparation_data

    def _before_fork(self) -> None:
        if self._follows_this_fork():
            self._expect_child()

    def _follows_this_fork(self) -> bool:
        """Our own self-tests fork too, and so does `subprocess`. Neither is followed."""
        forker = sys._getframe(1).f_back
        module = str(forker.f_globals.get("__name__")) if forker else ""
        return self._is_following and module.partition(".")[0] not in ("gpuprof", "subprocess")

    def _expect_child(self) -> None:
        self.has_children = True
        if os.getpid() == self._root:
            try:
                Path(self._setup.folder).mkdir(mode=0o700, exist_ok=True)
            except OSError:
                self._without_a_folder += 1

    def gather(self, patience_s: float = 0.0) -> list[ProfileRecord | Process]:
        """Stop following, and return each child's profile or, if it left none, its name.

        A child that is still saving is given `patience_s` to finish.
        """
        self._is_following = False
        folder, deadline = Path(self._setup.folder), time.monotonic() + patience_s
        try:
            while time.monotonic() < deadline and not all(map(os.path.getsize, _reports(folder))):
                time.sleep(0.02)
            unable = [Process(name="unknown", role="child")] * self._without_a_folder
            found = [*map(_read, _reports(folder)), *unable]
            restore_files(each for each in found if isinstance(each, ProfileRecord))
            return found
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    # ---- in a child ----

    def _after_fork(self) -> None:
        if self._follows_this_fork():
            self.profile_this_child()

    def profile_this_child(self) -> None:
        """A forked child leaves its parent's profile running, and starts one more."""
        path = Path(self._setup.folder, f"{os.getpid()}-{os.urandom(4).hex()}.json")
        included = filter(os.path.exists, self._setup.settings["include"])
        measurement = Measurement(Settings.among(self._setup.settings, include=included))
        measurement.start()

        def save() -> None:
            record = process_record.of_child(measurement.finish())
            with contextlib.suppress(OSError):  # the parent has reported already
                files.write(path, process_record.as_text(record))

        with paused:
            atexit.register(exit_guard.save)
            exit_guard.watch(save)
            with contextlib.suppress(OSError):
                path.touch()


def join(setup: dict[str, Any]) -> None:
    """Start the profile in a spawned child, before it imports the program."""
    ChildProcesses(_ChildSetup(**setup), is_root=False).profile_this_child()
    forget_modules_shadowed_by(setup["search_folder"])


def _reports(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]*.json"), key=_pid)


def _pid(report: Path) -> int:
    return int(report.name.partition("-")[0])


def _read(report: Path) -> ProfileRecord | Process:
    with contextlib.suppress(OSError, codec.FormatError):
        if isinstance(record := files.read(report), ProfileRecord):
            return record
    return Process(name=f"pid {_pid(report)}", role="child", pid=_pid(report))
