"""Compiles a plan with Numba, and runs it on the CPU.

A kernel is a C function, which ctypes calls without the GIL. Threads are started for one call and
end with it. Numba's own pools would not do: one aborts on calls from two threads, and another
after a fork.
"""

import _thread
import contextlib
import ctypes
import functools
import math
import os
import pickle
import struct
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from . import cache, formulas, intrinsics
from .cpu_source import BLOCK, RUN, CpuSource, LoopNest, uses_numpys_loop
from .plan import Axis, CannotFuse, KernelProgram, Plan, merged

# Work is counted in elements of plain arithmetic. This much takes several times as long as
# starting a thread.
_WORK_PER_THREAD = 1 << 19
_WORK_OF_A_MATHS_FUNCTION = 4
_BEYOND_THE_CACHES = 1 << 22  # elements
_SHORT_AXIS = 16  # too short for a vector loop
_ENOUGH_ITEMS = 256  # to share among any number of threads
_FEWEST_TERMS_IN_A_SEGMENT = 64
_SHARES_PER_THREAD = 4  # so that a thread which is held up delays little

_KERNEL_GLOBALS = {
    **formulas.CASTS,
    **vars(intrinsics),
    "inf": math.inf,
    "nan": math.nan,
    "__name__": __name__,
    **{
        f"{name}_{dtype}": function
        for name, function in [
            ("sqrt", math.sqrt),
            ("fabs", math.fabs),
            ("multiply", intrinsics.multiply),
        ]
        for dtype in ("float32", "float64")
    },
}
_STRUCT_CODES = {"bool": "?7x", "int64": "q", "uint64": "Q", "float64": "d"}
_libraries: list[Any] = []  # They own the machine code, so they must stay alive.


class _KernelCall(NamedTuple):
    kernel: Callable[[bytes, bytes], None]
    table: bytes
    items: int
    threads: int
    pack: Callable[..., bytes]  # Packing all the arguments is quicker than ctypes converting one.


def prepare(plan: Plan, cache_folder: Path) -> Callable[[Sequence[Any]], Any]:
    """Return a function of the list of operands, compiling if need be. Raises CannotFuse."""
    if struct.calcsize("P") != 8:
        raise CannotFuse("its kernels need a 64-bit machine")
    first, *second = _launches(plan, cache_folder)
    allocate: Any = np.empty
    form: tuple[Any, ...] = plan.shape, np.dtype(plan.program.result)
    if len(plan.shape) > 1:
        allocate, form = np.ndarray, (*form, None, 0, plan.strides)
    if not second and first.threads == 1:
        return _direct_caller(plan.program, plan.is_scalar)(*first, allocate, form)  # type: ignore[no-any-return]
    partial_size = plan.size * _segments(plan)

    def run(operands: Sequence[Any]) -> Any:
        result = allocate(*form)
        if second:
            partials = np.empty(partial_size, plan.program.dtype)
            _run_on_threads(first, partials, operands)
            operands = [partials]
        _run_on_threads(second[0] if second else first, result, operands)
        return result[()] if plan.is_scalar else result

    return run


@functools.cache
def _direct_caller(program: KernelProgram, is_scalar: bool) -> Any:
    """Generate the caller of a one-thread kernel. On small arrays, each step of Python counts."""
    words = [
        f"id(operands[{place}])" if each.is_array else f"operands[{place}]"
        for place, each in enumerate(program.operands)
    ]
    source = (
        "def bind(kernel, table, items, threads, pack, allocate, form):\n"
        "    def run(operands):\n"
        "        result = allocate(*form)\n"
        f"        kernel(table, pack(0, items, id(result), {', '.join(words)}))\n"
        f"        return {'result[()]' if is_scalar else 'result'}\n"
        "    return run"
    )
    names: dict[str, Any] = {}
    exec(compile(source, __file__, "exec"), names)
    return names["bind"]


