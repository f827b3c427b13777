"""`quick_numba.njit` does what Numba's does, and from the second run on does not import Numba."""

import itertools
import signal
import subprocess
import sys
import textwrap
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from support import python

import gpuprof
from gpuprof.optimizer import numba_import
from gpuprof.optimizer.runs import Finished
from gpuprof.optimizer.sources import Source
from gpuprof.optimizer.timing import Timer, Version
from gpuprof.quick_numba import functions

HEAD = """\
import sys
import numpy as np
if sys.argv[1:] == ["usual"]:
    import numba
else:
    from gpuprof import quick_numba as numba
"""
DOUBLED = """
@numba.njit(cache=True)
def doubled(x):
    return x + x
"""
VARIED = """
@numba.njit(cache=True)
def root(x):
    if x < 0:
        raise OverflowError("below zero")
    return x**0.5

@numba.njit(cache=True, boundscheck=True)
def roots(values, count, generator, pair):
    made, listed = np.empty(count), [pair[0]]
    for i in range(count):
        made[i] = root(values[i]) + generator.random()
        listed.append(made[i])
    return made, listed, values[1:], pair[1]

generator = np.random.default_rng(5)
for values, count in ([4.0, 9.0], 2), ([4.0], 2), ([-1.0], 1), ([4, 9, 16], 3):
    values = np.array(values)
    try:
        result = roots(values, count, generator, (0.5, "text"))
        print(result, np.shares_memory(result[2], values))
    except Exception as error:
        print(repr(error))
print(generator.random())
"""


@pytest.fixture
def script(tmp_path):
    """Write a program, and return a function that gives its output and whether Numba loaded."""

    def written(text):
        path = tmp_path / "main.py"
        path.write_text(HEAD + textwrap.dedent(text) + '\nprint("numba" in sys.modules)\n')

        def run(*args):
            done = python(path, *args)
            assert (done.returncode, done.stderr) == (0, "")
            *lines, has_numba = done.stdout.splitlines()
            return lines, has_numba == "True"

        return run

    return written


def test_a_later_run_gives_the_same_without_importing_numba(script):
    run = script(VARIED)
    usual, _ = run("usual")
    assert usual[1:3] == ["IndexError('index is out of bounds')", "OverflowError('below zero')"]
    assert run() == (usual, True)
    assert run() == (usual, False)


def test_values_of_one_kind_have_one_type_in_numba():
    numba = pytest.importorskip("numba")
    table = np.ones((4, 4))
    frozen = table.copy()
    frozen.flags.writeable = False
    arrays = [table, frozen, table.T, table[::2], table[0], table[:, 0], table[:1], np.array(1.0)]
    arrays += [table.astype(code) for code in "?bBiIlLqQfFD"] + [np.broadcast_to(1.0, (4, 4))]
    numbers = [True, 1, 2**40, -(2**63) + 1, 1.0, 1j, *(each.flat[0] for each in arrays)]
    values = [*arrays, *numbers, "a", None, (), (1, 2), (1, 2.0), (1, (2,)), (1, 2, 3), (table,)]
    assert all(map(functions._is_plain, values))
    for first, second in itertools.combinations(values, 2):
        if functions._kind(first) == functions._kind(second):
            assert numba.typeof(first) == numba.typeof(second)
    others = [2**63, [1], {1}, table.view(np.matrix), table.astype(">f8"), table.astype(object)]
    others += [(1, each) for each in others]
    assert not any(map(functions._is_plain, others))
    assert not set(map(functions._kind, others)) & set(map(functions._kind, values))


def test_stale_or_damaged_code_is_compiled_again(script, tmp_path):
    assert script(DOUBLED + "print(doubled(4))")() == (["8"], True)
    run = script(DOUBLED.replace("x + x", "x * x") + "print(doubled(4))")
    assert run() == (["16"], True)
    (saved,) = tmp_path.glob("__pycache__/*.machine")
    saved.write_bytes(saved.read_bytes()[:-100])
    assert run() == (["16"], True)
    assert run() == (["16"], False)


