"""The environment of every test. GPU tests get a real device if there is one, else the emulator."""

import gc
import importlib.metadata
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap

import hostcuda
import pytest
from support import clocks, hooks_are_installed

import gpuprof


def _has_real_gpu():
    """Ask in a child process, because the emulator must be installed before CuPy is imported."""
    probe = "import cupy; assert cupy.cuda.runtime.getDeviceCount()"
    return subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode == 0


def _why_no_emulator():
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        return "the emulator needs Linux on x86-64"
    if not shutil.which("g++"):
        return "the emulator needs g++"
    try:
        importlib.metadata.version("cupy-cuda13x")
    except importlib.metadata.PackageNotFoundError:
        return "the emulator needs cupy-cuda13x: install the emulator extra"
    return None


IS_REAL = not hostcuda.installed() and _has_real_gpu()
NO_DEVICE = None if IS_REAL else _why_no_emulator()
if not IS_REAL and not NO_DEVICE:
    hostcuda.install()
collect_ignore = ["hostcuda"] + ([] if hostcuda.installed() else ["emulator"])


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the slow tests")
    parser.addoption("--require-device", action="store_true", help="fail if GPU tests cannot run")


def pytest_configure(config):
    if NO_DEVICE and config.getoption("--require-device"):
        raise pytest.UsageError(f"GPU tests cannot run: there is no GPU, and {NO_DEVICE}")
    if not hasattr(config, "workerinput"):  # xdist's workers inherit the environment.
        _set_environment(config)
    # A shell's background job ignores Ctrl-C, and the programs under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def _set_environment(config):
    """Set the variables that the tests, and the Pythons that they start, run under."""
    # gpuprof measures the machine once and keeps the result here, for all the workers to share.
    cache = tempfile.TemporaryDirectory(prefix="gpuprof-tests-", ignore_cleanup_errors=True)
    config.add_cleanup(cache.cleanup)
    os.environ["XDG_CACHE_HOME"] = cache.name
    os.environ["COLUMNS"] = "100"
    os.environ["GPUPROF_DEBUG"] = "raise"  # A bug of ours fails the test, in its children too.
    # Otherwise OpenBLAS's idle threads spin for about 0.1 s after it loads, and after each call.
    os.environ["OPENBLAS_THREAD_TIMEOUT"] = "4"
    os.environ.pop("GPUPROF_EAGER", None)
    os.environ.pop("GPUPROF", None)


def pytest_report_header():
    if NO_DEVICE:
        return f"device: none ({NO_DEVICE})"
    return "device: real GPU" if IS_REAL else "device: emulator"


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        slow = [item for item in items if item.get_closest_marker("slow")]
        items[:] = [item for item in items if not item.get_closest_marker("slow")]
        config.hook.pytest_deselected(items=slow)
    for item in items:
        needs_emulator = item.get_closest_marker("emulator")
        if NO_DEVICE and (needs_emulator or item.get_closest_marker("gpu")):
            item.add_marker(pytest.mark.skip(reason=f"there is no GPU, and {NO_DEVICE}"))
        elif IS_REAL and needs_emulator:
            item.add_marker(pytest.mark.skip(reason="it needs the emulator, and the GPU is real"))


def pytest_collection_finish():
    """Spare each later garbage collection a walk over all that collecting the tests imported."""
    gc.collect()
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol():
    clocks.this_test.laps.clear()
    with clocks.this_test:
        return (yield)


@pytest.fixture(autouse=True)
def no_hook_is_left():
    yield
    assert not hooks_are_installed()


@pytest.fixture(params=["guarded", "eager"])
def mode(request, monkeypatch):
    """Runs a test in both modes of offload, and checks that it really got that one."""
    monkeypatch.setenv("GPUPROF_EAGER", str(int(request.param == "eager")))
    with gpuprof.profile(device="gpu") as p:
        pass
    assert p.environment.offload == request.param, p.environment.eager_reason
    return request.param


@pytest.fixture
def script(tmp_path):
    """Write a program into the test's folder, and return its path."""

    def write(source, name="script.py"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source), encoding="utf-8")
        return path

    return write


@pytest.fixture
def cp():
    import cupy

    yield cupy
    cupy.cuda.Device().synchronize()


@pytest.fixture
def spin(cp):
    """Launches a kernel, gpuprof_spin, that lasts so many seconds. It has run before."""
    from gpuprof.kernels.spin import spin

    with gpuprof.profile():
        spin(0)
    return spin
