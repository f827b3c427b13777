"""The call tree: which chains it finds, and that their times are the profile's."""

import cProfile
import json
import pstats
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from support import Stopwatch, assert_between, cli

import gpuprof
from gpuprof.capture import call_tree
from gpuprof.capture.places import Frame

X = np.ones(100)


def helper():
    return X + X


def left():
    helper()


def right():
    helper()


def descend(depth):
    return descend(depth - 1) if depth else X * X


def even(depth):
    return odd(depth - 1) if depth else X - X


def odd(depth):
    return even(depth - 1) if depth else -X


def wrapped(function):
    def wrapper():
        return function()

    return wrapper


@wrapped
def inner():
    return X / X


@wrapped
def outer():
    return inner()


class Model:
    def step(self):
        return [helper() for _ in range(2)]


def produce():
    yield np.sqrt(X)


def paths(profile):
    """Samples may also find the test's own lines, so its name is left off each path."""
    found = (entry.path for entry in profile.call_tree)
    return {path[1:] if path[0].startswith("test_") else path for path in found} - {()}


def test_each_kind_of_call_has_its_chain():
    with gpuprof.profile() as profile:
        left()
        right()
        Model().step()
        list(produce())
        np.apply_along_axis(lambda row: helper(), 0, X)
    callback = "test_each_kind_of_call_has_its_chain.<locals>.<lambda>"
    leaves = {("left",), ("right",), ("Model.step",), (callback,)}
    assert paths(profile) == {("produce",), *leaves, *((*path, "helper") for path in leaves)}
    entry = next(each for each in profile.call_tree if each.path[-1] == "helper")
    assert (entry.file, entry.line) == (__file__, helper.__code__.co_firstlineno)


def test_recursion_is_folded_and_a_shared_wrapper_is_not():
    with gpuprof.profile() as profile:
        descend(5)
        even(9)
        outer()
    wrapper = "wrapped.<locals>.wrapper"
    assert paths(profile) >= {("descend",), ("even", "odd"), (wrapper, "outer", wrapper, "inner")}
    assert not paths(profile) & {("descend", "descend"), ("even", "odd", "even", "odd")}


def test_an_op_below_deep_recursion_keeps_its_outer_callers():
    with gpuprof.profile() as profile:
        descend(100)
    (entry,) = (each for each in profile.call_tree if each.path[-1] == "descend")
    assert entry.path == ("test_an_op_below_deep_recursion_keeps_its_outer_callers", "descend")


def test_a_decorated_function_is_the_root():
    profiled = gpuprof.profile(left)
    profiled()
    assert ("left", "helper") in [entry.path for entry in profiled.profile.call_tree]


def test_the_times_are_the_rows_and_the_samples():
    with gpuprof.profile() as profile:
        left()
        descend(100)
        time.sleep(0.02)
    tree = profile.call_tree
    placed_s = sum(row.time_s for row in [*profile.applies, *profile.outside.lines])
    assert sum(entry.own_s for entry in tree) == pytest.approx(placed_s, rel=0.01)
    for entry in tree:
        below = [each for each in tree if each.path[: len(entry.path)] == entry.path]
        assert entry.time_s == pytest.approx(sum(each.own_s for each in below))


def nap(watch):
    watch.sleep(0.05)


def once(watch):
    nap(watch)


def thrice(watch):
    for _ in range(3):
        nap(watch)


def test_a_helpers_time_is_split_among_its_callers_as_cprofile_splits_it():
    first, second, peer = Stopwatch(), Stopwatch(), cProfile.Profile()
    with gpuprof.profile() as profile, peer:
        once(first)
        thrice(second)
    (callers,) = (row[4] for key, row in pstats.Stats(peer).stats.items() if key[2] == "nap")
    expected = {key[2]: row[3] for key, row in callers.items()}
    found = {each.path[-2]: each.time_s for each in profile.call_tree if each.path[-1] == "nap"}
    assert found.keys() == expected.keys() == {"once", "thrice"}
    # A sample stands for the time since the last one, and a busy machine delays it.
    assert found == pytest.approx(expected, abs=0.03)
    assert_between(0.15, sum(found.values()), first.seconds + second.seconds + 0.03)


def test_an_op_in_another_thread_starts_from_that_threads_function():
    with gpuprof.profile() as profile:
        left()
        (thread := threading.Thread(target=left)).start()
        thread.join()
    ends_in_helper = [entry.path for entry in profile.call_tree if entry.path[-1] == "helper"]
    assert sorted(map(len, ends_in_helper)) == [2, 3]


def stack(*names, is_cut=False):
    frames = [Frame("a.py", 9, None, None, None, name) for name in reversed(names)]
    return call_tree.stack_of(frames, [1] * len(names), is_cut)


def test_a_chain_that_lost_its_callers_is_given_only_those_that_are_certain():
    builder = call_tree.TreeBuilder([])
    for names in ("main", "a", "shared"), ("main", "b", "shared"), ("main", "a", "deep"):
        builder.add(stack(*names), 1.0)
    builder.add(stack("deep", "leaf", is_cut=True), 2.0)
    builder.add(stack("shared", is_cut=True), 4.0)
    times = {entry.path: entry.time_s for entry in builder.tree()}
    assert times["main",] == 9
    assert times["main", "a", "deep", "leaf"] == 2
    assert times["main", call_tree.UNKNOWN_CALLERS, "shared"] == 4


def test_a_very_large_tree_keeps_its_total(monkeypatch):
    monkeypatch.setattr(call_tree, "_MOST_BRANCHES", 3)
    builder = call_tree.TreeBuilder([])
    for seconds in range(1, 6):
        builder.add(stack("main", f"f{seconds}"), seconds)
    times = {entry.path[-1]: entry.time_s for entry in builder.tree()}
    assert times == {"main": 15, call_tree.SMALL_CALLS: 6, "f5": 5, "f4": 4}


def test_saved_trees_merge_and_older_files_have_none(tmp_path):
    with gpuprof.profile() as profile:
        left()
    profile.save(path := tmp_path / "a.json")
    saved = json.loads(path.read_text())["call_tree"]
    assert list(saved[0]) == ["path", "file", "line", "time_s", "own_s"]
    doubled = [(tuple(each["path"]), 2 * each["time_s"], 2 * each["own_s"]) for each in saved]
    merged = gpuprof.load(path, path).call_tree
    assert [(each.path, each.time_s, each.own_s) for each in merged] == doubled
    assert gpuprof.load(Path(__file__).parents[1] / "saved" / "profile-0.1.0.json").call_tree == []


def test_a_script_starts_at_its_module_and_holds_its_children(script, tmp_path):
    program = script("""
        import multiprocessing
        import numpy as np

        def work():
            np.ones(9).sum()

        def main():
            child = multiprocessing.get_context("fork").Process(target=work)
            child.start()
            child.join()
            np.ones(3)

        main()
    """)
    assert cli("run", "-o", tmp_path / "a.json", program).returncode == 0
    found = [entry.path for entry in gpuprof.load(tmp_path / "a.json").call_tree]
    assert ("<module>", "main") in found
    assert any(path[-1] == "work" for path in found)
