"""A loop's steps are right or unknown, also when its steps do not all run the same ops."""

import pytest

import gpuprof

HELPERS = """
import contextlib, numpy as np
a, w = np.ones(2), np.eye(2)
lists_then_arrays = [[1.0, 2.0]] * 2 + [a] * 4
arrays_then_floats = [a] * 2 + [1.0] * 4
class Shift:
    def __call__(self, x):
        return x + 1
    def forward(self, x):
        return np.add(x, 1)
class Scale:
    def __call__(self, x):
        return x * 2
    def forward(self, x):
        return np.multiply(x, 2)
layers, shift = [Shift(), Scale()] * 3, Shift()
def double(x):
    return x * 2
def fail_if(condition):
    if condition:
        raise KeyError
def three_times(x):
    for _ in range(3):
        x * 2
"""


@pytest.fixture(autouse=True)
def keep_every_loop(monkeypatch):
    """On a busy machine, these loops may take too small a share of the run to be listed."""
    monkeypatch.setattr("gpuprof.capture.loops._LEAST_SHARE", 0)


def steps_by_loop(script, source):
    path = script(HELPERS + source)
    code = compile(path.read_text(), str(path), "exec")
    with gpuprof.profile() as p:
        exec(code, {})
    return {loop.source: loop.steps for loop in p.loops}


# Each loop has six steps, and no op that is sure to run in all of them.
UNKNOWN = [
    "for x in lists_then_arrays:\n np.asarray(x)",
    "for x in arrays_then_floats:\n x * 2",
    "for x in lists_then_arrays:\n x[0]",
    "for x in lists_then_arrays:\n x.copy()",
    "for x in arrays_then_floats:\n y = x\n -y",
    "for x in arrays_then_floats:\n double(x)",
    "for i in range(6):\n arrays_then_floats[i] * 2",
    "x = 1.0\nfor i in range(6):\n x * 2\n if i == 3: x = a",
    "total = 0\nfor x in arrays_then_floats[::-1]:\n total += x",
    "for layer in layers:\n layer(a)",
    "for layer in layers:\n layer.forward(a)",
    "for power in (2, 2, 2, 2, 3, 3):\n a ** power",
    "for i in range(6):\n list(map(shift, [a, a]))",
    "one = np.ones(1)\nothers = [one + 1, one + 2]\nfor i in range(6):\n one in others",
    "for i in range(6):\n try:\n  fail_if(i % 2)\n  a + 1\n except KeyError: pass",
    "for i in range(6):\n with contextlib.suppress(KeyError):\n  fail_if(i % 2)\n  a + 1",
]
KNOWN = [
    "for x in lists_then_arrays:\n np.asarray(x)\n np.sum(x)",
    "for x in arrays_then_floats:\n x * 2\n x * 3\n np.exp(x)",
    "for x in lists_then_arrays:\n x @ w",
    "for i, x in enumerate(arrays_then_floats):\n a[0] = i",
    "x = a\nfor i in range(6):\n x = x * 0.5 + i",
    "x, y = a, a\nfor i in range(6):\n x, y = y, -x",
    "for i in range(6):\n double(a)",
    "for i in range(6):\n shift(a)",
    "for i in range(6):\n try:\n  fail_if(i % 2)\n except KeyError: pass\n a + 1",
]


@pytest.mark.parametrize("source", UNKNOWN)
def test_ops_that_may_miss_a_step_leave_the_steps_unknown(script, source):
    assert list(steps_by_loop(script, source).values()) == [None]


@pytest.mark.parametrize("source", KNOWN)
def test_one_op_that_runs_in_every_step_gives_the_steps(script, source):
    assert list(steps_by_loop(script, source).values()) == [6]


@pytest.mark.parametrize(
    ("outer", "steps"),
    [
        ("for x in arrays_then_floats:\n three_times(x)", None),
        ("for x in arrays_then_floats:\n for _ in range(3):\n  x * 2", None),
        ("for i in range(6):\n three_times(a)", 18),
    ],
)
def test_an_inner_loop_may_run_no_op_in_some_of_its_runs(script, outer, steps):
    assert steps_by_loop(script, outer)["for _ in range(3)"] == steps
