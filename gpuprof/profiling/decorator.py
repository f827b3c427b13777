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
Steps = tuple[Callable[[bool], None], Callable[[], None]]


class _Recording:
    """The steps of one call."""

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


def wrap(function: Function, profile: object, begin: Callable[[], Steps]) -> Function:
    """`begin` is asked, for each call, what starts and stops the recording of its steps."""
    if isinstance(function, classmethod | staticmethod):
        return cast(Function, type(function)(wrap(function.__func__, profile, begin)))

    def plain(*args: Any, **kwargs: Any) -> Any:
        with _Recording(*begin()):
            return function(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from _stepped(function(*args, **kwargs), _Recording(*begin())))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await _stepped(function(*args, **kwargs), _Recording(*begin()))

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        inner, recording = function(*args, **kwargs), _Recording(*begin())
        step = inner.asend(None)
        while True:
            try:
                yielded = [await _stepped(step, recording)]
            except StopAsyncIteration:
                return
            try:
                step = inner.asend((yield yielded.pop()))
            except GeneratorExit:
                await _stepped(inner.aclose(), recording)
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
def _stepped(inner: Any, recording: _Recording) -> Generator[Any, Any, Any]:
    """Delegate as `yield from` does. Values pass through lists, so that none is kept alive."""
    resume, received = inner.send, [None]
    while True:
        with recording:
            try:
                yielded = [resume(received.pop())]
            except StopIteration as finished:
                return finished.value
        try:
            resume, received = inner.send, [(yield yielded.pop())]
        except GeneratorExit:
            with recording:
                inner.close()
            raise
        except BaseException as error:  # noqa: BLE001  it is the inner generator's to handle
            resume, received = inner.throw, [error]  # type: ignore[list-item]
