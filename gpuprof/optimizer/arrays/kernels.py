"""Writes a plan's stages as functions: one Numba kernel, or several with NumPy's calls between."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..sources import LEVEL, Source
from . import layout
from .indices import Index, Size, Unsupported, index_of
from .library import Library
from .loops import LoopWriter, indices_of
from .nests import Block, steps_of
from .plan import Stage
from .program import Program, Repeat
from .spelling import Spelling
from .steps import Buffer, Parameter, Step, leaves

_DECORATOR = '@{numba}.njit(cache=True, error_model="numpy")'
_MOST_LINES = 330
_HUGE = 2**19  # elements, which make 4 MiB in float64
_BETWEEN = "# NumPy keeps the calls between the compiled parts, which are faster there or exact."
_HUGE_PAGES = "# NumPy puts large arrays in huge pages, which are filled much faster than Numba's."

Argument = Buffer | Parameter | Size


class Kernel(NamedTuple):
    arguments: list[str]  # as the caller spells them
    definitions: tuple[str, ...]
    arrays: list[Buffer]  # the inputs whose elements it uses


def written(
    source: Source,
    program: Program,
    stages: Sequence[Stage],
    outputs: Sequence[Buffer],
    name: str,
    numba: str,
) -> Kernel:
    library = Library(source, program.numpy, numba)
    kernels = sum(map(_has_loops, stages))
    parts = [source.fresh(f"{name}_part{number + 1}") for number in range(kernels)]
    spelling = Spelling(library.words, parts)
    writer, decorator = _FunctionWriter(program, spelling), _DECORATOR.format(numba=numba)
    steps = [step for stage in stages for step in _steps(stage)]
    arguments = [each for each in _mentioned(steps) if each.text]
    for each in sorted([*arguments, *outputs], key=lambda each: not each.name):
        spelling.of(each)
    if not kernels or not all(
        any(x in step.buffers for step in steps) for x in outputs if not x.text
    ):
        raise Unsupported
    if program.repeat and len(stages) > 1:
        raise Unsupported
    if len(stages) == 1 and (program.repeat or not writer.huge(stages[0], [])):
        arguments, rows = writer.kernel(name, stages[0], [], outputs)
        definitions = ["\n".join([decorator, *rows])]
    else:
        arguments, definitions = writer.in_stages(name, parts, stages, outputs, decorator)
    if sum(each.count("\n") for each in definitions) > _MOST_LINES:
        raise Unsupported
    definitions[:0] = library.needed_by("\n".join(definitions))
    arrays = [each for each in arguments if isinstance(each, Buffer)]
    return Kernel([each.text for each in arguments], tuple(definitions), arrays)


class _FunctionWriter:
    def __init__(self, program: Program, spelling: Spelling) -> None:
        self._spelling, self._loops = spelling, LoopWriter(spelling, program.sizes)
        self._program = program

    def kernel(
        self, name: str, stage: Stage, earlier: Sequence[Buffer], results: Sequence[Buffer]
    ) -> tuple[list[Argument], list[str]]:
        """Return the arguments and lines of a kernel, which is given the `earlier` buffers."""
        assert isinstance(stage, list)
        steps = _steps(stage)
        repeat = self._program.repeat
        carried = repeat.handed if repeat else {}
        bounds = (
            list(map(self._program.sizes.resolved, (repeat.start, repeat.stop))) if repeat else []
        )
        mentioned = _mentioned(steps, [*results, *carried, *carried.values()])
        given = [x for x in mentioned if not isinstance(x, Size) and (x.text or x in earlier)]
        made = [x for x in mentioned if isinstance(x, Buffer) and x not in given and x.shape]
        sizes = _sizes([*(x for each in made for x in each.shape), *_indices(steps), *bounds])
        arguments, head = self._with_sizes(given, sizes)
        # LLVM needs to know the stride within a row, or it loads the elements one at a time.
        lengths = [
            f"{self._spelling.of(array)}.shape[{axis}] == {extent.constant}"
            for array in given
            if isinstance(array, Buffer) and len(array.shape) > 1
            for axis, extent in enumerate(array.shape)
            if not extent.terms and (axis or array.is_fortran)
        ]
        arrays = (x for x in given if isinstance(x, Buffer))
        lengths += [test for each in arrays for test in each.stride_tests(self._spelling.of(each))]
        rows = layout.lines("assert ", " and ".join(lengths), 1) if lengths else []
        own = self._program.sizes.known.get(repeat.variable) if repeat else None
        varying = [each for each in made if own in _sizes(each.shape)]
        rows += [row for each in made if each not in varying for row in self._allocation(each)]
        body = [row for each in varying for row in self._allocation(each)]
        if repeat:
            arguments = [each for each in arguments if each.text != repeat.variable]
            rows += self._repeated(repeat, bounds, body, stage)
        else:
            rows += self._loops.block(stage)
        return arguments, self._function(name, arguments, head + rows, results)

    def huge(self, stage: Stage, earlier: Sequence[Buffer]) -> list[Buffer]:
        """Return the new arrays that are large enough for NumPy to put them in huge pages."""
        buffers = (x for step in _steps(stage) for x in step.buffers)
        return [
            each
            for each in dict.fromkeys(buffers)
            if not each.text and each not in earlier and not isinstance(stage, Step)
            if math.prod(map(self._program.sizes.as_seen, each.shape)) >= _HUGE
        ]

    def _allocation(self, buffer: Buffer) -> list[str]:
        is_turned = buffer.is_fortran and len(buffer.shape) > 1
        extents = ", ".join(map(self._spelling.text, buffer.shape[:: -1 if is_turned else 1]))
        dtype = "bool_" if buffer.dtype == "bool" else buffer.dtype
        numpy = self._spelling.words["np"]
        kind = "" if dtype == "float64" else f", {numpy}.{dtype}"
        new = f"{numpy}.empty(({extents}){kind})" + (".T" if is_turned else "")
        return layout.lines(f"{self._spelling.of(buffer)} = ", new, 1)

    def _repeated(
        self, repeat: Repeat, bounds: list[Index], rows: list[str], block: Block
    ) -> list[str]:
        """Return a loop of passes, each of which has the rows and then the block."""
        of, variable = self._spelling.of, Parameter(repeat.variable, repeat.variable)
        numbers = ", ".join(map(self._spelling.text, bounds[bounds[0] == Index() :]))
        head = f"for {of(variable)} in {layout.tidy(f'range({numbers})')}:"
        handed = list(repeat.handed.items())
        before = [f"{of(each)} = {of(each)}.copy()" for each in repeat.overwritten]
        if repeat.mask:
            return before + LoopWriter(
                self._spelling, self._program.sizes, (head, repeat.mask)
            ).block(block)
        rows = rows + self._loops.block(block)
        for new in repeat.handed.values():
            # A new array is written again once no name holds it. The caller's are never reused.
            ring, held = [new], new
            while new.shape and not new.text and held in repeat.carried.values():
                held = next(old for old, each in repeat.carried.items() if each is held)
                ring.append(replace(new, name=f"spare_{held.name}"))
                before += self._allocation(ring[-1])
            handed += zip(ring, ring[1:] + ring[:1], strict=True) if ring[1:] else ()
        if handed:
            left, right = (", ".join(map(of, each)) for each in zip(*handed, strict=True))
            rows += layout.lines(f"{left} = ", right, 2)
        return [*before, head, *(LEVEL + row for row in rows)]

    def in_stages(
        self,
        name: str,
        parts: Sequence[str],
        stages: Sequence[Stage],
        outputs: Sequence[Buffer],
        decorator: str,
    ) -> tuple[list[Argument], list[str]]:
        definitions: list[str] = []
        rows = [_BETWEEN if len(stages) > 1 else _HUGE_PAGES]
        made: list[Buffer] = []
        needed: list[Argument] = []
        for number, stage in enumerate(stages):
            new = [x for x in _mentioned(_steps(stage)) if isinstance(x, Buffer) and not x.text]
            if not _has_loops(stage):
                rows += self._loops.block([*_steps(stage)])
                needed += _mentioned(_steps(stage))
            else:
                for each in self.huge(stage, made):
                    rows += self._allocation(each)
                    needed += _sizes(each.shape)
                    made.append(each)
                later = _mentioned([x for each in stages[number + 1 :] for x in _steps(each)])
                results = [x for x in new if x not in made and (x in later or x in outputs)]
                arguments, own = self.kernel(part := parts[len(definitions)], stage, made, results)
                definitions.append("\n".join([decorator, *own]))
                call = f"{part}({', '.join(map(self._spelling.of, arguments))})"
                head = ", ".join(map(self._spelling.of, results))
                rows += layout.lines(f"{head} = " if head else "", call, 1)
                rows += [self._as_numpy_scalar(each) for each in results if not each.shape]
                needed += arguments
            made += new
        given = [each for each in _unique(needed) if each.text and not isinstance(each, Size)]
        arguments, first = self._with_sizes(given, [x for x in needed if isinstance(x, Size)])
        definitions.append("\n".join(self._function(name, arguments, first + rows, outputs)))
        return arguments, definitions

    def _as_numpy_scalar(self, buffer: Buffer) -> str:
        """Numba returns Python's own numbers, which the next kernel would take for other dtypes."""
        name, dtype = self._spelling.of(buffer), "bool_" if buffer.dtype == "bool" else buffer.dtype
        return f"{name} = {self._spelling.words['np']}.{dtype}({name})"

    def _with_sizes(
        self, given: Sequence[Argument], sizes: Sequence[Size]
    ) -> tuple[list[Argument], list[str]]:
        """Return the arguments, and the lines that read sizes from the arrays among them."""
        arrays = [each for each in given if isinstance(each, Buffer) and each.shape]
        missing, rows = list(dict.fromkeys(sizes)), []
        for array in arrays:
            name = self._spelling.of(array)
            found = {
                axis: size
                for size in missing
                for axis in [_axis_of(array, size)]
                if axis is not None and not size.name
            }
            missing = [each for each in missing if each not in found.values()]
            own = {axis: self._spelling.of(found[axis]) for axis in sorted(found)}
            if len(own) == len(array.shape) > 1:
                rows.append(f"{', '.join(own.values())} = {name}.shape")
            else:
                rows += [f"{size} = {name}.shape[{axis}]" for axis, size in own.items()]
        numbers = [each for each in given if each not in arrays]
        return _unique([*arrays, *numbers, *missing]), rows

    def _function(
        self, name: str, arguments: Sequence[Argument], body: list[str], results: Sequence[Buffer]
    ) -> list[str]:
        if results:
            body = body + layout.lines("return ", ", ".join(map(self._spelling.of, results)), 1)
        head = layout.listed(f"def {name}", list(map(self._spelling.of, arguments)), ":")
        return head + [LEVEL + row for row in body]


