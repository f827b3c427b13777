"""Programs that start other processes."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support import assert_adds_up, calls, cli, cli_in_process, only, python

import gpuprof
from gpuprof.analysis.tables import other_threads_s

WORK = """
    import multiprocessing, os, signal, sys, time
    import numpy as np

    def work(n):
        return float(np.sqrt(np.ones(n)).sum())
"""
POOLS = {
    "pool": "multiprocessing.get_context({!r}).Pool(2)",
    "futures": "concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context({!r}))",
}


def run(script, source, *options):
    path = script(WORK + source)
    done = cli("run", *options, "-o", path.with_suffix(".json"), path)
    return done, gpuprof.load(path.with_suffix(".json"))


def children(profile):
    return [each for each in profile.processes if each.role == "child"]


@pytest.mark.parametrize(
    ("kind", "method"), [("pool", "fork"), ("pool", "spawn"), ("futures", "forkserver")]
)
def test_each_op_counts_once_whoever_ran_it(script, kind, method, request, monkeypatch):
    folder = Path(tempfile.mkdtemp())  # pytest's own is too long for a socket's name
    request.addfinalizer(lambda: shutil.rmtree(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    source = f"""
    if __name__ == "__main__":
        import concurrent.futures
        np.eye(2)
        work(1)
        with {POOLS[kind].format(method)} as pool:
            print(list(pool.map(work, range(5))))
    """
    done, profile = run(script, source)
    assert (done.returncode, done.stdout, done.stderr) == (0, "[0.0, 1.0, 2.0, 3.0, 4.0]\n", "")
    assert calls(profile) == {"eye": 1, "ones": 6, "sqrt": 6, "sum": 6}
    main, *others = profile.processes
    assert (main.role, main.totals, sum(x.calls for x in main.parts)) == ("main", profile.totals, 4)
    assert sum(part.calls for child in others for part in child.parts) == 15
    for process in profile.processes:
        assert_adds_up(process.totals)
    assert other_threads_s(profile.record) == 0
    assert "Those are the main process's figures. The tables also hold" in str(profile)
    assert not list(folder.iterdir())


def test_joblib_whose_workers_outlive_the_script(script):
    pytest.importorskip("joblib")
    source = """
    from joblib import Parallel, delayed
    assert Parallel(2)(delayed(work)(n) for n in range(5)) == [0, 1, 2, 3, 4]
    """
    profile = gpuprof.run(script(WORK + source))
    assert (only(profile, "sqrt").calls, only(profile, "sqrt").source) == (5, "np.sqrt(np.ones(n))")
    assert children(profile)
    assert all(child.totals for child in children(profile))


def test_children_end_as_they_would_and_the_killed_are_named(script):
    source = """
    fork = multiprocessing.get_context("fork")
    def child(ending, ready):
        work(1)
        ready.set()
        exec(ending)
    def own_handler():
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(9))
        os.kill(os.getpid(), signal.SIGTERM)
    def grandchild():
        if not os.fork():
            work(1)
            os._exit(0)
        os.wait()
    kill = "os.kill(os.getpid(), signal.SIGKILL)"
    endings = "sys.exit(3)", "os._exit(4)", "own_handler()", "grandchild()", kill, "time.sleep(60)"
    for ending in endings:
        process = fork.Process(target=child, args=(ending, ready := fork.Event()))
        process.start()
        ready.wait()
        if "sleep" in ending:
            process.terminate()
        process.join()
        print(process.exitcode)
    """
    done, profile = run(script, source)
    assert (done.stdout.split(), done.stderr) == (["3", "4", "9", "0", "-9", "-15"], "")
    assert only(profile, "sqrt").calls == 6
    assert [child.totals is None for child in children(profile)].count(True) == 1
    assert "Not counted: 1 process that left no profile" in str(profile)


def test_a_pool_left_open_serves_exit_handlers_and_is_counted(script):
    source = """
    import atexit, subprocess
    pool = multiprocessing.get_context("fork").Pool(1)
    atexit.register(lambda: print(pool.apply(work, (4,))))
    subprocess.run(["true"], preexec_fn=os.getpid)
    """
    done, profile = run(script, source)
    assert (done.returncode, done.stdout, done.stderr) == (0, "4.0\n", "")
    assert (only(profile, "sqrt").calls, len(children(profile))) == (1, 1)


def test_a_spawned_child_is_the_programs_own(script):
    script("mine = True", "own/platform.py")
    source = """
        import multiprocessing, os, signal, sys

        def describe():
            import platform
            print(platform.mine, sys.path, sys.argv, signal.getsignal(signal.SIGTERM))
            print(sorted(os.environ), "numpy" in sys.modules)

        if __name__ == "__main__":
            multiprocessing.get_context("spawn").Process(target=describe).start()
    """
    path = script(source, "own/main.py")
    plain, profiled = python(path), cli("run", "-o", path.with_suffix(".json"), path)
    assert (profiled.stdout, profiled.stderr) == (plain.stdout, "")
    assert plain.stdout.startswith("True")
    assert children(gpuprof.load(path.with_suffix(".json")))[0].totals


@pytest.mark.gpu
def test_compare_gives_no_verdict_on_work_that_children_did(script):
    source = """
    work(10)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        pool.map(work, [2_000_000] * 20)
    """
    result = gpuprof.compare_script(script(WORK + source), repeat=1)
    assert (result.verdict.winner, result.verdict.doubt) == (None, "processes")
    assert (calls(result.gpu, "gpu")["sqrt"], calls(result.gpu, "cpu")["sqrt"]) == (1, 20)
    text = " ".join(str(result).split())
    assert "No verdict, because other processes did part of the work" in text
    assert "only the main one is offloaded" in text
    assert "host ops" not in text  # the children's are no part of the main process's time
    assert_adds_up(result.gpu.totals)


# ---- ranks ----

UNEVEN = """
    rank = int(os.environ.get("PMI_RANK") or os.environ["SLURM_PROCID"])
    for _ in range(1 + 49 * rank):
        work(500_000)
