"""The environment's facts, and the machine's ceilings."""

import dataclasses
import json
import platform
import subprocess
import sys

import numpy as np
import pytest
import scipy
from support import python

import gpuprof
from gpuprof.device import ceiling_trials, ceilings, host

RATES = {
    "float32_flops_per_s": 2e11,
    "float64_flops_per_s": 1e11,
    "bandwidths": [{"working_set_bytes": 1024, "bytes_per_s": 5e10}],
}


@pytest.fixture
def here(tmp_path, monkeypatch):
    """This machine's environment, with nothing known of its ceilings."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(ceilings, "_settled", {})
    return host.environment(host.blas_threads())


@pytest.fixture
def children(monkeypatch):
    """Stands in for the child process: lists its settings, and answers with `reply`."""

    class Children(list):
        reply = RATES

    started = Children()

    def run(command, env, **options):
        started.append(env)
        if isinstance(started.reply, Exception):
            raise started.reply
        return subprocess.CompletedProcess(command, 0, json.dumps(started.reply), "")

    monkeypatch.setattr(ceilings.subprocess, "run", run)
    return started


def in_a_new_process(environment, may_measure=True):
    ceilings._settled.clear()
    return ceilings.with_ceilings(environment, may_measure).cpu_ceilings


def test_the_environment_names_the_libraries_and_not_the_host():
    with gpuprof.profile() as p:
        np.ones(3)
    found = p.environment
    assert found.scipy == scipy.__version__
    assert found.system.startswith(platform.system()) and found.cpu_count >= 1
    built = np.show_config("dicts")["Build Dependencies"]["blas"]
    if "openblas" in built["name"]:
        assert found.blas.startswith(f"OpenBLAS {'.'.join(built['version'].split('.')[:3])}")
    assert platform.node() not in found.system.split()


def test_the_environment_imports_nothing():
    code = """if True:
        import sys
        from gpuprof.device import ceilings, host
        found = ceilings.with_ceilings(host.environment(host.blas_threads()), True)
        print(found.blas, found.scipy, found.numba, found.cpu_ceilings, "numpy" in sys.modules)"""
    assert python("-c", code).stdout.split() == ["None"] * 4 + ["False"]


@pytest.mark.gpu
def test_the_environment_of_a_gpu_run(cp):
    with gpuprof.profile(device="gpu") as p:
        np.ones(3)
    found, version = p.environment, cp.cuda.runtime.runtimeGetVersion()
    assert found.cuda.startswith(f"{version // 1000}.") and "CUDA" in found.driver
    assert found.gpu_memory_bytes >= cp.cuda.runtime.memGetInfo()[0] > 0


def test_a_real_measurement_is_remembered_and_runs_none_of_the_programs_files(
    here, tmp_path, monkeypatch
):
    (tmp_path / "json.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    assert in_a_new_process(here, may_measure=False) is None
    found = in_a_new_process(here)
    sizes = [each.working_set_bytes for each in found.bandwidths]
    assert sizes[0] <= 2**15 and sizes[-1] >= 2**26 and len(sizes) >= 5
    assert in_a_new_process(here, may_measure=False) == found


def test_each_thread_count_is_measured_once(here, children):
    for threads in 1, 7, 1, 7:
        found = in_a_new_process(dataclasses.replace(here, blas_threads=threads))
        assert found.float32_flops_per_s == 2e11
    assert [settings["OPENBLAS_NUM_THREADS"] for settings in children] == ["1", "7"]


@pytest.mark.parametrize(
    "reply",
    [
        OSError("no"),
        AssertionError("the program's own tests forbid new processes"),
        subprocess.TimeoutExpired("python", 1),
        [],
        {"bandwidths": []},
    ],
)
def test_a_failure_is_not_retried_in_that_process(here, children, reply):
    children.reply = reply
    assert [ceilings.with_ceilings(here, True) for _ in range(2)] == [here, here]
    assert len(children) == 1
    children.reply = RATES
    assert in_a_new_process(here)


def test_a_frozen_program_is_not_started_again(here, children, monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    assert (in_a_new_process(here), children) == (None, [])


@pytest.mark.parametrize(
    "text", ["", "[1]", '{"float32', json.dumps(RATES | {"float64_flops_per_s": 0})]
)
def test_a_corrupt_note_is_measured_again(here, children, tmp_path, text):
    first = in_a_new_process(here)
    (note,) = tmp_path.glob("gpuprof/ceilings-*")
    note.write_text(text)
    assert (in_a_new_process(here), len(children)) == (first, 2)


def test_a_busy_machine_is_measured_again_later_and_keeps_its_best(here, children, monkeypatch):
    monkeypatch.setattr(ceilings, "_BUSY_NOTE_LASTS_S", -1)
    children.reply = RATES | {"was_busy": True}
    in_a_new_process(here)
    children.reply = RATES | {"float32_flops_per_s": 3e11, "float64_flops_per_s": 1e9}
    assert in_a_new_process(here, may_measure=False).float32_flops_per_s == 2e11
    for _ in range(2):
        found = in_a_new_process(here)
        assert (found.float32_flops_per_s, found.float64_flops_per_s) == (3e11, 1e11)
    assert len(children) == 2


@pytest.mark.parametrize("emulated", [True, False])
def test_only_a_real_gpu_has_ceilings(here, children, emulated):
    found = ceilings.with_ceilings(dataclasses.replace(here, gpu="A", emulated=emulated), True)
    assert (found.gpu_ceilings is None, len(children)) == (emulated, 2 - emulated)


def test_two_cards_of_one_name_are_measured_apart(here, children):
    for card in "0000:01:00.0", "0000:02:00.0", "0000:01:00.0":
        ceilings._settled.clear()
        on_card = dataclasses.replace(here, numpy=None, gpu="A", gpu_pci_bus_id=card)
        assert ceilings.with_ceilings(on_card, True).gpu_ceilings
    assert len(children) == 2


def test_a_bug_of_ours_is_reported_and_the_profile_survives(here, children, monkeypatch):
    monkeypatch.setattr(ceilings.helper_processes, "command", None)
    with pytest.raises(TypeError):
        in_a_new_process(here)
    monkeypatch.delenv("GPUPROF_DEBUG")
    with pytest.warns(RuntimeWarning, match="has a bug .TypeError.* lacks this machine's best"):
        assert in_a_new_process(here) is None


@pytest.mark.gpu
def test_the_gpu_trials_run_and_leave_the_programs_pool_alone(cp):
    card, pool = cp.cuda.Device().pci_bus_id, cp.get_default_memory_pool()
    pool.free_all_blocks()
    held = pool.total_bytes()
    found = ceilings._decode(ceiling_trials.on_gpu(card, sides=(8, 16), largest=2**18))
    assert [each.working_set_bytes for each in found.bandwidths] == [4**n for n in range(5, 10)]
    assert pool.total_bytes() == held
