"""What our Numba kernels share: compiling them on first use, and launching them beside CuPy.

A kernel is written as the work for one item, `work(item, *arguments)`. Items never wait for each
other, so there are no barriers or warp shuffles, which Numba's simulator runs slowly or lacks.
"""

import contextlib
import functools
import importlib
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import cupy
import numpy as np

DeviceArray: TypeAlias = Any
Function: TypeAlias = Callable[..., Any]

_THREADS_PER_BLOCK = 256
# Numba warns of low occupancy below 128 blocks, and a block with no items ends at once.
_FEWEST_BLOCKS, _MOST_BLOCKS = 128, 1 << 16
# Each simulated thread is a Python thread.
_SIMULATED_THREADS_PER_BLOCK, _MOST_SIMULATED_BLOCKS = 2, 3

# It must be a global: the simulator replaces it there while a kernel runs.
cuda: Any = None
_is_simulated = False
_import_lock = threading.Lock()
_simulator_lock = threading.Lock()  # the simulator keeps its one launch in globals


def _import_numba() -> None:
    global cuda, _is_simulated
    with _import_lock:
        if cuda is not None:
            return
        with _ignoring_timedelta_deprecation():
            module = importlib.import_module("numba.cuda")
            _is_simulated = bool(importlib.import_module("numba").config.ENABLE_CUDASIM)
            if not _is_simulated and getattr(module, "implementation", None) == "NVIDIA":
                _import_array_support()
        cuda = module


@contextlib.contextmanager
def _ignoring_timedelta_deprecation() -> Iterator[None]:
    """NumPy 2.5 warns as numba-cuda is imported, which `-W error` would turn into a failure.

    Only our own filter is taken away afterwards: other threads may have added theirs.
    """
    warnings.filterwarnings("ignore", "The 'generic' unit", DeprecationWarning, r"numba\.")
    filters: Any = warnings.filters
    ours = filters[0]
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):
            filters.remove(ours)


def _import_array_support() -> None:
    """numba-cuda's first compilation imports a module that names np.row_stack, gone in 2.5."""
    if hasattr(np, "row_stack"):
        return

    # Not np.vstack itself, for which Numba would then hold two implementations.
    def row_stack(arrays: Any) -> Any:
        return np.vstack(arrays)

    vars(np)["row_stack"] = row_stack
    try:
        importlib.import_module("numba.cuda.np.arrayobj")
    finally:
        del vars(np)["row_stack"]


def is_simulated() -> bool:
    _import_numba()
    return _is_simulated


def device_function(function: Function) -> Function:
    """Make `function` callable from a kernel."""
    _import_numba()
    return function if _is_simulated else cuda.jit(device=True)(function)


def atomic_max(array: Any, index: int, value: int) -> None:
    """For `device_function`. It is here because the simulator replaces only this file's `cuda`."""
    cuda.atomic.max(array, index, value)


class Kernel:
    """Runs `work(item, *arguments)` for every item. It compiles at each new set of types."""

    def __init__(self, name: str, work: Function) -> None:
        work = device_function(work)

        def each_item(items: int, arguments: tuple[Any, ...]) -> None:
            for item in range(cuda.grid(1), items, cuda.gridsize(1)):
                work(item, *arguments)

        def each_item_simulated(items: int, *arguments: Any) -> None:
            # The simulator computes with NumPy's scalars, which warn where a GPU is silent.
            with np.errstate(all="ignore"):
                each_item(items, arguments)

        entry: Function = each_item_simulated if _is_simulated else each_item
        entry.__name__ = entry.__qualname__ = f"gpuprof_{name}"
        self.dispatcher = cuda.jit(entry)

    def launch(self, items: int, *arguments: Any) -> None:
        """Queue it on CuPy's current stream. Arrays must be flat, contiguous and not empty."""
        if _is_simulated:
            threads = min(items, _SIMULATED_THREADS_PER_BLOCK)
            blocks = min(pieces(items, threads), _MOST_SIMULATED_BLOCKS)
            with _simulator_lock:
                self.dispatcher[blocks, threads](items, *arguments)
            return
        blocks = min(max(pieces(items, _THREADS_PER_BLOCK), _FEWEST_BLOCKS), _MOST_BLOCKS)
        stream = _numba_stream(cupy.cuda.runtime.getDevice(), cupy.cuda.get_current_stream().ptr)
        self.dispatcher[blocks, _THREADS_PER_BLOCK, stream](items, tuple(map(_adapt, arguments)))


@functools.lru_cache(maxsize=64)
def _numba_stream(device: int, pointer: int) -> Any:
    """`device` is in the key because a Numba stream belongs to the context that wrapped it."""
    return cuda.external_stream(pointer) if pointer else 0


def _adapt(argument: Any) -> Any:
    if isinstance(argument, cupy.ndarray):
        # Left to convert it, Numba may wait for the array's stream, which is the kernel's own.
        return cuda.as_cuda_array(argument, sync=False)
    # numba-cuda hands a boolean to its launcher unconverted, where an integer gets a C type.
    return int(argument) if isinstance(argument, bool | np.bool_) else argument


def pieces(length: int, piece_length: int) -> int:
    """How many pieces it takes to cover `length`."""
    return -(-length // piece_length)


def require_real_dtype(name: str, dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biu" and dtype not in (np.float32, np.float64):
        raise NotImplementedError(f"there is no {name} kernel for {dtype}")


def flattened(array: DeviceArray) -> DeviceArray:
    """The elements in C order: a view if they lie so already, else a copy on the device."""
    return cupy.ascontiguousarray(array).reshape(-1)


def axes_in_memory_order(array: DeviceArray) -> list[int]:
    """Outermost first. Working in this order saves a copy, and lays a result out as NumPy does."""
    if array.flags.c_contiguous or 0 in array.strides:
        return list(range(array.ndim))
    return sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))


def unflattened(flat: DeviceArray, shape: Sequence[int], order: Sequence[int]) -> DeviceArray:
    """View `flat` with `shape`, given the order in which its axes lie in memory."""
    stored = flat.reshape([shape[axis] for axis in order])
    return stored.transpose([order.index(axis) for axis in range(len(shape))])
