"""Changes to a list of steps that keep its results: unrolling, inlining and removing."""

import functools
import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from .indices import ONE, ZERO, Counter, Index, Symbol, counter, counters
from .program import SHORT_AXIS, SHORT_AXIS_OF_GRID
from .reductions import ADD_IN_ANY_ORDER
from .steps import Buffer, Leaf, Load, Node, Op, Step, are_apart, loads, with_leaves, with_symbols

_MOST_COPIES = 9  # of one step, when its short axes are unrolled


def without_dead(steps: Sequence[Step], outputs: Collection[Buffer]) -> list[Step]:
    needed, found = set(outputs), []
    for step in reversed(steps):
        if step.is_gather or any(each.buffer.text or each.buffer in needed for each in step.writes):
            needed |= step.buffers.keys()
            found.append(step)
    return found[::-1]


def with_own_total(step: Step) -> list[Step]:
    """Return a reduction that works on new buffers, which can then become scalars, and a copy."""
    own = {x.buffer: replace(x.buffer, name=f"running_{x.buffer.name}") for x in step.writes}
    update = _with_loads(step, lambda x: Load(own.get(x.buffer, x.buffer), x.index))
    pairs = zip(step.writes, update.writes, strict=True)
    return [update, *(Step(_kept_extents(step), (pair,)) for pair in pairs)]


def in_memory_order(step: Step) -> Step:
    """Swap a step's two inner loops if most of its arrays are transposed."""
    long = _long_depths(step)
    if len(long) < 2 or step.is_in_place or (step.is_in_order and len(step.reduced_depths) > 1):
        return step
    outer, inner = long[-2:]
    votes = 0
    for load in *step.reads, *step.writes, *step.writes:
        index = load.index[::-1] if load.buffer.is_fortran else load.index
        depths = [depth for each in index for depth in each.depths() & {outer, inner}]
        votes += (depths == [inner, outer]) - (depths == [outer, inner])
    if votes <= 0:
        return step
    extents = list(step.extents)
    extents[outer], extents[inner] = extents[inner], extents[outer]
    swapped = step.with_symbols({Counter(outer): counter(inner), Counter(inner): counter(outer)})
    return replace(swapped, extents=tuple(extents))


def lowered(step: Step, unrolls: bool) -> Iterator[Step]:
    """Yield a step as plain assignments, whose loops are in the order in which they will run."""
    if step.is_numpy:
        yield step
        return
    reduced, is_fold = step.reduced_depths, step.condition is None
    short = [
        depth
        for depth, extent in enumerate(step.extents)
        if extent.is_at_most(SHORT_AXIS if unrolls else 1) and extent != ZERO
        if is_fold or depth not in reduced or extent == ONE
        if not step.is_in_order or extent == ONE or (step.starts and depth not in reduced)
    ]
    if math.prod(step.extents[depth].constant for depth in short) > _MOST_COPIES:
        short = [depth for depth in short if step.extents[depth] == ONE]
    if step.starts and is_fold:
        step = _folded(
            step, [each for each in reduced if each in short], set(reduced) <= set(short)
        )
    if step.starts:
        for target, start in zip(step.writes, step.starts, strict=True):
            yield from lowered(Step(_kept_extents(step), ((target, start),)), unrolls)
    for values in _positions(step, short):
        extents = tuple(ONE if n in short else each for n, each in enumerate(step.extents))
        yield _in_loop_order(replace(step.with_symbols(values), extents=extents))


def with_planes_apart(steps: Sequence[Step], kept: Collection[Buffer]) -> list[Step]:
    """Give each plane of a temporary its own buffer, where all indices of an axis are constant."""
    accesses: dict[Buffer, list[Load]] = {}
    for step in steps:
        for buffer, found in step.buffers.items():
            accesses.setdefault(buffer, []).extend(found)
    fixed = {
        buffer: [
            axis
            for axis, extent in enumerate(buffer.shape)
            if not extent.terms
            and all(axis < len(x.index) and not x.index[axis].terms for x in found)
        ]
        for buffer, found in accesses.items()
        if not buffer.text and buffer not in kept
    }

    @functools.cache
    def plane(buffer: Buffer, position: tuple[int, ...]) -> Buffer:
        pairs = zip(fixed[buffer], position, strict=True)
        name = "_".join([buffer.name, *(str(n) for axis, n in pairs if buffer.shape[axis] != ONE)])
        shape = tuple(each for axis, each in enumerate(buffer.shape) if axis not in fixed[buffer])
        return replace(buffer, name=name, shape=shape)

    def change(load: Load) -> Load:
        if not (axes := fixed.get(load.buffer)):
            return load
        rest = tuple(each for axis, each in enumerate(load.index) if axis not in axes)
        return Load(plane(load.buffer, tuple(load.index[axis].constant for axis in axes)), rest)

    return [_with_loads(step, change) for step in steps]


