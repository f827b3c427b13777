"""Writes the source of a CPU kernel.

One axis, the *inner* one, is cut into blocks that fit the first-level cache, and the index of the
block takes its place among the other axes. An *item* is one position along the kept axes, and a
*turn* one along the reduced ones. Each turn computes one block.

Arithmetic is compiled into vector loops. Maths functions are not: Numba would call the C library
for each element, so the kernel hands the block to NumPy's own loop, which is vectorised, and which
gives NumPy's answer to the last bit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from . import formulas
from .formulas import indented
from .plan import KernelProgram, Step

BLOCK = 1024
# A float64 sum adds RUN terms at a time, in 16 vector lanes. So a lane rounds 8 times, where
# NumPy's sum rounds up to 16 times. The totals of these runs are then added with compensation.
RUN, _LANES = 128, 16
_LINE_BYTES, _WINDOW_BYTES = 64, 1 << 16
_MOST_STEPS_IN_A_SUM = 8  # a longer loop might be given fewer lanes
_WITH_NUMPYS_LOOP = {*formulas.MATHS, "logaddexp", "floor_divide", "remainder"} - {"sqrt", "fabs"}
_IDLE_ON_INTEGERS = ("floor", "ceil", "trunc")
_DATA_FIELD = object.__basicsize__  # where an ndarray keeps its address: PyArray_DATA


class LoopNest(NamedTuple):
    """All that a kernel's source depends on, besides its program. The kept axes come first."""

    kept: int  # the number of such axes
    reduced: int
    block_axis: int
    inner_strides: tuple[int | None, ...]  # the result's first: 0, 1, or None for any other
    lone_stream: int | None  # the one operand that comes from main memory, if it has no gaps


def uses_numpys_loop(step: Step) -> bool:
    return step.name in _WITH_NUMPYS_LOOP and (
        "float" in step.dtype or step.name not in _IDLE_ON_INTEGERS
    )


def _storage_dtype(dtype: str) -> str:
    return "uint8" if dtype == "bool" else dtype


def _size(dtype: str) -> int:
    return np.dtype(dtype).itemsize


def _loop(count: str, body: list[str], start: str = "0") -> list[str]:
    return [f"for j in range({start}, {count}):", *indented(body)]


