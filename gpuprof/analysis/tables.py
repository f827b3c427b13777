"""The Class and Ops tables, which are sums of Applies, and figures derived from one Apply."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..model import Apply, Environment, ProfileRecord
from ..model.processes import own_applies
from ..ops import describe
from ..ops.work import is_left_times_right, product_flops
from .selection import GROUP_KEYS, Grouping, split


@dataclass(frozen=True)
class Group:
    """One row of a summary table: a class or an op on one device, or a line, function or shape."""

    name: str
    device: str
    time_s: float
    calls: int
    applies: int
    bytes: int


def by_class(applies: Iterable[Apply]) -> list[Group]:
    return _group(applies, lambda apply: apply.op_class)


def by_op(applies: Iterable[Apply]) -> list[Group]:
    return _group(applies, lambda apply: apply.op)


def grouped(applies: Iterable[Apply], by: Grouping) -> list[Group]:
    def name_of(apply: Apply) -> str:
        if by != "shape":
            return f"{apply.file}:{apply.line if by == 'line' else apply.function}"
        shapes = (f"{each.dtype}{list(each.shape)}" for each in apply.inputs or apply.outputs)
        name = " ".join([apply.op, *shapes])
        return f"{name} (varying)" if apply.shapes_vary else name

    return _sums(split(applies, GROUP_KEYS[by]), name_of)


def _group(applies: Iterable[Apply], name_of: Callable[[Apply], str]) -> list[Group]:
    return _sums(split(applies, lambda apply: (name_of(apply), apply.device)), name_of)


def _sums(members: list[list[Apply]], name_of: Callable[[Apply], str]) -> list[Group]:
    groups = [
        Group(
            name_of(rows[0]),
            "+".join(sorted({row.device for row in rows})),
            time_s=time_of(rows),
            calls=sum(row.calls for row in rows),
            applies=len(rows),
            bytes=sum(row.bytes for row in rows),
        )
        for rows in members
    ]
    return sorted(groups, key=lambda group: -group.time_s)


def time_of(applies: Iterable[Apply]) -> float:
    return sum([apply.time_s for apply in applies], 0.0)


def other_threads_s(record: ProfileRecord) -> float:
    """Return the op time of other threads, which is in the rows but not in the totals."""
    if not record.environment.sync:  # the rows then hold the device's time, not any thread's
        return 0.0
    work = (apply for apply in own_applies(record) if apply.op_class != "Wait")
    excess = time_of(work) - record.totals.ops_s - record.totals.transfers_s
    return excess if excess > 1e-6 + 1e-4 * record.totals.wall_s else 0.0


def flops_per_second(apply: Apply) -> float | None:
    """Return the FLOP rate, if it is known.

    If no count was recorded, it can still be worked out for a matrix product whose shapes never
    changed.
    """
    if apply.flops is not None:
        return apply.flops / apply.time_s if apply.flops and apply.time_s else None
    if not describe(apply.op).is_matrix_product or apply.shapes_vary or not apply.time_s:
        return None
    if len(apply.inputs) < 2 or not all(operand.shape for operand in apply.inputs[:2]):
        return None
    if not apply.outputs:  # a scalar result, or a call that raised
        return None
    left, right, output = apply.inputs[0].shape, apply.inputs[1].shape, apply.outputs[0].shape
    if not is_left_times_right(left, right, output):
        return None
    is_complex = apply.outputs[0].dtype.startswith("complex")
    return product_flops(math.prod(output) * left[-1], is_complex) * apply.calls / apply.time_s


def is_near_floor(apply: Apply, environment: Environment) -> bool:
    """Whether half or more of the row's time is what the timer reads for no work at all."""
    floor = environment.timer_floor_s
    if apply.op_class == "Wait" or (apply.op_class == "View" and not apply.kernel_s):
        return False  # the host's clock timed it
    return apply.device != "cpu" and floor is not None and apply.time_s <= 2 * floor * apply.calls