def with_lines_copied(steps: Sequence[Step]) -> list[Step]:
    """Copy a row or column that a step reads many times, if it is strided or soon overwritten.

    SIMD code can then load it, and the step can share its loops with the one that writes.
    """
    found: list[Step] = []
    for number, step in enumerate(steps):
        copies: dict[Load, Node] = {}
        long = _long_depths(step)
        later = [x for each in steps[number:] if len(_long_depths(each)) > 1 for x in each.writes]
        for load in dict.fromkeys(step.reads) if len(long) > 1 and not step.is_in_place else ():
            buffer, depths = load.buffer, {x for each in load.index for x in each.depths()}
            is_own = any(each.buffer is buffer for each in step.writes)
            if len(load.index) < 2 or len(depths) > 1 or is_own or not buffer.text:
                continue
            fastest = 0 if buffer.is_fortran else -1
            is_strided = not load.index[fastest].depths() and bool(buffer.shape[fastest].terms)
            is_overwritten = any(x.buffer is buffer and not are_apart(x, load) for x in later)
            if is_overwritten or (is_strided and long[-1] in depths):
                shape = tuple(step.extents[each] for each in depths)
                line = Buffer(f"{buffer.name}_{'line' if shape else 'item'}", buffer.dtype, shape)
                value = with_symbols(load, {Counter(each): counter(0) for each in depths})
                # As an operation, it is not put back where it is used.
                store = Load(line, counters(len(shape))), Op("{0}", (value,), 0)
                found.append(Step(shape, (store,)))
                copies[load] = Load(line, tuple(map(counter, depths)))
        found.append(_with_loads(step, lambda x, new=copies: new.get(x, x)) if copies else step)  # type: ignore[misc]
    return found


def _long_depths(step: Step) -> list[int]:
    return [n for n, x in enumerate(step.extents) if not x.is_at_most(SHORT_AXIS_OF_GRID)]


def definition(steps: Sequence[Step], buffer: Buffer) -> Step | None:
    """Return the one step that writes a temporary, if it gives a formula for all of it."""
    writers = [step for step in steps if any(each.buffer is buffer for each in step.writes)]
    if len(writers) != 1 or buffer.text:
        return None
    step = writers[0]
    is_plain = not step.is_numpy and not step.starts and step.condition is None
    is_plain &= not step.is_gather
    is_whole = step.extents == buffer.shape and step.writes[0].index == counters(len(step.extents))
    return step if is_plain and is_whole and step.writes[0] not in step.reads else None


def inlined(steps: Sequence[Step], made: Step) -> list[Step] | None:
    """Put a temporary's formula in place of each use, unless its inputs have changed by then."""
    (target, formula), position = made.stores[0], steps.index(made)

    def change(load: Load) -> Node:
        values: dict[Symbol, Index] = {Counter(n): each for n, each in enumerate(load.index)}
        return with_symbols(formula, values) if load.buffer is target.buffer else load

    result, is_stale = list(steps[:position]), False
    for step in steps[position + 1 :]:
        if target.buffer in step.buffers:
            if is_stale or any(
                len(x.index) < len(target.index) for x in step.buffers[target.buffer]
            ):
                return None
            step = _with_loads(step, change)
            for write in step.writes:
                others = (x for x in step.buffers[write.buffer] if x != write)
                if not all(are_apart(each, write) for each in others):
                    return None
        is_stale |= any(
            x.buffer is y.buffer and not are_apart(x, y)
            for x in step.writes
            for y in loads(formula)
        )
        result.append(step)
    return result


def _with_loads(step: Step, change: Callable[[Load], Node]) -> Step:
    def changed(leaf: Leaf) -> Node:
        return change(leaf) if isinstance(leaf, Load) else leaf

    return step.changed(lambda node: with_leaves(node, changed))


def _kept_extents(step: Step) -> tuple[Index, ...]:
    return tuple(ONE if n in step.reduced_depths else x for n, x in enumerate(step.extents))


def _positions(step: Step, depths: Sequence[int]) -> Iterator[dict[Symbol, Index]]:
    for position in itertools.product(*(range(step.extents[each].constant) for each in depths)):
        yield {Counter(depth): Index(n) for depth, n in zip(depths, position, strict=True)}


def _folded(step: Step, depths: Sequence[int], is_complete: bool) -> Step:
    """Write out a reduction over some short axes as one expression."""
    total, update = step.stores[0]
    assert isinstance(update, Op)
    template = "{0} + {1}" if update.template == ADD_IN_ANY_ORDER else update.template
    terms = (with_symbols(update.operands[1], values) for values in _positions(step, depths))
    folded = functools.reduce(lambda left, right: Op(template, (left, right)), terms)
    extents = tuple(ONE if n in depths else each for n, each in enumerate(step.extents))
    if is_complete:
        return Step(extents, ((total, folded),))
    return replace(
        step, extents=extents, stores=((total, replace(update, operands=(total, folded))),)
    )


def _in_loop_order(step: Step) -> Step:
    """Drop the loops of one iteration, and move the short ones inside, where LLVM unrolls them."""
    depths = [depth for depth, extent in enumerate(step.extents) if extent != ONE]
    if not step.is_in_order or len(step.reduced_depths) == 1:
        depths.sort(key=lambda depth: step.extents[depth].is_at_most(SHORT_AXIS_OF_GRID))
        # Many planes at once would be too many arrays for SIMD code, so each gives a row in turn.
        long = [x for x in depths if not step.extents[x].is_at_most(SHORT_AXIS_OF_GRID)]
        if (
            len(long) > 1
            and depths[-1] < long[0]
            and step.extents[depths[-1]].constant > SHORT_AXIS
        ):
            depths.insert(len(long) - 1, depths.pop())
    moved = step.with_symbols({Counter(old): counter(new) for new, old in enumerate(depths)})
    return replace(moved, extents=tuple(step.extents[each] for each in depths))
