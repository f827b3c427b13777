"""How often `gpuprof diff` raises a false alarm, and how often it misses a 20% regression.

It profiles each program, as it is and with 20% more work, each run in a process of its own: first
on the machine as it is, then beside a load that it makes. Comparisons are drawn from that pool of
runs. Each program's column has its false alarms, and then its misses. It needs Linux.

Usage: diff_errors.py [--keep FOLDER]. Runs that are in the folder already are not made again.
"""

import argparse
import collections
import contextlib
import itertools
import multiprocessing
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from tabulate import tabulate
from workloads import lstm, row_scan, sum_of_add

import gpuprof
from gpuprof.analysis.machine_load import load_of

REGRESSION = 1.2
BLAS_THREADS = 2
POOL = 12  # runs of each version of each program, on each machine
DRAWS = 20  # comparisons for each program, in each cell of the table
LONGEST_LOAD_S = 900
MACHINES = [("quiet", "quiet"), ("loaded", "loaded"), ("quiet", "loaded"), ("loaded", "quiet")]


def train(work: float) -> None:
    for _ in range(round(5 * work)):
        lstm.run(lstm.Size(vocabulary=1000, hidden=192, batch=64, length=4, steps=1))


def masked_sine(work: float) -> None:
    angles = np.linspace(0, 100, 60_000)
    sines, is_wanted = np.zeros_like(angles), np.arange(len(angles)) < 45_000 * work
    for _ in range(200):
        np.sin(angles, where=is_wanted, out=sines)


def count_words(work: float) -> None:
    counts: collections.Counter[str] = collections.Counter()
    for number in range(round(250_000 * work)):
        counts[str(number % 5000).rjust(6)] += 1
    np.sort(np.array(list(counts.values())))


# Each does `work` times its usual work. The extra work takes each form that a diff can meet: more
# calls, or larger arrays. In the last two it leaves no trace but its time: they make the same calls
# on other data, or run more Python.
PROGRAMS: dict[str, Callable[[float], object]] = {
    "lstm": train,
    "sum_of_add": lambda work: sum_of_add.run(sum_of_add.Size(round(50_000 * work), steps=200)),
    "row_scan": lambda work: row_scan.run(row_scan.Size(500, 1000, passes=round(60 * work))),
    "masked_sine": masked_sine,
    "count_words": count_words,
}
RUNS = list(itertools.product(PROGRAMS, (1.0, REGRESSION)))

Pool = dict[tuple[str, str, float], list[gpuprof.Profile]]  # by machine, program and work


def disturb(seed: int, parent: int) -> None:
    """Compute, stream through memory and rest, in random bursts, while the parent lives."""
    chance, end = random.Random(seed), time.monotonic() + LONGEST_LOAD_S
    small, large = np.ones(2000), np.ones(8_000_000)
    while time.monotonic() < end and os.getppid() == parent:
        array = chance.choice([small, large])
        burst_end = time.monotonic() + chance.uniform(0.05, 1.0)
        while time.monotonic() < burst_end:
            np.sqrt(array, out=array)
        time.sleep(chance.uniform(0.0, 0.5))


@contextlib.contextmanager
def loaded() -> Iterator[None]:
    """Keep about one and a half processes ready to run for each core."""
    spawn = multiprocessing.get_context("spawn")
    workers = [
        spawn.Process(target=disturb, args=(seed, os.getpid()), daemon=True)
        for seed in range(2 * len(os.sched_getaffinity(0)))
    ]
    for worker in workers:
        worker.start()
    try:
        yield
    finally:
        for worker in workers:
            worker.terminate()
            worker.join()


def profile_once(name: str, work: float, path: Path) -> None:
    with gpuprof.profile(name=name) as profile:
        PROGRAMS[name](work)
    # Saving `profile` itself would also measure the machine's ceilings, which a diff does not use.
    gpuprof.Profile(profile.measurement.snapshot()).save(path)


def in_a_process(
    method: Literal["spawn", "fork"], function: Callable[..., None], *args: object
) -> None:
    process = multiprocessing.get_context(method).Process(target=function, args=args)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(f"{function.__name__}{args} failed")