class CpuSource:
    """`text` defines `kernel(table, call)`, which takes the addresses of two lists of words.

    `call` holds a range of items, the `id` of the result, and each operand's `id` or value.
    `table` holds the sizes named in `_write`, each axis's length and strides, and the function
    and data pointers of each of NumPy's `loops`.
    """

    def __init__(self, program: KernelProgram, nest: LoopNest) -> None:
        self._program, self._nest = program, nest
        self.loops: list[tuple[str, str]] = []  # ufunc and dtype
        self._buffers: list[str] = []
        # Arrays are numbered as strides are: 0 is the result.
        self._arrays = {0: program.result} | {
            1 + place: each.dtype for place, each in enumerate(program.operands) if each.is_array
        }
        self.text = "\n".join(self._write())

    def _write(self) -> list[str]:
        nest, places = self._nest, range(1 + len(self._program.operands))
        item = self._item()
        words = ["length", "items", "turns", "turns_in_segment", "segment_stride", "terms"]
        words.append("run_length")  # As a constant, the compiler would unroll and reorder the run.
        words += [f"stride{place}" for place in places]
        for axis in range(nest.kept + nest.reduced):
            words += [f"length{axis}", *(f"stride{place}_{axis}" for place in places)]
        for loop in range(len(self.loops)):
            words += [f"loop{loop}", f"data{loop}"]
        body = [
            "table, call = pointer(table_address, int64), pointer(call_address, int64)",
            "first, last, x0 = call[0], call[1], call[2]",
            *(
                f"x{x} = pointer(call_address + {8 * (2 + x)}, "
                f"{'int64' if each.is_array else _storage_dtype(each.dtype)})[0]"
                for x, each in enumerate(self._program.operands, 1)
            ),
            *(f"{word} = table[{index}]" for index, word in enumerate(words)),
            *(f"base{x} = pointer(x{x} + {_DATA_FIELD}, int64)[0]" for x in self._arrays),
            *self._buffers,
            "segment = quotient(first, items)",
            "item = first - segment * items",
            "for _ in range(first, last):",
            *indented(
                [*item, "item += 1", "if item == items:", "    item = 0", "    segment += 1"]
            ),
        ]
        return ["def kernel(table_address, call_address):", *indented(body)]

    # ---- the loops ----

    def _item(self) -> list[str]:
        program, nest = self._program, self._nest
        lines = [*self._position("item", range(nest.kept)), *self._point_at(0)]
        if not program.combiner:
            last = len(program.steps) - 1
            store = f"{self._element_of(0)} = {_storage_dtype(program.result)}(t{last})"
            return lines + self._block() + _loop("count", [*self._compute(last), store])
        if nest.block_axis < nest.kept:
            start, combine, finish = self._down_columns()
        else:
            start, combine, finish = self._along_a_row()
        turn = [*self._position("turn", range(nest.kept, nest.kept + nest.reduced)), *combine]
        return [
            *lines,
            *start,
            "first_turn = segment * turns_in_segment",
            "for turn in range(first_turn, min(turns, first_turn + turns_in_segment)):",
            *indented(turn),
            *finish,
        ]

    def _position(self, counter: str, axes: range) -> list[str]:
        lines = [f"rest = {counter}"]
        for axis in reversed(axes[1:]):
            lines.append(f"slower = quotient(rest, length{axis})")
            lines += [f"i{axis} = rest - slower * length{axis}", "rest = slower"]
        lines += [f"i{axis} = rest" for axis in axes[:1]]
        if (block := self._nest.block_axis) in axes:
            lines.append(f"count = min({BLOCK}, length - i{block} * {BLOCK})")
        return lines

    def _point_at(self, place: int) -> list[str]:
        dtype, nest = self._arrays[place], self._nest
        axes = range(nest.kept + nest.reduced if place else nest.kept)
        first = "0" if place else "segment * segment_stride"
        offset = " + ".join([first, *(f"i{axis} * stride{place}_{axis}" for axis in axes)])
        lines = [
            f"address{place} = base{place} + {_size(dtype)} * ({offset})",
            f"p{place} = pointer(address{place}, {_storage_dtype(dtype)})",
        ]
        if place and nest.inner_strides[place] == 0:
            lines.append(f"fixed{place} = p{place}[0]")
        return lines

    def _element_of(self, place: int) -> str:
        stride = self._nest.inner_strides[place]
        if stride is None:
            return f"p{place}[j * stride{place}]"
        return f"fixed{place}" if place and not stride else f"p{place}[j]"

    def _down_columns(self) -> tuple[list[str], list[str], list[str]]:
        """The inner axis is kept, so there is a running result for each element of the block."""
        program, combiner = self._program, str(self._program.combiner)
        dtype, last = program.dtype, len(program.steps) - 1
        self._buffer("totals", dtype)
        total = formulas.cast("totals[j]", dtype)
        start = [f"totals[j] = {_storage_dtype(dtype)}({formulas.identity(combiner, dtype)})"]
        combined = formulas.formula(combiner, dtype, [total, f"t{last}"])
        combine = [f"totals[j] = {_storage_dtype(dtype)}({combined})"]
        if program.is_compensated:
            self._buffer("errors", dtype)
            start.append("errors[j] = 0.0")
            combine = formulas.compensated_add("totals[j]", "errors[j]", f"t{last}")
        result = f"{_storage_dtype(program.result)}({program.finished(total, 'errors[j]')})"
        return (
            _loop("count", start),
            self._block() + self._in_runs(self._compute(last) + combine),
            _loop("count", [f"{self._element_of(0)} = {result}"]),
        )

    def _along_a_row(self) -> tuple[list[str], list[str], list[str]]:
        """The inner axis is reduced, so the whole block goes into one running result."""
        program, combiner = self._program, str(self._program.combiner)
        dtype, last = program.dtype, len(program.steps) - 1
        start = [f"total = {formulas.identity(combiner, dtype)}", "error = 0.0"]
        combine, element, total = self._block(), self._compute(last), "total"
        if program.is_compensated:
            if len(element) > _MOST_STEPS_IN_A_SUM or None in self._nest.inner_strides:
                combine += self._in_buffer(last, "elements")
                element = [f"t{last} = elements[j]"]
            combine += self._compensated_sum(element, f"t{last}")
        elif combiner == "add" and "float" in dtype:
            terms = [*element, f"total = add_in_any_order(total, t{last})"]
            combine += self._in_runs(terms)
        elif "float" not in dtype:
            combined = formulas.formula(combiner, dtype, ["total", f"t{last}"])
            combine += _loop("count", [*element, f"total = {combined}"])
        else:  # NumPy's loop reduces if its first input and its output are one cell, with stride 0.
            self._buffer("cell", dtype, 1)
            start, total = [f"cell[0] = {formulas.identity(combiner, dtype)}"], "cell[0]"
            lines, elements = self._in_memory(last, "elements")
            cell = "cell_address", "0"
            combine += [*lines, self._call(combiner, dtype, [cell, elements, cell])]
        result = f"{_storage_dtype(program.result)}({program.finished(total, 'error')})"
        return start, combine, [f"p0[0] = {result}"]

    def _compensated_sum(self, element: list[str], term: str) -> list[str]:
        """Add the terms in runs, and then one by one those that do not fill the vector lanes."""
        body = [*element, f"run = add_in_any_order(run, {term})"]
        added = formulas.compensated_add("total", "error", "run")
        return [
            f"in_lanes = count & -{_LANES}",
            *self._in_runs(body, "in_lanes", ["run = 0.0"], added),
            *_loop("count", element + formulas.compensated_add("total", "error", term), "in_lanes"),
        ]

    def _in_runs(
        self,
        body: list[str],
        count: str = "count",
        before: Sequence[str] = (),
        after: Sequence[str] = (),
    ) -> list[str]:
        lines = [*before, *self._prefetches()]
        lines.append(f"for lane in range(min(run_length, {count} - done)):")
        lines += [*indented(["j = done + lane", *body]), *after, "done += run_length"]
        return ["done = 0", f"while done < {count}:", *indented(lines)]

    def _prefetches(self) -> list[str]:
        """Between runs, ask for memory that the processor would fetch late."""
        nest, lines = self._nest, []
        if nest.reduced and nest.block_axis < nest.kept:  # It cannot foresee a jump to another row.
            for place, dtype in self._arrays.items():
                if place and nest.inner_strides[place] == 1:
                    size, axis = _size(dtype), nest.kept + nest.reduced - 1
                    ahead = f"address{place} + {size} * (done + stride{place}_{axis})"
                    lines += [f"prefetch({ahead} + {x})" for x in range(0, RUN * size, _LINE_BYTES)]
        elif nest.lone_stream:
            # Memory serves two streams faster than one, so fetch both halves of the next window.
            size, window = _size(self._arrays[nest.lone_stream]), _WINDOW_BYTES
            lines.append(f"here = address{nest.lone_stream} + {size} * done")
            lines.append(f"ahead = (here & -{window}) + {window} + ((here & {window - 1}) >> 1)")
            for line in range(0, RUN * size // 2, _LINE_BYTES):
                lines += [f"prefetch(ahead + {half + line})" for half in (0, window // 2)]
        return lines

    # ---- one block ----

    def _block(self) -> list[str]:
        """Return lines that point at each operand's block, and run the steps that NumPy does."""
        lines = [line for place in self._arrays if place for line in self._point_at(place)]
        for index, step in enumerate(self._program.steps):
            if uses_numpys_loop(step):
                arguments = []
                for position, used in enumerate(step.inputs):
                    filling, argument = self._in_memory(used, f"input{position}_{step.dtype}")
                    lines += filling
                    arguments.append(argument)
                output = self._buffer(f"b{index}", step.dtype)
                lines.append(self._call(step.name, step.dtype, [*arguments, output]))
        return lines

    def _call(self, ufunc: str, dtype: str, arguments: list[tuple[str, str]]) -> str:
        self.loops.append((ufunc, dtype))
        loop = len(self.loops) - 1
        addresses, strides = (", ".join(column) for column in zip(*arguments, strict=True))
        return f"call_loop(loop{loop}, data{loop}, count, ({addresses}), ({strides}))"

    def _in_memory(self, index: int, spare: str) -> tuple[list[str], tuple[str, str]]:
        """Return the lines that put a step's values in memory, and their address and stride."""
        step = self._program.steps[index]
        size = _size(step.dtype)
        if uses_numpys_loop(step):
            return [], (f"b{index}_address", str(size))
        if step.name == "operand" and (place := 1 + step.detail) in self._arrays:
            return [], (f"address{place}", f"{size} * stride{place}")
        if not any(map(self._varies, self._needed_for(index))):
            return self._in_buffer(index, spare, "1"), (f"{spare}_address", "0")
        return self._in_buffer(index, spare), (f"{spare}_address", str(size))

    def _varies(self, index: int) -> bool:
        step = self._program.steps[index]
        if step.name == "operand":
            return self._nest.inner_strides[1 + int(step.detail)] != 0
        return uses_numpys_loop(step)

    def _in_buffer(self, index: int, name: str, count: str = "count") -> list[str]:
        self._buffer(name, self._program.steps[index].dtype)
        return _loop(count, [*self._compute(index), f"{name}[j] = t{index}"])

    def _buffer(self, name: str, dtype: str, length: int = BLOCK) -> tuple[str, str]:
        # Leave a gap, because NumPy does not vectorise if an input ends where the output starts.
        allocate = f"{name}_address = on_stack({length * _size(dtype) // 8 + 8})"
        if allocate not in self._buffers:
            self._buffers += [
                allocate,
                f"{name} = pointer({name}_address, {_storage_dtype(dtype)})",
            ]
        return f"{name}_address", str(_size(dtype))

    def _needed_for(self, index: int) -> list[int]:
        needed, steps = {index}, self._program.steps
        for each in reversed(range(index + 1)):
            if each in needed and not uses_numpys_loop(steps[each]):
                needed.update(steps[each].inputs)
        return sorted(needed)

    def _compute(self, index: int) -> list[str]:
        """Return the lines that compute element `j` of a step."""
        lines = []
        for each in self._needed_for(index):
            step = self._program.steps[each]
            if step.name == "operand":
                place = 1 + step.detail
                text = self._element_of(place) if place in self._arrays else f"x{place}"
                text = formulas.cast(text, "bool") if step.dtype == "bool" else text
            else:
                text = f"b{each}[j]" if uses_numpys_loop(step) else self._program.text_of(step)
            lines.append(f"t{each} = {text}")
        return lines