def _run_on_threads(launch: _KernelCall, result: Any, operands: Sequence[Any]) -> None:
    kernel, table, items, threads, pack = launch
    share = -(-items // (threads * _SHARES_PER_THREAD)) if threads > 1 else items
    starts = iter(range(0, items, share))

    def work(done: Any = None) -> None:
        try:
            # This closure refers to the arrays, so they stay alive if the caller is interrupted.
            words = [id(each) if type(each) is np.ndarray else each for each in (result, *operands)]
            for start in starts:
                kernel(table, pack(start, min(start + share, items), *words))
        finally:
            if done:
                done.release()

    helpers = []
    with contextlib.suppress(RuntimeError):  # no more threads can be started
        for _ in range(threads - 1):
            (done := threading.Lock()).acquire()
            _thread.start_new_thread(work, (done,))  # a Thread would wait until it has begun
            helpers.append(done)
    work()
    for done in helpers:
        done.acquire()


# ---- the loop nest ----


def _work(program: KernelProgram, axes: Sequence[Axis]) -> int:
    weight = 1 + _WORK_OF_A_MATHS_FUNCTION * sum(map(uses_numpys_loop, program.steps))
    return weight * math.prod(axis.length for axis in axes)


def _segments(plan: Plan) -> int:
    """Into how many parts to cut each reduction, so that threads can share it.

    The number of threads plays no part, so it never changes a result.
    """
    shares = _work(plan.program, plan.axes) // _WORK_PER_THREAD
    if shares < 2 or plan.program.keeps_order:
        return 1
    _, axes, _ = _blocked(plan.program, plan.axes)
    items = math.prod(axis.length for axis in axes if not axis.is_reduced)
    turns = math.prod(axis.length for axis in axes if axis.is_reduced)
    wanted = min(shares * _SHARES_PER_THREAD, _ENOUGH_ITEMS) // items
    return max(min(wanted, turns, plan.terms // _FEWEST_TERMS_IN_A_SEGMENT), 1)


def _launches(plan: Plan, cache_folder: Path) -> list[_KernelCall]:
    segments = _segments(plan)
    if segments == 1:
        return [_launch(plan, plan.program, plan.axes, 1, cache_folder)]
    first, second = plan.program.in_two_passes()
    partials = merged([Axis(segments, (0, plan.size)), Axis(plan.size, (1, 1))])
    return [
        _launch(plan, first, plan.axes, segments, cache_folder),
        _launch(plan, second, partials, 1, cache_folder),
    ]


def _blocked(program: KernelProgram, axes: Sequence[Axis]) -> tuple[Axis, list[Axis], int]:
    """Choose the inner axis, and cut it into blocks.

    Return that axis, the loops around one block with the kept ones first, and the index among those
    of the loop over the blocks.
    """
    inner = len(axes) - 1
    if not program.keeps_order:
        inner = max(range(len(axes)), key=lambda i: (min(axes[i].length, _SHORT_AXIS), i))
    length, strides = axes[inner]
    blocks = Axis(-(-length // BLOCK), tuple([BLOCK * stride for stride in strides]))
    order = sorted(range(len(axes)), key=lambda i: axes[i].is_reduced)
    return axes[inner], [blocks if i == inner else axes[i] for i in order], order.index(inner)


def _lone_stream(axes: Sequence[Axis]) -> int | None:
    """Return the place of the only operand too large for the caches, if it is contiguous."""
    large = []
    for place in range(1, len(axes[0].strides)):
        own = [Axis(length, (strides[place],)) for length, strides in axes]
        if math.prod(axis.length for axis in own if axis.strides[0]) >= _BEYOND_THE_CACHES:
            large.append(place if [axis.strides for axis in merged(own)] == [(1,)] else None)
    return large[0] if len(large) == 1 else None


def _launch(
    plan: Plan, program: KernelProgram, axes: Sequence[Axis], segments: int, cache_folder: Path
) -> _KernelCall:
    inner, outer, block_axis = _blocked(program, axes)
    reduced = [axis.length for axis in outer if axis.is_reduced]
    kept = [axis.length for axis in outer if not axis.is_reduced]
    kinds = tuple([stride if stride in (0, 1) else None for stride in inner.strides])
    nest = LoopNest(len(kept), len(reduced), block_axis, kinds, _lone_stream(axes))
    kernel, loops = _kernel(program, nest, cache_folder)
    items, turns = math.prod(kept), math.prod(reduced)
    words = [inner.length, items, turns, -(-turns // segments), plan.size, plan.terms, RUN]
    words += inner.strides
    for axis in outer:
        words += [axis.length, *axis.strides]
    table = struct.pack(f"{len(words) + len(loops)}q", *words, *loops)
    threads = min(_work(program, axes) // _WORK_PER_THREAD, numba.config.NUMBA_NUM_THREADS)
    codes = "".join(
        ["q" if each.is_array else _STRUCT_CODES[each.dtype] for each in program.operands]
    )
    items *= segments
    return _KernelCall(
        kernel, table, items, max(min(threads, items), 1), struct.Struct(f"qqq{codes}").pack
    )


# ---- machine code ----


@functools.cache
def _kernel(
    program: KernelProgram, nest: LoopNest, folder: Path
) -> tuple[Callable[..., None], list[int]]:
    source = CpuSource(program, nest)
    loops = [pointer for each in source.loops for pointer in _inner_loop(*each)]
    return ctypes.CFUNCTYPE(None)(_address(source.text, folder)), loops


@functools.cache
def _address(text: str, folder: Path) -> int:
    with global_compiler_lock:
        codegen, config = cpu_target.target_context.codegen(), numba.config
        settings = int(config.OPT), config.LOOP_VECTORIZE
        key = cache.key_of(text, numba.__version__, codegen.magic_tuple(), settings)
        if saved := cache.load(folder, key):
            symbol, library = saved[0], codegen.unserialize_library(saved[1])
        else:
            names = dict(_KERNEL_GLOBALS)
            exec(text, names)
            names["kernel"].__qualname__ = f"gpuprof_{key}"  # symbols are shared by the process
            signature = numba.void(numba.int64, numba.int64)
            compiled = numba.cfunc(signature, error_model="numpy")(names["kernel"])
            symbol, library = compiled.native_name, compiled._library
            cache.save(folder, key, pickle.dumps((symbol, library.serialize_using_object_code())))
        _libraries.append(library)
        return int(library.get_pointer_to_function(symbol))


class _Ufunc(ctypes.Structure):
    """The start of NumPy's public PyUFuncObject."""

    _fields_ = (
        ("head", ctypes.c_byte * object.__basicsize__),
        *((name, ctypes.c_int) for name in ("nin", "nout", "nargs", "identity")),
        ("functions", ctypes.POINTER(ctypes.c_int64)),
        ("data", ctypes.POINTER(ctypes.c_int64)),
        ("ntypes", ctypes.c_int),
    )


def _inner_loop(name: str, dtype: str) -> tuple[int, int]:
    """Return the function and data pointers of NumPy's own loop for a ufunc."""
    ufunc, code = getattr(np, name), np.dtype(dtype).char
    fields, wanted = _Ufunc.from_address(id(ufunc)), f"{code * ufunc.nin}->{code}"
    if (fields.nargs, fields.ntypes) == (ufunc.nargs, ufunc.ntypes) and wanted in ufunc.types:
        index = ufunc.types.index(wanted)
        if fields.functions and fields.functions[index]:
            return fields.functions[index], fields.data[index] if fields.data else 0
    raise CannotFuse(f"this NumPy does not share its loop for {name} in {dtype}")


if hasattr(os, "register_at_fork"):
    # Otherwise a child that is forked while another thread compiles could never compile.
    os.register_at_fork(
        before=global_compiler_lock._lock.acquire,
        after_in_parent=global_compiler_lock._lock.release,
        after_in_child=global_compiler_lock._lock.release,
    )
