"""Prints profiles when the program ends, and then their sum."""

import atexit
import os
import sys
from pathlib import Path
from typing import Generic, TextIO, TypeVar

from ..errors import GpuprofError
from ..results.formats import require_writable
from ..results.profiles import Profile

Destination = bool | str | os.PathLike[str] | TextIO
Sum = TypeVar("Sum", bound=Profile)


class ExitReports(Generic[Sum]):
    """`everything` records whenever one of the others does, so nested ones count once in it."""

    def __init__(self, everything: Sum) -> None:
        self.everything = everything
        self._reports: list[tuple[Profile, bool | Path | TextIO]] = []
        self._process = os.getpid()

    def add(self, profile: Profile, destination: Destination) -> None:
        if isinstance(destination, str | os.PathLike):
            require_writable(destination)
            destination = Path(destination).absolute()  # the program may change its folder
        elif destination is not True and not hasattr(destination, "write"):
            raise TypeError(f"at_exit must be True, a path or a stream, not {destination!r}")
        if not self._reports:
            atexit.register(self._deliver)
        self._reports.append((profile, destination))

    def _deliver(self) -> None:
        if os.getpid() != self._process:
            return
        reports = [(profile, where) for profile, where in self._reports if profile.totals.wall_s]
        printed = [where for _, where in reports if not isinstance(where, Path)]
        if len(reports) > 1 and printed:
            reports.append((self.everything, printed[-1]))
        for profile, where in reports:
            try:
                if isinstance(where, Path):
                    profile.save(where)
                else:
                    print(
                        f"\n{profile}",
                        file=sys.stdout if isinstance(where, bool) else where,
                        flush=True,
                    )
            except BrokenPipeError:  # the reader has seen enough
                continue
            except (GpuprofError, OSError, ValueError) as error:
                print(f"gpuprof: cannot report on {profile.name}: {error}", file=sys.stderr)
