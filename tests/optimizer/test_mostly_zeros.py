"""A sparse copy stands in for a matrix only while nothing can have changed the matrix."""

import pytest
from support.idioms import Cases

from gpuprof.optimizer.rules import mostly_zeros

pytest.importorskip("scipy")

HEADER = """
    def band():
        return np.triu(np.tril(normal(150, 150), 1), -1) / 20 + 5 * np.eye(150)

    def forcing(x):
        y = np.sin(x)
        y[0] = 0
        return y

    source = lambda x: 1 / (9 + x * x)

    def ring(m):
        one = np.eye(2 * len(m))
        return 2 * one - np.roll(one, 1, 0) - np.roll(one, -1, 0)

    def spoil(m):
        m[0, 5] += 1
"""
GIVEN = "a=band(), u=normal(150)"


def loop(*lines, before="pass"):
    return "\n    ".join([f"{before}\nfor k in range(20):", *lines]) + "\nreturn u", GIVEN


TAKEN = [
    loop("u = a.dot(u) + forcing(u) * source(u)", "u[0] = k"),
    loop("u = np.linalg.solve(a, u @ a.T)"),
    loop("new[:] = a @ u", "u, new = new, u", before="new = u.copy()"),
]
ALIASED = loop("u = a @ u", "row[3] += 0.01", before="row = a[7]")
OPTIONAL = loop("if a is not None:", "    u = a.T @ u", before="a = a if u.size else None")
SINGULAR = loop("v = np.linalg.solve(a, u)", before="a = a if len(u) == 150 else ring(a)")
SINGULAR = SINGULAR[0].replace("return u", "return v"), GIVEN
LEFT_ALONE = [
    loop("u = a @ u", "a[0, 9] = k"),
    loop("u = a @ u", "a = a * 0.5"),
    loop("u = a @ u", "spoil(a)"),
    loop("u = a @ u", "row = a[k]", "row *= 0.5"),
    loop("u = a @ u", "for row in a[:2]:", "    row += 0.001"),
    loop("u = a @ u", "np.multiply(a, 0.5, out=a)"),
    loop("u = a @ u", "np.random.shuffle(a)"),
    loop("u = a @ u", before="a = a + 0.001"),
]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zeros")
    return Cases(folder, mostly_zeros, [*TAKEN, ALIASED, OPTIONAL, SINGULAR, *LEFT_ALONE], HEADER)


@pytest.mark.slow
@pytest.mark.parametrize("case", TAKEN)
def test_no_input_tells_the_new_code_from_the_old(cases, case):
    # Those negative entries make the matrix nearly singular, so that a solve amplifies rounding.
    cases.check(case, "mostly zeros", without=("negative",) if "solve" in case[0] else ())


def test_a_view_that_the_loop_changes_brings_back_the_full_matrix(cases):
    assert cases.proposals(ALIASED)
    assert cases.compare(ALIASED, is_exact=True, only=("nan",)) == []


@pytest.mark.parametrize(
    ("case", "change"), [(OPTIONAL, "no rows"), (SINGULAR, "twice the columns at [1]")]
)
def test_a_missing_or_singular_matrix_is_left_to_the_old_code(cases, case, change):
    assert cases.compare(case, only=(change,)) == ["mostly zeros"]


@pytest.mark.parametrize("case", LEFT_ALONE)
def test_a_matrix_that_may_change_is_left_alone(cases, case):
    assert cases.proposals(case) == []
