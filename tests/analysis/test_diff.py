"""Two runs joined by call site: the join, the noise rule, the report and the gate."""

import json

import pytest
from support import cli, cli_in_process
from support.records import apply, comparison, profile, record, transfer

import gpuprof
from gpuprof import Operand, Profile
from gpuprof.model import Outside


def site(source, line, op="add", time_s=0.1, **fields):
    return apply(op, time_s, line=line, source=source, **fields)


def steady(time_s, median_s=None, min_s=None, line=1, **fields):
    """A hundred calls; the median and the minimum are given as a hundred times one call's."""
    median_s = median_s or time_s
    spread = {"median_s": median_s / 100, "min_s": (min_s or median_s) / 100}
    return site("a + b", line, time_s=time_s, calls=100, **spread, **fields)


def lines(before, after):
    changes = gpuprof.diff(profile(*before), profile(*after)).changes
    return {(row.before and row.before.line, row.after and row.after.line) for row in changes}


# ---- the join ----


def test_lines_move_and_functions_swap_places():
    before = [site("a + b", 2, function="f"), site("a + b", 6, function="g")]
    after = [site("a+b", 12, function="g"), site("a + b", 16, function="f")]
    assert lines(before, after) == {(2, 16), (6, 12)}


def test_a_new_copy_of_a_repeated_expression_is_told_by_its_neighbours():
    before = [site("a + b", 1), site("c + d", 4), site("a + b", 5), site("e + f", 6)]
    after = [site("a + b", 12), site("a + b", 13), site("c + d", 15), site("a + b", 16)]
    after.append(site("e + f", 17))
    expected = {(1, 12), (None, 13), (4, 15), (5, 16), (6, 17)}
    assert lines(before, after) == expected
    assert lines(after, before) == {pair[::-1] for pair in expected}


def test_an_edit_is_followed_and_other_code_is_not():
    before = [site("h @ w_out", 5, "matmul"), site("np.exp(x)", 6, "exp"), site("p + q", 7)]
    after = [site("h @ weights", 8, "matmul"), site("cp.exp(x)", 9, "exp"), site("r + s", 40)]
    assert lines(before, after) == {(5, 8), (6, 9), (7, None), (None, 40)}


def test_files_are_checked_out_elsewhere_or_renamed():
    def checkout(root, main, shift):
        files = {"a/util.py": "a + b", "b/util.py": "a + b", main: "c + d"}
        return [
            site(source, line + shift, file=root + file, function="<module>")
            for line, (file, source) in enumerate(files.items(), 1)
        ]

    before, after = checkout("/old/", "v1.py", 0), checkout("C:\\new\\", "v2.py", 10)
    assert lines(before, after) == {(1, 11), (2, 12), (3, 13)}


def test_a_function_moves_to_another_file():
    stays = site("c + d", 1)
    before, after = site("a + b", 5, function="f"), site("a + b", 9, function="f", file="/b.py")
    assert lines([stays, before], [stays, after]) == {(1, 1), (5, 9)}


def test_thousands_of_copies_of_one_expression():
    before = [site("x + 1", line) for line in range(1, 5001)]
    assert lines(before, before[:-1]) == {(n, n) for n in range(1, 5000)} | {(5000, None)}


# ---- noise ----


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (steady(1.0), steady(1.3), "slower"),
        (steady(1.3), steady(1.0), "faster"),
        (steady(1.0), steady(1.2), "same"),
        (steady(1.0), steady(3.0, median_s=1.0), "same"),  # one stall
        (steady(1.0), steady(2.0, min_s=1.1), "same"),  # a busy machine
        (steady(1e-4), steady(1e-3), "same"),
        (steady(1.0, shapes_vary=True), steady(2.0, 1.0, shapes_vary=True), "slower"),
        (site("x", 1, time_s=1.0), site("x", 1, time_s=1.6), "same"),
        (site("x", 1, time_s=1.0), site("x", 1, time_s=1.8), "slower"),
        (site("x", 1, time_s=1.0), site("x", 1, time_s=1.5, calls=2), "slower"),
        (site("x", 1, bytes=2 * 10**8), site("x", 1, time_s=0.6, bytes=2 * 10**8), "same"),
    ],
)
def test_the_rule(before, after, verdict):
    found = gpuprof.diff(profile(before), profile(after))
    assert (found.verdict, [row.status for row in found.changes]) == (verdict, [verdict])


