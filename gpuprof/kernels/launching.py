"""Launches our Numba kernels on CuPy's arrays and CuPy's current stream.

A kernel is written as the work for one item, `work(item, *arguments)`. Items never wait for each
other, so there are no barriers or warp shuffles, which Numba's simulator runs slowly or lacks.
"""

import functools
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

import cupy
import numpy as np

from .compiling import Cubin, Function, Parameter, compile_cubin
from .numba_setup import IS_SIMULATED, cuda

# It takes one tuple: the number of items, and then the kernel's arguments.
Launcher: TypeAlias = Callable[[tuple[Any, ...]], None]
Compiler: TypeAlias = Callable[[str, Function, tuple[Parameter, ...]], Cubin]

_THREADS_PER_BLOCK, _MOST_BLOCKS = 256, 1 << 16
# Each simulated thread is a Python thread.
_SIMULATED_THREADS_PER_BLOCK, _MOST_SIMULATED_BLOCKS = 2, 3
_simulator_lock = threading.Lock()  # The simulator keeps its one launch in globals.


class Kernel:
    """Runs `work(item, *arguments)` for every item. It compiles at each new set of types."""

    def __init__(self, name: str, work: Function, compiler: Compiler = compile_cubin) -> None:
        self.name, self.work, self._compiler = name, work, compiler
        self._loaded: dict[Hashable, Any] = {}  # CuPy's functions, by device and parameters
        self._loaded_by_types: dict[Hashable, Any] = {}  # the same, under a key that costs less

    def launch(self, items: int, *arguments: Any) -> None:
        """Queue the kernel. Arrays must be flat, contiguous and not empty."""
        if IS_SIMULATED:
            self._simulate((items, *arguments))
            return
        array = cupy.ndarray
        types = [each.dtype.num if isinstance(each, array) else type(each) for each in arguments]
        key: tuple[Any, ...] = cupy.cuda.runtime.getDevice(), *types
        if (function := self._loaded_by_types.get(key)) is None:
            function = self._load(tuple(map(_parameter_for, arguments)))
            self._loaded_by_types[key] = function
        function(_grid(items), (_THREADS_PER_BLOCK,), (items, *arguments))

    def launcher(self, items: int, parameters: tuple[Parameter, ...]) -> Launcher:
        """Compile now, for the current device, and return the quickest way to launch.

        Nothing is checked at a launch, so each scalar must have its parameter's dtype. The
        simulator needs flat arrays. A GPU takes any array's address, or a MemoryPointer.
        """
        if IS_SIMULATED:
            return self._simulate
        return functools.partial(self._load(parameters), _grid(items), (_THREADS_PER_BLOCK,))

    def _load(self, parameters: tuple[Parameter, ...]) -> Any:
        key = cupy.cuda.runtime.getDevice(), parameters
        if key not in self._loaded:
            cubin = self._compiler(self.name, self.work, parameters)
            module = cupy.cuda.Module()
            module.load(cubin.code)
            self._loaded[key] = module.get_function(cubin.entry_name)  # It keeps the module alive.
        return self._loaded[key]

    def _simulate(self, arguments: tuple[Any, ...]) -> None:
        work, items = self.work, arguments[0]

        def each_item(items: int, *arguments: Any) -> None:
            # The simulator computes with NumPy's scalars, which warn where a GPU is silent.
            with np.errstate(all="ignore"):
                for item in range(cuda.grid(1), items, cuda.gridsize(1)):
                    work(item, *arguments)

        each_item.__name__ = each_item.__qualname__ = f"gpuprof_{self.name}"
        threads = min(items, _SIMULATED_THREADS_PER_BLOCK)
        blocks = min(pieces(items, threads), _MOST_SIMULATED_BLOCKS)
        with _simulator_lock:
            cuda.jit(each_item)[blocks, threads](*arguments)


def packed(number: int) -> Any:
    """Return an int64 argument for a launcher, in a form that CuPy need not convert each time."""
    return number if IS_SIMULATED else cupy.cuda.function.CIntptr(number)


def _grid(items: int) -> tuple[int]:
    blocks = (items + _THREADS_PER_BLOCK - 1) // _THREADS_PER_BLOCK
    return (blocks if blocks < _MOST_BLOCKS else _MOST_BLOCKS,)


def _parameter_for(argument: Any) -> Parameter:
    if isinstance(argument, cupy.ndarray):
        return Parameter(argument.dtype.name, is_array=True)
    return Parameter(np.dtype(type(argument)).name, is_array=False)


def atomic_max(array: Any, index: int, value: int) -> None:
    """Pass this to `device_function`.

    It is in this file because the simulator replaces the global `cuda` only in the kernel's own.
    """
    cuda.atomic.max(array, index, value)


def pieces(length: int, piece_length: int) -> int:
    """Return how many pieces it takes to cover `length`."""
    return -(-length // piece_length)
