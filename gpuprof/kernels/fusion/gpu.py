"""Compiles a plan with Numba-CUDA, and runs it on CuPy arrays.

Neighbouring threads read neighbouring elements, and each has several loads under way. A long
reduction is shared among *lanes*, whose partial results the next launch combines; so there are no
barriers or atomics, and the result is the same on every run.
"""

import contextlib
import functools
import importlib
import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cupy
import numpy as np

from ...fusion.expression import CannotFuse
from ...fusion.plan import Axis, Plan, merged
from ...fusion.program import Program
from .. import launching
from ..launching import pieces
from . import cache, formulas
from .formulas import indented

_UNROLL = 4  # with fewer loads under way, 4-byte elements cannot keep the memory busy
_ENOUGH_THREADS = 1 << 19  # about twice what the largest GPUs run at once
_WARP = 32
_TERMS_PER_LANE = 64  # fewer would not repay another launch
_LONGEST_PRODUCT = 1 << 14  # one thread takes all of its factors


class _Launch(NamedTuple):
    kernel: launching.Kernel
    items: int
    numbers: list[int]  # the sizes and strides, which follow the operands
    reaches: list[tuple[int, int]]  # of each operand: its lowest element's offset, and its span
    program: Program
    size: int  # of its result


def prepare(plan: Plan, cache_folder: Path) -> Callable[..., Any]:
    """Return a function of the list of operands. Its first call compiles. Raises CannotFuse."""
    program, axes, size = plan.program, plan.axes, plan.size
    if program.keeps_order and plan.terms > _LONGEST_PRODUCT:
        raise CannotFuse("a GPU cannot keep the order of so long a product")
    launches = []
    while (lanes := _lanes(program, axes, size)) > 1:
        first, program = program.in_two_passes()
        launches.append(_launch(plan, first, axes, lanes, cache_folder))
        if axes[-1].is_reduced:
            axes = merged([Axis(size, (1, lanes)), Axis(lanes, (0, 1))])
        else:
            axes = merged([Axis(lanes, (0, size)), Axis(size, (1, 1))])
    launches.append(_launch(plan, program, axes, 1, cache_folder))
    shape, strides = plan.shape, plan.strides

    def run(operands: Sequence[Any]) -> Any:
        for launch in launches:
            result = cupy.ndarray((launch.size,), launch.program.result)
            arguments = map(_argument, operands, launch.program.operands, launch.reaches)
            launch.kernel.launch(launch.items, result, *arguments, *launch.numbers)
            operands = (result,)
        return cupy.ndarray(shape, result.dtype, result.data, strides)

    return run


def _argument(value: Any, operand: Any, reach: tuple[int, int]) -> Any:
    if not operand.is_array:
        return np.dtype(operand.dtype).type(value)
    if value.data.device_id != cupy.cuda.runtime.getDevice():
        raise CannotFuse("an operand is on another GPU than the current one")
    lowest, span = reach
    return cupy.ndarray((span,), value.dtype, value.data + lowest * value.itemsize)


