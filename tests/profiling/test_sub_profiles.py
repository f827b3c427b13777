"""Loops, regions and nested profiles each get a part of the figures."""

import asyncio
import threading

import numpy as np
import pytest

import gpuprof

HELPERS = """
import functools, time
import numpy as np
a = np.ones((5, 3))
def step(x):
    return x + 1
def sometimes(x, i):
    if i % 2:
        return x
    return x * 2
def rows():
    for row in a:
        yield row
@functools.lru_cache(0)
def cached():
    return a + 1
def below(depth):
    return below(depth - 1) if depth else a + 1
class Model:
    def __call__(self, x):
        return x - 1
"""


@pytest.fixture(autouse=True)
def keep_every_loop(monkeypatch):
    """On a busy machine, these loops may take too small a share of the run to be listed."""
    monkeypatch.setattr("gpuprof.capture.loops._LEAST_SHARE", 0)


def loops(script, body, **options):
    namespace = {}
    path = script(HELPERS + f"def main():\n{body}")
    exec(compile(path.read_text(), str(path), "exec"), namespace)
    namespace["main"]()  # so that NumPy's first calls do not outweigh the rest
    with gpuprof.profile(**options) as p:
        namespace["main"]()
    saved = p.to_dict()
    ops = {apply["id"]: apply["op"] for apply in saved["applies"]}
    return {
        loop["source"]: (loop["steps"], {ops[part["id"]]: part["calls"] for part in loop["parts"]})
        for loop in saved["loops"]
    }


@pytest.mark.parametrize(
    ("body", "steps"),
    [
        ("a + i", 6),
        ("step(a)", 6),
        ("Model()(a)", 6),
        ("a[0, 0] += 1", 6),
        ("b = (a\n      .sum())", 6),
        ("if i % 2: a + 1\n  a * 2", 6),
        ("a + 1\n  if i == 4: break\n  a * 2", 5),
        ("if i == 4: break\n  a * 2", None),
        ("sum([a, a, a])", None),
        ("list(map(np.sin, [a, a]))", None),
        ("cached()", None),
        ("try:\n   if i % 2: raise KeyError\n   a + 1\n  except KeyError: pass", None),
        ("with np.errstate(): step(a)", 6),
        ("if i % 2: a + 1", None),
        ("i and a + 1", None),
        ("a + 1 if i else None", None),
        ("if i % 2: continue\n  a + 1", None),
        ("sometimes(a, i)", None),
        ("[step(a) for _ in range(3)]", None),
        ("list(map(step, [a, a]))", None),
        ("list(a)", None),
        ("list(rows())", None),
    ],
)
def test_steps_are_right_or_unknown(script, body, steps):
    assert loops(script, f" for i in range(6):\n  {body}")["for i in range(6)"][0] == steps


def test_a_function_is_charged_to_the_loop_that_called_it(script):
    body = """
    step(a)
    for i in range(3):
        step(a)
        n = 0
        while n < 4:
            n += 1
            Model()(step(a))
    for row in a:
        pass"""
    assert loops(script, body) == {
        "for i in range(3)": (3, {"add": 15, "subtract": 12}),
        "while n < 4": (12, {"add": 12, "subtract": 12}),
        "for row in a": (5, {"getitem": 5}),
    }


def test_rows_of_two_arrays_are_one_step(script):
    assert loops(script, " for x, y in zip(a, a):\n  x @ y")["for x, y in zip(a, a)"][0] == 5


def test_a_loop_holds_ops_far_below_it(script):
    assert loops(script, " for i in range(3):\n  below(30)")["for i in range(3)"][1] == {"add": 3}


@pytest.mark.gpu
def test_a_loop_holds_its_transfers(script):
    body = " for i in range(3):\n  step(a).sum()"
    assert loops(script, body, device="gpu") == {
        "for i in range(3)": (3, {"add": 3, "sum": 3, "GpuFromHost": 1, "HostFromGpu": 3})
    }


