"""Programs give the same values and types with their loops compiled, and the compiled code runs."""

import re
from itertools import pairwise
from pathlib import Path

import pytest
from support.optimizing import WatchedProgram, function_of, printed_by
from support.random_loops import random_program

from gpuprof.optimizer.idioms.lanes.runtime import DEFINITIONS
from gpuprof.optimizer.rules import compiled_loops

PROGRAMS = Path(__file__).with_name("loop_programs")
ORDINARY = "numbers_and_arrays", "lists_and_strings", "objects", "draws", "simulations"
ORDINARY += "signals_and_images", "learning_and_search"
WITH_UNUSUAL_CALLS = "array_functions", "control_flow", "containers", "statistics_and_pixels"
WITH_UNUSUAL_CALLS += "graphs_and_words", "recursion_and_closures", "fits_and_shares"


@pytest.fixture(autouse=True)
def _every_loop_is_offered(monkeypatch):
    pytest.importorskip("numba")
    pytest.importorskip("numpy", "2")
    monkeypatch.setattr(compiled_loops, "_MOST_PROPOSALS", 99)


def watched(folder, main):
    modules = {name: (PROGRAMS / f"{name}.py").read_bytes() for name in ("showing", "physics")}
    return WatchedProgram(folder, main, **modules)


def telling_of_fallbacks(script):
    """Return a copy of a patched program that prints a line whenever it runs the old code."""
    told = script.with_name("telling.py")

    def telling(found):
        # A loop that shares its turns with Python may give up a few, but not four in a row.
        test = f"if {found[2]}.credit <= 85: " if found[2] else ""
        line = 'print("FELL BACK", repr(__import__("sys").exception()))'
        return f"{found[0]}\n{found[1]}    {test}{line}"

    # An attempt for another function may follow, and only the last handler runs the old code.
    others = r"\n.*state = saved|\n *try:\n *require"
    handler = rf"(?m)^( *)except Exception:$(?!{others})(?=\n.* in (\w+)\.for_python|)"
    told.write_text(re.sub(handler, telling, script.read_text()))
    return told


def patch(folder, text):
    """Return a program, its patched copy, and the names of the functions that were changed."""
    program = watched(folder, text)
    main = program.evidence.sources[0]
    proposals = [each for each in program.proposals(compiled_loops) if each.source is main]
    return program.folder / "main.py", program.patched(proposals), set(map(function_of, proposals))


def patch_all(folder, name):
    text = (PROGRAMS / f"{name}.py").read_text()
    old, new, changed = patch(folder, text)
    assert set(re.findall(r"def (compiled_\w+)", text)) <= changed
    return old, new


@pytest.mark.slow
@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_loops_are_compiled_and_give_the_same(tmp_path, name):
    old, new = patch_all(tmp_path, name)
    assert printed_by(telling_of_fallbacks(new)) == printed_by(old)


@pytest.mark.parametrize("name", WITH_UNUSUAL_CALLS)
def test_each_loop_is_offered(tmp_path, name):
    patch_all(tmp_path, name)


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_UNUSUAL_CALLS)
def test_only_unusual_calls_and_rare_turns_run_the_old_code(tmp_path, name):
    old, new = patch_all(tmp_path, name)
    new.write_text(telling_of_fallbacks(new).read_text())
    assert printed_by(new) == printed_by(old)
    assert re.sub(r"FELL BACK.*\n", "", printed_by(new, "unusual")) == printed_by(old, "unusual")


def test_inputs_that_the_run_did_not_show_give_the_same(tmp_path):
    old, new = patch_all(tmp_path, "traps")
    assert printed_by(new, "unusual") == printed_by(old, "unusual")
    new.write_text(telling_of_fallbacks(new).read_text())
    assert printed_by(new) == printed_by(old)


