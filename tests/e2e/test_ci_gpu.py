"""How ci/gpu shares out its time, and what it leaves. ci/rehearse runs its real steps."""

import json
import os
import runpy
import time
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import NO_GPU, python

PATH = Path(__file__).resolve().parents[2] / "ci" / "gpu"
ci = SimpleNamespace(**runpy.run_path(str(PATH)))


def names(steps):
    return [step.name for step in steps]


@pytest.mark.parametrize("chosen", [[], ["census"], ["timer", "tests"]])
def test_if_every_step_hangs_each_gets_its_limit_and_the_deadline_is_kept(chosen):
    steps, elapsed_s = ci.choose(chosen), 0
    for index, step in enumerate(steps):
        allowed_s = ci.allowance_s(steps, index, ci.DEADLINE_S, elapsed_s)
        assert allowed_s >= step.limit_s - 1e-6
        elapsed_s += allowed_s
    assert elapsed_s < ci.DEADLINE_S < 600


def test_one_hung_step_cannot_take_all_the_time_that_was_saved():
    steps = ci.choose([])
    *_, last_but_one, last = (ci.allowance_s(steps, i, ci.DEADLINE_S, 0) for i in range(len(steps)))
    assert last_but_one == pytest.approx(ci.MOST_BORROWED * steps[-2].limit_s)
    assert last == pytest.approx(sum(step.limit_s for step in steps))


def test_steps_are_chosen_by_name_and_bring_what_they_need():
    assert names(ci.choose(["census-copies"])) == ["machine", "census-copies"]
    assert names(ci.choose(["workloads", "doctor"])) == [
        *("machine", "install", "doctor", "workloads-guarded", "workloads-eager")
    ]
    with pytest.raises(ValueError, match="there is no step 'work'"):
        ci.choose(["work"])


def test_accuracy_and_cost_have_separate_verdicts():
    outcomes = dict.fromkeys(names(ci.STEPS), "passed") | {"cost-ops": "MISSED"}
    assert ci.verdict("accuracy", outcomes, False) == "met"
    assert ci.verdict("cost", outcomes, False) == "NOT MET (cost-ops MISSED)"
    assert ci.exit_status(outcomes) == 3
    outcomes |= {"cost-ops": "passed", "timer": "MISSED"}
    assert ci.verdict("accuracy", outcomes, False) == "NOT MET (timer MISSED)"
    assert ci.verdict("cost", outcomes, False) == "met"
    assert ci.exit_status(outcomes) == 1
    assert ci.verdict("cost", {"timer": "passed"}, False) == "not tried"
    assert ci.verdict("accuracy", {"timer": "passed"}, False).startswith("met, in 1 of its")


@pytest.mark.skipif(not hasattr(os, "killpg"), reason="it needs process groups")
def test_a_step_that_hangs_keeps_what_it_wrote_and_the_next_one_runs(tmp_path, script):
    hangs = script("""
        import pathlib, sys, time
        pathlib.Path(sys.argv[1]).write_text('{"so far": 1}')
        pathlib.Path(sys.argv[2], "partial.json").write_text("{}")
        time.sleep(600)
    """)
    steps = [
        ci.Step("hangs", "accuracy", 1, [f"-S {hangs} {{figures}} {{profiles}}"]),
        ci.Step("fails", "accuracy", 100, ["-S -c 'import sys; sys.exit(\"no good\")'"]),
        ci.Step("works", "cost", 100, ["-S -c pass"]),
    ]
    results, work = tmp_path / "results", tmp_path / "work"
    results.mkdir()
    work.mkdir()
    run = ci.Run(results, work, is_rehearsal=False)
    assert run.perform(steps[0], ci.GRACE_S + 2) == ("STOPPED", "its 5 s ran out")
    run.gather(steps[0])
    outcomes = ci.run_steps(run, steps[1:], ci.DEADLINE_S, time.monotonic())
    assert outcomes == {"fails": "FAILED", "works": "measured"}
    assert "status 1: no good" in (results / "summary.txt").read_text()
    assert json.loads((results / "figures.json").read_text()) == {"hangs": {"so far": 1}}
    assert zipfile.ZipFile(results / "profiles.zip").namelist() == ["partial.json"]
    assert set(os.listdir(results)) <= set(ci.FILES)
    assert len(ci.FILES) <= 8


def test_without_a_gpu_nothing_passes_and_old_results_are_never_overwritten(tmp_path):
    done = python(PATH, tmp_path, "tests", env=NO_GPU)
    assert done.returncode == 1
    assert "Accuracy: NOT MET (tests-answers SKIPPED, tests-rest SKIPPED)" in done.stdout
    again = python(PATH, tmp_path)
    assert again.returncode == 2
    assert "from an earlier run" in again.stderr
    assert (tmp_path / "summary.txt").read_text() == done.stdout
