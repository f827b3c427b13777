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
from ..profiling.profiler import Profiler
from . import process_record
from .abrupt_exits import sudden_ends
from .module_clashes import forget_modules_shadowed_by
from .shipped_code import restore_files

# Each has a `get_preparation_data`, whose result a new interpreter unpickles before all else.
_SPAWNERS = ("multiprocessing.spawn", "joblib.externals.loky.backend.spawn", "loky.backend.spawn")
# The child may be another Python, without gpuprof, and must run all the same.
_BOOTSTRAP = """\
import os, sys
own_path, sys.path = sys.path, plan["import_path"]
try:
    from gpuprof.runner.child_processes import join
    join(plan)
except Exception:
    try:
        open(os.path.join(plan["folder"], "%d-unable.json" % os.getpid()), "w").close()
    except OSError:
        pass
finally:
    sys.path = own_path"""
_PACKAGE_PARENT = str(Path(__file__).resolve().parents[2])


@dataclasses.dataclass(frozen=True)
class _Plan:
    folder: str
    options: dict[str, Any]
    import_path: list[str]
    search_folder: str  # the program's


class _Stowaway:
    def __init__(self, plan: _Plan) -> None:
        self._plan = plan

    def __reduce__(self) -> tuple[Any, ...]:
        return exec, (_BOOTSTRAP, {"plan": dataclasses.asdict(self._plan)})


class Family:
    """A companion of the recorder, which tells it of imports."""

    def __init__(self, plan: _Plan, is_root: bool) -> None:
        self._plan = plan
        self._root = os.getpid() if is_root else None
        self._unhooked = set(_SPAWNERS)
        self._is_following = True
        self._unable = 0  # children for which there was no folder
        self.has_children = False
        recorder.companions.append(self)
        self.hook_imported_modules()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._before_fork, after_in_child=self._after_fork)

    @classmethod
    def of(cls, profiler: Profiler, search_folder: str) -> "Family":
        """Children are watched, and never offloaded: a forked one could not use CUDA."""
        cached, temporary = tempfile.tempdir, os.curdir
        with contextlib.suppress(OSError):
            temporary = tempfile.gettempdir()
        tempfile.tempdir = cached  # the program may yet set TMPDIR
        folder = os.path.abspath(os.path.join(temporary, f"gpuprof-{os.urandom(8).hex()}"))
        options = {
            "include": list(map(str, profiler._included)),
            "sync": profiler._sync,
            "nvtx": profiler._nvtx,
            "trace": profiler._tally.is_tracing,
        }
        import_path = [*sys.path[not sys.flags.safe_path :], _PACKAGE_PARENT]
        return cls(_Plan(folder, options, import_path, search_folder), is_root=True)

    # ---- the recorder's calls ----

    def start(self) -> None: ...
    def stop(self) -> None: ...
    def take_use(self) -> None: ...

    def wants(self, module: str) -> bool:
        return module in self._unhooked

    def hook_imported_modules(self) -> None:
        for name in [name for name in self._unhooked if is_imported(name)]:
            self._unhooked.remove(name)
            namespace = namespace_of(name)
            if original := namespace.get("get_preparation_data"):
                namespace["get_preparation_data"] = self._with_stowaway(original)

    # ---- in a parent ----

    def _with_stowaway(self, original: Callable[..., dict[str, Any]]) -> Callable[..., Any]:
        @functools.wraps(original)
        def get_preparation_data(*args: Any, **kwargs: Any) -> dict[str, Any]:
            data = original(*args, **kwargs)
            if self._is_following:
                self._expect_child()
                data["gpuprof"] = _Stowaway(self._plan)
            return data

        return get_preparation_data

    def _before_fork(self) -> None:
        if self._follows_this_fork():
            self._expect_child()

    def _follows_this_fork(self) -> bool:
        """Not those of our own self-tests, nor one that only prepares to run another program."""
        forker = sys._getframe(1).f_back
        module = str(forker.f_globals.get("__name__")) if forker else ""
        return self._is_following and module.partition(".")[0] not in ("gpuprof", "subprocess")

    def _expect_child(self) -> None:
        self.has_children = True
        if os.getpid() == self._root:
            try:
                Path(self._plan.folder).mkdir(mode=0o700, exist_ok=True)
            except OSError:
                self._unable += 1

    def gather(self, patience_s: float = 0.0) -> list[ProfileRecord | Process]:
        """Return each child's profile or, if it left none, just its name. Follow no more."""
        self._is_following = False
        folder, deadline = Path(self._plan.folder), time.monotonic() + patience_s
        try:
            while time.monotonic() < deadline and not all(map(os.path.getsize, _reports(folder))):
                time.sleep(0.02)
            unable = [Process(name="unknown", role="child")] * self._unable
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
        path = Path(self._plan.folder, f"{os.getpid()}-{os.urandom(4).hex()}.json")
        options = dict(self._plan.options)
        included = [Path(each) for each in options.pop("include") if os.path.exists(each)]
        profiler = Profiler(include=included, **options)
        profiler._start()

        def save() -> None:
            record = process_record.of_child(process_record.finish(profiler))
            with contextlib.suppress(OSError):  # the parent has reported already
                files.write(path, process_record.as_text(record))

        with paused:
            atexit.register(sudden_ends.save)
            sudden_ends.watch(save)
            with contextlib.suppress(OSError):
                path.touch()


def join(plan: dict[str, Any]) -> None:
    """Begin in a new interpreter, before it imports the program."""
    Family(_Plan(**plan), is_root=False).profile_this_child()
    forget_modules_shadowed_by(plan["search_folder"])


def _reports(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]*.json"), key=_pid)


def _pid(report: Path) -> int:
    return int(report.name.partition("-")[0])


def _read(report: Path) -> ProfileRecord | Process:
    with contextlib.suppress(OSError, codec.FormatError):
        if isinstance(record := files.read(report), ProfileRecord):
            return record
    return Process(name=f"pid {_pid(report)}", role="child", pid=_pid(report))
