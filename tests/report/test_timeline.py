"""The trace and the memory over time."""

import json
import threading
import time

import numpy as np
import pytest
from support import cli

import gpuprof
from gpuprof.capture import history, recorder


def slices(path):
    """Return (track's name, event) for each complete event."""
    events = json.loads(path.read_text())["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    return [(names[event["tid"]], event) for event in events if event["ph"] == "X"]


def work():
    with gpuprof.region("first"):
        np.apply_along_axis(lambda row: row.sum(), 1, np.ones((2, 3)))
    time.sleep(0.05)
    thread = threading.Thread(target=lambda: np.zeros(3), name="helper")
    thread.start(), thread.join()


@pytest.fixture
def trace_file(tmp_path):
    with gpuprof.profile(trace=True) as p:
        work()
    p.save(tmp_path / "run.trace.json")
    return tmp_path / "run.trace.json"


def test_events_have_their_ops_names_threads_and_times(trace_file):
    found = slices(trace_file)
    assert [(track, event["name"]) for track, event in found] == [
        *(("MainThread", name) for name in ("first", "ones", "apply_along_axis", "sum", "sum")),
        ("helper", "zeros"),
    ]
    _, _, outer, _, inner, last = (event for _, event in found)
    assert outer["ts"] < inner["ts"] < inner["ts"] + inner["dur"] < outer["ts"] + outer["dur"]
    assert last["ts"] > outer["ts"] + 50_000
    assert inner["args"]["source"] == "row.sum()"


def test_it_is_recorded_only_when_asked_for(tmp_path):
    with gpuprof.profile() as p:
        work()
    assert p.to_dict()["trace"] is None
    with pytest.raises(gpuprof.ProfileFileError, match="no trace was recorded"):
        p.save(tmp_path / "run.trace.json")


def test_dropped_events_are_counted_and_said(monkeypatch, tmp_path):
    monkeypatch.setattr(recorder, "MAX_EVENTS", 10)
    monkeypatch.setattr(history, "MAX_EVENTS", 15)
    p = gpuprof.profile(trace=True)
    for _ in range(2):
        with p:
            [np.ones(1) for _ in range(25)]
    p.save(path := tmp_path / "run.trace.json")
    assert (len(slices(path)), p.applies[0].calls) == (15, 50)
    assert "35 later events were dropped" in path.read_text()
    assert "35 later events were dropped" in " ".join(str(p).split())


def test_the_command_and_merged_processes(script, tmp_path):
    path = script("import numpy as np\nnp.ones(3) + 1")
    assert cli("run", "-o", tmp_path / "one.trace.json", path).returncode == 0
    assert [event["name"] for _, event in slices(tmp_path / "one.trace.json")] == ["ones", "add"]
    cli("run", "--trace", "-o", tmp_path / "1.json", path)
    cli("run", "--trace", "-o", tmp_path / "2.json", script("import numpy\nnumpy.zeros(3)", "b.py"))
    cli("report", "-o", tmp_path / "both.trace.json", tmp_path / "1.json", tmp_path / "2.json")
    events = [event for _, event in slices(tmp_path / "both.trace.json")]
    assert [event["name"] for event in events] == ["ones", "add", "zeros"]
    assert events[0]["pid"] == events[1]["pid"] != events[2]["pid"]


def test_a_child_process_has_its_own_name(script, tmp_path):
    path = script("""
        import multiprocessing, numpy as np
        np.ones(3)
        child = multiprocessing.get_context("fork").Process(target=lambda: np.ones(3), name="kid")
        child.start(), child.join()
    """)
    cli("run", "-o", tmp_path / "run.trace.json", path)
    events = json.loads((tmp_path / "run.trace.json").read_text())["traceEvents"]
    names = {event["args"]["name"] for event in events if event["name"] == "process_name"}
    assert names == {"script.py", "kid"}


@pytest.mark.gpu
@pytest.mark.parametrize("sync", [True, False])
def test_each_stream_has_a_track(cp, spin, sync, tmp_path):
    stream = cp.cuda.Stream(non_blocking=True)
    with gpuprof.profile(trace=True, sync=sync) as p:
        spin(0.03)
        with stream:
            time.sleep(0.1)
            spin(0.03)
    p.save(path := tmp_path / "run.trace.json")
    (one, first), (other, second) = (each for each in slices(path) if each[0] != "MainThread")
    assert (one, other) == ("GPU 0, default stream", f"GPU 0, stream {stream.ptr:#x}")
    assert min(first["dur"], second["dur"]) > 25_000
    assert second["ts"] - first["ts"] > 90_000


@pytest.mark.gpu
def test_offloaded_ops_and_their_transfers(tmp_path):
    a = np.ones(9)
    with gpuprof.profile(device="gpu", trace=True) as p:
        a.sum()
    p.save(path := tmp_path / "run.trace.json")
    assert [event["name"] for _, event in slices(path)] == ["GpuFromHost", "sum", "HostFromGpu"]


def test_memory_over_time_keeps_the_peak_in_few_points():
    with gpuprof.profile() as p:
        time.sleep(0.3)
        np.empty(1_000_000)
        kept = np.empty(1000)
        time.sleep(0.3)
    points = p.to_dict()["memory_over_time"]
    peak = max(points, key=lambda point: point["host_bytes"])
    assert (peak["host_bytes"], points[-1]["host_bytes"]) == (8_000_000, kept.nbytes)
    assert 0.3 <= peak["time_s"] < points[-1]["time_s"] <= p.totals.wall_s + 0.01
    assert len(points) <= 512
