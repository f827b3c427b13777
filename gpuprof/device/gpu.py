"""One CUDA device, ready to be timed."""

import contextlib
import gc
from collections.abc import Callable, Iterator, Sequence
from time import perf_counter
from typing import Any

import cupy
import cupyx
from cupy.cuda import memory, runtime

from .compile_clock import as_start_up, offloaded
from .events import is_capturing, wait_for_stream
from .gpu_facts import facts_of
from .holds import CallHistory
from .timer import TimedOp

# What cupy.cuda.using_allocator calls, which itself takes ten times as long. They are private.
get_allocator: Any = getattr(memory, "_get_thread_local_allocator", None)
set_allocator: Any = getattr(memory, "_set_thread_local_allocator", None)


class Gpu:
    def __init__(self) -> None:
        self.id: int = cupy.cuda.Device().id
        self.last_stream = 0  # on which `time` last ran something
        # A pool of our own leaves the program's alone, and shows when it grows: that is start-up.
        self.pool = cupy.cuda.MemoryPool(as_start_up(_allocate, is_compiling=False))
        self.allocate = self.pool.malloc
        with self.selected():
            self.time(cupy.zeros(1).fill, [1])  # This fails if kernels cannot be compiled.
        self.environment = facts_of(self.id)

    @contextlib.contextmanager
    def selected(self) -> Iterator[None]:
        """Direct this thread's CuPy calls here, with NumPy's errors for singular matrices."""
        with (
            cupy.cuda.Device(self.id),
            cupy.cuda.using_allocator(self.allocate),
            cupyx.errstate(linalg="raise"),
        ):
            yield

    def is_ready(self) -> bool:
        """Whether this is the thread's device, and work on its stream would run now.

        It is never so if the allocator cannot be swapped quickly.
        """
        if not (get_allocator and set_allocator) or runtime.getDevice() != self.id:
            return False
        return not is_capturing(cupy.cuda.get_current_stream().ptr)

    def time(
        self,
        work: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
        history: CallHistory | None = None,
        is_cold: bool = False,
    ) -> tuple[Any, TimedOp]:
        """Run `work`, wait until the device has finished it, and return its result and times."""
        self.last_stream = stream = cupy.cuda.get_current_stream().ptr
        wait_s = wait_for_stream(stream)
        was_collecting = gc.isenabled()
        gc.disable()  # A collection, brought on by our own objects, would land in the op's time.
        try:
            offloaded.op = op = TimedOp(self.id, stream, history, is_cold)
            try:
                result = work(*args, **kwargs) if kwargs else work(*args)
                op.end(perf_counter())
                op.drain()
            except BaseException:
                op.cancel()
                raise
        finally:
            offloaded.op = None
            if was_collecting:
                gc.enable()
        op.wait_s = wait_s
        return result, op

    def upload(self, pointer: Any, address: int, nbytes: int) -> TimedOp:
        """Copy from pageable host memory to a CuPy memory pointer."""
        stream = cupy.cuda.get_current_stream()
        return self.time(pointer.copy_from_host_async, (address, nbytes, stream))[1]

    def download(self, pointer: Any, address: int, nbytes: int) -> TimedOp:
        stream = cupy.cuda.get_current_stream()
        return self.time(pointer.copy_to_host_async, (address, nbytes, stream))[1]


def _allocate(nbytes: int) -> Any:
    return cupy.cuda.MemoryPointer(cupy.cuda.Memory(nbytes), 0)
