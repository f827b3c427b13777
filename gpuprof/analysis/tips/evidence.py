"""What the finders of tips have in common."""

import math
from collections.abc import Callable, Iterator, Sequence

from ...model import Apply, Line, Loop, ProfileRecord
from ...model.advice import Advice
from .. import subprofiles

LEAST_SHARE = 0.01  # of the program's time, below which nothing is worth saying


def program_s(record: ProfileRecord) -> float:
    """How long the program takes without the profiler."""
    return max(record.totals.wall_s - record.totals.profiler_s, 0.0)


def tip(
    kind: str, place: Apply | Line, text: str, stake_s: float, applies: Sequence[Apply]
) -> Advice:
    return Advice(
        file=place.file,
        line=place.line,
        text=text,
        saving_s=stake_s,
        measured=False,
        kind=kind,
        applies=tuple(apply.id for apply in applies),
    )


def by_innermost_loop(
    record: ProfileRecord, is_wanted: Callable[[Apply], object]
) -> Iterator[tuple[Loop, list[Apply]]]:
    """Yield each loop with the calls of the wanted Applies for which it is the innermost."""
    wanted = {apply.id for apply in record.applies if is_wanted(apply)} if record.loops else set()
    loops = subprofiles.loops(record) if wanted else []
    loops.sort(key=lambda pair: innermost_first(pair[0]))
    for loop, inside in loops:
        if applies := [apply for apply in inside.applies if apply.id in wanted]:
            wanted -= {apply.id for apply in applies}
            yield loop, applies


def innermost_first(loop: Loop) -> tuple[int, int]:
    """A sort key. Nested loops may hold the very same work, and then the inner one starts later."""
    return sum(part.calls for part in loop.parts), -loop.line


def calls_of(applies: Sequence[Apply]) -> int:
    return sum(apply.calls for apply in applies)


def elements(apply: Apply) -> int:
    """Return the number of elements in the largest array that the op read or made."""
    operands = (*apply.inputs, *apply.outputs, *apply.largest)
    return max((math.prod(operand.shape) for operand in operands), default=0)
