"""The split of wall time among the accounts."""

from gpuprof.capture import _core, accounts


def test_an_overestimate_of_our_own_cost_does_not_lengthen_the_run(monkeypatch):
    wall, ops, profiler = 1.0, 0.75, 0.5
    now = _core.Accounts((wall, ops, 0, 0, 0, 0, profiler))
    monkeypatch.setattr(_core, "read_accounts", lambda: now)
    totals = accounts.totals_since(_core.Accounts((0,) * 7))
    assert (totals.wall_s, totals.ops_s, totals.profiler_s, totals.outside_s) == (1, 0.75, 0.25, 0)
