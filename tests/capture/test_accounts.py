"""The split of wall time among the accounts."""

import pytest
from support import Stopwatch, assert_adds_up

import gpuprof
from gpuprof.capture import _core, accounts


def test_an_overestimate_of_our_own_cost_does_not_lengthen_the_run(monkeypatch):
    wall, ops, profiler = 1.0, 0.75, 0.5
    now = _core.Accounts((wall, ops, 0, 0, 0, 0, profiler))
    monkeypatch.setattr(_core, "read_accounts", lambda: now)
    totals = accounts.totals_since(_core.Accounts((0,) * 7))
    assert (totals.wall_s, totals.ops_s, totals.profiler_s, totals.outside_s) == (1, 0.75, 0.25, 0)


def test_the_other_tests_would_notice_invented_seconds():
    with gpuprof.profile() as p:
        _core.charge(_core.COMPILE, 100.0)
    with pytest.raises(AssertionError, match="gpuprof measured"):
        assert_adds_up(p.totals)


def test_the_other_tests_would_notice_lost_seconds():
    with Stopwatch() as around, gpuprof.profile() as p, Stopwatch() as inside:
        inside_s = inside.seconds
    lost = gpuprof.Totals(wall_s=inside_s / 2, outside_s=inside_s / 2)
    assert_adds_up(p.totals, inside, around)
    with pytest.raises(AssertionError, match="gpuprof measured"):
        assert_adds_up(lost, inside, around)
