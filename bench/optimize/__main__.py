"""What `gpuprof optimize` wins on whole programs, beside a version that was tuned individually.

Each program is copied, patched by the command with its defaults, and then timed here, apart from
gpuprof: the original, the patched and the tuned one run in turns, as whole processes on one thread.
A first run of each fills Numba's cache, and is not counted. A patch that starts Numba through
gpuprof is also timed as it runs where gpuprof is not installed.

Usage: python bench/optimize [--keep FOLDER] [development | held_out | PROGRAM]...
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

HERE = Path(__file__).resolve().parent
TURNS = 3
MOST_COUNTED = 10  # A larger gain counts as this in the mean, so that no one program carries it.
THREADS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"
ONE_THREAD = os.environ | dict.fromkeys(THREADS, "1")


class Row(NamedTuple):
    program: str
    original_s: float
    gain: float  # 1 without a patch
    gain_without_gpuprof: float
    tuned_gain: float | None
    output: str
    search_s: float


def run(folder: Path, *arguments: str) -> tuple[float, str]:
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=ONE_THREAD,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        sys.exit(f"{folder} failed:\n{done.stderr}")
    return time.perf_counter() - began, done.stdout


def measure(program: Path, work: Path) -> Row:
    sources = {"original": program, "patched": program, "tuned": HERE / "tuned" / program.name}
    folders = {
        name: shutil.copytree(source, work / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name, source in sources.items()
        if source.exists()
    }
    patch = work / "changes.patch"
    command = "-m", "gpuprof", "optimize", "--apply", "-o", str(patch), "main.py"
    search_s, report = run(folders["patched"], *command)
    (work / "report.txt").write_text(report, encoding="utf-8")
    if not patch.read_bytes():
        del folders["patched"]
    elif b"gpuprof" in patch.read_bytes():
        folders["alone"] = shutil.copytree(folders["patched"], work / "alone")
        (folders["alone"] / "gpuprof.py").write_text("raise ImportError\n", encoding="utf-8")
    printed = {name: run(folder, "main.py")[1] for name, folder in folders.items()}
    turns = [{name: run(x, "main.py")[0] for name, x in folders.items()} for _ in range(TURNS)]
    times_s = {name: statistics.median(turn[name] for turn in turns) for name in folders}
    gains = {name: times_s["original"] / time_s for name, time_s in times_s.items()}
    output = "no patch"
    if "patched" in printed:
        texts = {text for name, text in printed.items() if name != "tuned"}
        output = "identical" if len(texts) == 1 else "DIFFERS"
    gain = gains.get("patched", 1.0)
    alone, tuned = gains.get("alone", gain), gains.get("tuned")
    return Row(program.name, times_s["original"], gain, alone, tuned, output, search_s)


def show(group: str, rows: list[Row]) -> None:
    headers = group, "Original, s", "Gain", "Without gpuprof", "Tuned gain", "Output", "Search, s"
    formats = "", ".1f", ".1f", ".1f", ".1f", "", ".0f"
    print(tabulate(rows, headers, "github", floatfmt=formats, missingval="none"))
    if counted := [(x.gain, x.gain_without_gpuprof, x.tuned_gain) for x in rows if x.tuned_gain]:
        ours, alone, tuned = (
            statistics.geometric_mean(min(gain, MOST_COUNTED) for gain in gains)
            for gains in zip(*counted, strict=True)
        )
        print(
            f"\nGeometric mean: {ours:.2f}x, or {alone:.2f}x without gpuprof, beside {tuned:.2f}x "
            "for the tuned versions\n"
        )


def main() -> None:
    programs = sorted(each.parent for each in HERE.glob("programs/*/*/main.py"))
    groups = sorted({each.parent.name for each in programs})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a new folder, for the patches and reports")
    parser.add_argument("names", nargs="*", default=groups)
    options = parser.parse_args()
    if unknown := set(options.names) - {*groups, *(each.name for each in programs)}:
        parser.error(f"no such program: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.keep or Path(temporary)).resolve()
        for group in groups:
            rows = []
            for each in programs:
                if each.parent.name == group and {group, each.name} & set(options.names):
                    rows.append(measure(each, work / each.name))
                    print(f"{each.name}: {rows[-1].gain:.1f}x", file=sys.stderr)
            if rows:
                show(group, rows)


if __name__ == "__main__":
    main()
