"""The search as a whole, with a rule of the tests' own, so that every outcome can be staged.

The programs spin for a fixed CPU time, so the gains are the same on any machine.
"""

import ast
import platform
import subprocess
import textwrap

import pytest
from support import cli_in_process
from support.optimizing import WatchedProgram

import gpuprof
from gpuprof.model.optimization import Improvement, OptimizationRecord
from gpuprof.optimizer import rules
from gpuprof.optimizer.accounts import Account
from gpuprof.optimizer.rewrites import Rewrite
from gpuprof.results.optimization import Optimization
from gpuprof.results.patches import Patch

MODEL = """
    from time import process_time


    def slowly(value, seconds):
        end = process_time() + seconds
        while process_time() < end: pass
        return value


    def step(x):
        return slowly(3.9 * x * (1 - x), 0.004)
"""
MAIN = """
    import model

    x = 0.3
    for _ in range(90):
        x = model.step(x)
    print(x)
"""
STEP = "return slowly(3.9 * x * (1 - x), 0.004)"
EXACT, ROUNDED = "return 3.9 * x * (1 - x)", "return 3.9 * (x - x * x)"
# A trial runs a rewrite's definitions before it starts its clock, so it does not see this.
SPINS_AT_ONCE = "spun = process_time() + 0.6\nwhile process_time() < spun: pass"


@pytest.fixture
def stage(tmp_path, monkeypatch):
    """Write a program, and have each old statement proposed for replacement by some new ones."""
    monkeypatch.chdir(tmp_path)

    def write(replacements, main=MAIN, **options):
        def rewrites(evidence):
            for statement in evidence.hot_statements():
                source = evidence.source(statement)
                for code in replacements.get(ast.unparse(statement), ()):
                    place = {"source": source, "statements": [statement]}
                    yield Rewrite(
                        rule="no spin", reason="It does not wait.", code=code, **place, **options
                    )

        monkeypatch.setattr(rules, "rewrites", rewrites)
        (tmp_path / "model.py").write_text(textwrap.dedent(MODEL).lstrip())
        (tmp_path / "main.py").write_text(textwrap.dedent(main).lstrip())
        return tmp_path

    return write


def test_the_command_writes_a_patch_and_changes_no_file(stage):
    folder = stage({STEP: [EXACT, "return 0.5"]})
    before = (folder / "model.py").read_text()
    done = cli_in_process("optimize", "-o", "fast.patch", "main.py")
    report = " ".join(done.stdout.split())
    assert done.returncode == 0
    assert "will run many times" in done.stderr.splitlines()[0]
    assert "model.py:11 no spin" in report
    assert "of 90 calls" in report
    assert "largest difference 0." in report
    assert "What it prints and writes is identical." in report
    assert (folder / "model.py").read_text() == before
    subprocess.run(["git", "apply", "fast.patch"], check=True)
    assert (folder / "model.py").read_text() == before.replace(
        STEP, f"# It does not wait.\n    {EXACT}"
    )


@pytest.mark.slow
def test_apply_changes_a_module_and_its_unseeded_runs_are_compared(stage):
    main = MAIN.replace("import model", "import model, numpy, random")
    draws = "numpy.random.default_rng().random() * numpy.random.rand() * random.random()"
    folder = stage({STEP: [EXACT]}, main.replace("0.3", draws))
    done = cli_in_process("optimize", "--apply", "-m", "main")
    assert "is identical" in done.stdout
    assert f"+    {EXACT}" in done.stdout
    assert EXACT in (folder / "model.py").read_text()


def test_rounding_that_the_program_amplifies_is_patched_only_on_request(stage):
    stage({STEP: [ROUNDED]})
    found = gpuprof.optimize("main.py")
    assert (found.patch, found.speed_up) == ("", 1.0)
    assert [(each.why, each.line) for each in found.left_alone] == [("amplified", 11)]
    assert "patched only with --inexact" in found.summary()


@pytest.mark.slow
def test_inexact_says_how_the_answer_changes(stage):
    stage({STEP: [ROUNDED]})
    found = gpuprof.optimize("main.py", inexact=True)
    assert ROUNDED in found.patch
    assert "Its answer changes: it prints" in found.summary()


