"""What is alive at the peak, by the line that made it."""

import collections
import json
import pickle
import threading
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from support import next_line

import gpuprof
from gpuprof.model.merge import merge

MB = 1_000_000


def held(profile, device="cpu"):
    """The bytes of each line that holds more than a few scalars."""
    holders = (each for each in profile.peak_holders if each.device == device)
    return {each.line: round(each.bytes, -3) for each in holders if each.bytes > 1000}


def growth_tips(profile):
    return [tip for tip in profile.advice if tip.kind == "growing holdings"]


def leak(x, steps=20, step_s=0.0):
    history = []
    for _ in range(steps):
        doubled = x * 2.0
        history.append(doubled + x)
        del doubled
        time.sleep(step_s)
    return history


LEAKING_LINE = leak.__code__.co_firstlineno + 4


def test_the_holders_are_what_tracemalloc_finds_at_the_peak():
    pickled = pickle.dumps(np.ones((300, 400))[::2], protocol=4)
    tracemalloc.start(10)
    try:
        with gpuprof.profile() as profile:
            np.ones(30_000).sum()
            kept = [np.full(20_000, 1.0) for _ in range(7)]
            kept.append(np.ndarray(50_000))  # not an op
            kept.append(pickle.loads(pickled).astype("f4"))
            kept.append(np.linalg.inv(np.eye(100))[:1])  # a view keeps all of it
            del kept[:2]
            kept.append(np.empty(900_000))
            snapshot = tracemalloc.take_snapshot()
            del kept
            np.ones(100_000)
    finally:
        tracemalloc.stop()
    expected = collections.defaultdict(list)
    for trace in snapshot.traces:
        lines = [frame.lineno for frame in trace.traceback if frame.filename == __file__]
        if trace.domain == np.lib.tracemalloc_domain and lines:
            expected[lines[-1]].append(trace.size)
    assert len(expected) == 5
    assert {each.line: (each.bytes, each.arrays) for each in profile.peak_holders} == {
        line: (sum(sizes), len(sizes)) for line, sizes in expected.items()
    }
    sizes = [each.bytes for each in profile.peak_holders]
    assert sizes == sorted(sizes, reverse=True)
    assert sum(sizes) == profile.totals.peak_host_bytes
    assert profile.out_of_memory is None


def test_an_inner_profile_has_its_own_holders_and_leaves_the_outer_ones_whole():
    with gpuprof.profile() as outer:
        first = next_line()
        a = np.empty(MB, "u1")
        with gpuprof.profile() as inner:
            second = next_line()
            b = np.empty(2 * MB, "u1")
        third = next_line()
        c = np.empty(3 * MB, "u1")
        del a, b, c
    assert held(inner) == {second: 2 * MB}
    assert held(outer) == {first: MB, second: 2 * MB, third: 3 * MB}


def test_the_holders_of_a_function_are_those_of_its_highest_call():
    @gpuprof.profile
    def make(size):
        return np.empty(size, "u1")

    for size in MB, 3 * MB, 2 * MB:
        make(size)
    assert list(held(make.profile).values()) == [3 * MB]
    make.profile.reset()


def test_a_line_that_keeps_its_results_gets_a_tip():
    with gpuprof.profile() as profile:
        # The tip is for memory that rises all through the run, so one stall must not outlast it.
        leak(np.ones(20_000), step_s=0.02)
    (tip,) = growth_tips(profile)
    assert tip.line == LEAKING_LINE
    assert "20 arrays" in tip.text


def test_arrays_that_are_made_once_and_then_used_get_no_tip():
    with gpuprof.profile() as profile:
        weights = [np.ones(20_000) for _ in range(20)]
        for _ in range(5):
            weights[:] = [each * 0.5 for each in weights]
    assert profile.peak_holders[0].arrays >= 20
    assert not growth_tips(profile)