@pytest.mark.slow
def test_other_calls_go_to_numba_also_after_saved_code_has_run(script):
    run = script(
        DOUBLED
        + """
@numba.njit(cache=True)
def total(values, start=1):
    for each in values:
        start += each
    return start

@numba.njit(cache=True)
def distinct(word):
    return len({word, word + word})  # Hashing text needs a symbol that only Numba defines.

kept = doubled(np.arange(3))
print(total([1, 2]), total((1, 2)), total(kept, start=4), distinct("a"), doubled(2**63) == 0)
print(doubled(kept), doubled.py_func(3), numba.prange.__name__)
"""
    )
    expected = ["4 4 10 2 True", "[0 4 8] 6 prange"], True
    assert [run("usual"), run(), run()] == [expected] * 3


@pytest.mark.slow
def test_it_serves_threads_and_forked_workers(script):
    run = script(
        DOUBLED
        + """
import multiprocessing, multiprocessing.pool
def work(x):
    return doubled(x)
sys.setswitchinterval(1e-6)  # The threads make their first calls at the same time.
with multiprocessing.pool.ThreadPool(4) as pool:
    print(sum(pool.map(doubled, [np.ones(2), np.ones(2, int)] * 200)))
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(work, [1, 2.5, 1j]))
"""
    )
    expected = ["[800. 800.]", "[2, 5.0, 2j]"]
    assert [run(), run()] == [(expected, True), (expected, False)]


@pytest.mark.slow
def test_workers_that_lack_the_main_script_get_the_function(script):
    pytest.importorskip("joblib")
    run = script(
        DOUBLED
        + """
from joblib import Parallel, delayed
print(Parallel(2)(delayed(lambda x: doubled(x))(x) for x in [4]))
"""
    )
    assert run()[0] == ["[8]"]


@pytest.mark.slow
def test_recursion_and_starred_parameters_work(script):
    run = script("""
        @numba.njit(cache=True)
        def fibonacci(n):
            return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

        @numba.njit(cache=True)
        def counted(first, *rest):
            return first + len(rest)

        print(fibonacci(10), counted(1), counted(1, 2))
    """)
    assert [run()[0], run()[0]] == [["55 1 2"]] * 2