@pytest.mark.slow
def test_a_chaotic_program_gets_the_rewrite_with_the_same_bits(stage):
    stage({STEP: [ROUNDED, "return slowly(3.9 * x * (1 - x), 0.0005)"]})
    found = gpuprof.optimize("main.py")
    assert "0.0005" in found.patch
    assert [each.difference for each in found.changes] == [0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("codes", "options", "why", "words"),
    [
        ([], {}, "no rule", "no rule matched: while process_time()"),
        (["return slowly(3.9 * x * (1 - x), 0.006)"], {}, "no faster", "tried, and no faster"),
        (["return x"], {}, "other result", "in call 1, the result differs"),
        (["return 3.9001 * x * (1 - x)"], {"changes_precision": True}, "precision", "--inexact"),
    ],
)
def test_the_report_says_why_there_is_no_patch(stage, codes, options, why, words):
    stage({STEP: codes}, **options)
    found = gpuprof.optimize("main.py")
    assert not found.changes
    assert [each.why for each in found.left_alone] == [why]
    assert words in " ".join(found.summary().split())


def test_hot_code_with_no_rule_is_listed_although_other_code_has_one(tmp_path):
    evidence = WatchedProgram(tmp_path, "x = 1\ny = x + 1\nz = x + 2\n").evidence
    evidence.whole_s, evidence.time_s = 3, len
    (source,) = evidence.sources
    account = Account()
    account.begin_round(evidence)
    place = {"source": source, "statements": source.tree.body[1:2]}
    account.note_unmatched([Rewrite(rule="sum", reason="It is known.", code="y = 2", **place)])
    assert sorted(each.line for each in account.left_alone([])) == [1, 3]


def test_the_time_of_a_recursion_goes_to_the_call_that_starts_it(tmp_path):
    main = "def fib(n):\n    return n if n < 2 else fib(n - 1) + fib(n - 2)\nprint(fib(12))\n"
    evidence = WatchedProgram(tmp_path, main).evidence
    (source,) = evidence.sources
    evidence.whole_s, evidence._line_s[source][2] = 9.0, 4.0
    assert evidence.time_s(source.tree.body[1:]) == 4.0


def test_a_loop_or_a_call_is_listed_for_parts_that_are_each_too_small(tmp_path):
    steps = "".join(f"    x = x * {number} % 7\n" for number in range(1, 31))
    main = f"def many(x):\n{steps}x = 1\nmany(x)\nfor _ in range(2):\n{steps}"
    evidence = WatchedProgram(tmp_path, main).evidence
    seconds = {ast.Assign: 1, ast.Expr: 30, ast.For: 30}
    evidence.whole_s = 61
    evidence.time_s = lambda statements: sum(seconds.get(type(x), 0) for x in statements)
    account = Account()
    account.begin_round(evidence)
    account.note_unmatched([])
    assert {each.source for each in account.left_alone([])} == {"many(x)", "for _ in range(2):"}


@pytest.mark.slow
def test_a_later_round_builds_on_an_earlier_one(stage):
    half = "return slowly(3.9 * x * (1 - x), 0.002)"
    stage({STEP: [half], half: [EXACT]})
    found = gpuprof.optimize("main.py")
    assert [each.line for each in found.changes] == [11, 11]
    assert f"+    {EXACT}" in found.patch
    assert found.patch.count("It does not wait.") == 1


@pytest.mark.slow
def test_code_that_the_patch_adds_is_not_listed_as_left_alone(stage):
    spin = "def spin(x):\n    t = process_time() + 0.001\n    while t > process_time(): pass\n    "
    stage({STEP: ["return spin(x)"]}, definitions=(spin + EXACT,))
    found = gpuprof.optimize("main.py")
    assert (len(found.changes), found.left_alone) == (1, [])


@pytest.mark.slow
def test_a_cheap_lines_rewrite_does_not_hide_the_loop_around_it(stage):
    cheap = "sum(range(40000))"
    loop = f"for _ in range(90):\n    x = model.step(x)\n    {cheap}"
    main = f"import model\nx = 0.3\n{loop}\nprint(x)\n"
    stage({cheap: [cheap], loop: [loop.replace("40000", "160000")]}, main)
    found = gpuprof.optimize("main.py")
    assert [(each.line, each.end_line) for each in found.left_alone] == [(3, 5), (5, 5)]


