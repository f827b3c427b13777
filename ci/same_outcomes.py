"""Runs other projects' tests with the profiler off and on, and requires the same outcomes.

Usage: same_outcomes.py PYTEST_ARGUMENT...

It is also the pytest plugin that those runs load.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

outcomes: dict[str, str] = {}
calls = 0


@pytest.fixture(autouse=True, scope="module")
def profiled(request: pytest.FixtureRequest) -> Iterator[None]:
    global calls
    if not os.environ["PROFILED"]:
        yield
        return
    import gpuprof

    with gpuprof.profile(include=request.path) as profile:
        yield
    calls += sum(apply.calls for apply in profile.applies)


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.when == "call" or report.outcome != "passed":
        outcomes[report.nodeid] = report.outcome


def pytest_sessionfinish() -> None:
    # The two runs are matched by position, because some test names differ from run to run.
    Path(os.environ["OUTCOMES"]).write_text(json.dumps([list(outcomes.items()), calls]))


def run(arguments: list[str], is_profiled: bool) -> tuple[list[tuple[str, str]], int]:
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "PROFILED": "1" if is_profiled else "",
            "OUTCOMES": f"{folder}/outcomes.json",
            "PYTHONPATH": str(Path(__file__).parent.resolve()),
            "PYTHONHASHSEED": "0",
            "OPENBLAS_NUM_THREADS": "1",
            "OMP_NUM_THREADS": "1",
        }
        command = [sys.executable, "-m", "pytest", "-q", "-p", Path(__file__).stem, *arguments]
        done = subprocess.run(
            command, cwd=folder, env=os.environ | settings, capture_output=True, text=True
        )
        if done.returncode not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            sys.exit(
                f"{done.stdout[-3000:]}{done.stderr[-3000:]}pytest ended with {done.returncode}"
            )
        print(f"profiler {'on' if is_profiled else 'off'}: {done.stdout.splitlines()[-1]}")
        results, count = json.loads(Path(settings["OUTCOMES"]).read_text())
        return results, count


def main() -> None:
    (plain, _), (profiled, count) = (run(sys.argv[1:], each) for each in (False, True))
    pairs = zip(plain, profiled, strict=True)
    changed = [f"{name}: {old} -> {new}" for (name, old), (_, new) in pairs if old != new]
    print(*changed, f"{len(changed)} of {len(plain)} outcomes changed; {count} ops seen", sep="\n")
    if not count or not any(outcome == "passed" for _, outcome in plain):
        sys.exit("no test passed, or no op was seen, so equal outcomes prove nothing")
    sys.exit(1 if changed else 0)


if __name__ == "__main__":
    main()