"""


def test_ranks_write_their_own_files_which_report_merges(script, tmp_path):
    path = script(WORK + UNEVEN)
    for rank in range(2):
        job = {"SLURM_PROCID": str(rank), "SLURM_STEP_NUM_TASKS": "3"}
        done = cli("run", path, cwd=tmp_path, env=job)
        assert (done.returncode, done.stdout) == (0, "")
        assert ("gpuprof report gpuprof.rank*.json" in done.stderr) == (rank == 0)
    files = sorted(tmp_path.glob("*.json"))
    assert [file.name for file in files] == ["gpuprof.rank0.json", "gpuprof.rank1.json"]
    profile = gpuprof.load(*files)
    assert_adds_up(profile.totals)
    sqrt = only(profile, "sqrt").id
    shares = [(x.rank, p.calls) for x in profile.processes for p in x.parts if p.id == sqrt]
    assert shares == [(0, 1), (1, 50)]
    for part in "sum over 2 ranks", "ops: rank 1", "job's 3 ranks: 2.", "\nImbalance\n":
        assert part in str(profile)
    assert "MORE THAN ONE JOB" in str(gpuprof.load(files[0], files[0]))
    assert "time of rank 1 of 3" in str(gpuprof.load(files[1]))
    refused = cli_in_process("compare", path, env=job)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)


@pytest.mark.parametrize(
    ("job", "output", "expected"),
    [
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "4"}, "a.json", "a.json"),  # a batch script
        ({"PMI_RANK": "0", "PMI_SIZE": "1"}, None, None),
        ({"PMI_RANK": "x", "PMI_SIZE": "2"}, None, None),
        ({"PMI_RANK": "1", "PMI_SIZE": "2"}, "v1.0/a.trace.json", "v1.0/a.rank1.trace.json"),
        ({"OMPI_COMM_WORLD_RANK": "3", "OMPI_COMM_WORLD_SIZE": "4"}, "a.b.txt", "a.b.rank3.txt"),
    ],
)
def test_a_ranks_file(monkeypatch, job, output, expected):
    from gpuprof.runner import ranks

    monkeypatch.setattr(os, "environ", job)
    assert ranks.own_output(output) == expected


@pytest.mark.slow
def test_a_real_mpirun(script, tmp_path):

    mpirun = shutil.which("mpirun")
    assert mpirun, "this needs MPICH's mpirun on the PATH, and mpi4py: see ci/full"
    source = (
        "    from mpi4py import MPI\n" + UNEVEN + "    print(MPI.COMM_WORLD.allreduce(rank + 1))"
    )
    launch = [mpirun, "-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"]
    profile = [sys.executable, "-m", "gpuprof", "run", "-o", "job.json", script(WORK + source)]
    local = {"UCX_TLS": "self,sm", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
    done = subprocess.run(
        [*launch, "-n", "2", *profile],
        cwd=tmp_path,
        env=os.environ | local,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stdout.count("3")) == (0, 2), done.stderr
    files = "job.rank0.json", "job.rank1.json"
    assert only(gpuprof.load(*(tmp_path / file for file in files)), "sqrt").calls == 51
    report = cli("report", *files, cwd=tmp_path).stdout
    assert "Slowest: rank" in report
    assert "Most time in ops: rank 1" in report
    assert "Missing" not in report


@pytest.mark.slow
def test_pools_that_are_ended_at_once_never_hang_or_lose_a_call(script):
    source = """
    for _ in range(40):
        with multiprocessing.get_context("fork").Pool(3) as pool:
            pool.map(work, range(3))
        multiprocessing.get_context("fork").Pool(3).terminate()
    """
    done, profile = run(script, source)
    assert (done.returncode, done.stderr, only(profile, "sqrt").calls) == (0, "", 120)
    assert all(child.totals for child in children(profile))


def test_nor_is_there_an_estimate_for_work_that_children_did(script):
    source = """
    with multiprocessing.get_context("fork").Pool(1) as pool:
        pool.map(work, [100_000] * 2)
    """
    text = str(gpuprof.estimate(run(script, source)[1]))
    assert text.startswith("ESTIMATE with no verdict, because other processes")


def test_nothing_in_a_fresh_run_is_placed_in_the_code_that_started_it(script):
    """After the program's last line, only gpuprof waits for this thread."""
    path = script("import threading, time\nthreading.Thread(target=time.sleep, args=[0.1]).start()")
    run = gpuprof.run(path)
    assert run.totals.outside_s > 0.05
    assert {each.file for each in (*run.outside.lines, *run.call_tree)} <= {str(path)}