def test_a_quiet_machine_may_ask_for_less_noise():
    runs = profile(steady(1.0)), profile(steady(1.1))
    assert gpuprof.diff(*runs, noise_percent=5).verdict == "slower"


@pytest.mark.parametrize(("time_s", "listed"), [(0.15, 0), (0.2, 1)])
def test_a_lone_site_in_an_unchanged_run_must_move_further(time_s, listed):
    rest = site("c + d", 9, time_s=3.0)
    found = gpuprof.diff(profile(steady(0.1), rest), profile(steady(time_s), rest))
    assert (found.verdict, len(found.slower)) == ("same", listed)


def test_many_small_changes_add_up():
    runs = (profile(*(steady(each, line=n) for n in range(1, 300))) for each in (0.001, 0.002))
    found = gpuprof.diff(*runs)
    assert (found.verdict, found.slower) == ("slower", [])
    assert "add up to +299 ms" in found.summary(width=200)
    assert "spread over many sites" in found.explain_limit(10)


def test_a_rewrite_that_costs_the_same_is_no_change():
    found = gpuprof.diff(profile(site("a", 1, "dot", 1.0)), profile(site("b", 1, "einsum", 1.1)))
    assert (found.verdict, len(found.new), len(found.gone)) == ("same", 1, 1)


def test_compile_profiler_and_imports_are_left_out():
    after = profile(steady(1.0), compile_s=5, profiler_s=5, outside_s=5.5, imports_s=5)
    found = gpuprof.diff(profile(steady(1.0), outside_s=0.5), after)
    assert (found.verdict, found.after.counted_s, found.after.imports_s) == ("same", 1.5, 5)


def test_time_outside_ops_counts_by_line_if_both_runs_have_lines():
    def run(line, time_s):
        saved = record(steady(1.0), outside_s=time_s + 2, imports_s=2)
        place = {"file": "/home/model.py", "source": "parse(text)"}
        saved.outside = [
            Outside(**place, line=line, time_s=time_s),
            Outside(**place, line=99, time_s=2, kind="import"),
        ]
        return Profile(saved)

    found = gpuprof.diff(run(4, 0.1), run(7, 0.9))
    (row,) = found.slower
    assert (found.verdict, row.op, row.before.line, row.after.line) == ("slower", None, 4, 7)
    older = gpuprof.diff(profile(steady(1.0), outside_s=0.9), run(7, 0.9))
    assert {row.status for row in older.changes} == {"same"}


# ---- devices and environments ----


@pytest.mark.parametrize("emulated", [False, True])
def test_a_numpy_run_against_a_cupy_run(emulated):
    upload = transfer("GpuFromHost", 0.05, 8000, "asarray")
    after = profile(steady(0.1, device="gpu"), upload, emulated=emulated)
    found = gpuprof.diff(profile(steady(1.0)), after)
    text = found.summary()
    assert [row.op for row in found.new] == ["GpuFromHost"] and not found.gone
    if emulated:
        assert (found.verdict, found.faster) == (None, [])
        assert "cpu -> emulated" in text and text.startswith("No verdict") and "factor" not in text
        with pytest.raises(gpuprof.GpuprofError, match="emulated"):
            found.is_slower_than(10)
    else:
        assert text.startswith("6.7x faster: 1.00 s -> 150 ms.") and "cpu -> gpu" in text


def test_environments_that_differ_are_pointed_out():
    before, after = profile(steady(1.0)), profile(steady(1.0))
    before.environment.python, after.environment.python = "3.12.1", "3.12.9"
    after.environment.blas = "OpenBLAS 0.3"  # which an older file does not record
    assert gpuprof.diff(before, after).warnings == []
    after.environment.blas_threads = 8
    assert "BLAS threads 2 -> 8" in gpuprof.diff(before, after).summary()