def test_a_loop_of_pure_python_is_all_overhead(script):
    found = loops(script, " for i in range(5):\n  time.sleep(0.01)")
    assert found == {"for i in range(5)": (None, {})}


def test_a_loop_around_the_profile_is_not_one_of_its_loops():
    profiled = gpuprof.profile(lambda: np.ones(3))
    for _ in range(3):
        profiled()
    assert profiled.profile.to_dict()["loops"] == []


def test_deep_recursion_is_counted_whole():
    def tree(depth):
        return tree(depth - 1) + tree(depth - 1) + tree(depth - 1) if depth else np.ones(1)

    with gpuprof.profile() as p:
        total = tree(7)
    assert total == 3**7
    assert sorted(apply.calls for apply in p.applies) == [3**7 // 2] * 2 + [3**7]


def regions(profile):
    saved = profile.to_dict()
    ops = {apply["id"]: apply["op"] for apply in saved["applies"]}
    return {
        "/".join(each["path"]): (
            each["totals"]["calls"],
            {ops[part["id"]]: part["calls"] for part in each["parts"]},
        )
        for each in saved["regions"]
    }


def test_regions_nest_and_split_one_site():
    def work():
        return np.ones(3)

    @gpuprof.region("inner")
    def inner(depth):
        return inner(depth - 1) if depth else work()

    with gpuprof.region("around"), gpuprof.profile() as p:
        work()
        for _ in range(2):
            with gpuprof.region("outer"):
                work(), inner(2)
        with pytest.raises(KeyError), gpuprof.region("failing"):
            raise KeyError
        inner(0)
    assert regions(p) == {
        "outer": (2, {"ones": 4}),
        "outer/inner": (2, {"ones": 2}),
        "failing": (1, {}),
        "inner": (1, {"ones": 1}),
    }
    outer = next(each for each in p.to_dict()["regions"] if each["path"] == ["outer"])
    assert outer["totals"]["ops_s"] == pytest.approx(outer["parts"][0]["time_s"])


def test_a_decorated_function_is_a_region_of_the_profile_around_it():
    @gpuprof.profile(name="leaf")
    def leaf():
        with gpuprof.region("part"):
            np.ones(3)

    with gpuprof.profile() as p:
        leaf(), leaf()
    leaf()
    assert regions(p) == {"leaf": (2, {"ones": 2}), "leaf/part": (2, {"ones": 2})}
    assert regions(leaf.profile) == {"part": (3, {"ones": 3})}


def test_a_region_holds_neither_other_tasks_nor_other_threads():
    @gpuprof.region("task")
    async def task():
        await asyncio.sleep(0)
        thread = threading.Thread(target=np.arange, args=(3,))
        thread.start(), thread.join()
        np.ones(3)

    async def other():
        np.zeros(3)

    async def both():
        await asyncio.gather(task(), other())

    with gpuprof.profile() as p:
        asyncio.run(both())
    assert regions(p) == {"task": (1, {"ones": 1})}


def test_each_task_has_its_own_regions():
    async def task(name, count):
        with gpuprof.region(name):
            for _ in range(count):
                await asyncio.sleep(0)
                np.ones(3)

    async def both():
        await asyncio.gather(task("a", 5), task("b", 2))

    with gpuprof.profile() as p:
        asyncio.run(both())
    assert regions(p) == {"a": (1, {"ones": 5}), "b": (1, {"ones": 2})}


def test_a_region_needs_a_name():
    with pytest.raises(TypeError, match="needs a name"):
        gpuprof.region(len)


def test_merging_keeps_each_part_with_its_apply(tmp_path):
    def loop():
        with gpuprof.region("r"):
            for _ in range(400):
                np.ones(3)

    with gpuprof.profile() as first:
        np.zeros(3), loop()
    with gpuprof.profile() as second:
        loop()
    first.save(tmp_path / "1.json"), second.save(tmp_path / "2.json")
    merged = gpuprof.load(tmp_path / "1.json", tmp_path / "2.json")
    assert regions(merged) == {"r": (2, {"ones": 800})}
    assert [each["steps"] for each in merged.to_dict()["loops"]] == [800]
