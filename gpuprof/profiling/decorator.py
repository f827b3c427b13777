"""Wraps a function so that a profile runs exactly while its body does.

A generator or coroutine is profiled one step at a time: between steps, the consumer's code and
other tasks run, and their ops are not its own.
"""

import functools
import inspect
import types
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
StartAndStop = tuple[Callable[[bool], None], Callable[[], None]]


class _ProfiledCall:
    """One call of the function. A generator or coroutine enters it once for each step."""

    def __init__(self, start: Callable[[bool], None], stop: Callable[[], None]) -> None:
        self._start, self._stop = start, stop
        self._is_new_call = True

    def __enter__(self) -> None:
        self._start(self._is_new_call)
        self._is_new_call = False

    def __exit__(self, *exception: object) -> None:
        self._stop()


def underlying(function: Any) -> Any:
    """Return the function that holds the code."""
    if isinstance(function, classmethod | staticmethod):
        function = function.__func__
    if isinstance(function, type) or not callable(function):
        hint = '; name the option, as in device="gpu"' if isinstance(function, str) else ""
        raise TypeError(f"gpuprof profiles functions and methods, not {function!r}{hint}")
    while isinstance(function, functools.partial):
        function = function.func
    return inspect.unwrap(function)


def wrap(function: Function, profile: object, begin: Callable[[], StartAndStop]) -> Function:
    """Return `function` wrapped, with `profile` as an attribute unless that is None.

    `begin` is called for each call, and returns the functions that start and stop recording.
    """
    if isinstance(function, classmethod | staticmethod):
        return cast(Function, type(function)(wrap(function.__func__, profile, begin)))

    def plain(*args: Any, **kwargs: Any) -> Any:
        with _ProfiledCall(*begin()):
            return function(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from _stepped(function(*args, **kwargs), _ProfiledCall(*begin())))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await _stepped(function(*args, **kwargs), _ProfiledCall(*begin()))

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        inner, call = function(*args, **kwargs), _ProfiledCall(*begin())
        step = inner.asend(None)
        while True:
            try:
                yielded = [await _stepped(step, call)]
            except StopAsyncIteration:
                return
            try:
                step = inner.asend((yield yielded.pop()))
            except GeneratorExit:
                await _stepped(inner.aclose(), call)
                raise
            except BaseException as error:  # noqa: BLE001  it is the inner generator's to handle
                step = inner.athrow(error)

    wrapper: Any = plain
    if inspect.isgeneratorfunction(function):
        wrapper = generator
    elif inspect.iscoroutinefunction(function):
        wrapper = coroutine
    elif inspect.isasyncgenfunction(function):
        wrapper = async_generator
    functools.update_wrapper(wrapper, function)
    for name in dir(function):  # such as the methods that lru_cache adds
        if (
            not name.startswith("_")
            and not hasattr(wrapper, name)
            and callable(getattr(type(function), name, None))
        ):
            setattr(wrapper, name, getattr(function, name))
    if profile is not None:
        wrapper.profile = profile
    return cast(Function, wrapper)


@types.coroutine
def _stepped(inner: Any, call: _ProfiledCall) -> Generator[Any, Any, Any]:
    """Do what `yield from inner` does, and record only while `inner` runs.

    Values pass through lists, because a variable would keep them alive until the next step.
    """
    resume, received = inner.send, [None]
    while True:
        with call:
            try:
                yielded = [resume(received.pop())]
            except StopIteration as finished:
                return finished.value
        try:
            resume, received = inner.send, [(yield yielded.pop())]
        except GeneratorExit:
            with call:
                inner.close()
            raise
        except BaseException as error:  # noqa: BLE001  it is the inner generator's to handle
            resume, received = inner.throw, [error]  # type: ignore[list-item]