def _lanes(program: Program, axes: Sequence[Axis], size: int) -> int:
    terms = math.prod(axis.length for axis in axes if axis.is_reduced)
    if terms <= _TERMS_PER_LANE or program.keeps_order:
        return 1
    lanes = min(pieces(_ENOUGH_THREADS, size), pieces(terms, _TERMS_PER_LANE))
    if not axes[-1].is_reduced:
        return lanes
    # Along a row, a warp's lanes must read side by side. A short row gets less of a warp.
    return max(lanes - lanes % _WARP, min(_WARP, 1 << (terms // 16).bit_length() - 1))


def _launch(
    plan: Plan, program: Program, axes: Sequence[Axis], lanes: int, cache_folder: Path
) -> _Launch:
    source = _Source(program, axes, lanes, plan.terms)
    kernel = _kernel(source.text, cache_folder)
    return _Launch(kernel, source.items, source.numbers, source.reaches, program, plan.size * lanes)


class _Source:
    """`text` defines `work(item, result, *operands, *numbers)`. Arrays are flat."""

    def __init__(self, program: Program, axes: Sequence[Axis], lanes: int, terms: int) -> None:
        self._program, self._axes = program, axes
        self.numbers: list[int] = []
        self._places = range(1 + len(program.operands))
        self.reaches = [self._reach(place) for place in self._places[1:]]
        self._kept = [axis for axis in axes if not axis.is_reduced]
        size = math.prod(axis.length for axis in self._kept)
        self.items = size * lanes if program.combiner else pieces(size, _UNROLL)
        body = self._reduce(size, lanes, terms) if program.combiner else self._map(size)
        parameters = [f"x{place}" for place in self._places]
        parameters += [f"n{index}" for index in range(len(self.numbers))]
        self.text = "\n".join([f"def work(item, {', '.join(parameters)}):", *indented(body)])

    def _reach(self, place: int) -> tuple[int, int]:
        ends = [axis.strides[place] * (axis.length - 1) for axis in self._axes]
        return sum(end for end in ends if end < 0), 1 + sum(map(abs, ends))

    def _number(self, value: int) -> str:
        """A parameter, so that other sizes share the kernel."""
        self.numbers.append(value)
        return f"n{len(self.numbers) - 1}"

    def _offsets(self, axes: Sequence[Axis], starts: Sequence[str]) -> tuple[list[str], list[str]]:
        """Return lines that split `rest` among `axes`, and then the text of each array's offset."""
        lines = []
        for index in reversed(range(1, len(axes))):
            length = self._number(axes[index].length)
            lines.append(f"slower = int64(uint64(rest) // uint64({length}))")
            lines += [f"i{index} = rest - slower * {length}", "rest = slower"]
        offsets = []
        for place, start in enumerate(starts):
            strides = {f"i{index}": axis.strides[place] for index, axis in enumerate(axes)}
            terms = [
                i if by == 1 else f"{i} * {self._number(by)}" for i, by in strides.items() if by
            ]
            offsets.append(" + ".join([start, *terms]))
        return [*lines, "i0 = rest"], offsets

    def _starts(self) -> list[str]:
        return ["0", *(self._number(-lowest) if lowest else "0" for lowest, _ in self.reaches)]

    def _load(self, offsets: Sequence[str], prefix: str) -> list[str]:
        lines = []
        for index, step in enumerate(self._program.steps):
            if step.name == "operand":
                text = f"x{1 + step.detail}"
                if self._program.operands[step.detail].is_array:  # unsigned: no check for wrapping
                    text += f"[uint64({offsets[1 + step.detail]})]"
                lines.append(f"{prefix}{index} = {formulas.cast(text, step.dtype)}")
        return lines

    def _compute(self, prefix: str) -> list[str]:
        return [
            f"{prefix}{index} = {self._program.text_of(step, prefix)}"
            for index, step in enumerate(self._program.steps)
            if step.name != "operand"
        ]

    def _map(self, size: int) -> list[str]:
        items, end = self._number(self.items), self._number(size - 1)
        split, offsets = self._offsets(self._kept, self._starts())
        loads, stores, last = [], [], len(self._program.steps) - 1
        # All loads come first: the compiler must assume that a store may change an operand.
        for copy in range(_UNROLL):
            loads += [f"rest = min(item + {copy} * {items}, {end})", *split]
            loads += [f"at{copy} = {offsets[0]}", *self._load(offsets, f"t{copy}_")]
            stores += [*self._compute(f"t{copy}_"), f"x0[uint64(at{copy})] = t{copy}_{last}"]
        return loads + stores

    def _reduce(self, size: int, lane_count: int, terms: int) -> list[str]:
        program, dtype, last = self._program, self._program.dtype, len(self._program.steps) - 1
        combiner, lanes = str(program.combiner), self._number(lane_count)
        if self._axes[-1].is_reduced:
            lines = [f"rest = item // {lanes}", f"turn = item - rest * {lanes}"]
            place = f"start0 * {lanes} + turn"
        else:
            outputs = self._number(size)
            lines = [f"turn = item // {outputs}", f"rest = item - turn * {outputs}"]
            place = f"turn * {outputs} + start0"
        split, offsets = self._offsets(self._kept, self._starts())
        lines += [*split, *(f"start{index} = {text}" for index, text in enumerate(offsets))]
        reduced = [axis for axis in self._axes if axis.is_reduced]
        split, offsets = self._offsets(reduced, [f"start{index}" for index in self._places])
        turns = self._number(math.prod(axis.length for axis in reduced))

        def loop(copies: int) -> list[str]:
            loads, sums = [], []
            for copy in range(copies):
                term = f"t{copy}_{last}"
                loads += [f"rest = turn + {copy} * {lanes}", *split]
                loads += self._load(offsets, f"t{copy}_")
                sums += self._compute(f"t{copy}_")
                if program.is_compensated:
                    sums += formulas.compensated_add("total", "error", term)
                else:
                    sums.append(f"total = {formulas.formula(combiner, dtype, ['total', term])}")
            body = [*loads, *sums, f"turn += {copies} * {lanes}"]
            return [f"while turn + {copies - 1} * {lanes} < {turns}:", *indented(body)]

        return [
            *lines,
            f"at = {place}",
            f"total = {formulas.identity(combiner, dtype)}",
            "error = 0.0",
            *loop(_UNROLL),
            *loop(1),
            *([f"terms = {self._number(terms)}"] if program.is_mean else []),
            f"x0[uint64(at)] = {program.finished('total', 'error')}",
        ]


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
def _names() -> dict[str, Any]:
    names = {**formulas.CASTS, "inf": math.inf, "nan": math.nan, "__name__": __name__}
    names["integer_power"] = launching.device_function(_integer_power)
    if launching.is_simulated():  # it has no libdevice
        functions = {name: (getattr(np, name),) * 2 for name in (*formulas.MATHS, "multiply")}
    else:
        library = vars(importlib.import_module("numba.cuda.libdevice"))
        functions = {name: (library[f"{c}f"], library[c]) for name, c in formulas.MATHS.items()}
        # `*` may be joined with an addition, and then `a * b - a * b` is not zero.
        functions["multiply"] = library["fmul_rn"], library["dmul_rn"]
    for name, pair in functions.items():
        names[f"{name}_float32"], names[f"{name}_float64"] = pair
    return names


@functools.cache
def _kernel(text: str, cache_folder: Path) -> launching.Kernel:
    names = dict(_names())
    exec(text, names)
    kernel = launching.Kernel("fused", names["work"])
    if not launching.is_simulated():
        kernel.dispatcher._cache = _DiskCache(text, cache_folder)
    return kernel


class _DiskCache:
    """Takes the place of a dispatcher's own cache, which needs a source file."""

    def __init__(self, text: str, folder: Path) -> None:
        self._text, self._folder = text, folder

    def _key(self, signature: Any, codegen: Any) -> str:
        libraries = map(sys.modules.get, ("numba", "numba_cuda"))
        versions = [getattr(library, "__version__", None) for library in libraries]
        return cache.key_of(self._text, str(signature), versions, codegen.magic_tuple())

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(Exception):  # all of this is private to Numba
            if saved := cache.load(self._folder, self._key(signature, context.codegen())):
                return importlib.import_module("numba.cuda.dispatcher")._Kernel._rebuild(**saved)
        return None

    def save_overload(self, signature: Any, kernel: Any) -> None:
        with contextlib.suppress(Exception):
            payload = importlib.import_module("numba.core.serialize").dumps(kernel._reduce_states())
            cache.save(self._folder, self._key(signature, kernel.target_context.codegen()), payload)
