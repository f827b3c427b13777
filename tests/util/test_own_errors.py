"""How a bug of gpuprof's own reaches the user, from this process and from a helper."""

import warnings
from unittest import mock

import pytest

from gpuprof.device import ceiling_trials, discovery
from gpuprof.errors import NoGpuError
from gpuprof.util import helper_processes, own_errors
from gpuprof.util.own_errors import report_own_error


@pytest.fixture
def shown(monkeypatch):
    """Lists the warnings that a user would see, whose program turns all warnings into errors."""
    monkeypatch.delenv("GPUPROF_DEBUG")
    monkeypatch.setattr(own_errors, "_reported", set())
    with warnings.catch_warnings(record=True, action="error") as caught:
        yield caught


def survive(bug):
    try:
        bug()
    except Exception as error:  # noqa: BLE001
        report_own_error(error, "the op ran on the CPU")


def misspelt():
    return [].lenght


def test_a_user_gets_one_short_warning_for_each_failing_line(shown):
    for bug in misspelt, misspelt, lambda: 1 / 0, misspelt:
        survive(bug)
    first, second = (str(each.message) for each in shown)
    assert first == (
        "gpuprof has a bug (AttributeError: 'list' object has no attribute 'lenght'), so the op "
        "ran on the CPU. Set GPUPROF_DEBUG=1 for the traceback."
    )
    assert "ZeroDivisionError" in second
    assert (shown[0].filename, shown[0].lineno) == (__file__, misspelt.__code__.co_firstlineno + 1)


def test_debugging_adds_the_traceback(shown, monkeypatch):
    monkeypatch.setenv("GPUPROF_DEBUG", "1")
    survive(misspelt)
    (warning,) = shown
    assert "in misspelt\n    return [].lenght" in str(warning.message)


def test_the_tests_raise_it_every_time():
    for _ in range(2):
        with pytest.raises(AttributeError, match="lenght"):
            survive(misspelt)


def run_a_helper_with_a_bug():
    helper_processes.run(ceiling_trials.__name__, {"threads": 1, "typo": 0}, "no rates", 60)


def test_a_helpers_bug_is_shown_once_by_its_parent(shown, monkeypatch):
    monkeypatch.setenv("GPUPROF_DEBUG", "1")
    for _ in range(2):
        with pytest.raises(helper_processes.HelperError):
            run_a_helper_with_a_bug()
    (warning,) = shown
    assert warning.filename == ceiling_trials.__file__
    assert "argument 'typo'), so no rates.\nTraceback" in str(warning.message)


def test_a_helpers_bug_is_raised_in_the_tests():
    with pytest.raises(own_errors.HelperBugError, match="TypeError: on_cpu"):
        run_a_helper_with_a_bug()


def test_a_library_that_a_helper_cannot_import_is_no_bug(shown, tmp_path):
    (tmp_path / "numpy.py").write_text("raise ImportError('broken')")
    environment = {"PYTHONPATH": str(tmp_path)}
    child = helper_processes.run(ceiling_trials.__name__, {"threads": 1}, "", 60, environment)
    assert helper_processes.last_words(child.stderr, child.returncode) == "ImportError: broken"
    assert shown == []


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("error", "message", "n_warnings"),
    [
        (RuntimeError("libnvrtc.so not found"), "If the CUDA toolkit is missing", 0),
        (AttributeError("typo"), "gpuprof failed to start the GPU", 1),
    ],
)
def test_a_bug_in_starting_the_gpu_is_not_blamed_on_cuda(
    cp, shown, monkeypatch, error, message, n_warnings
):
    monkeypatch.setattr("gpuprof.device.gpu.Gpu", mock.Mock(side_effect=error))
    with pytest.raises(NoGpuError, match=message):
        discovery.open_gpu.__wrapped__()
    assert len(shown) == n_warnings