def test_the_holders_are_shown_unasked_only_after_a_memory_error():
    with gpuprof.profile() as fine:
        leak(np.ones(20_000))
    with pytest.raises(MemoryError), gpuprof.profile() as failed:
        history = leak(np.ones(20_000))
        line = next_line()
        history.append(np.empty(1 << 60, "u1"))
    assert (failed.out_of_memory.line, failed.out_of_memory.device) == (line, "cpu")
    assert failed.peak_holders[0].line == LEAKING_LINE
    assert f"The host ran out of memory at test_holders.py:{line}" in failed.summary()
    assert "Alive at the peak on the host" in failed.summary()
    assert "Alive at the peak" not in fine.summary()
    assert "history.append(doubled + x)" in fine.summary(show="memory")


def test_holders_are_saved_and_merged_and_old_files_have_none(tmp_path):
    with gpuprof.profile() as small:
        np.empty(MB, "u1")
    with gpuprof.profile() as large:
        line = next_line()
        np.empty(2 * MB, "u1")
    large.save(path := tmp_path / "profile.json")
    (saved,) = json.loads(path.read_text())["peak_holders"]
    wanted = {"file": __file__, "line": line, "bytes": 2 * MB, "arrays": 1, "device": "cpu"}
    assert saved.items() >= wanted.items()
    assert gpuprof.load(path).peak_holders == large.peak_holders
    assert merge([small.record, large.record, small.record]).peak_holders == large.peak_holders
    assert gpuprof.load(Path(__file__).parents[1] / "saved/profile-0.1.0.json").peak_holders == []


@pytest.fixture
def pool(cp):
    """An empty pool, so that no other test's arrays are in it."""
    pool = cp.cuda.MemoryPool()
    with cp.cuda.using_allocator(pool.malloc):
        yield pool


@pytest.mark.gpu
def test_the_devices_holders_add_up_to_what_cupys_pool_has_in_use(cp, pool):
    with gpuprof.profile() as profile:
        first = next_line()
        kept = [cp.empty(1024 * 100, "u1") for _ in range(4)]
        second = next_line()
        kept.append(cp.cuda.alloc(1024 * 50))  # not an op, nor an array
        freeing = threading.Thread(target=kept.pop, args=[0])
        freeing.start()
        freeing.join()
        third = next_line()
        kept.append(cp.empty(1024 * 900, "u1")[:1])
        used = pool.used_bytes()
        kept.clear()
    holders = {x.line: (x.bytes, x.arrays) for x in profile.peak_holders if x.device == "gpu"}
    assert holders == {first: (1024 * 300, 3), second: (1024 * 50, 1), third: (1024 * 900, 1)}
    assert sum(nbytes for nbytes, _ in holders.values()) == used


@pytest.mark.gpu
def test_the_line_that_filled_the_device_is_named_and_not_only_the_one_that_failed(cp, pool):
    pool.set_limit(8 * MB)
    with pytest.raises(cp.cuda.memory.OutOfMemoryError), gpuprof.profile() as profile:
        leak(cp.ones(100_000))
    largest = profile.peak_holders[0]
    assert (largest.line, largest.device) == (LEAKING_LINE, "gpu")
    assert profile.out_of_memory.device == "gpu"
    assert [tip.line for tip in growth_tips(profile)] == [LEAKING_LINE]
    assert "Alive at the peak on the device" in profile.summary()


@pytest.mark.gpu
@pytest.mark.usefixtures("mode")
def test_offloaded_results_are_held_on_the_device_by_their_lines():
    x = np.ones(128_000)
    with gpuprof.profile(device="gpu") as profile:
        leak(x, steps=6)
    assert held(profile, "gpu")[LEAKING_LINE] == 6 * x.nbytes
    assert held(profile)[LEAKING_LINE] == 6 * x.nbytes
    on_device = sum(each.bytes for each in profile.peak_holders if each.device == "gpu")
    assert on_device == profile.totals.peak_device_bytes


def test_what_a_librarys_exec_makes_belongs_to_the_line_that_called_the_library():
    library = {}
    exec(compile("def run(text, names): exec(text, names)", np.__file__, "exec"), library)
    with gpuprof.profile() as recorded:
        library["run"]("kept = np.ones(1000)", {"np": np})
    assert recorded.peak_host_at.file == recorded.peak_holders[0].file == __file__
