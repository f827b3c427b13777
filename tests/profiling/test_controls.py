"""Skipping first calls, turning gpuprof off, and reporting at exit."""

import re

import numpy as np
import pytest
from support import calls, hooks_are_installed, python

import gpuprof


def test_the_first_calls_can_be_skipped():
    @gpuprof.profile(skip=2)
    def grow(n):
        yield np.ones(n)
        yield np.zeros(n)

    list(grow(1))
    next(late := grow(2))
    assert (grow.profile.applies, grow.profile.totals.calls) == ([], 0)
    list(grow(3)), list(late), list(grow(3))
    assert (calls(grow.profile), grow.profile.totals.calls) == ({"ones": 2, "zeros": 2}, 2)
    assert grow.profile.applies[0].outputs[0].shape == (3,)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"skip": -1}, ValueError),
        ({"skip": 0.5}, ValueError),
        ({"at_exit": 3}, TypeError),
        ({"at_exit": "report.doc"}, gpuprof.GpuprofError),
        ({"at_exit": "no/such/folder.txt"}, gpuprof.GpuprofError),
    ],
)
def test_bad_options_are_refused_at_once(options, error):
    with pytest.raises(error):
        gpuprof.profile(**options)


def test_switched_off_a_function_stays_itself(monkeypatch):
    def work():
        return hooks_are_installed()

    monkeypatch.setenv("GPUPROF", "0")
    assert gpuprof.profile(work) is gpuprof.profile(device="gpu")(work) is work
    assert gpuprof.region("name")(work) is work
    with gpuprof.profile() as p:
        assert not work()
    assert p.applies == work.profile.applies == []
    assert calls(gpuprof.compare(np.ones, 3).cpu) == {"ones": 1}


def test_profiles_print_at_exit_and_their_sum_counts_nested_ones_once(script, tmp_path):
    path = script("""
        import os, numpy as np, gpuprof
        @gpuprof.profile(at_exit=True)
        def inner(): np.ones(3)
        @gpuprof.profile(at_exit=True)
        def outer(): inner(), inner()
        @gpuprof.profile(at_exit=True)
        def unused(): pass
        @gpuprof.profile(at_exit="saved.json", skip=1)
        def saved(): np.zeros(3)
        outer(), inner(), saved(), saved()
        os.chdir("/")
        print("the end")
    """)
    output = python(path, cwd=tmp_path).stdout
    assert output.startswith("the end\n")
    assert re.findall(r"^(.*) on .*NumPy", output, re.M) == [
        "inner",
        "outer",
        "Sum of all profiles",
    ]
    assert re.findall(r"cpu +(\d+) +1  ones", output)[-1] == "3"
    assert re.findall(r"cpu +(\d+) +1  zeros", output) == ["1"]
    assert calls(gpuprof.load(tmp_path / "saved.json")) == {"zeros": 1}
