"""Named parts of a profile."""

import functools
import os
from contextvars import ContextVar
from typing import NamedTuple

from ..capture import _core
from ..capture.accounts import totals_between
from ..capture.recorder import paused, recorder
from ..capture.sites import region_number
from . import decorator
from .decorator import Function


def is_switched_off() -> bool:
    return os.environ.get("GPUPROF") == "0"


class _OpenRegion(NamedTuple):
    owner: object
    path: tuple[str, ...]
    began: _core.Accounts | None  # None if the thread is in a region of this name already
    calls: int


# These are context variables, so that each thread and each asyncio task has its own.
_open_regions: ContextVar[tuple[_OpenRegion, ...]] = ContextVar("gpuprof regions", default=())
_number: ContextVar[int] = ContextVar("gpuprof region")


def current_path() -> tuple[str, ...]:
    return entries[-1].path if (entries := _open_regions.get()) else ()


def _set_open_regions(entries: tuple[_OpenRegion, ...]) -> None:
    _open_regions.set(entries)
    _number.set(region_number(current_path()))
    _core.set_region_variable(_number)


def enter(owner: object, name: str, is_new_call: bool = True) -> None:
    with paused:
        path = current_path()
        began = None if name in path else _core.read_accounts()
        entry = _OpenRegion(owner, (*path, name) if began else path, began, is_new_call)
        _set_open_regions((*_open_regions.get(), entry))


def leave(owner: object) -> None:
    """Generators may leave their regions in any order. Leaving on another thread does nothing."""
    with paused:
        entries = _open_regions.get()
        if not (entry := next((each for each in reversed(entries) if each.owner is owner), None)):
            return
        _set_open_regions(tuple(each for each in entries if each is not entry))
        if entry.began and recorder.tallies:
            totals = totals_between(entry.began, _core.read_accounts())
            totals.calls = int(entry.calls)
            with recorder.lock:
                for tally in recorder.tallies:
                    tally.add_region(entry.path, totals)


class region:
    """Give a block or a function a sub-profile of its own, in every profile around it.

        with gpuprof.region("forward"):
            ...

    It records nothing by itself, and covers only the thread, or the asyncio task, that enters it.
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or not name:
            raise TypeError(f'a region needs a name, as in gpuprof.region("load"), not {name!r}')
        self.name, self._is_off = name, is_switched_off()

    def __enter__(self) -> None:
        if not self._is_off:
            enter(self, self.name)

    def __exit__(self, *exception: object) -> None:
        if not self._is_off:
            leave(self)

    def __call__(self, function: Function) -> Function:
        decorator.underlying(function)  # refuses what is not a function
        if self._is_off:
            return function
        start_and_stop = functools.partial(enter, self, self.name), functools.partial(leave, self)
        return decorator.wrap(function, None, lambda: start_and_stop)
