"""A thread's time between two moments, by account."""

from ..model import Apply, Totals
from . import _core


def totals_since(began: _core.Accounts, same_thread: bool = True) -> Totals:
    now = _core.read_accounts()
    wall = max(now.clock_s - began.clock_s, 0.0)
    if not same_thread:  # the accounts of the thread that began it cannot be read from here
        return Totals(wall_s=wall, outside_s=wall)
    ops = max(now.ops_s - began.ops_s, 0.0)
    transfers = max(now.transfers_s - began.transfers_s, 0.0)
    wait = max(now.wait_s - began.wait_s, 0.0)
    compile_s = max(now.compile_s - began.compile_s, 0.0)
    imports = max(now.imports_s - began.imports_s, 0.0)
    profiler = max(now.profiler_s - began.profiler_s, 0.0)
    measured = ops + transfers + wait + compile_s
    # Ours is sampled, so in a short profile it may come out at more than was left for it.
    profiler = min(profiler, max(wall - measured, 0.0))
    inside = measured + profiler
    outside = max(wall - inside, 0.0)
    return Totals(
        wall_s=inside + outside,
        ops_s=ops,
        transfers_s=transfers,
        wait_s=wait,
        compile_s=compile_s,
        outside_s=outside,
        profiler_s=profiler,
        imports_s=min(imports, outside),
    )


def split_by_rows(totals: Totals, applies: list[Apply]) -> None:
    """For another thread's totals, in which all the time came as outside ops."""
    accounts = {"Transfer": "transfers_s", "Wait": "wait_s"}
    for apply in applies:
        account, time_s = accounts.get(apply.op_class, "ops_s"), min(apply.time_s, totals.outside_s)
        setattr(totals, account, getattr(totals, account) + time_s)
        totals.outside_s -= time_s
