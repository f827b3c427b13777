"""`fuse` among threads and processes, and its cache on disk."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import calls, python

import gpuprof

COUNTS_COMPILING = """
    import numpy as np
    from numba.core import event

    from gpuprof.fusion.decorator import fuse

    with event.install_recorder("numba:run_pass") as recorder:
        assert fuse(lambda x: (np.exp(x) + 1).max())(np.zeros(5)) == 2
    print("compiled" if recorder.buffer else "loaded")
"""


def run(path, **environment):
    done = python("-Werror", path, env={name: str(value) for name, value in environment.items()})
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_importing_and_decorating_import_no_array_library():
    code = "import sys; from gpuprof.fusion.decorator import fuse; fuse(abs); print(*sys.modules)"
    assert {"gpuprof.fusion.decorator"} == {
        "gpuprof.fusion.decorator",
        "numpy",
        "numba",
        "cupy",
    }.intersection(python("-c", code).stdout.split())


def test_a_program_that_imports_fuse_while_it_is_profiled_has_its_first_call_seen(script):
    path = script("""
        import numpy as np, gpuprof
        total, x = gpuprof.fuse(lambda x: (x * x).sum()), np.ones(9)
        for _ in range(5):
            total(x)
    """)
    assert calls(gpuprof.run(path)) == {"ones": 1, "fused (x * x).sum()": 5}


def test_the_cache_survives_a_race_and_damage(script, tmp_path):
    path, environment = script(COUNTS_COMPILING), os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    racers = [subprocess.Popen([sys.executable, path], env=environment) for _ in range(2)]
    assert [racer.wait() for racer in racers] == [0, 0]
    assert run(path, XDG_CACHE_HOME=tmp_path) == "loaded"
    (file,) = (tmp_path / "gpuprof" / "fuse").iterdir()
    damaged = bytearray(file.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    file.write_bytes(damaged)
    assert run(path, XDG_CACHE_HOME=tmp_path) == "compiled"
    assert file.read_bytes() != damaged


def test_a_cache_folder_that_cannot_be_made_is_no_error(script, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(script("", "a file")))
    exec(script(COUNTS_COMPILING).read_text(), {})


THREADS_AND_FORKS = """
    import _thread, os, warnings
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np

    from gpuprof.fusion.decorator import fuse

    started, start = [], _thread.start_new_thread
    _thread.start_new_thread = lambda *args: started.append(start(*args))
    f, x = fuse(lambda x: (x * x).sum()), np.random.default_rng(0).normal(size=4_000_000)
    f(x[:100_000])
    assert not started
    total = f(x)
    print(len(started), total.hex())
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(f, [x] * 16)) == {total}
    warnings.simplefilter("ignore", DeprecationWarning)  # those threads may not have gone yet
    if not (child := os.fork()):
        os._exit(int(f(x) != total or fuse(lambda x: (-x).min())(x[:9]) != -x[:9].max()))
    assert os.waitpid(child, 0)[1] == 0
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_threads_follow_numbas_setting_and_never_change_the_result(script):
    one, three = (run(script(THREADS_AND_FORKS), NUMBA_NUM_THREADS=n).split() for n in (1, 3))
    assert (one[0], three[0]) == ("0", "2") and one[1] == three[1]


@pytest.mark.slow
def test_the_benchmark_runs():
    done = python(Path(__file__).resolve().parents[2] / "bench/fuse.py", "--small", "--rounds=1")
    assert done.returncode == 0 and "row sums of squares" in done.stdout
