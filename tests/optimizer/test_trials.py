"""The side-by-side run must catch every way in which new code can differ from the old."""

import ast
import dataclasses
import textwrap

import pytest
from support.optimizing import WatchedProgram

from gpuprof.optimizer.inside.trying import Candidate, Timing
from gpuprof.optimizer.rewrites import Rewrite
from gpuprof.optimizer.rules import expressions

PROGRAM = """
    import random
    import sys
    import threading
    from pathlib import Path

    import numpy as np

    import settings

    class Body:
        __slots__ = ("position", "history")

    def cube(x):
        return x**3

    def shift(out, x):
        out[1:] = x[:-1] + 1

    def lookup(table, index):
        return table[index] + 0

    def scaled(x):
        return x * settings.scale()

    def power(n):
        return n * n

    def draw(rng):
        return rng.random() + np.random.rand() + random.random()

    def move(body):
        body.position += 1.0; body.history.append(body.position.sum())

    def keep(x):
        return x + 0

    def total(x):
        return x.sum()

    def greet(x):
        print("sum", x.sum())

    def divide(x):
        return x / 0

    def save(x):
        Path(__file__).with_name("log.txt").open("a").write("once\\n")

    def take(items):
        return next(items)

    def on_a_thread(x):
        return x + 1

    def crash(x):
        return x + 2

    def first_large(x):
        for value in x:
            if value > 2: break
        return value

    x, rng, body = np.linspace(1.0, 4.0, 50), np.random.default_rng(0), Body()
    body.position, body.history = np.zeros(3), []
    for step in range(300):
        cube(np.matrix(np.ones((2, 2))) if step == 137 else x)
        buffer = x.copy()
        shift(buffer, buffer if step == 201 else x)
        try:
            lookup(x, 99 if step == 77 else 3)
        except IndexError:
            pass
        settings.SCALE = 2.0 if step < 299 else 3.0
        scaled(x), power(2**40 if step == 55 else step), draw(rng), move(body), keep(x), total(x)
    assert body.position[0] == len(body.history) == 300
    greet(x), divide(x), save(x), take(iter(x)), on_a_thread(x), crash(x), first_large(x)
    threading.Thread(target=on_a_thread, args=(x,)).start()
"""
SETTINGS = """
    SCALE = 2.0

    def scale():
        return SCALE
"""
# Each case has a function, new code for its body, the outcome, and some words of the reason.
CASES = [
    ("cube", "return x * x * x if type(x) is np.ndarray else x**3", "same", ""),
    ("cube", "return np.multiply(x, np.multiply(x, x))", "differs", "in call 138, the result"),
    ("shift", "out[1:] = 1 + x[:-1]", "same", ""),
    ("shift", "out[1:] = 1\nout[1:] += x[:-1]", "differs", "in call 202, out differs"),
    ("lookup", "return table[index]", "same", ""),
    ("lookup", "return table[index % 50]", "differs", "only the old code raises IndexError"),
    ("scaled", "return x * 2.0", "differs", "in call 300"),
    ("power", "return int((np.array([n]) ** 2)[0])", "differs", "in call 56"),
    ("draw", "a = rng.random()\nreturn a + np.random.rand() + random.random()", "same", ""),
    ("draw", "return rng.random(2).item(0) + np.random.rand() + random.random()", "differs", "rng"),
    (
        "draw",
        "return rng.random() + np.random.rand(2).item(0) + random.random()",
        "differs",
        "the random numbers",
    ),
    ("move", "body.position += 1\nbody.history += [np.sum(body.position)]", "same", ""),
    ("move", "body.position += 1", "differs", "body.history"),
    ("keep", "return x", "differs", "also held elsewhere"),
    ("keep", "return x[:]", "differs", "shares memory"),
    ("keep", "return x.astype('f4')", "differs", "holds float32"),
    ("keep", "return x * (1 + 1e-7)", "differs", "differs by 1e-7"),
    ("keep", "x += 1e-3\nreturn x - 1e-3", "differs", "x differs"),
    ("keep", "return x + unknown", "differs", "raises NameError"),
    ("total", "return float(x.sum())", "differs", "is a float, and not a float64"),
    ("greet", "print('sum', 0.5)", "differs", "prints"),
    ("divide", "return np.full_like(x, np.inf)", "differs", "warnings"),
    ("save", "pass", "unchecked", "writes files"),
    ("take", "return next(items)", "unchecked", "items, a file or iterator"),
    ("on_a_thread", "return 1 + x", "unchecked", "other threads"),
    ("crash", "import os\nos._exit(3)", "differs", "crashes"),
    ("first_large", "return x[x > 2][0]", "same", ""),
]


