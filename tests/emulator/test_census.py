"""The emulator behaves as CUDA is documented to, and as each recorded GPU did."""

import copy
from pathlib import Path

import pytest
from census import judging, questions, recording
from support import python

TESTS = Path(__file__).resolve().parents[1]
FROM_HARDWARE = sorted((TESTS / "census" / "recordings").glob("*.json"))
NO_RECORDING = pytest.mark.skip(reason="no recording from hardware has been committed yet")


@pytest.fixture(scope="module")
def emulator(tmp_path_factory):
    path = tmp_path_factory.mktemp("census") / "census.json"
    done = python("-m", "census", "-o", path, cwd=TESTS)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return recording.read(path)


def posing_as_hardware(recorded):
    changed = copy.deepcopy(recorded)
    changed["device"] |= {"name": "a made-up card", "emulated": False}
    return changed


# These are one test, because under xdist each worker with such a test would take the census again.
def test_the_emulator_is_as_documented_and_any_change_would_be_noticed(emulator):
    assert emulator["device"]["emulated"]
    assert judging.departures(emulator, judging.DOCUMENTED) == []
    assert list(emulator["blocking"]) == [call.source for call in questions.CALLS]
    assert judging.differences(emulator, posing_as_hardware(emulator)) == []
    for probe in "blocking", "errors", "fork", "reductions", "solvers", "copies":
        hardware, question = posing_as_hardware(emulator), next(iter(emulator[probe]))
        hardware[probe][question] = {"outcome": "something else"}
        (difference,) = judging.differences(emulator, hardware)
        assert difference.startswith(f"{probe}: {question}: ")
        assert difference.endswith("but 'something else' on a made-up card")


@pytest.mark.parametrize("path", FROM_HARDWARE or [pytest.param(None, marks=NO_RECORDING)], ids=str)
def test_the_emulator_behaves_as_the_hardware_did(path, emulator):
    assert judging.differences(emulator, recording.read(path)) == []
