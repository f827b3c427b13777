"""The script that runs the program as `python` would, with some of its files replaced.

Its argument is a folder that holds the job. A timed run has no task, and imports next to nothing,
so that it takes as long as the program itself does.
"""

import atexit
import builtins
import marshal
import os
import runpy
import sys
import time
import types
from importlib.machinery import SourceFileLoader

TYPE_CHECKING = False  # Importing `typing` for it would add to every timed run.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Notes:
    """What a timed run leaves: the files that it wrote, and how long its own work took.

    The work leaves out what a longer run would not repeat: starting and ending Python, importing
    libraries, and compiling or loading Numba's functions.
    """

    def __init__(self, folder: str) -> None:
        self._folder, self._process = folder, os.getpid()
        self._written: set[str] = set()
        self._start_up_s, self._is_starting_up = 0.0, False
        self._began = time.perf_counter()
        sys.addaudithook(self._audit)

    def as_start_up(self, function: "Callable[..., Any]") -> "Callable[..., Any]":
        def timed(*args: object) -> object:
            if self._is_starting_up:
                return function(*args)
            began, self._is_starting_up = time.perf_counter(), True
            try:
                return function(*args)
            finally:
                self._start_up_s += time.perf_counter() - began
                self._is_starting_up = False

        return timed

    def deliver(self) -> None:
        if os.getpid() == self._process:
            work_s = time.perf_counter() - self._began - self._start_up_s
            content = marshal.dumps((work_s, sorted(self._written)))
            with open(os.path.join(self._folder, "notes"), "wb") as file:
                file.write(content)

    def _audit(self, event: str, arguments: "tuple[Any, ...]") -> None:
        if event == "open":
            path, _, flags = arguments
            if not flags & (os.O_WRONLY | os.O_RDWR) or flags & os.O_APPEND:
                return
        elif event == "os.rename":
            path = arguments[1]
        else:
            return
        if not isinstance(path, int):
            self._written.add(os.path.abspath(os.fsdecode(path)))


def seed_generators(module: types.ModuleType, seed: int) -> None:
    """Give every run the same random numbers, so that an unseeded program's runs can be compared.

    A program's own seeds come later, and so win. `os.urandom` and `secrets` are left alone.
    """
    if module.__name__ == "numpy.random":
        entropies = iter(range(seed, sys.maxsize))
        module.bit_generator.randbits = lambda bits: next(entropies)
        module.seed(seed)
    elif module.__name__ == "random" and hasattr(module, "_inst"):
        module.seed(seed)


def follow_imports(notes: "Notes | None", seed: int) -> None:
    for_the_user = SourceFileLoader.exec_module
    for_a_library = notes.as_start_up(for_the_user) if notes else for_the_user
    standard_library = os.path.dirname(os.__file__)

    def exec_module(loader: SourceFileLoader, module: types.ModuleType) -> None:
        is_library = loader.path.startswith(standard_library) or "-packages" in loader.path
        (for_a_library if is_library else for_the_user)(loader, module)
        seed_generators(module, seed)
        if notes and module.__name__ == "numba.core.dispatcher":
            module.Dispatcher.compile = notes.as_start_up(module.Dispatcher.compile)
        elif notes and module.__name__ == "gpuprof.quick_numba.saved_code":
            vars(module)["loaded"] = notes.as_start_up(module.loaded)

    SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign,assignment]
    if "random" in sys.modules:
        seed_generators(sys.modules["random"], seed)


def main() -> None:
    folder = sys.argv[1]
    with open(os.path.join(folder, "job"), "rb") as file:
        job = marshal.load(file)
    if not sys.flags.safe_path:
        del sys.path[0]
    task = notes = None
    if job["has_task"]:
        sys.path.insert(0, job["package_parent"])
        from gpuprof.optimizer.inside.tasks import begin

        del sys.path[0]
        task = begin(folder, job["search_folder"])
    else:
        notes = Notes(folder)
        atexit.register(notes.deliver)
    if not sys.flags.safe_path:
        sys.path.insert(0, job["search_folder"])
    follow_imports(notes, job["seed"])
    usual_code = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, fullname: str) -> "types.CodeType | None":
        path = os.path.realpath(loader.path)
        loaded_from = job["replacements"].get(path, loader.path)
        if task and (code := task.compiled(path, loaded_from)):
            return code
        if loaded_from == loader.path and fullname != "__main__":
            return usual_code(loader, fullname)
        return compile(loader.get_data(loaded_from), loaded_from, "exec", dont_inherit=True)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
    program = types.ModuleType("__main__")
    vars(program)["__builtins__"] = builtins
    sys.modules["__main__"] = program
    target = job["target"]
    sys.argv[:] = ["-m" if job["is_module"] else target, *job["args"]]
    if job["is_module"]:
        runpy._run_module_as_main(target)  # type: ignore[attr-defined]
    elif os.path.isdir(target):
        runpy._run_module_as_main("__main__", alter_argv=False)  # type: ignore[attr-defined]
    else:
        program.__file__ = os.path.abspath(target)
        program.__loader__ = loader = SourceFileLoader("__main__", program.__file__)
        exec(get_code(loader, "__main__") or "", vars(program))


if __name__ == "__main__":
    main()