def rewrite_of(program, function, code):
    source = program.evidence.sources[0]
    body = next(
        x.body for x in source.nodes if isinstance(x, ast.FunctionDef) and x.name == function
    )
    return Rewrite(rule="test", reason="A test.", source=source, statements=body, code=code)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return WatchedProgram(tmp_path_factory.mktemp("trials"), PROGRAM, settings=SETTINGS)


@pytest.fixture(scope="module")
def verdicts(program):
    return program.verdicts([rewrite_of(program, *case[:2]) for case in CASES])


def test_each_kind_of_difference_is_caught(verdicts):
    wrong = [
        (code, verdict.outcome, verdict.detail)
        for (_, code, outcome, words), verdict in zip(CASES, verdicts, strict=True)
        if verdict.outcome != outcome or words not in verdict.detail
    ]
    assert not wrong


def test_a_verdict_says_what_was_checked(verdicts):
    cube = verdicts[0]
    assert (cube.calls, cube.kinds) == (300, 2)
    assert 4 <= cube.checks < 30
    assert 0 < cube.difference < 1e-15


def test_a_variable_must_be_assigned_only_if_it_is_read_later(tmp_path):
    code = """
        import numpy as np
        for step in range(3):
            unused = np.arange(4.0)
            used = unused * 2
            if step == 1:
                continue
            print(used)
    """
    program = WatchedProgram(tmp_path, textwrap.dedent(code))
    source = program.evidence.sources[0]
    statements = source.tree.body[1].body[:3]
    codes = {
        "used = np.arange(4.0) * 2\nif step == 1: continue": "same",
        "unused = np.arange(4.0)\nif step == 1: continue": "differs",
        "used = np.arange(4.0) * 2\nif step == 1: break": "differs",
    }
    rewrites = [
        Rewrite(rule="test", reason="A test.", source=source, statements=statements, code=each)
        for each in codes
    ]
    assert [each.outcome for each in program.verdicts(rewrites)] == list(codes.values())


def test_code_with_private_attributes_is_tried(tmp_path):
    main = """
        import numpy as np

        class Field:
            def grow(self, a):
                self.__values = a + 1
                for step in range(5):
                    self.__values = self.__values**3 / 9

        Field().grow(np.linspace(0, 1, 900))
        """
    program = WatchedProgram(tmp_path, main)
    [proposal] = program.proposals(expressions, "grow")
    wrong = dataclasses.replace(proposal, code=proposal.code.replace("/ 9", "/ 8"))
    assert [each.outcome for each in program.verdicts([proposal, wrong])] == ["same", "differs"]


@pytest.mark.slow
def test_what_a_sparse_matrix_notes_about_itself_is_no_effect(tmp_path):
    main = """
        import numpy as np
        from scipy.sparse import csc_matrix
        from scipy.sparse.linalg import spsolve

        for _ in range(8):
            matrix = csc_matrix((np.arange(1.0, 61), np.arange(60), np.arange(61)))
            x = spsolve(matrix, np.ones(60))
        print(x.sum())
        """
    program = WatchedProgram(tmp_path, main)
    solves = [each for each in program.proposals(expressions) if each.rule == "linear system"]
    assert [each.outcome for each in program.verdicts(solves)] == ["same"]


def test_each_size_of_array_is_tried(tmp_path):
    main = """
        import numpy as np

        def doubled(x):
            return x * 2

        for _ in range(16):
            for size in 2, 2, 1000, 2:
                doubled(np.ones(size))
        """
    program = WatchedProgram(tmp_path, main)
    source = program.evidence.sources[0]
    # The evenly spaced trials all fall on small arrays, so only its size gets the large one tried.
    place = {"source": source, "statements": source.tree.body[1].body}
    wrong = Rewrite(rule="test", reason="A test.", code="return (x * 2)[:500]", **place)
    assert [each.outcome for each in program.verdicts([wrong])] == ["differs"]


def test_each_size_of_array_counts_as_often_as_it_comes():
    candidate = Candidate(0, "", [], set(), "", False, False)
    candidate.timings = {0: [Timing(4, 1.0, 2.0)] * 15, 5: [Timing(1, 100.0, 20.0)]}
    candidate.weigh({0: 48, 5: 16})
    assert candidate.speed_up == pytest.approx((48 * 1 + 16 * 100) / (48 * 2 + 16 * 20))
