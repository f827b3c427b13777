import textwrap

import numpy as np
import pytest
from support.idioms import Cases
from support.optimizing import WatchedProgram, printed_by

from gpuprof.optimizer.rules import (
    axis_order,
    common_parts,
    growing_arrays,
    repeated_work,
    single_precision,
)

TWO = "a=normal(20, 30), b=normal(20, 30)"


def case(body, arguments):
    return textwrap.dedent(body).strip() + "\n", arguments


# For each rule: its name, the cases that it takes, and those that it must leave alone.
RULES = {
    repeated_work: (
        "repeated work",
        [
            case(
                """
                for step in range(6):
                    k = np.fft.fftfreq(a.shape[1], c)
                    kx, ky = np.meshgrid(k, np.arange(len(a)))
                    k2 = kx**2 + ky**2
                    k2[0, 0] = 1
                    a = a / k2 + kx
                    k2 += step
                return a, k2
                """,
                "a=normal(20, 30), c=0.5",
            ),
            case(
                """
                view = b[:3]
                for step in range(9):
                    a = a * np.exp(-c * b**2) + 1
                    view *= 1 + (step == 5)
                return a
                """,
                f"{TWO}, c=0.5",
            ),
            *(
                case(f"for step in range(6):\n    k = np.exp(np.sin(b))\n    {use}\nreturn a", TWO)
                for use in [
                    "a = a + k[0] * np.sum(k.T)",
                    "row = k.T[0]\n    row += step\n    a = a + k",
                    "a = a + k\n    k.fill(step)",
                    "a = a + np.add(k, 1, k)",
                    "for row in k:\n        row[0] += 1\n    a = a + k",
                    "held = [k]\n    held[0] += 1\n    a = a + k",
                ]
            ),
            case(
                """
                kept = []
                for step in range(6):
                    m = np.zeros((n, n))
                    for i in range(1, n):
                        m[i, i - 1] = c * i
                    kept.append(m)
                    m[0, 0] += step
                return kept
                """,
                "n=9, c=0.5",
            ),
        ],
        [
            case("for _ in range(6):\n    a = np.sin(a)\nreturn a", TWO),
            case("for _ in range(6):\n    a = a + np.exp(np.random.rand(20, 30))\nreturn a", TWO),
            case("for _ in range(6):\n    a += np.sin(b, out=np.empty((20, 30)))\nreturn a", TWO),
        ],
    ),
    common_parts: (
        "common parts",
        [
            case("return np.exp(-a) / (1 + np.exp(-a)) ** 2", TWO),
            case(
                "x = np.cos(a) * b\nb = b + 1\ny = np.cos(a) * b - (a - b) * (a - b)\nreturn x, y",
                TWO,
            ),
        ],
        [
            case("x = np.cos(a) * b\na = a + 1\nreturn x + np.cos(a)", TWO),
            case("x = np.cos(a) * b\nb[0] = 0\nreturn x + np.cos(a)", TWO),
            case("return np.cos(a), np.cos(a)", TWO),
            case("return np.random.rand(*a.shape) - np.random.rand(*a.shape)", TWO),
        ],
    ),
    growing_arrays: (
        "growing array",
        [
            case("x = []\nfor p in a:\n    x = np.append(x, p)\n    p *= 2\nreturn x", TWO),
            case(
                "x = a[0]\nfor i in range(n):\n    x = np.vstack([x, a[i % 9]])\nreturn x",
                "a=normal(9, 3), n=30",
            ),
        ],
        [case("x = a[0]\nfor p in b:\n    x = np.append(x, x[-1])\nreturn x", TWO)],
    ),
    axis_order: (
        "order of axes",
        [
            case(
                """
                f = a + 1
                first = f[..., 0]
                for _ in range(3):
                    f[..., 1] = np.roll(f[..., 1], 1)
                    f -= f / f.sum(axis=-1, keepdims=True)
                return f, first
                """,
                "a=positive(40, 30, 3)",
            )
        ],
        [case("f = a\nfor _ in range(3):\n    f *= 2\nreturn f", "a=positive(40, 30, 3)")],
    ),
}


@pytest.mark.parametrize("rule", RULES, ids=[each[0] for each in RULES.values()])
def test_no_input_tells_the_new_code_from_the_old(tmp_path, rule):
    name, taken, left_alone = RULES[rule]
    cases = Cases(tmp_path, rule, [*taken, *left_alone])
    for each in taken:
        cases.check(each, name, is_exact=True)
    for each in left_alone:
        assert [x.code for x in cases.proposals(each)] == []


def test_a_remembered_result_is_copied_only_if_it_may_change(tmp_path):
    body = "for _ in range(6):\n    k = np.exp(np.sin(b))\n    a = {}(k, a)\nreturn a"
    header = (
        "def read(k, a):\n    return a + k.T.T\ndef change(k, a):\n    k += a\n    return k + 1"
    )
    header += "\ndef conjugate(k, a):\n    return change(k.conj(), a)"
    header += "\ndef store(k, a):\n    a[:] = k  # A list would keep it.\n    return a"
    every = [case(body.format(each), TWO) for each in ("read", "change", "conjugate", "store")]
    cases = Cases(tmp_path, repeated_work, every, header)
    assert ["deepcopy" in cases.proposals(x)[0].code for x in every] == [False, True, True, True]


def test_the_layout_stays_where_a_reshape_could_stop_being_a_view(tmp_path):
    text = (
        "import numpy as np\nf = np.ones((2000, 3))\nfor _ in range(3):\n    f.reshape(-1)[0] += 1"
    )
    assert WatchedProgram(tmp_path, text).proposals(axis_order) == []


@pytest.mark.skipif(np.__version__ < "2", reason="NumPy 1 lets no scalar widen an array")
def test_a_widening_scalar_is_offered_as_a_change_of_precision(tmp_path):
    text = """
        import numpy as np

        x = np.linspace(0, 1, 1000, dtype="float32")
        y = np.tanh(x / np.sqrt(2)) * np.exp(1)
        print(y.dtype)
    """
    program = WatchedProgram(tmp_path, text)
    (proposal,) = program.proposals(single_precision)
    assert proposal.changes_precision
    assert printed_by(program.patched([proposal])) == "float32\n"
