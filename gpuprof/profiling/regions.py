"""Named parts of a profile."""

import functools
import os
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

from ..capture import _core
from ..capture.accounts import totals_since
from ..capture.recorder import paused, recorder
from ..capture.sites import region_number
from . import decorator

Function = TypeVar("Function", bound=Callable[..., Any])


def is_switched_off() -> bool:
    return os.environ.get("GPUPROF") == "0"


class _Stay(NamedTuple):
    owner: object
    path: tuple[str, ...]
    began: _core.Accounts | None  # None if the thread is in a region of this name already
    calls: int


# Context variables, so that each thread and each asyncio task has its own.
_stays: ContextVar[tuple[_Stay, ...]] = ContextVar("gpuprof regions", default=())
_number: ContextVar[int] = ContextVar("gpuprof region")


def current_path() -> tuple[str, ...]:
    return stays[-1].path if (stays := _stays.get()) else ()


def _set_stays(stays: tuple[_Stay, ...]) -> None:
    _stays.set(stays)
    _number.set(region_number(current_path()))
    _core.set_region_variable(_number)


def enter(owner: object, name: str, is_new_call: bool = True) -> None:
    with paused:
        path = current_path()
        began = None if name in path else _core.read_accounts()
        stay = _Stay(owner, (*path, name) if began else path, began, is_new_call)
        _set_stays((*_stays.get(), stay))


def leave(owner: object) -> None:
    """Generators may leave in any order, or on another thread, which does nothing."""
    with paused:
        stays = _stays.get()
        if not (stay := next((each for each in reversed(stays) if each.owner is owner), None)):
            return
        _set_stays(tuple(each for each in stays if each is not stay))
        if stay.began and recorder.tallies:
            totals = totals_since(stay.began)
            totals.calls = int(stay.calls)
            with recorder.lock:
                for tally in recorder.tallies:
                    tally.add_region(stay.path, totals)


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
        steps = functools.partial(enter, self, self.name), functools.partial(leave, self)
        return decorator.wrap(function, None, lambda: steps)
