"""Splits a thread's time between two readings of its accounts."""

from ..model import Apply, Totals
from ..util.own_errors import report_own_error
from ._core import Accounts

# Ops are timed by several clocks, the GPU's among them, which do not agree exactly.
_CLOCKS_DIFFER_BY_S, _CLOCKS_DIFFER_BY_SHARE = 0.001, 0.01


def totals_between(began: Accounts, ended: Accounts) -> Totals:
    """The wall time is the clock's. The parts are made to fit it, and can never lengthen it."""
    wall_s = _wall_s(began, ended)
    measured = _measured_parts(began, ended)
    if (measured_s := sum(measured)) > wall_s:
        measured = [part_s * wall_s / measured_s for part_s in measured]
    ops_s, transfers_s, wait_s, compile_s = measured
    left_s = max(wall_s - measured_s, 0.0)
    # Our own cost is estimated from samples, so it may come out at more than is left for it.
    profiler_s = min(max(ended.profiler_s - began.profiler_s, 0.0), left_s)
    outside_s = left_s - profiler_s
    return Totals(
        wall_s=wall_s,
        ops_s=ops_s,
        transfers_s=transfers_s,
        wait_s=wait_s,
        compile_s=compile_s,
        outside_s=outside_s,
        profiler_s=profiler_s,
        imports_s=min(max(ended.imports_s - began.imports_s, 0.0), outside_s),
    )


def report_excess(began: Accounts, ended: Accounts) -> None:
    """Report a bug if more time was booked than has passed, since then some row is too large."""
    wall_s, measured_s = _wall_s(began, ended), sum(_measured_parts(began, ended))
    if measured_s > wall_s * (1 + _CLOCKS_DIFFER_BY_SHARE) + _CLOCKS_DIFFER_BY_S:
        error = AssertionError(f"it booked {measured_s:.3g} s in a run of {wall_s:.3g} s")
        report_own_error(error, "the totals are scaled down to fit, and some rows are too large")


def wall_between(began: Accounts, ended: Accounts) -> Totals:
    """For readings from two different threads, which have only the clock in common."""
    wall_s = _wall_s(began, ended)
    return Totals(wall_s=wall_s, outside_s=wall_s)


def split_by_rows(totals: Totals, applies: list[Apply]) -> None:
    """Move the rows' time out of `outside_s`, where `wall_between` put all of it."""
    accounts = {"Transfer": "transfers_s", "Wait": "wait_s"}
    for apply in applies:
        account, time_s = accounts.get(apply.op_class, "ops_s"), min(apply.time_s, totals.outside_s)
        setattr(totals, account, getattr(totals, account) + time_s)
        totals.outside_s -= time_s


def _wall_s(began: Accounts, ended: Accounts) -> float:
    return max(ended.clock_s - began.clock_s, 0.0)


def _measured_parts(began: Accounts, ended: Accounts) -> list[float]:
    return [
        max(ended.ops_s - began.ops_s, 0.0),
        max(ended.transfers_s - began.transfers_s, 0.0),
        max(ended.wait_s - began.wait_s, 0.0),
        max(ended.compile_s - began.compile_s, 0.0),
    ]
