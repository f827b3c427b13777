"""Saves a profile when the process ends without unwinding: by SIGTERM, or by `os._exit`."""

import _signal  # type: ignore[import-not-found]
import contextlib
import functools
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from ..capture.recorder import paused
from ..errors import GpuprofError
from . import _signals

_set_handler, _get_handler, _exit = _signal.signal, _signal.getsignal, os._exit


class ExitGuard:
    """Handles SIGTERM only while the program has no handler, and hides that from the program."""

    def __init__(self) -> None:
        self._save: Callable[[], object] | None = None
        self._process = 0
        self._saver: int | None = None  # the thread in `postponed`
        self._saving = threading.Lock()
        self.is_terminated = self.is_ending = False

    def watch(self, save: Callable[[], object]) -> None:
        """Call `save` before this process ends abruptly. A forked child must ask again."""
        self._saving, self._saver = threading.Lock(), None
        self.is_terminated = self.is_ending = False
        self._save, self._process = save, os.getpid()
        # `signal.signal` calls these two. `_exit` must be the same in both modules, for pickle.
        _signal.signal, _signal.getsignal = _set_programs_handler, _get_programs_handler
        os._exit = sys.modules[os.name]._exit = _save_and_exit  # type: ignore[attr-defined]
        if _get_programs_handler(signal.SIGTERM) == _signal.SIG_DFL:
            with contextlib.suppress(ValueError):  # not the main thread
                _set_programs_handler(signal.SIGTERM, _signal.SIG_DFL)

    def forget(self) -> None:
        """Stop watching, because the profile has been delivered."""
        self._save = None
        if _get_handler(signal.SIGTERM) is _on_sigterm:
            with contextlib.suppress(ValueError):
                _set_handler(signal.SIGTERM, _signal.SIG_DFL)

    @property
    def is_watching(self) -> bool:
        return self._save is not None and self._process == os.getpid()

    @contextlib.contextmanager
    def postponed(self) -> Iterator[None]:
        """SIGTERM and Ctrl-C wait for the end of this block, whoever handles them."""
        try:
            with _programs_handlers_held(), self._saving:
                self._saver = threading.get_ident()
                try:
                    yield
                finally:
                    self._saver = None
        finally:
            if self.is_terminated:
                self.terminate()

    def save(self) -> None:
        """Save at most once, with signals postponed: a pool sends SIGTERM to exiting workers."""
        if self.is_watching and self._saver != threading.get_ident():
            with self.postponed():
                self._save_once()

    def terminate(self) -> None:
        self.is_terminated = True
        _signals.begin_saving()
        if not self.is_watching:
            _signals.die()
        if self._saving.acquire(blocking=False):  # Otherwise `postponed` calls this again.
            try:
                self._save_once()
            finally:
                _signals.die()

    def _save_once(self) -> None:
        if save := self._save:
            self.is_ending = True
            try:
                with paused:
                    save()
            except GpuprofError as error:
                os.write(2, f"gpuprof: error: {error}\n".encode(errors="backslashreplace"))
            finally:
                self._save = None


exit_guard = ExitGuard()


@contextlib.contextmanager
def _programs_handlers_held() -> Iterator[None]:
    """Run the program's handlers for SIGINT and SIGTERM only after this block.

    Blocking the signals would not do: another thread would get them, and Python would still run
    the handlers.
    """
    held: list[int] = []
    handlers = {}
    for number in signal.SIGINT, signal.SIGTERM:
        if callable(_get_programs_handler(number)):
            with contextlib.suppress(ValueError):  # not the main thread, where handlers run
                handlers[number] = _set_handler(number, lambda caught, frame: held.append(caught))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            _set_handler(number, handler)
        for caught in held:
            signal.raise_signal(caught)


def _on_sigterm(number: int, frame: object) -> None:
    exit_guard.terminate()


def _as_the_program_sees(handler: Any) -> Any:
    return _signal.SIG_DFL if handler is _on_sigterm else handler


@functools.wraps(_get_handler)
def _get_programs_handler(number: int, /) -> Any:
    return _as_the_program_sees(_get_handler(number))


@functools.wraps(_set_handler)
def _set_programs_handler(number: int, handler: Any, /) -> Any:
    is_default = number == signal.SIGTERM and handler == _signal.SIG_DFL
    if not is_default or not exit_guard.is_watching:
        return _as_the_program_sees(_set_handler(number, handler))
    previous = _set_handler(number, _on_sigterm)
    _signals.guard(exit_guard.terminate)
    return _as_the_program_sees(previous)


@functools.wraps(_exit)
def _save_and_exit(status: int) -> NoReturn:
    if not hasattr(status, "__index__"):
        _exit(status)  # This raises TypeError, as it would without us, and the program goes on.
    try:
        exit_guard.save()
    finally:
        _exit(status)
