"""Adds up what ran inside each loop of the user's code, and works out its number of steps.

Counting steps in the interpreter would slow all Python down. So they are read off the calls of
ops that, by the source, run exactly once in each.
"""

import collections
import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ..model import Loop, Part
from ..model.merge import add_parts
from .outline import Block, Expression, outline_of
from .places import Frame
from .sites import Site

_LEAST_SHARE = 0.001  # A loop with less of the time than this is left out.


@dataclass
class _LoopTotal:
    frame: Frame
    outside_s: float = 0.0
    parts: list[Part] = field(default_factory=list)
    # The calls of each op that should run once a step. Each is a vote on the number of steps.
    step_votes: collections.Counter[object] = field(default_factory=collections.Counter)


class LoopFinder:
    def __init__(self) -> None:
        self._outline = functools.cache(outline_of)
        self._loops_at = functools.cache(lambda frame: self._outline(frame.file).loops_at(frame))
        self._sums: dict[Block, _LoopTotal] = {}

    def add_op(self, site: Site, part: Part) -> None:
        frames = (site.frame, *site.callers)
        if not (around := self._around(frames)):
            return
        for total in around:
            total.parts.append(part)
        if site.device != "transfer" and site.op.op_class != "Wait" and not site.library_call:
            for depth, loop in self._stepped_loop(site.op.name, frames):
                self._sums[loop].step_votes[site.op.name, frames[: depth + 1]] += part.calls

    def add_outside(self, frames: tuple[Frame, ...], seconds: float) -> None:
        for total in self._around(frames):
            total.outside_s += seconds

    def loops(self, entered_from: Iterable[Frame], whole_s: float) -> list[Loop]:
        """Return the loops, costliest first, but for those that the profile itself is inside."""
        partial = {loop for frame in entered_from for loop in self._loops_at(frame)}
        loops = [_record(loop, total) for loop, total in self._sums.items() if loop not in partial]
        timed = [(each.outside_s + sum(part.time_s for part in each.parts), each) for each in loops]
        timed.sort(key=lambda pair: -pair[0])
        return [each for time_s, each in timed if time_s >= _LEAST_SHARE * whole_s]

    def _around(self, frames: tuple[Frame, ...]) -> list[_LoopTotal]:
        found = {loop: frame for frame in frames for loop in self._loops_at(frame)}
        for loop in found.keys() - self._sums.keys():
            self._sums[loop] = _LoopTotal(found[loop])
        return [self._sums[loop] for loop in found]

    def _stepped_loop(self, op: str, frames: tuple[Frame, ...]) -> Iterator[tuple[int, Block]]:
        """Yield the depth and the loop, if any, in each of whose steps this op runs once."""
        loops = self._loops_at(frames[0])
        if op == "getitem" and loops and _is_its_iteration(frames[0], loops[0]):
            yield 0, loops[0]
            return
        for depth, frame in enumerate(frames):
            expression = self._outline(frame.file).expression_at(frame)
            if not expression or not expression.runs_once:
                return
            if depth and not _names_function(expression, frames[depth - 1]):
                return
            if not depth and not _names_op(expression, op, frame):
                return
            if expression.block and expression.block.header:
                if expression.block in self._sums:
                    yield depth, expression.block
                return


# Through `map`, `sum` or a library, one expression may run a function or an op any number of times.
# So these two ask whether the source names the very thing that ran.


def _names_function(expression: Expression, callee: Frame) -> bool:
    name = callee.function.rpartition(".")[2]
    return expression.callee == name or bool(expression.callee and name in ("__call__", "__init__"))


def _names_op(expression: Expression, op: str, frame: Frame) -> bool:
    here = [is_subscript for start, is_subscript in expression.operators if start == frame[1:3]]
    if op in ("getitem", "setitem"):
        return any(here)
    return bool(here) or expression.callee == op.rpartition(".")[2]


def _is_its_iteration(frame: Frame, loop: Block) -> bool:
    """While a loop takes its next item, some Pythons point at `for`, and some at the iterable."""
    start, end = (frame.line, frame.column), (frame.end_line, frame.end_column)
    return bool(loop.iterable) and (start == loop.start or (start, end) == loop.iterable)


def _steps(counts: list[int]) -> int | None:
    """Counts may differ by one if the last step was cut short. Otherwise the majority decides."""
    if counts and max(counts) - min(counts) <= 1:
        return max(counts)
    commonest = collections.Counter(counts).most_common(1)
    return next((steps for steps, votes in commonest if 2 * votes > len(counts)), None)


def _record(loop: Block, total: _LoopTotal) -> Loop:
    return Loop(
        file=total.frame.file,
        line=loop.start[0],
        end_line=loop.end[0],
        source=(loop.header or "")[:200],
        function=total.frame.function.partition(".<locals>.<")[0],
        steps=_steps(list(total.step_votes.values())),
        outside_s=total.outside_s,
        parts=add_parts(total.parts),
    )