def test_a_comparison_stands_for_its_cpu_run():
    both = comparison(record(steady(1.0)), record(steady(0.1, device="gpu")))
    found = gpuprof.diff(both, profile(steady(1.0)))
    assert found.verdict == "same" and "its CPU run is used" in found.summary()


# ---- the report and the command ----


@pytest.mark.parametrize("width", [60, 80, 100])
def test_the_report_fits(width):
    shapes = [{"inputs": (Operand("float32", (n, 512)),) * 2} for n in (960, 1920)]
    before = profile(site("x + " * 40, 1, **shapes[0]), site("\x1b[2J", 2, "exp"))
    text = gpuprof.diff(before, profile(site("x + " * 41, 3, time_s=1, **shapes[1])))
    text = text.summary(width=width)
    assert max(map(len, text.splitlines())) <= width and "\x1b" not in text
    assert "f32[1920,512]" in text and "was model.py:1" in text and "\nFaster" not in text


def test_empty_runs():
    found = gpuprof.diff(profile(), profile())
    assert (found.verdict, found.change_percent, found.is_slower_than(0)) == ("same", None, False)
    assert gpuprof.diff(profile(), profile(steady(1.0))).summary().startswith("Slower: 0 s ->")


@pytest.fixture
def saved(tmp_path):
    for name, time_s in ("a", 1.0), ("noisy", 1.15), ("b", 1.4):
        profile(steady(time_s)).save(tmp_path / f"{name}.json")
    return tmp_path


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ("a.json b.json --fail-if-slower 10", 1, "the largest part is add at model.py:1, +400 ms"),
        ("a.json b.json --fail-if-slower 50%", 0, "is within 50%"),
        ("b.json a.json --fail-if-slower 0", 0, "passed"),
        ("a.json noisy.json --fail-if-slower 10", 0, "over the limit of 10%, but within noise"),
        ("a.json noisy.json --fail-if-slower 10 --noise 5", 1, "failed"),
        ("a.json missing.json", 2, "cannot read missing.json"),
        ("a.json b.json --fail-if-slower nan", 2, "not a percentage"),
        ("a.json b.json -o d.html", 2, ".json or .txt"),
        ("a.json b.json -o ./b.json", 2, "one of the runs"),
    ],
)
def test_exit_codes(saved, words, code, said):
    done = cli_in_process("diff", *words.split(), cwd=saved)
    assert (done.returncode, done.stderr.count("\n"), bool(done.stdout)) == (code, 1, code != 2)
    assert said in done.stderr


def test_output_files(saved, monkeypatch):
    monkeypatch.chdir(saved)
    found = gpuprof.diff("a.json", "b.json")
    for name in "d.txt", "d.json":
        done = cli_in_process("diff", "a.json", "b.json", "-o", name)
        assert (done.returncode, done.stdout) == (0, "")
    assert (saved / "d.txt").read_text() == f"{found.summary(width=100)}\n"
    data = json.loads((saved / "d.json").read_text())
    assert data == found.to_dict()
    assert (data["verdict"], data["changes"][0]["after"]["time_s"]) == ("slower", 1.4)


XP_PROGRAM = """
    import sys, numpy
    xp = __import__(sys.argv[1])
    x = xp.asarray(numpy.ones((8, 8)))
    print(float(xp.tanh(x @ x + 1).sum()))
"""


@pytest.mark.gpu
def test_real_runs_of_an_xp_program_after_a_move(script, tmp_path):
    cli("run", "-o", "a.json", script(XP_PROGRAM, "old/p.py"), "numpy", cwd=tmp_path)
    cli("run", "-o", "b.json", script("\n\n" + XP_PROGRAM, "new/p.py"), "cupy", cwd=tmp_path)
    found = gpuprof.diff(tmp_path / "a.json", tmp_path / "b.json")
    joined = {
        row.op: (row.after.device, row.after.line - row.before.line)
        for row in found.changes
        if row.op and row.before and row.after
    }
    assert joined.items() >= dict.fromkeys(["matmul", "add", "tanh", "sum"], ("gpu", 2)).items()
    assert {"GpuFromHost", "HostFromGpu"} <= {row.op for row in found.new}
