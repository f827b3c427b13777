"""However a program ends, it ends as it would without us, and leaves its profile."""

import os
import signal
import subprocess
import sys

import pytest
from support import NO_GPU, assert_adds_up, calls, cli, cli_in_process, only, python

import gpuprof

BEGINNING = """\
import atexit, os, signal, sys, time
import numpy as np
os.chdir("/")
np.ones(3) + 1
atexit.register(print, "exit handler")
def send(number):
    os.kill(os.getpid(), number)
    time.sleep(30)
"""
ENDINGS = {
    "ctrl-c": ("send(signal.SIGINT)", -signal.SIGINT),
    "sigterm": ("try: send(signal.SIGTERM)\nfinally: print('unwound')", -signal.SIGTERM),
    "os._exit": ("import pickle; pickle.loads(pickle.dumps(os._exit))(5)", 5),
    "a hook that exits": ("sys.excepthook = lambda *_: sys.exit(7)\n1 / 0", 7),
    "a hook that fails": ("sys.excepthook = lambda *_: [][0]\n1 / 0", 1),
    "a look at the last error": ("atexit.register(lambda: print(sys.last_value))\n1 / 0", 1),
    "own handler": (
        """
def handler(number, frame):
    print("handled", previous, signal.signal(number, previous) is handler, flush=True)
    send(number)
print(signal.getsignal(signal.SIGTERM))
previous = signal.signal(signal.SIGTERM, handler)
send(signal.SIGTERM)""",
        -signal.SIGTERM,
    ),
    "asyncio's handler": (
        """
import asyncio
async def main():
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    os.kill(os.getpid(), signal.SIGTERM)
    await stop.wait()
asyncio.run(main())
print("went on")""",
        0,
    ),
}


@pytest.mark.parametrize("name", ENDINGS)
def test_the_ending_is_pythons(script, tmp_path, name):
    ending, status = ENDINGS[name]
    path = script(BEGINNING + ending)
    plain, profiled = python(path), cli("run", "-o", "out.json", path, cwd=tmp_path)
    assert (profiled.returncode, plain.returncode) == (status, status)
    assert (profiled.stdout, profiled.stderr) == (plain.stdout, plain.stderr)
    profile = gpuprof.load(tmp_path / "out.json")
    assert calls(profile) == {"ones": 1, "add": 1}
    assert_adds_up(profile.totals)


@pytest.mark.parametrize("step", ["recorder.detach", "measurement.with_ceilings", "files.write"])
def test_ctrl_c_after_the_program_has_ended(script, tmp_path, step):
    interrupt_it_once = f"""
from gpuprof.profiling import measurement
from gpuprof.capture.recorder import recorder
from gpuprof.model import files
def interrupted(*args, step={step}):
    {step} = step
    signal.raise_signal(signal.SIGINT)
    return step(*args)
{step} = interrupted"""
    done = cli("run", "-o", "out.json", script(BEGINNING + interrupt_it_once), cwd=tmp_path)
    assert (done.returncode, done.stderr) == (-signal.SIGINT, "")
    assert calls(gpuprof.load(tmp_path / "out.json")) == {"ones": 1, "add": 1}


@pytest.mark.parametrize(("own_status", "status"), [(0, 2), (5, 5)])
def test_the_program_removes_the_outputs_folder(script, tmp_path, own_status, status):
    (folder := tmp_path / "out").mkdir()
    path = script(BEGINNING + f"os.rmdir({str(folder)!r}); sys.exit({own_status})")
    done = cli("run", "-o", folder / "p.json", path, env={"TMPDIR": str(tmp_path)})
    (spare,) = tmp_path.glob("gpuprof-*/p.json")
    assert (done.returncode, done.stderr.endswith(f"it is in {spare} instead\n")) == (status, True)
    assert calls(gpuprof.load(spare)) == {"ones": 1, "add": 1}


@pytest.mark.parametrize("target", ["missing/p.json", "/proc/p.json"])
def test_a_link_to_an_unwritable_place_is_refused_before_the_run(script, tmp_path, target):
    (link := tmp_path / "link.json").symlink_to(target)
    done = cli_in_process("run", "-o", link, script("print('ran')"))
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"gpuprof: error: cannot write {link}: ")


def signalled(number, *words):
    """Signal the command, and not its children, once the program has printed a line."""
    command = [sys.executable, "-m", "gpuprof", *map(str, words)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, env=os.environ | NO_GPU, **pipes) as process:
        try:
            process.stdout.readline()
            process.send_signal(number)
            stdout, stderr = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == -number
    return stdout, stderr


linux_only = pytest.mark.skipif(sys.platform != "linux", reason="the deadline needs Linux")
# It never returns, whatever signals come. CDLL lets go of the GIL for the call, and PyDLL does not.
STUCK = """
import ctypes, subprocess
lock, mutex = ctypes.{}(None).pthread_mutex_lock, ctypes.create_string_buffer(64)
lock(mutex)
subprocess.Popen("sleep 0.3; echo stuck", shell=True)
lock(mutex)
"""


@linux_only
def test_sigterm_ends_a_call_that_never_returns_and_still_reports(script, tmp_path):
    path = script(BEGINNING + STUCK.format("CDLL"))
    signalled(signal.SIGTERM, "run", "-o", tmp_path / "out.json", path)
    profile = gpuprof.load(tmp_path / "out.json")
    assert profile.totals.ops_s == pytest.approx(sum(each.time_s for each in profile.applies))
    assert only(profile, "add").calls == 1
    assert_adds_up(profile.totals)


@linux_only
@pytest.mark.slow
def test_sigterm_ends_even_a_call_that_holds_the_gil(script):
    assert signalled(signal.SIGTERM, "run", script(BEGINNING + STUCK.format("PyDLL"))) == ("", "")


def test_sigterm_in_the_midst_of_printing(script):
    stdout, stderr = signalled(signal.SIGTERM, "run", script(BEGINNING + "while 1: print('.')"))
    assert ("np.ones(3) + 1" in stdout, stderr) == (True, "")


@pytest.mark.slow
def test_an_interrupted_comparison_reports_what_it_has(script):
    path = script(BEGINNING + "print('ready', flush=True); time.sleep(60)")
    stdout, stderr = signalled(signal.SIGTERM, "compare", path)
    assert "np.ones(3) + 1" in stdout
    assert stderr.startswith("gpuprof: error: script.py was interrupted")


def test_run_from_python_keeps_the_profile_of_a_terminated_program(script):
    with pytest.raises(gpuprof.ScriptFailed, match="killed by a signal") as failure:
        gpuprof.run(script(BEGINNING + "send(signal.SIGTERM)"))
    assert (failure.value.exit_code, only(failure.value.result, "add").calls) == (143, 1)


@pytest.mark.gpu
def test_compare_keeps_the_gpu_run_if_the_cpu_run_dies(script):
    path = script(BEGINNING + "if 'cupy' not in sys.modules: send(signal.SIGKILL)")
    done = cli_in_process("compare", path)
    assert done.returncode == 128 + signal.SIGKILL
    assert "np.ones(3) + 1" in done.stdout
    assert "so the report is of the GPU run alone" in done.stderr