@pytest.mark.slow
def test_start_up_is_weighed_by_the_scale(stage):
    compiled = "import numba\n@numba.njit(cache=True)\ndef logistic(x):\n    " + EXACT
    main = MAIN.replace("90", "15").replace("import model", "import model, numpy")
    stage({STEP: ["return logistic(x)"]}, main, definitions=(compiled,))
    short = gpuprof.optimize("main.py")
    assert [each.why for each in short.left_alone] == ["longer run"]
    long = gpuprof.optimize("main.py", scale=1000)
    assert "logistic(x)" in long.patch
    assert "slower at this size" in long.summary()


@pytest.mark.slow
def test_compiled_code_that_is_slower_as_a_whole_is_not_promised_to_a_longer_run(stage):
    compiled = "import numba\n@numba.njit(cache=True)\ndef logistic(x):\n    " + EXACT
    main = MAIN.replace("import model", "import model, numpy")
    stage({STEP: ["return logistic(x)"]}, main, definitions=(compiled, SPINS_AT_ONCE))
    assert [each.why for each in gpuprof.optimize("main.py", scale=1000).left_alone] == [
        "no faster"
    ]


@pytest.mark.slow
@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_page_faults_that_a_rewrite_causes_do_not_hide_its_gain(stage):
    # Only the first call faults, and a trial keeps the best of several.
    churn = "@functools.cache\ndef churn():\n    for _ in range(15): bytearray(40_000_000)"
    stage({STEP: [f"churn()\n{EXACT}"]}, imports=("import functools",), definitions=(churn,))
    rules_used = [each.rule for each in gpuprof.optimize("main.py").changes]
    assert rules_used == ["kept memory", "no spin"]


def test_a_change_that_pays_only_elsewhere_is_not_called_faster():
    place = {"file": "a.py", "line": 3, "end_line": 3}
    proof = {"calls": 1, "checked_calls": 1, "kinds": 1, "inputs": "", "difference": 0.0}
    change = Improvement(rule="late import", reason="", speed_up=0.25, **place, **proof)
    record = OptimizationRecord(name="a.py", scale=1, budget_s=9, improvements=[change])
    record.before_s, record.before_runs_s, record.after_s, record.after_runs_s = 2, [2], 1, [1]
    assert "4.0x slower there" in Optimization(record, Patch({})).summary()


def test_a_program_that_outlasts_the_budget_is_stopped(stage):
    stage({}, "import time\ntime.sleep(600)")
    done = cli_in_process("optimize", "--budget", "0.3", "main.py")
    assert done.returncode == 0
    assert "the budget of 0.3 s ended before one run did" in done.stdout


def test_a_failing_program_gives_its_exit_code_and_last_words(stage):
    stage({}, "raise KeyError('rate')")
    done = cli_in_process("optimize", "main.py")
    assert done.returncode == 1
    assert "main.py ended with exit code 1 (KeyError: 'rate')" in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-o", "main.py", "main.py"], "must be .patch or .diff"),
        (["-o", "no/x.patch", "main.py"], "its folder does not exist"),
        (["--scale", "0", "main.py"], "1 or more"),
        (["--budget", "-1", "main.py"], "above 0"),
        (["absent.py"], "no such file"),
        ([], "optimize needs"),
    ],
)
def test_bad_arguments_are_refused_before_any_run(stage, words, message):
    stage({})
    done = cli_in_process("optimize", *words)
    assert done.returncode == 2
    assert message in done.stderr
    assert "will run" not in done.stderr


@pytest.mark.slow
def test_an_interrupted_search_keeps_what_it_had_proven(stage):
    def stop_in_round_two(message):
        if message.startswith("round 2"):
            raise KeyboardInterrupt

    stage({STEP: [EXACT]})
    with pytest.raises(KeyboardInterrupt) as caught:
        gpuprof.optimize("main.py", progress=stop_in_round_two)
    assert f"+    {EXACT}" in caught.value.result.patch
    assert "Interrupted" in caught.value.result.summary()


@pytest.mark.slow
def test_a_rejected_version_does_not_leave_its_results_in_the_programs_files(stage):
    folder = stage({STEP: [ROUNDED]}, MAIN.replace("print(x)", "print(x, file=open('x.txt', 'w'))"))
    assert not gpuprof.optimize("main.py").changes
    x = 0.3
    for _ in range(90):
        x = 3.9 * x * (1 - x)
    assert float((folder / "x.txt").read_text()) == x