EDIT = """
text = open(__file__).read()
open(__file__, "w").write(text.replace("x + " + "10", "x + 20"))
"""
ADDED = """
@numba.njit(cache=True)
def inner(x):
    return x + 10

@numba.njit(cache=True)
def outer(x):
    return inner(x)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [ADDED + EDIT + "print(outer(1))", EDIT + ADDED + "print(inner(1))"],
    ids=["late", "early"],
)
def test_an_edit_during_a_run_holds_in_the_next(script, text):
    run = script(text)
    assert [run()[0], run()[0]] == [["11"], ["21"]]


@pytest.mark.slow
def test_the_file_may_be_gone_by_the_first_call(script):
    run = script(DOUBLED + "import os\nos.remove(__file__)\nprint(doubled(1), doubled(x=2))")
    assert run()[0] == ["2 4"]


@pytest.mark.slow
def test_code_without_asserts_is_kept_apart(script, monkeypatch):
    run = script(
        ADDED.replace("return x + 10", "assert x")
        + "try:\n    outer(0)\nexcept AssertionError:\n    print('checked')"
    )
    assert run()[0] == ["checked"]
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    assert run()[0] == []


@pytest.mark.slow
def test_a_full_disk_does_not_stop_the_program(script, tmp_path):
    limit = "import resource\nsys.dont_write_bytecode = True\n"
    limit += "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
    assert script(DOUBLED + limit + "print(doubled(4))")()[0] == ["8"]
    assert not list(tmp_path.glob("__pycache__/*"))


@pytest.mark.slow
def test_the_code_goes_where_numbas_cache_is_sent(script, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "elsewhere"))
    run = script(DOUBLED + "print(doubled(4))")
    assert [run(), run()] == [(["8"], True), (["8"], False)]
    assert not (tmp_path / "__pycache__").exists()


def test_a_missing_numba_shows_at_the_import():
    done = python("-c", "import sys; sys.modules['numba'] = None; import gpuprof.quick_numba")
    assert done.stderr.endswith("No module named 'numba'\n")


@pytest.mark.slow
def test_numbas_settings_hold(script, monkeypatch):
    run = script(DOUBLED + "print(doubled(2**62))")
    assert run()[0] == [str(-(2**63))]
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    assert run()[0] == [str(2**63)]


@pytest.mark.slow
def test_a_folder_that_cannot_be_written_leaves_the_caching_to_numba(script, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "elsewhere"))
    (tmp_path / "__pycache__").touch()
    assert script(DOUBLED + "print(doubled(4))")() == (["8"], True)
    assert list(tmp_path.glob("elsewhere/**/*.nbc"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "__pycache__"))  # Numba has nowhere either.
    assert script(DOUBLED + "print(doubled(4))")() == (["8"], True)


@pytest.mark.slow
def test_ctrl_c_during_compiled_code_ends_the_program(script, tmp_path):
    script("""
        @numba.njit(cache=True)
        def slow(steps):
            x = 0.3
            for _ in range(steps):
                x = 3.9 * x * (1 - x)
            return np.full(2, x)

        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        if sys.argv[1:]:
            signal.setitimer(signal.ITIMER_REAL, 1.0)
        slow(10**9 if sys.argv[1:] else 1)
    """)()
    command = [sys.executable, tmp_path / "main.py", "long"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.split()[-1]) == (-signal.SIGINT, "KeyboardInterrupt")


@pytest.mark.slow
def test_a_profile_has_a_row_for_the_function(script, tmp_path):
    script(DOUBLED + "for _ in range(5):\n    doubled(np.ones(3))\n")
    for _ in "compiling", "loading":
        python("-m", "gpuprof", "run", "-o", tmp_path / "run.json", tmp_path / "main.py")
        record = gpuprof.load(tmp_path / "run.json")
        assert {each.op: each.calls for each in record.applies} == {"doubled": 5, "ones": 5}
        assert record.totals.compile_s > 0


def test_compiling_an_earlier_patch_again_does_not_count_against_a_new_change():
    runs = (Finished(s, s, 0.0, s, None, None, "", None) for s in (1.0, 9.0, 0.5))
    timer = Timer(SimpleNamespace(run=lambda *_: next(runs)), 1.0, next(runs))
    timer.imports_numba, version = True, Version({"main.py": b""}, [])
    timer.run(version, 0.0)
    timer.run(version, 0.0)
    assert [each.whole_s for each in version.times] == [0.5]


def test_a_first_run_that_found_its_code_compiled_is_timed_again():
    runs = (Finished(s, s, 0.0, s, None, None, "", None) for s in (3.0, 9.0, 0.5, 8.0))
    runner = SimpleNamespace(run=lambda *_: next(runs), forget_compiled_code=Mock())
    timer, change = Timer(runner, 1.0, next(runs)), Mock(rewrite=Mock(is_compiled=True))
    versions = [Version({"a.py": b"@njit", "main.py": text}, [change]) for text in (b"1", b"2")]
    for step in timer.run, timer.time_first_run:
        for version in versions:
            step(version, 0.0)
    assert [each.first_run_s for each in versions] == [9.0, 8.0]
    runner.forget_compiled_code.assert_called_once()


def searched_file(text):
    """Return a file with the import that a rule gets for Numba, and the name that it binds."""
    source = Source("main.py", text)
    name, imports = source.module("numba", source.tree.body[-1])
    added = "".join(line for each in imports for line in source.indented(each))
    return {"main.py": added.encode() + text}, name


@pytest.mark.parametrize("text", [b"x = 1\n", b"if 1:\r\n\tnumba = 1\r\n"])
def test_a_patch_imports_numba_itself_where_gpuprof_is_missing(text, monkeypatch):
    files, name = searched_file(text)

    def imported(version):
        exec(version["main.py"], variables := {})
        return variables[name].__name__

    patched = numba_import.with_fallback(files)
    assert patched["main.py"].endswith(text)
    assert patched["main.py"].count(b"\r\n") in (0, patched["main.py"].count(b"\n"))
    assert imported(patched) == "gpuprof.quick_numba"
    assert b"gpuprof" not in numba_import.without_gpuprof(files)["main.py"]
    monkeypatch.setitem(sys.modules, "gpuprof", None)
    assert imported(patched) == imported(numba_import.without_gpuprof(files)) == "numba"


def test_an_import_of_the_users_or_of_an_earlier_patch_is_used_again():
    earlier = numba_import.with_fallback(searched_file(b"x = 1\n")[0])["main.py"]
    for text, name in (earlier, "numba"), (b"import numba as nb\nx = 1\n", "nb"):
        assert searched_file(text) == ({"main.py": text}, name)
        assert numba_import.with_fallback({"main.py": text}) == {"main.py": text}
