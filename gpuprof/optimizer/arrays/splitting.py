"""Splits an inner loop that LLVM would not turn into SIMD code as a whole.

One step that must take its elements in turn holds back all the others. So do too many arrays: Numba
does not tell LLVM that they are separate, so it tests each one that is written against every other
before the loop, and gives up if that takes more than 128 tests.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from .indices import Index
from .nests import Block, Loop
from .steps import DEAR, Buffer, Load, Node, Op, Step, are_apart, cost

_MOST_TESTS = 70  # LLVM counts some rows twice, and many rows at once also slow the cache.
_DEAR_IN_SIMD = "{simd_", "hypotenuse}", "{direction}", "{complex_quotient}"


def split(block: Block, idle: Mapping[Buffer, set[int]]) -> Block:
    """`idle` has the axes that each temporary can do without, if no loop is split."""
    found: Block = []
    for each in block:
        if not isinstance(each, Loop):
            found.append(each)
            continue
        steps = [step for step in each.body if isinstance(step, Step)]
        if len(steps) < len(each.body):
            found.append(Loop(each.extent, split(each.body, idle)))
            continue
        for part in _by_kind(steps):
            done = 0
            while done < len(part):
                stops = range(len(part), done, -1)
                is_serial = any(map(_is_serial, part))
                fitting = (x for x in stops if _tests(part[done:x], steps, idle) <= _MOST_TESTS)
                stop = len(part) if is_serial else next(fitting, len(part))
                found.append(Loop(each.extent, list(part[done:stop])))
                done = stop
    return found


def _by_kind(steps: Sequence[Step]) -> Iterator[list[Step]]:
    """Yield the steps in parts, so that those which gain much from SIMD code have their own."""
    waiting: list[Step] = []
    for is_serial, group in itertools.groupby(steps, _is_serial):
        part = list(group)
        branches = sum(step.condition is not None for step in part)  # They are hard to foresee.
        gain = sum(cost(x) for step in part for x in step.formulas) + branches * DEAR // 2
        if is_serial or gain < DEAR:
            waiting += part
            continue
        yield from filter(None, [waiting, part])
        waiting = []
    yield from filter(None, [waiting])


def _is_serial(step: Step) -> bool:
    def has_call(node: Node) -> bool:
        if not isinstance(node, Op):
            return False
        is_call = node.cost >= DEAR and not any(x in node.template for x in _DEAR_IN_SIMD)
        return is_call or any(map(has_call, node.operands))

    target = step.writes[0]
    is_running = any(x != target and not are_apart(x, target) for x in step.buffers[target.buffer])
    return step.is_in_order or step.is_gather or is_running or any(map(has_call, step.formulas))


def _tests(part: Sequence[Step], steps: Sequence[Step], idle: Mapping[Buffer, set[int]]) -> int:
    """Return how many tests a loop of some of the steps needs. The others run in other loops."""
    shared = {buffer for step in steps if step not in part for buffer in step.buffers}

    def rows(accesses: list[Load]) -> set[tuple[object, ...]]:
        return {
            (x.buffer, *x.index[:-1], Index(0, x.index[-1].terms))
            for x in accesses
            if x.index and (x.buffer in shared or len(idle.get(x.buffer, ())) < len(x.index))
        }

    written = rows([each for step in part for each in step.writes])
    read = rows([each for step in part for each in step.reads]) - written
    return len(written) * len(read) + len(written) * (len(written) - 1) // 2
