"""The guard beside other signal handlers, the choice of mode, and a device that fails."""

import signal
import sys

import pytest
from support import cli, cli_in_process, moved, python
from support.page_guard import UP, V, build, first_of

import gpuprof

pytestmark = pytest.mark.gpu


def in_a_child(script, body):
    return python(script(f"import ctypes, faulthandler, signal, gpuprof, numpy as np\n{body}"))


# ---- other users of SIGSEGV ----

FAULT = "print(ctypes.c_double.from_address(address(np.ones(9000) + 1)).value, flush=True)"
ADDRESS = "address = lambda x: (keep.append(x), ctypes.c_size_t.from_address(id(x) + 16).value)[1]"


@pytest.mark.parametrize(
    ("before", "inside", "has_traceback"),
    [
        ("pass", "pass", False),
        ("faulthandler.enable()", "pass", True),
        ("faulthandler.enable()", "__import__('subprocess').run(['true'])", True),
        ("faulthandler.enable()", "faulthandler.disable()", False),
        ("pass", "faulthandler.enable()", True),
        ("pass", "signal.signal(signal.SIGSEGV, signal.SIG_DFL)", False),
    ],
)
def test_faults_are_resolved_and_a_real_crash_still_kills(script, before, inside, has_traceback):
    """A forked copy crashes after a profile, and then the process itself crashes inside one."""
    block = f"{before}\nwith gpuprof.profile(device='gpu'):\n    {inside}\n    {FAULT}"
    body = f"""import os
keep = []
{ADDRESS}
{block}
if not os.fork():
    ctypes.string_at(8)
print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
faulthandler.disable()
{block}
    ctypes.string_at(8)"""
    child, killed = in_a_child(script, body), -signal.SIGSEGV
    assert (child.stdout, child.returncode) == (f"2.0\n{killed}\n2.0\n", killed)
    assert child.stderr.count("Fatal Python error") == (2 if has_traceback else 0)


def test_a_library_that_takes_the_signal_while_it_loads(script, tmp_path):
    source = """#include <signal.h>
        __attribute__((constructor)) void f(void) { signal(SIGSEGV, SIG_DFL); }"""
    body = f"""with gpuprof.profile(device="gpu") as p:
    x = np.ones(9000) + 1
    ctypes.CDLL({str(build(tmp_path, source))!r})
    print((x + 1).sum(), x[0])
print(p.environment.eager_reason)"""
    assert in_a_child(script, body).stdout.splitlines() == [
        "27000.0 2.0",
        "a library took over SIGSEGV while it was loaded",
    ]


# ---- choosing the mode ----


def test_eager_is_said(script):
    with gpuprof.profile(device="gpu") as guarded:
        V + 1
    assert "was eager" not in " ".join(str(guarded).split())
    path = script("import numpy as np\nnp.ones(9) + 1")
    report = " ".join(cli("run", "--device", "gpu", "--eager", path).stdout.split())
    assert "The GPU run was eager, because that was asked for. Downloads are a lower" in report
    assert "--eager needs --device gpu" in cli_in_process("run", "--eager", path).stderr
    with pytest.raises(ValueError, match="eager=True needs"):
        gpuprof.profile(eager=True)


def test_another_gpu_library_makes_the_run_eager(script, monkeypatch):
    monkeypatch.syspath_prepend(script("", "pycuda.py").parent)
    monkeypatch.delitem(sys.modules, "pycuda", raising=False)
    try:
        with gpuprof.profile(device="gpu") as during:
            x = V + 1
            import pycuda  # noqa: F401

            x += 1
            assert first_of(x) == 2
        with gpuprof.profile(device="gpu") as after:
            V + 1
    finally:
        del sys.modules["pycuda"]
    for profile in during, after:
        environment = profile.environment
        assert (environment.offload, environment.eager_reason) == ("eager", "pycuda is loaded")
    assert moved(during, UP) == V.nbytes


def test_so_does_the_programs_own_cupy(cp):
    with gpuprof.profile(device="gpu") as p:
        assert cp.asarray(V + 1).get()[-1] == 100_000
    assert p.environment.eager_reason == "the program uses the GPU itself"


def test_so_does_an_eager_profile_inside():
    with gpuprof.profile(device="gpu") as outer:
        x = V + 1
        with gpuprof.profile(device="gpu", eager=True):
            x += 1
    assert (x[0], outer.environment.offload) == (2, "eager")


@pytest.fixture
def new_eager_reason(tmp_path, monkeypatch):
    """Profiles as a new process would, on a machine that has no notes yet."""
    from gpuprof.offload import selftest

    def profile():
        selftest.problem.cache_clear()
        with gpuprof.profile(device="gpu") as p:
            assert (V + 1)[0] == 1
        return p.environment.eager_reason

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    yield profile
    selftest.problem.cache_clear()


def test_the_self_test_is_remembered_and_doctor_repeats_it(new_eager_reason, tmp_path):
    assert new_eager_reason() is None
    (note,) = tmp_path.glob("gpuprof/guard-*")
    note.write_text('{"problem": "it hung"}')
    assert new_eager_reason() == "the page guard failed its self-test (it hung)"
    assert {each.subject: each.status for each in gpuprof.doctor()}["Guard"] == "ok"
    assert note.read_text() == '{"problem": null}'
    note.write_text("{")
    assert new_eager_reason() is None


def test_a_guard_that_crashes_its_self_test_is_not_used(new_eager_reason):
    """With SIGSEGV blocked, which the child inherits, its first fault kills it."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGSEGV])
    try:
        assert new_eager_reason() == "the page guard failed its self-test (Segmentation fault)"
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


# ---- when the device fails ----


@pytest.mark.emulator
@pytest.mark.parametrize("use", ["x + 1", "x[0]", "pass"])
def test_data_that_is_lost_with_the_device_is_an_error(script, use):
    body = f"""from hostcuda import libcuda, streams
try:
    with gpuprof.profile(device="gpu") as p:
        x = np.ones(9000) + 1
        libcuda.library.hc_set_sticky(719)
        streams.sticky_status = 719
        {use}
except gpuprof.DataLostError as error:
    print(x[0], len(p.applies), error)"""
    assert in_a_child(script, body).stdout.startswith("nan 2 the device failed while it held")