def _has_loops(stage: Stage) -> bool:
    """Whether it needs compiling. NumPy's own calls and arithmetic on scalars do not."""
    return any(
        (not step.is_numpy and any(x.shape for x in step.buffers)) or step.extents
        for step in _steps(stage)
    )


def _axis_of(array: Buffer, size: Size) -> int | None:
    return array.shape.index(index_of(size)) if index_of(size) in array.shape else None


def _steps(stage: Stage) -> list[Step]:
    return [stage] if isinstance(stage, Step) else [step for step, _ in steps_of(stage)]


def _indices(steps: Sequence[Step]) -> list[Index]:
    return [index for step in steps for index in (*step.extents, *indices_of(step))]


def _sizes(indices: Iterable[Index]) -> list[Size]:
    found = {each for index in indices for each in index.symbols() if isinstance(each, Size)}
    return sorted(found, key=lambda each: each.number)


def _mentioned(steps: Sequence[Step], more: Sequence[Buffer] = ()) -> list[Argument]:
    found: list[Argument] = []
    for step in steps:
        for node in step.formulas:
            found += [each for each in leaves(node) if isinstance(each, Parameter)]
        found += step.buffers
    return _unique([*found, *more, *_sizes(_indices(steps))])


def _unique(arguments: Iterable[Argument]) -> list[Argument]:
    found: dict[object, Argument] = {}
    for each in arguments:
        found.setdefault(each.text or each, each)
    return list(found.values())
