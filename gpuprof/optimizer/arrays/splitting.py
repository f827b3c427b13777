"""Splits an inner loop that touches too many arrays for LLVM to turn it into SIMD code.

Numba does not tell LLVM that arrays are separate. LLVM so tests each one that is written against
every other before the loop, and gives up if that takes more than 128 tests.
"""

from collections.abc import Mapping, Sequence

from .indices import Index
from .nests import Block, Loop
from .steps import Buffer, Load, Step

_MOST_TESTS = 70  # LLVM counts some rows twice, and many rows at once also slow the cache.


def split(block: Block, idle: Mapping[Buffer, set[int]]) -> Block:
    """`idle` has the axes that each temporary can do without, if no loop is split."""
    found: Block = []
    for each in block:
        if not isinstance(each, Loop):
            found.append(each)
            continue
        steps = [step for step in each.body if isinstance(step, Step)]
        if len(steps) < len(each.body) or any(step.is_gather for step in steps):
            found.append(Loop(each.extent, split(each.body, idle)))
            continue
        done = 0
        while done < len(steps):
            stops = range(len(steps), done, -1)
            fitting = (x for x in stops if _tests(steps, done, x, idle) <= _MOST_TESTS)
            stop = next(fitting, len(steps))
            found.append(Loop(each.extent, list(steps[done:stop])))
            done = stop
    return found


def _tests(steps: Sequence[Step], start: int, stop: int, idle: Mapping[Buffer, set[int]]) -> int:
    """Return how many tests a loop of some of the steps needs. The others run in other loops."""
    shared = {buffer for step in (*steps[:start], *steps[stop:]) for buffer in step.buffers}

    def rows(accesses: list[Load]) -> set[tuple[object, ...]]:
        return {
            (x.buffer, *x.index[:-1], Index(0, x.index[-1].terms))
            for x in accesses
            if x.index and (x.buffer in shared or len(idle.get(x.buffer, ())) < len(x.index))
        }

    written = rows([each for step in steps[start:stop] for each in step.writes])
    read = rows([each for step in steps[start:stop] for each in step.reads]) - written
    return len(written) * len(read) + len(written) * (len(written) - 1) // 2
