"""Starts a Python that runs one of gpuprof's modules, and none of the program's code."""

import json
import runpy
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import GpuprofError
from . import own_errors
from .interruptions import reraise_interruption

PACKAGE_PARENT = Path(__file__).resolve().parents[2]
# A helper does not get the program's sys.path, where a file could hide a library and so be run.
# It gets only the folders of gpuprof, and of the NumPy and CuPy that the program has imported.
_BOOTSTRAP = """\
import sys
sys.path.insert(0, sys.argv[3])
import gpuprof
del sys.path[0]
from gpuprof.util.helper_processes import serve
sys.path[:0] = [folder for folder in sys.argv[4:] if folder not in sys.path]
serve(*sys.argv[1:3])"""


class HelperError(GpuprofError):
    """A helper process could not do its job. The message says why, in a few words."""


def command(module: str, consequence: str) -> list[str]:
    """Return the command that calls a module's `main` with the JSON value on standard input.

    `consequence` says what the user loses if `main` has a bug. Raises HelperError.
    """
    if getattr(sys, "frozen", False) or not sys.executable:  # It would start the program again.
        raise HelperError("there is no Python to start")
    files = (getattr(sys.modules.get(name), "__file__", None) for name in ("numpy", "cupy"))
    folders = [PACKAGE_PARENT, *(Path(file).parents[1] for file in files if file)]
    return [sys.executable, "-P", "-c", _BOOTSTRAP, module, consequence, *map(str, folders)]


def run(
    module: str,
    request: Any,
    consequence: str,
    time_limit_s: float,
    environment: Mapping[str, str] | None = None,
) -> "subprocess.CompletedProcess[str]":
    """Run a helper to its end. Raises HelperError or subprocess.TimeoutExpired."""
    arguments, job = command(module, consequence), json.dumps(request)
    try:
        child = subprocess.run(
            arguments,
            env=environment,
            input=job,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=time_limit_s,
        )
    except subprocess.TimeoutExpired:
        raise
    except Exception as error:  # The program may forbid new processes, or mock `subprocess`.
        reraise_interruption(error)
        raise HelperError(str(error) or type(error).__name__) from error
    if own_errors.report_forwarded(child.stderr):
        raise HelperError("gpuprof has a bug")
    return child


def last_words(stderr: str, exit_code: int) -> str:
    """Return the best short account of why a helper failed."""
    return "".join(stderr.strip().splitlines()[-1:])[:160] or f"exit code {exit_code}"


def serve(module: str, consequence: str) -> None:
    """Run in the helper. The module is loaded by its path, which skips its package's imports."""
    own_errors.forward_to_parent()
    path = PACKAGE_PARENT.joinpath(*module.split(".")).with_suffix(".py")
    try:
        runpy.run_path(str(path), run_name=module)["main"](json.load(sys.stdin))
    except Exception as error:
        if own_errors.comes_from_the_machine(error):
            raise
        own_errors.report_own_error(error, consequence)
        sys.exit("gpuprof has a bug")
