"""A profile beside debuggers, other profilers and threads that have profiles of their own."""

import asyncio
import concurrent.futures
import cProfile
import io
import json
import pdb
import pstats

import numpy as np
import pytest
from support import assert_adds_up, calls, only, python

import gpuprof


def step(x):
    y = x + 1
    return y.sum()


def test_cprofile_inside_and_outside():
    x, outer, inner = np.ones(3), cProfile.Profile(), cProfile.Profile()
    with outer, gpuprof.profile() as p:
        step(x)
    with p, inner:
        step(x)
    assert calls(p) == {"add": 2, "sum": 2}
    for other in outer, inner:
        assert pstats.Stats(other).get_stats_profile().func_profiles["step"].ncalls == "1"


def test_pdb_steps_through_the_programs_lines_and_never_ours():
    output, x = io.StringIO(), np.ones(3)
    commands = io.StringIO("step\np y.tolist()\nnext\ncontinue\n")
    debugger = pdb.Pdb(stdin=commands, stdout=output, nosigint=True, readrc=False)
    with gpuprof.profile() as p:
        assert debugger.runcall(step, x) == 6
    stops = [line for line in output.getvalue().splitlines() if "> /" in line]
    assert len(stops) == 3
    assert all(__file__ in line for line in stops)
    assert "[2.0, 2.0, 2.0]" in output.getvalue()
    assert (only(p, "add").calls, only(p, "sum").calls) == (1, 1)


def test_coverage_sees_the_same_lines(script, tmp_path):
    pytest.importorskip("coverage")
    script("import numpy as np\nif np.ones(3).sum() < 0:\n    print('no')\nnp.eye(2)\n")
    command = "-m coverage run --include script.py -m gpuprof run -o out.json script.py"
    done = python(*command.split(), cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    report = json.loads(python("-m", "coverage", "json", "-qo", "-", cwd=tmp_path).stdout)
    assert report["files"]["script.py"]["executed_lines"] == [1, 2, 4]
    assert only(gpuprof.load(tmp_path / "out.json"), "eye").calls == 1


def test_threads_start_and_stop_profiles_of_their_own():
    x = np.ones(3)

    def work(name):
        own, function = gpuprof.profile(), getattr(np, name)
        for _ in range(50):
            with own:
                function(x)
        return own

    names = "sin", "cos", "exp", "sqrt"
    with concurrent.futures.ThreadPoolExecutor(len(names)) as pool:
        profiles = list(pool.map(work, names))
    for name, profile in zip(names, profiles, strict=True):
        assert (calls(profile)[name], profile.totals.calls) == (50, 50)
        assert_adds_up(profile.totals)


def test_asyncio_tasks_whose_blocks_interleave_or_are_cancelled():
    x, first, second = np.ones(3), gpuprof.profile(), gpuprof.profile()

    async def task(profile, function, seconds):
        with profile:
            function(x)
            await asyncio.sleep(seconds)

    async def main():
        tasks = [*map(asyncio.create_task, [task(first, np.sin, 0), task(second, np.cos, 60)])]
        await tasks[0]
        tasks[1].cancel()
        await asyncio.wait(tasks)

    asyncio.run(main())
    assert (calls(first), calls(second)) == ({"sin": 1, "cos": 1}, {"cos": 1})