def take_turn(paths: dict[tuple[str, float], Path]) -> None:
    """Run each version of each program once, in a fork, which saves importing everything again."""
    with gpuprof.profile():  # The first profile in a process checks the hooks.
        pass
    for (name, work), path in paths.items():
        in_a_process("fork", profile_once, name, work, path)


def record(folder: Path) -> Pool:
    """Start a new Python for each turn. No two runs in a comparison come from the same turn."""
    os.environ["OPENBLAS_NUM_THREADS"] = str(BLAS_THREADS)
    pool: Pool = {}
    for machine, surroundings in ("quiet", contextlib.nullcontext), ("loaded", loaded):
        turns = [
            {(name, work): folder / f"{machine}-{name}-{work}-{turn}.json" for name, work in RUNS}
            for turn in range(POOL)
        ]
        if missing := [paths for paths in turns if not all(map(Path.exists, paths.values()))]:
            with surroundings():
                for paths in missing:
                    in_a_process("spawn", take_turn, paths)
        for paths in turns:
            for (name, work), path in paths.items():
                pool.setdefault((machine, name, work), []).append(gpuprof.load(path))
    return pool


def draw_turns(chance: random.Random, runs: int) -> tuple[list[int], list[int]]:
    """Choose each side's runs. Half the time, one side's all came first, so that drift counts."""
    turns = chance.sample(range(POOL), 2 * runs)
    if chance.random() < 0.5:
        turns.sort(reverse=chance.random() < 0.5)
    return turns[:runs], turns[runs:]


def error_rates(pool: Pool, name: str, machines: tuple[str, str], runs: int) -> tuple[float, float]:
    """Return the shares of equal pairs not called "same", and of regressions not "slower"."""
    chance = random.Random(0)

    def verdict(*works: float) -> str | None:
        before, after = (
            [pool[machine, name, work][turn] for turn in turns]
            for machine, work, turns in zip(machines, works, draw_turns(chance, runs), strict=True)
        )
        return gpuprof.diff(before, after).verdict

    equal = [verdict(work, work) for work in (1.0, REGRESSION) for _ in range(DRAWS // 2)]
    regressed = [verdict(1.0, REGRESSION) for _ in range(DRAWS)]
    return 1 - equal.count("same") / len(equal), 1 - regressed.count("slower") / len(regressed)


def describe_pool(pool: Pool) -> str:
    def times_ms(*key: object) -> list[float]:
        totals = (run.totals for run in pool[key])
        return [1000 * (each.wall_s - each.imports_s - each.profiler_s) for each in totals]

    rows = []
    for name in PROGRAMS:
        quiet, busy = times_ms("quiet", name, 1.0), times_ms("loaded", name, 1.0)
        pairs = zip(pool["quiet", name, 1.0], pool["quiet", name, REGRESSION], strict=True)
        growth = statistics.median(b.totals.thread_cpu_s / a.totals.thread_cpu_s for a, b in pairs)
        shares = (
            statistics.fmean(load_of(run.record).share for run in pool[machine, name, 1.0])
            for machine in ("quiet", "loaded")
        )
        ranges = [f"{min(each):.0f} to {max(each):.0f}" for each in (quiet, busy)]
        rows.append([name, *ranges, *(f"{each:.0%}" for each in shares), f"{growth - 1:+.0%}"])
    headers = ["Program", "Quiet, ms", "Loaded, ms", "Lost, quiet", "Lost, loaded", "Regression"]
    return tabulate(rows, headers, "github")


def describe_errors(pool: Pool) -> str:
    rows = []
    for runs in 5, 1:
        for machines in MACHINES:
            rates = [error_rates(pool, name, machines, runs) for name in PROGRAMS]
            overall = np.mean(rates, axis=0)
            each = (f"{alarms:.0%} / {misses:.0%}" for alarms, misses in rates)
            rows.append([runs, *machines, *(f"{rate:.1%}" for rate in overall), *each])
    headers = ["Runs a side", "Before", "After", "False alarms", "Misses", *PROGRAMS]
    return tabulate(rows, headers, "github")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the runs here")
    with tempfile.TemporaryDirectory() as scratch:
        folder = parser.parse_args().keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        pool = record(folder)
    print(describe_pool(pool), describe_errors(pool), sep="\n\n")


if __name__ == "__main__":
    main()
