"""The split of wall time among the accounts."""

import time

import pytest
from support import Stopwatch, assert_adds_up, hooks_are_installed

import gpuprof
from gpuprof.capture import _core, accounts

ZERO = _core.Accounts((0,) * 7)


def test_an_overestimate_of_our_own_cost_does_not_lengthen_the_run():
    wall, ops, profiler = 1.0, 0.75, 0.5
    totals = accounts.totals_between(ZERO, _core.Accounts((wall, ops, 0, 0, 0, 0, profiler)))
    assert (totals.wall_s, totals.ops_s, totals.profiler_s, totals.outside_s) == (1, 0.75, 0.25, 0)


def test_parts_that_exceed_the_clock_are_scaled_to_fit():
    wall, ops, wait = 1.0, 3.0, 1.0
    totals = accounts.totals_between(ZERO, _core.Accounts((wall, ops, 0, wait, 0, 0, 0)))
    assert (totals.wall_s, totals.ops_s, totals.wait_s, totals.outside_s) == (1, 0.75, 0.25, 0)


def test_invented_time_is_reported_and_leaves_the_wall_time_alone():
    began = time.perf_counter()
    with pytest.raises(AssertionError, match="booked 100 s"), gpuprof.profile() as p:
        _core.charge(_core.OPS, 100.0)
    assert 0 < p.totals.wall_s < time.perf_counter() - began
    assert not hooks_are_installed()


def test_the_other_tests_would_notice_invented_seconds():
    with pytest.raises(AssertionError, match="gpuprof measured"):
        assert_adds_up(gpuprof.Totals(wall_s=100.0, compile_s=100.0))


def test_the_other_tests_would_notice_lost_seconds():
    with Stopwatch() as around, gpuprof.profile() as p, Stopwatch() as inside:
        inside_s = inside.seconds
    lost = gpuprof.Totals(wall_s=inside_s / 2, outside_s=inside_s / 2)
    assert_adds_up(p.totals, inside, around)
    with pytest.raises(AssertionError, match="gpuprof measured"):
        assert_adds_up(lost, inside, around)


def test_the_wall_time_is_the_stopwatchs():
    """The outer profile installs the hooks, so the two stopwatches differ by very little."""
    with gpuprof.profile():
        for _ in range(3):
            inside = Stopwatch()
            with Stopwatch() as around, gpuprof.profile() as p:
                inside.sleep(0.05)
            assert_adds_up(p.totals, inside, around)