@pytest.mark.parametrize(
    ("seed", "functions"), [(0, 5), *(pytest.param(x, 60, marks=pytest.mark.slow) for x in (1, 2))]
)
def test_random_loops_give_the_same(tmp_path, seed, functions):
    old, new, changed = patch(tmp_path, random_program(seed, functions))
    assert len(changed) >= functions // 2
    lines = printed_by(telling_of_fallbacks(new), "unusual").splitlines()
    results = [each for each in lines if each.startswith("loop")]
    assert results == printed_by(old, "unusual").splitlines()
    fallbacks = sum(a.startswith("FELL") and b.startswith("loop") for a, b in pairwise(lines))
    assert 0 < fallbacks < 0.7 * 7 * len(changed)  # Each function is called seven times.


def test_a_row_is_all_that_is_saved_if_only_it_changes(tmp_path):
    text = """
        import numpy as np
        u = np.ones((3, 4))
        for step in range(2):
            for i in range(4):
                u[step + 1, i] = 2 * u[step, i]
            print({step})
    """
    _, new, _ = patch(tmp_path, text)
    assert "with undone_on_error(u[step + 1]):" in new.read_text()


def test_the_trap_in_an_earlier_patch_does_not_keep_a_loop_from_being_compiled(tmp_path):
    loop = "a = np.ones(9)\nfor i in range(1, 9):\n    a[i] += a[i - 1]\nprint(a)\n"
    main = f"import numpy as np\n{DEFINITIONS['or_none'].replace('NP', 'np')}\n{loop}"
    assert WatchedProgram(tmp_path, main).proposals(compiled_loops)


@pytest.mark.parametrize(
    ("before", "line"),
    [
        ("np.seterr(over='raise')", "a[i] *= 2"),
        ("import threading", "a[i] *= 2"),
        ("math.sqrt = abs", "a[i] = math.sqrt(a[i])"),
        ("a = np.ma.array(a)", "a[i] *= 2"),
        ("counts = {}", "counts[str(i)] = a[i]"),
        ("found = []", "found.append(i if a[i] > 1 else i / 2)"),
        ("found = []", "found.append([[i]] * 2)"),
        ("f = lambda n: n and f(n - 1)", "a[i] = f(i)"),
        ("import functools; f = functools.cache(lambda n: n)", "a[i] = f(i)"),
        ("k = 3; f = lambda: k", "a[i] = k + sum([f() for k in range(2)])"),
        ("s, b = [0, 1, 2, 3], [2] * 4", "b[s[-1]] *= s.pop()"),
    ],
)
def test_what_cannot_be_compiled_faithfully_is_left_alone(tmp_path, before, line):
    head = "import math\nimport numpy as np\na = np.arange(4.0)"
    text = f"{head}\n{before}\nfor i in range(4):\n    {line}\n"
    assert not patch(tmp_path, text)[2]


@pytest.mark.parametrize(
    ("lines", "is_compiled"),
    [
        ("last = [i]; rows.append([i])", True),
        ("last = [i]; rows.append(last)", False),
        ("last = [i]; rows.append((i, last))", False),
        ("last = Point(i); rows.append(last)", False),
        ("f = lambda: i; last = sum([f() for k in range(2)])", True),
        ("f = lambda: i; last = sum([f() for i in range(2)])", False),
    ],
)
def test_names_keep_their_objects(tmp_path, lines, is_compiled):
    text = f"""
        class Point:
            def __init__(self, x):
                self.x = x

        def run(rows):
            for i in range(4):
                {lines}
            return last

        run([])
    """
    assert ("run" in patch(tmp_path, text)[2]) == is_compiled


@pytest.mark.parametrize(
    ("value", "is_compiled"),
    [
        ("a * 2 + bumped(a)", False),
        ("np.maximum(-a, 1 - bumped(a))", False),
        ("np.sin(b) * bumped(b)", False),
        ("bumped(a) + a * 2", True),
        ("a * 2 + filled(a) + np.random.rand()", True),
    ],
)
def test_no_array_op_waits_for_a_call_that_changes_its_operand(tmp_path, value, is_compiled):
    text = f"""
        import numpy as np

        def bumped(x):
            x[0] += 1
            return x

        def filled(x):
            out = np.zeros(3)
            out[0] = x[1]
            return out

        def run(a, out):
            for i in range(4):
                b = a + i
                out[i] = {value}

        run(np.arange(3.0), np.zeros((4, 3)))
    """
    assert ("run" in patch(tmp_path, text)[2]) == is_compiled
