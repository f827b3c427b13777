"""A slow library leaves start-up, and is still there for every statement that needs it."""

import pytest
from support.optimizing import WatchedProgram, printed_by

from gpuprof.optimizer.rules import expressions, late_imports

pytest.importorskip("scipy")

SELDOM = """
    import sys
    import scipy.constants
    from scipy import constants, version
    from scipy.constants import pi as half_turn, golden
    import helpers

    def plot(kind):
        if kind == "a":
            print(constants.c)
            print([constants.h for _ in "x"], (lambda: half_turn)())
        elif kind == "c":
            print([half_turn for half_turn in [half_turn]])
        elif kind == "d":
            print((lambda half_turn=half_turn: half_turn)())
        elif kind == "b":
            print(constants.k, scipy.constants.g, helpers.speed())
        for golden in range(1):
            print(golden)

    if sys.argv[1:]:
        print(half_turn)
        plot("a"), plot("b"), plot("c"), plot("d")
    else:
        plot("")
        print(version.version > "0", "scipy.constants" in sys.modules)
"""
HELPERS = """
    from scipy.constants import mach

    def speed():
        return mach
"""


def test_an_import_waits_for_the_code_that_needs_it(tmp_path):
    program = WatchedProgram(tmp_path, SELDOM, helpers=HELPERS)
    old, new = program.folder / "main.py", program.patched(program.proposals(late_imports))
    assert (printed_by(old), printed_by(new)) == ("0\nTrue True\n", "0\nTrue False\n")
    assert printed_by(new, "all") == printed_by(old, "all")
    assert new.read_text().count("from scipy import constants") == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("main", "helpers"),
    [
        ("from scipy.constants import c\nclass A:\n    speed = c", ""),
        ("from scipy.constants import c\ndef f(speed=c): pass", ""),
        ("from scipy.constants import c\nif not __name__:\n    c = 1\n    print(c)", ""),
        ("from scipy.constants import c\ndef f():\n    return eval(input())", ""),
        ("from scipy.constants import c\n__all__ = ['c']", ""),
        ("from scipy.constants import c\ndef f():\n    return c\nif not f:\n    njit(f)", ""),
        ("from scipy.constants import *", ""),
        ("from scipy.constants import e\nfrom math import *\ndef f():\n    return e", ""),
        ("from helpers import *\ndef f():\n    return c", "from scipy.constants import c"),
        ("import helpers as h\ndef f():\n    return h.c", "from scipy.constants import c"),
        ("from helpers import c", "from scipy.constants import c"),
        ("from scipy.constants import c\ndef f(c=c): pass", ""),
        ("from scipy import stats as s\nimport scipy.stats.sampling\ndef f():\n    s.sampling", ""),
        ("import scipy\nfrom scipy.stats import sampling\ndef f():\n    scipy.stats.sampling", ""),
    ],
)
def test_an_import_stays_where_other_code_could_miss_it(tmp_path, main, helpers):
    assert WatchedProgram(tmp_path, main, helpers=helpers).proposals(late_imports) == []


@pytest.mark.slow
def test_an_import_stays_where_another_name_may_reach_what_it_loads(tmp_path):
    pytest.importorskip("pandas")
    text = "import pandas as pd\nfrom pandas.io import clipboards\ndef f():\n    pd.io.clipboards"
    assert WatchedProgram(tmp_path, text).proposals(late_imports) == []


@pytest.mark.slow
def test_an_import_that_turns_a_feature_on_stays(tmp_path, monkeypatch):
    (package := tmp_path / "site-packages" / "sklearn").mkdir(parents=True)
    (package / "experimental.py").write_text("enable_feature = None")
    (package / "impute.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(package.parent), prepend=":")
    text = "from sklearn.experimental import enable_feature\nfrom sklearn import impute\n"
    program = WatchedProgram(tmp_path, text)
    assert program.patched(program.proposals(late_imports)).read_text() == text.splitlines(True)[0]


@pytest.mark.slow
def test_the_last_calls_of_a_library_take_its_import_with_them(tmp_path):
    text = """
        import sys
        import numpy as np
        from scipy.stats import norm

        scale = float(sys.argv[1])
        total = sum(n * n for n in range(1_000_000))
        print(round(norm.pdf(0.5, 0, scale), 9), "scipy.stats" in sys.modules)
    """
    program = WatchedProgram(tmp_path, text, ["2"], is_profiled=True)
    (proposal,) = program.proposals(expressions)
    (verdict,) = program.verdicts([proposal])
    assert verdict.outcome == "same"
    assert verdict.saving_s >= proposal.expected_saving_s > 0
    new = program.patched([proposal])
    assert (printed_by(new, "2"), printed_by(new, "-1")) == ("0.193334058 False\n", "nan True\n")


@pytest.mark.slow
def test_an_import_can_move_into_a_function_that_keeps_its_results(tmp_path):
    text = "from scipy.constants import c\nremembering = id\n@remembering\ndef f():\n    return c"
    assert len(WatchedProgram(tmp_path, text).proposals(late_imports)) == 1
