"""`ci/test` reports every check that fails, and runs the tests even after a lint failure."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CI = Path(__file__).resolve().parents[2] / "ci"
HAS_LINTERS = all(Path(sys.prefix, "bin", tool).exists() for tool in ("ruff", "mypy"))


@pytest.mark.skipif(not HAS_LINTERS, reason="it needs the lint extra")
def test_a_lint_failure_fails_the_command_and_the_tests_still_run(script, tmp_path):
    """The real script and tools check a tiny project. Only the installing is replaced."""
    script('[tool.mypy]\nfiles = ["sloppy.py"]\n', "pyproject.toml")
    script("import os\ncount: int='one'\n", "sloppy.py")
    script("def test_sum():\n    assert 1 + 1 == 2\n", "test_tiny.py")
    functions = (CI / "environment.sh").read_text()
    functions += f"prepare_venv() {{ echo {shlex.quote(sys.prefix)}; }}\n"
    script(functions, "ci/environment.sh")
    command = [shutil.copy(CI / "test", tmp_path / "ci"), "--numprocesses=0"]
    done = subprocess.run(command, env=os.environ | {"CI": ""}, capture_output=True, text=True)
    failures = [line for line in done.stderr.splitlines() if line.startswith("FAILED")]
    assert failures == ["FAILED: ruff check", "FAILED: ruff format", "FAILED: mypy"]
    assert done.returncode == 1
    assert "1 passed" in done.stdout
