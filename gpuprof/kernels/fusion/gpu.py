"""Compiles a plan with Numba-CUDA, and runs it on CuPy arrays.

Whatever depends only on the plan is worked out once, because on small arrays the host's time to
launch is all that a fused call costs.
"""

import functools
import math
import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cupy
import numpy as np

from ..compiling import Cubin, Function, Parameter, compile_cubin, device_function
from ..launching import Kernel, Launcher, packed, pieces
from ..numba_setup import IS_SIMULATED, VERSIONS
from . import cache, formulas
from .gpu_source import GpuSource
from .plan import Axis, CannotFuse, KernelOperand, KernelProgram, Plan, merged

_ENOUGH_THREADS = 1 << 19  # about twice what the largest GPUs run at once
_WARP = 32
_TERMS_PER_LANE = 64  # With fewer, sharing a reduction would not repay the extra launch.
_LONGEST_PRODUCT = 1 << 14  # To keep their order, a single thread multiplies all the factors.


class _Pass(NamedTuple):
    """One launch. Each pass after the first takes the result of the one before as its operand."""

    launcher: Launcher
    items: Any
    shape: tuple[int, ...]  # of its result
    dtype: np.dtype[Any]
    # Each pair is an index into [result, *operands], and the function that makes it an argument.
    converters: tuple[tuple[int, Callable[[Any], Any]], ...]
    numbers: tuple[Any, ...]


class FusedKernel:
    """Call it with the list of operands. Making it or calling it may raise CannotFuse."""

    def __init__(self, plan: Plan, cache_folder: Path) -> None:
        if plan.program.keeps_order and plan.terms > _LONGEST_PRODUCT:
            raise CannotFuse("a GPU cannot keep the order of so long a product")
        self._plan, self._cache_folder = plan, cache_folder
        self._passes: dict[int, list[_Pass]] = {}  # by device
        self._array_places = [i for i, each in enumerate(plan.program.operands) if each.is_array]
        item_size, shape = np.dtype(plan.program.result).itemsize, plan.shape
        c_strides = tuple(item_size * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        self._is_in_c_order = plan.strides == c_strides

    def __call__(self, operands: Sequence[Any]) -> Any:
        device = cupy.cuda.runtime.getDevice()
        for place in self._array_places:
            if operands[place].data.device_id != device:
                raise CannotFuse("an operand is on another GPU than the current one")
        passes = self._passes.get(device) or self.load()
        for launcher, items, shape, dtype, converters, numbers in passes:
            result = cupy.ndarray(shape, dtype)
            values = [result, *operands]
            for place, convert in converters:
                values[place] = convert(values[place])
            launcher((items, *values, *numbers))
            operands = (result,)
        if self._is_in_c_order:
            return result
        return cupy.ndarray(shape, dtype, result.data, self._plan.strides)

    def load(self) -> list[_Pass]:
        """Compile for the current device now, instead of at the first call on it."""
        program, axes, size = self._plan.program, self._plan.axes, self._plan.size
        passes = []
        while (lanes := _lanes(program, axes, size)) > 1:
            first, program = program.in_two_passes()
            passes.append(self._pass(first, axes, lanes, (size * lanes,)))
            if axes[-1].is_reduced:
                axes = merged([Axis(size, (1, lanes)), Axis(lanes, (0, 1))])
            else:
                axes = merged([Axis(lanes, (0, size)), Axis(size, (1, 1))])
        passes.append(self._pass(program, axes, 1, self._plan.shape))
        self._passes[cupy.cuda.runtime.getDevice()] = passes
        return passes

    def _pass(
        self, program: KernelProgram, axes: Sequence[Axis], lanes: int, shape: tuple[int, ...]
    ) -> _Pass:
        source = GpuSource(program, axes, lanes, self._plan.terms)
        values = KernelOperand(program.result, is_array=True), *program.operands
        parameters = [Parameter(each.dtype, each.is_array) for each in values]
        parameters += [Parameter("int64", is_array=False)] * len(source.numbers)
        kernel = _kernel(source.text, self._cache_folder)
        converters = map(_converter, values, [(0, math.prod(shape)), *source.reaches])
        return _Pass(
            kernel.launcher(source.items, tuple(parameters)),
            packed(source.items),
            shape,
            np.dtype(program.result),
            tuple((place, convert) for place, convert in enumerate(converters) if convert),
            tuple(map(packed, source.numbers)),
        )


def _converter(operand: KernelOperand, reach: tuple[int, int]) -> Callable[[Any], Any] | None:
    """Return what makes the kernel's argument from a value, or None if the value will do."""
    dtype = np.dtype(operand.dtype)
    if not operand.is_array:
        return dtype.type
    lowest, length = reach
    offset = lowest * dtype.itemsize
    if IS_SIMULATED:
        return lambda array: cupy.ndarray((length,), dtype, array.data + offset)
    return (lambda array: array.data + offset) if offset else None


def _lanes(program: KernelProgram, axes: Sequence[Axis], size: int) -> int:
    """Return how many threads share the reduction that gives one element of the result."""
    terms = math.prod(axis.length for axis in axes if axis.is_reduced)
    if terms <= _TERMS_PER_LANE or program.keeps_order:
        return 1
    lanes = min(pieces(_ENOUGH_THREADS, size), pieces(terms, _TERMS_PER_LANE))
    if not axes[-1].is_reduced:
        return lanes
    # Along a row, a warp's lanes must read side by side. A short row gets less of a warp.
    return max(lanes - lanes % _WARP, min(_WARP, 1 << (terms // 16).bit_length() - 1))


# ---- machine code ----


def _integer_power(base: Any, exponent: Any) -> Any:
    power = one = np.uint64(1)
    while exponent:
        if exponent & one:
            power *= base
        base *= base
        exponent >>= one
    return power


@functools.cache
def _kernel_globals() -> dict[str, Any]:
    names = {**formulas.CASTS, "inf": math.inf, "nan": math.nan, "__name__": __name__}
    names["integer_power"] = device_function(_integer_power)
    if IS_SIMULATED:  # The simulator has no libdevice.
        functions = {name: (getattr(np, name),) * 2 for name in (*formulas.MATHS, "multiply")}
    else:
        from numba.cuda import libdevice

        library = vars(libdevice)
        functions = {name: (library[f"{c}f"], library[c]) for name, c in formulas.MATHS.items()}
        # The compiler may fuse `*` with an addition, and then `a * b - a * b` is not zero.
        functions["multiply"] = libdevice.fmul_rn, libdevice.dmul_rn
    for name, pair in functions.items():
        names[f"{name}_float32"], names[f"{name}_float64"] = pair
    return names


@functools.cache
def _kernel(text: str, cache_folder: Path) -> Kernel:
    names = dict(_kernel_globals())
    exec(text, names)
    return Kernel("fused", names["work"], functools.partial(_cached_cubin, text, cache_folder))


def _cached_cubin(
    text: str, folder: Path, name: str, work: Function, parameters: tuple[Parameter, ...]
) -> Cubin:
    # A home folder may be shared by machines, and a driver refuses a newer CUDA's cubins.
    machine = cupy.cuda.Device().compute_capability, cupy.cuda.runtime.driverGetVersion()
    key = cache.key_of(text, parameters, VERSIONS, machine)
    if saved := cache.load(folder, key):
        return Cubin(*saved)
    cubin = compile_cubin(name, work, parameters)
    cache.save(folder, key, pickle.dumps(tuple(cubin)))
    return cubin
