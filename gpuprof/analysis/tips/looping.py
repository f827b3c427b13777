"""Tips on loops whose steps do too little, or the same work again."""

import math
from collections.abc import Iterator

from ...model import Apply, Loop, ProfileRecord
from ...model.advice import Advice
from ...ops.traits import ELEMENT_ACCESSES, JOINS
from ..selection import split
from ..tables import time_of
from .evidence import by_innermost_loop, calls_of, elements, tip

_MANY_LAUNCHES, _MANY_CALLS, _MANY_COPIES = 100, 1000, 20
_MANY_START_UPS = 5  # calls that compile or plan; a few dtypes or sizes account for fewer
_TINY = 256  # elements, at which NumPy's call costs more than its arithmetic


def tiny_ops(record: ProfileRecord) -> Iterator[Advice]:
    for loop, ops in by_innermost_loop(record, _is_launch_bound):
        if calls_of(ops) >= _MANY_LAUNCHES:
            text = (
                f"{calls_of(ops):,} GPU ops in this loop take longer to launch than to run. Give "
                "each op several steps' data, or join them with @gpuprof.fuse."
            )
            stake_s = sum(max(op.time_s - op.least_kernel_s, 0.0) for op in _whole(record, ops))
            yield tip("launch-bound", loop, text, min(stake_s, time_of(ops)), ops)
    for loop, ops in by_innermost_loop(record, _is_tiny_on_the_host):
        if calls_of(ops) >= _MANY_CALLS:
            text = (
                f"{calls_of(ops):,} ops in this loop work on at most {max(map(elements, ops))} "
                "elements, so calling them is most of their cost. Give each op several steps' "
                "data, or compile the loop with numba.njit."
            )
            yield tip("tiny ops", loop, text, time_of(ops), ops)


def _whole(record: ProfileRecord, shares: list[Apply]) -> list[Apply]:
    """Return the whole Applies, since a loop's share of one may lack launch and kernel time."""
    ids = {share.id for share in shares}
    return [apply for apply in record.applies if apply.id in ids]


def _is_launch_bound(apply: Apply) -> bool:
    return apply.bound == "launch" and apply.op_class != "View"


def _is_tiny_on_the_host(apply: Apply) -> bool:
    is_arithmetic = apply.op_class in ("Elemwise", "Reduce", "MatMul")
    is_plain = apply.device == "cpu" and not apply.library_call and not apply.fallback
    has_objects = any(operand.dtype == "object" for operand in apply.inputs)
    return is_arithmetic and is_plain and not has_objects and 0 < elements(apply) <= _TINY


def element_loops(record: ProfileRecord) -> Iterator[Advice]:
    for loop, accesses in by_innermost_loop(record, _touches_one_element):
        # Storing one result for each step of real array work is no fault.
        is_mostly_that = 2 * time_of(accesses) >= sum(part.time_s for part in loop.parts)
        if calls_of(accesses) >= _MANY_CALLS and is_mostly_that:
            text = (
                f"This loop reads or writes arrays one element at a time, {calls_of(accesses):,} "
                "times. Use whole-array ops or, if each step needs the last, numba.njit."
            )
            stake_s = time_of(accesses) + _python_s(record, loop)
            yield tip("element loop", loop, text, stake_s, accesses)


def _touches_one_element(apply: Apply) -> bool:
    is_access = apply.op in ELEMENT_ACCESSES and not apply.library_call
    if not is_access or len(apply.inputs) != 1 or apply.device == "transfer":
        return False
    if apply.op == "setitem":  # which may also fill a slice or a row with one number
        has_every_index = apply.source.count(",") + 1 >= len(apply.inputs[0].shape)
        return has_every_index and ":" not in apply.source
    return all(not output.shape for output in apply.outputs)


def _python_s(record: ProfileRecord, loop: Loop) -> float:
    """What the interpreter spent on the loop's own lines."""
    return sum(
        max(row.time_s - row.waiting_s, 0.0)
        for row in record.outside
        if row.kind == "python" and row.file == loop.file and loop.line <= row.line <= loop.end_line
    )


def growing_arrays(record: ProfileRecord) -> Iterator[Advice]:
    for apply in record.applies:
        is_repeated = apply.op in JOINS and apply.calls >= _MANY_COPIES
        if is_repeated and apply.id in apply.producers and _grows(apply):
            text = (
                f"{apply.op} copies all of a growing array, {apply.calls:,} times. Collect the "
                "pieces in a list and join them once, or fill an array made beforehand."
            )
            yield tip("growing array", apply, text, apply.time_s, [apply])


def _grows(apply: Apply) -> bool:
    first, largest = (
        sum(math.prod(operand.shape) for operand in call) for call in (apply.inputs, apply.largest)
    )
    return largest >= first + apply.calls // 2


def repeated_start_up(record: ProfileRecord) -> Iterator[Advice]:
    """Ops are grouped by place, since a kernel that is built anew may also be named anew."""
    compiling = [apply for apply in record.applies if apply.compiling_calls]
    for ops in split(compiling, lambda apply: apply.position):
        if sum(op.compiling_calls for op in ops) < _MANY_START_UPS:
            continue
        compiles, plans = sum(op.compiles for op in ops), sum(op.fft_plans for op in ops)
        plans_s = sum(op.fft_plans_s for op in ops)
        if plans >= _MANY_START_UPS:
            text = (
                f"{plans:,} FFT plans are made here, one for each shape that CuPy's plan cache "
                "does not hold. Pad the data to a few sizes, or enlarge the cache with "
                "cupy.fft.config.get_plan_cache().set_size."
            )
            yield tip("repeated FFT plan", ops[0], text, plans_s, ops)
        if compiles >= _MANY_START_UPS:
            text = (
                f"{compiles:,} kernels are compiled or loaded here, one for each new source text, "
                "dtype or number of dimensions. Build the kernel once, and pass it the values "
                "that change as arguments."
            )
            compiles_s = sum(op.compile_s for op in ops) - plans_s
            yield tip("repeated compile", ops[0], text, compiles_s, ops)
