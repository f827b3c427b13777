"""Helper processes use the program's own card, also in exclusive-process mode."""

import fcntl
import json

import pytest
from support import python

pytestmark = pytest.mark.emulator

# Trials in the program itself are made smaller than the helper's, which tells the two apart.
START = """\
import functools, json, os, cupy, gpuprof, numpy as np
from gpuprof.device import ceiling_trials, ceilings
ceiling_trials.on_gpu = functools.partial(ceiling_trials.on_gpu, sides=(8,), largest=2**18)

def offloaded():
    with gpuprof.profile(device="gpu") as p:
        np.ones(9000) + 1
    return p.environment

def largest_set(environment):
    return ceilings.measure(environment, "gpu").bandwidths[-1].working_set_bytes
"""


@pytest.fixture
def machine(tmp_path):
    """Runs code on a machine of three like cards, and returns the JSON value that it prints.

    Another user's process has card 0 to itself, so a helper that goes there fails.
    """
    exclusive = tmp_path / "exclusive"
    exclusive.mkdir()
    settings = {
        "HOSTCUDA_DEVICES": "3",
        "HOSTCUDA_EXCLUSIVE": str(exclusive),
        "HOSTCUDA_MEMORY": str(8 << 20),
        "XDG_CACHE_HOME": str(tmp_path),
    }

    def run(code, visible="0,1,2", exclusive_card=0):
        (exclusive / str(exclusive_card)).touch()
        child = python("-c", START + code, env=settings | {"CUDA_VISIBLE_DEVICES": visible})
        assert child.returncode == 0, child.stderr
        return json.loads(child.stdout)

    with (exclusive / "0").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        yield run


def test_helpers_find_the_current_card_and_what_they_learn_stays_with_it(machine, tmp_path):
    code = """cupy.cuda.Device(1).use()
found = offloaded()
print(json.dumps([found.gpu_pci_bus_id, found.eager_reason, largest_set(found) > 2**18]))"""
    assert machine(code, visible="0,2,1") == ["0000:02:00.0", None, True]
    (note,) = tmp_path.glob("gpuprof/guard-*")
    note.write_text('{"problem": "it hung"}')
    code = "print(json.dumps(offloaded().eager_reason))"
    assert machine(code, visible="2") == "the page guard failed its self-test (it hung)"
    assert machine(code, visible="1,2") is None


def test_the_self_test_and_the_ceilings_work_in_exclusive_process_mode(machine):
    code = "found = offloaded()\nprint(json.dumps([found.offload, largest_set(found)]))"
    assert machine(code, visible="1", exclusive_card=1) == ["guarded", 2**18]


def test_a_program_that_holds_its_card_first_is_eager_until_doctor_has_run(machine):
    code = "cupy.zeros(1)\nprint(json.dumps(offloaded().eager_reason))"
    assert "exclusive-process mode and in use: run gpuprof doctor" in machine(code, "1", 1)
    doctor = """ceilings.measure = lambda *args: "it takes a second"
print(json.dumps({each.subject: each.status for each in gpuprof.doctor()}["Guard"]))"""
    assert machine(doctor, "1", 1) == "ok"
    assert machine(code, "1", 1) is None


def test_a_card_that_the_program_has_since_hidden_is_still_measured(machine):
    code = """found = offloaded()
os.environ["CUDA_VISIBLE_DEVICES"] = "2"
print(largest_set(found))"""
    assert machine(code, visible="1") == 2**18


def test_a_card_that_another_process_has_is_named_as_the_cause(machine):
    code = """try:
    offloaded()
except gpuprof.NoGpuError as error:
    print(json.dumps(str(error)))"""
    assert machine(code).startswith("the GPU takes no further process (cudaErrorDevicesUnavailable")
