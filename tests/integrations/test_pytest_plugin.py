"""The pytest plugin, in sessions of its own."""

import numpy as np
import pytest
from support import NO_GPU, assert_adds_up, calls, python

import gpuprof

SUITE = """
    import numpy as np, pytest

    @pytest.fixture
    def x():
        return np.ones(3)

    def test_passes(x):
        np.sin(x)

    def test_fails(x):
        np.cos(x)
        raise KeyError("mine")

    def test_not_chosen(x):
        np.exp(x)

    def test_needs_a_gpu(gpuprof_budget):
        with gpuprof_budget(fallbacks=0):
            pass
"""


@pytest.fixture
def session(script, tmp_path):
    def run(source, *options):
        script(source, "test_suite.py")
        return python("-m", "pytest", "-q", "-Werror", *options, cwd=tmp_path, env=NO_GPU)

    return run


def test_unasked_it_imports_nothing(session):
    source = """
        import sys
        def test():
            ours = {name for name in sys.modules if name.startswith(("gpuprof.", "numpy"))}
            assert ours == {"gpuprof.integrations", "gpuprof.integrations.pytest_plugin"}
    """
    done = session(source)
    assert (done.returncode, "gpuprof" in done.stdout) == (0, False), done.stdout


def test_the_chosen_tests_are_profiled_without_their_fixtures(session):
    done = session(SUITE, "--gpuprof", "-k", "not chosen")
    failures, report = done.stdout.split("= gpuprof =")
    assert (done.returncode, "1 failed, 1 passed, 1 skipped" in report) == (1, True)
    assert "integrations" not in failures
    for part in "np.sin(x)", "np.cos(x)", "test_suite.py::test_passes":
        assert part in report
    assert "np.exp" not in report
    assert "np.ones" not in report


@pytest.mark.parametrize("workers", [[], pytest.param(["-n", "2"], marks=pytest.mark.slow)])
def test_saving(session, tmp_path, workers):
    session(SUITE, "--gpuprof-output", "out.json", "-k", "not needs", *workers)
    profile = gpuprof.load(tmp_path / "out.json")
    assert calls(profile) == {"sin": 1, "cos": 1, "exp": 1}
    regions = {each.path: calls(each) for each in profile.regions}
    assert regions["test_suite.py::test_fails",] == {"cos": 1}
    assert_adds_up(profile.totals)


@pytest.mark.parametrize("option", ["--gpuprof-output=nowhere/out.json", "--gpuprof-device=gpu"])
def test_what_cannot_work_is_refused_before_any_test(session, option):
    done = session(SUITE, option)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "gpuprof: " in done.stdout + done.stderr
    assert "passed" not in done.stdout


def test_a_budget_is_inclusive_and_names_the_lines(gpuprof_budget, monkeypatch):
    monkeypatch.setenv("GPUPROF", "0")  # which must not make it pass
    x = np.ones(1000)
    with gpuprof_budget(ops=1, created_bytes=8000, peak_host_bytes=9000) as p:
        x + 1
    assert calls(p) == {"add": 1}
    budget = gpuprof_budget(ops=1, created_bytes=8000, peak_host_bytes=9000)
    with pytest.raises(pytest.fail.Exception) as failure, budget:
        np.sin(x + 1)
    for part in "ops is 2,", "created_bytes is 16,000,", "peak_host_bytes is 16,", "add  x + 1":
        assert part in str(failure.value)


def test_a_budget_that_could_not_fail_does(gpuprof_budget):
    with pytest.raises(pytest.fail.Exception, match="no array op ran"), gpuprof_budget(ops=5):
        pass
    with pytest.raises(pytest.fail.Exception, match="used the GPU"), gpuprof_budget(transfers=0):
        np.ones(3)
    with pytest.raises(KeyError), gpuprof_budget(ops=0):
        np.ones(3), {}["mine"]
    for bad in {}, {"opz": 1}, {"ops": -1}, {"ops": "1"}, {"fallbacks": 0, "device": "cpu"}:
        with pytest.raises((TypeError, ValueError)):
            gpuprof_budget(**bad)


@pytest.mark.gpu
def test_fallbacks_and_transfers(gpuprof_budget, cp):
    x, wide = np.ones(1000), np.ones(3, np.longdouble)
    with gpuprof_budget(fallbacks=0, transfers=2, transfer_bytes=16_000):
        kept = np.sin(x) + x
    assert kept[0] == pytest.approx(np.sin(1) + 1)
    with pytest.raises(pytest.fail.Exception, match="fallbacks is 1"), gpuprof_budget(fallbacks=0):
        np.sin(wide)
    with pytest.raises(pytest.fail.Exception, match="transfers is 2"), gpuprof_budget(transfers=1):
        cp.asarray(x).get()
