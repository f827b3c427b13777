"""Makes a bug in gpuprof visible, without letting it stop the user's program."""

import contextlib
import json
import os
import sys
import traceback
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import GpuprofError
from .interruptions import reraise_interruption

_FORWARDED = "gpuprof-bug: "  # starts a line on a helper process's standard error

_reported: set[tuple[str, int]] = set()  # the lines whose errors have been shown
_is_helper = False


class HelperBugError(Exception):
    """A helper process met a bug while GPUPROF_DEBUG=raise. The message is its traceback."""


class _Bug(NamedTuple):
    file: str
    line: int
    summary: str
    traceback: str
    consequence: str


def report_own_error(error: Exception, consequence: str) -> None:
    """Warn once for each line that fails. `consequence` says what gpuprof does instead.

    With GPUPROF_DEBUG=1 the warning has the traceback. With GPUPROF_DEBUG=raise, which the tests
    set, the error is raised.
    """
    if os.environ.get("GPUPROF_DEBUG") == "raise" and not _is_helper:
        raise error
    place = _place_of(error)
    if place in _reported:  # It may fail for every op, and a traceback is slow to format.
        return
    summary = f"{type(error).__name__}: {error}".partition("\n")[0]
    bug = _Bug(*place, summary, "".join(traceback.format_exception(error)), consequence)
    if _is_helper:
        print(f"\n{_FORWARDED}{json.dumps(bug)}", file=sys.stderr, flush=True)
    else:
        _show(bug)


@contextlib.contextmanager
def surviving_bugs(consequence: str) -> Iterator[None]:
    """Report any error in the block as a bug, and go on after the block."""
    try:
        yield
    except Exception as error:  # noqa: BLE001
        reraise_interruption(error)
        report_own_error(error, consequence)


def comes_from_the_machine(error: Exception) -> bool:
    """Return whether an error in starting or using a library can arise without any bug of ours.

    CUDA's errors are RuntimeErrors, and so are those of a library that CuPy cannot find.
    """
    expected = RuntimeError | OSError | MemoryError | ImportError | GpuprofError
    return isinstance(error, expected) or type(error).__module__.startswith("cupy")


def forward_to_parent() -> None:
    """In a helper process, whose output nobody sees, leave all reporting to the parent."""
    global _is_helper
    _is_helper = True


def report_forwarded(helpers_stderr: str) -> bool:
    """Report the bugs that a helper process met, and return whether there were any."""
    lines = [line for line in helpers_stderr.splitlines() if line.startswith(_FORWARDED)]
    for line in lines:
        bug = _Bug(*json.loads(line.removeprefix(_FORWARDED)))
        if os.environ.get("GPUPROF_DEBUG") == "raise":
            raise HelperBugError(bug.traceback)
        if (bug.file, bug.line) not in _reported:
            _show(bug)
    return bool(lines)


def _place_of(error: Exception) -> tuple[str, int]:
    """Return gpuprof's innermost line, since one line of a library can fail for many callers."""
    frames = list(traceback.walk_tb(error.__traceback__))
    ours = [each for each in frames if str(each[0].f_globals.get("__name__")).startswith("gpuprof")]
    for frame, line in (ours or frames)[-1:]:
        return frame.f_code.co_filename, line
    return __file__, 0


def _show(bug: _Bug) -> None:
    _reported.add((bug.file, bug.line))
    message = f"gpuprof has a bug ({bug.summary}), so {bug.consequence}."
    if os.environ.get("GPUPROF_DEBUG", "0") in ("", "0"):
        message += " Set GPUPROF_DEBUG=1 for the traceback."
    else:
        message += "\n" + bug.traceback
    # warnings.warn would obey the program's filters, which could hide this or raise it.
    warnings.showwarning(message, RuntimeWarning, bug.file, bug.line, line="")
