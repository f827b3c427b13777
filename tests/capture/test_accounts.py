"""The split of wall time among the accounts."""

from gpuprof.capture import accounts


def test_an_overestimate_of_our_own_cost_does_not_lengthen_the_run(monkeypatch):
    wall, ops, profiler = 1.0, 0.75, 0.5
    monkeypatch.setattr(accounts._core, "read_accounts", lambda: (wall, ops, 0, 0, 0, 0, profiler))
    totals = accounts.totals_since((0,) * 7)
    assert (totals.wall_s, totals.ops_s, totals.profiler_s, totals.outside_s) == (1, 0.75, 0.25, 0)
