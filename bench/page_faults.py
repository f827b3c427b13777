"""Counts a program's page faults with and without gpuprof, and tries the tip's cure.

    python bench/page_faults.py [--repeat N] [--no-cure] [PROGRAM.py ...]

With no program, it takes the CPU workloads and the optimiser's development programs. Where the
heap's blocks happen to fall changes a plain run's count too, so every repeat has an environment of
another size, and the range is shown. Python's start is subtracted from the plain counts, since a
profile leaves it out. "saved" is the share of CPU time that the allocator's settings really save.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import gpuprof
from gpuprof.analysis.tips.evidence import program_s
from gpuprof.analysis.tips.memory import KEEP_FREED_MEMORY

BENCH = Path(__file__).resolve().parent
PROGRAMS = [
    *(BENCH / "workloads" / f"{name}.py" for name in ("lstm", "row_scan", "sum_of_add")),
    *sorted(BENCH.glob("optimize/programs/development/*/main.py")),
]


def run(*arguments: str | Path, **variables: str) -> tuple[int, float]:
    """Return the page faults and the CPU seconds of one Python process."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, *arguments]
    subprocess.run(command, env=os.environ | variables, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return after.ru_minflt - before.ru_minflt, cpu_s


def spread(counts: list[int]) -> str:
    return f"{min(counts):,} to {max(counts):,}"


def measure(program: Path, repeat: int, tries_cure: bool, saved: Path) -> str:
    plain, plain_s, profiled = [], [], []
    start_faults, _ = run("-c", "")
    for number in range(repeat):
        padding = {f"PADDING_{each}": "x" * 600 for each in range(3 * number)}
        faults, cpu_s = run(program, **padding)
        plain.append(faults - start_faults)
        plain_s.append(cpu_s)
        run("-m", "gpuprof", "run", "-o", saved, program, **padding)
        profile = gpuprof.load(saved)
        assert isinstance(profile, gpuprof.Profile)
        profiled.append(profile.totals.page_faults)
    name = program.parent.name if program.stem == "main" else program.stem
    line = f"{name:<18}{spread(plain):>24}{spread(profiled):>24}"
    stake_s = sum(tip.saving_s for tip in profile.advice if tip.kind == "page faults")
    line += f"{stake_s / program_s(profile.record):>10.0%}"
    if tries_cure:
        cured_s = min(run(program, **KEEP_FREED_MEMORY)[1] for _ in range(repeat))
        line += f"{1 - cured_s / min(plain_s):>8.0%}"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", type=Path, default=PROGRAMS)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--no-cure", action="store_true")
    options = parser.parse_args()
    print(f"{'program':<18}{'faults, plain':>24}{'under gpuprof':>24}{'at stake':>10}{'saved':>8}")
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "profile.json")
        for program in options.programs:
            print(measure(program, options.repeat, not options.no_cure, saved), flush=True)


if __name__ == "__main__":
    main()
