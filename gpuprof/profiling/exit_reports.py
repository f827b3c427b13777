"""Prints profiles when the program ends, and then their sum."""

import atexit
import dataclasses
import functools
import os
import sys
from pathlib import Path
from typing import TextIO

from ..errors import GpuprofError
from ..results.formats import require_writable
from ..results.profiles import Profile
from .measurement import Measurement
from .settings import Settings

ExitDestination = bool | str | os.PathLike[str] | TextIO


class ExitReports:
    def __init__(self) -> None:
        # The sum runs whenever any of the profiles does, so nested ones count only once. It has no
        # name, because a profile with a name becomes a region of any profile around it.
        self._sum = Measurement(Settings())
        self._reports: list[tuple[Measurement, bool | Path | TextIO]] = []
        self._process = os.getpid()

    def add(self, measurement: Measurement, destination: ExitDestination) -> None:
        if isinstance(destination, str | os.PathLike):
            require_writable(destination)
            destination = Path(destination).absolute()  # the program may change its folder
        elif destination is not True and not hasattr(destination, "write"):
            raise TypeError(f"at_exit must be True, a path or a stream, not {destination!r}")
        if not self._reports:
            atexit.register(self._deliver)
        measurement.sum = self._sum
        self._reports.append((measurement, destination))

    def _deliver(self) -> None:
        if os.getpid() != self._process:
            return
        reports = [(each.record(), where) for each, where in self._reports]
        reports = [(record, where) for record, where in reports if record.totals.wall_s]
        printed = [where for _, where in reports if not isinstance(where, Path)]
        if len(reports) > 1 and printed:
            total = dataclasses.replace(self._sum.record(), name="Sum of all profiles")
            reports.append((total, printed[-1]))
        for record, where in reports:
            profile = Profile(record)
            try:
                if isinstance(where, Path):
                    profile.save(where)
                else:
                    stream = sys.stdout if isinstance(where, bool) else where
                    print(f"\n{profile}", file=stream, flush=True)
            except BrokenPipeError:  # the reader has seen enough
                continue
            except (GpuprofError, OSError, ValueError) as error:
                print(f"gpuprof: cannot report on {profile.name}: {error}", file=sys.stderr)


@functools.cache
def exit_reports() -> ExitReports:
    return ExitReports()
