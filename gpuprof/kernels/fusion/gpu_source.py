"""Writes the source of a CUDA kernel.

Neighbouring threads read neighbouring elements, and each has several loads under way. A long
reduction is shared among *lanes*, whose partial results the next launch combines; so there are no
barriers or atomics, and the result is the same on every run.
"""

import math
from collections.abc import Sequence

from ..launching import pieces
from . import formulas
from .formulas import indented
from .plan import Axis, KernelProgram

_UNROLL = 4  # With fewer loads under way, 4-byte elements cannot keep the memory busy.


class GpuSource:
    """`text` defines `work(item, result, *operands, *numbers)`.

    The numbers are sizes and strides. Each array is flat, and starts at the operand's element with
    the lowest address. `reaches` holds that element's offset, and the length of the flat array.
    """

    def __init__(
        self, program: KernelProgram, axes: Sequence[Axis], lanes: int, terms: int
    ) -> None:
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
        """Pass `value` as a parameter, so that other sizes can share the kernel."""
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
