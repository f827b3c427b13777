"""The Python side of null_driver.cpp: its view of the emulated runtime, and its launches."""

import contextlib
import ctypes
import importlib
import traceback
from collections.abc import Callable, Iterator
from ctypes import POINTER, c_char_p, c_float, c_int, c_size_t, c_uint
from types import ModuleType
from typing import Any, NamedTuple

from . import memory, streams
from .config import DEVICE_COUNT
from .libcuda import library
from .real_compilers import ARCHITECTURE

_UNKNOWN_ERROR = 999
_Word = c_size_t  # a pointer, a handle or a size
_Out = POINTER(_Word)

library.hc_describe_device(min(DEVICE_COUNT, 1), ARCHITECTURE)

# ---- launches ----


class Launch(NamedTuple):
    """What a GPU would have been given."""

    name: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    stream: int
    arguments: list[bytes]  # Each is as long as the cubin says that its parameter is.


class _LaunchConfig(ctypes.Structure):
    _fields_ = (("grid", c_uint * 3), ("block", c_uint * 3), ("shared", c_uint), ("stream", _Word))


_Observer = ctypes.CFUNCTYPE(None, c_char_p, POINTER(_LaunchConfig), c_size_t, _Out, _Out)


@contextlib.contextmanager
def launches(on_launch: Callable[[Launch], object] | None = None) -> Iterator[list[Launch]]:
    """Collect the cubins launched in the body. `on_launch` runs in place of each kernel."""
    seen: list[Launch] = []

    def observe(name: bytes, pointer: Any, count: int, sizes: Any, values: Any) -> None:
        config = pointer.contents
        arguments = [ctypes.string_at(values[index], sizes[index]) for index in range(count)]
        grid, block = tuple(config.grid), tuple(config.block)
        seen.append(Launch(name.decode(), grid, block, config.stream, arguments))
        if on_launch:
            on_launch(seen[-1])

    observer = _Observer(observe)
    library.hc_observe_launches(observer)
    try:
        yield seen
    finally:
        library.hc_observe_launches(None)


# ---- driver functions that the emulated runtime serves, so that Numba and CuPy share a device ----


def _runtime() -> ModuleType:
    """CuPy's module must be imported first, because importing it is what imports ours."""
    importlib.import_module("cupy_backends.cuda.api.runtime")
    return importlib.import_module(f"{__package__}.runtime")


def _provides(names: str, *parameters: Any) -> Callable[[Callable[..., None]], None]:
    """Make a function the driver's. The runtime's errors have the same numbers as the driver's."""

    def provide(function: Callable[..., None]) -> None:
        def returning_status(*arguments: Any) -> int:
            try:
                function(*arguments)
            except Exception as error:  # noqa: BLE001  ctypes would turn it into success
                if not hasattr(error, "status"):
                    traceback.print_exc()
                return getattr(error, "status", _UNKNOWN_ERROR)
            return 0

        callback = ctypes.CFUNCTYPE(c_int, *parameters)(returning_status)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(callback))  # the library's reference
        for name in names.split():
            library.hc_provide(name.encode(), callback)

    return provide


@_provides("cuMemAlloc cuMemAllocFromPoolAsync", _Out, _Word)
def _allocate(address: Any, size: int) -> None:
    address[0] = memory.allocate("cuMemAlloc", size, memory.DEVICE)


@_provides("cuMemHostAlloc", _Out, _Word)
def _allocate_pinned(address: Any, size: int) -> None:
    address[0] = memory.allocate("cuMemHostAlloc", size, memory.PINNED)


@_provides("cuMemFree cuMemFreeAsync cuMemFreeHost", _Word)
def _free(address: int) -> None:
    memory.release("cuMemFree", address)


@_provides("cuMemGetInfo", _Out, _Out)
def _memory_info(free: Any, total: Any) -> None:
    free[0], total[0] = _runtime().memGetInfo()


@_provides("cuMemcpyHtoD cuMemcpyDtoH cuMemcpyDtoD", _Word, _Word, _Word)
def _copy(target: int, source: int, size: int) -> None:
    _runtime()._copy("cuMemcpy", target, source, size, 0)


@_provides("cuMemcpyHtoDAsync cuMemcpyDtoHAsync cuMemcpyDtoDAsync", _Word, _Word, _Word, _Word)
def _copy_on_stream(target: int, source: int, size: int, stream: int) -> None:
    _runtime()._copy("cuMemcpyAsync", target, source, size, stream)


@_provides("cuStreamCreate", _Out, c_uint)
def _create_stream(stream: Any, flags: int) -> None:
    stream[0] = _runtime().streamCreateWithFlags(flags)


@_provides("cuStreamSynchronize", _Word)
def _wait_for_stream(stream: int) -> None:
    streams.synchronize("cuStreamSynchronize", streams.get(stream).frontier())


@_provides("cuCtxSynchronize")
def _wait_for_device() -> None:
    streams.synchronize("cuCtxSynchronize", streams.unfinished())


@_provides("cuStreamWaitEvent", _Word, _Word)
def _make_stream_wait(stream: int, event: int) -> None:
    _runtime().streamWaitEvent(stream, event)


@_provides("cuEventCreate", _Out, c_uint)
def _create_event(event: Any, flags: int) -> None:
    event[0] = _runtime().eventCreateWithFlags(flags)


@_provides("cuEventRecord", _Word, _Word)
def _record_event(event: int, stream: int) -> None:
    _runtime().eventRecord(event, stream)


@_provides("cuEventSynchronize", _Word)
def _wait_for_event(event: int) -> None:
    _runtime().eventSynchronize(event)


@_provides("cuEventElapsedTime", POINTER(c_float), _Word, _Word)
def _time_between(milliseconds: Any, start: int, end: int) -> None:
    milliseconds[0] = _runtime().eventElapsedTime(start, end)
