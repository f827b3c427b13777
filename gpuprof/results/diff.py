"""`diff`: what changed between two runs of a program."""

import json
import math
import os
from pathlib import Path
from typing import Any, Literal

from ..analysis.diff import cautions
from ..analysis.diff.changes import DEFAULT_NOISE_PERCENT, Change, Run, Status, compare_runs
from ..errors import GpuprofError, ProfileFileError
from ..model import ProfileRecord, codec, files
from .comparison import Comparison
from .formats import FILE_WIDTH
from .loading import load
from .profiles import Profile
from .result import AnyPath


class Diff:
    """Two runs, joined by call site. Times are seconds, and lists start with the largest change.

    Attributes:
        verdict: "slower", "faster" or "same"; None if `doubt` says why there can be none.
        before, after: each run's counted time, its parts, and what was left out.
        changes: every call site of either run, whether it changed or not.
        firm_s: the part of `change_s` that noise does not explain.
        warnings: what else differs between the runs.
    """

    def __init__(
        self,
        records: tuple[ProfileRecord, ProfileRecord],
        names: tuple[str, str],
        noise_percent: float,
        notes: list[str],
    ) -> None:
        self._found = found = compare_runs(*records, noise_percent)
        self._names = names
        self._environments = records[0].environment, records[1].environment
        self.verdict: Literal["slower", "faster", "same"] | None = found.verdict
        self.doubt: Literal["emulated", "failed"] | None = found.doubt
        self.before: Run = found.before
        self.after: Run = found.after
        self.changes: list[Change] = found.changes
        self.firm_s = found.firm_s
        self.warnings = [*notes, *cautions.cautions(*records)]
        shared = (row for row in found.changes if row.op and row.before and row.after)
        if all(record.applies for record in records) and not any(shared):
            self.warnings.append("The runs have no call site in common.")

    @property
    def change_s(self) -> float:
        return self.after.counted_s - self.before.counted_s

    @property
    def change_percent(self) -> float | None:
        """The change as a percentage of the run before, or None if that took no time."""
        return 100 * self.change_s / self.before.counted_s if self.before.counted_s else None

    @property
    def slower(self) -> list[Change]:
        return self._with("slower")

    @property
    def faster(self) -> list[Change]:
        return self._with("faster")

    @property
    def new(self) -> list[Change]:
        return self._with("new")

    @property
    def gone(self) -> list[Change]:
        return self._with("gone")

    def _with(self, status: Status) -> list[Change]:
        return [row for row in self.changes if row.status == status]

    def is_slower_than(self, percent: float) -> bool:
        """Whether the run is slower by more than `percent`, and by more than noise.

        Raises GpuprofError if there is no verdict: a gate must not pass what it cannot judge.
        """
        from ..report.sections.diff import DOUBTS

        _require_percentage("percent", percent)
        if self.doubt:
            raise GpuprofError(f"cannot tell if {self._names[1]} is slower: {DOUBTS[self.doubt]}")
        return self.verdict == "slower" and 100 * self.change_s > percent * self.before.counted_s

    def explain_limit(self, percent: float) -> str:
        """Say in one line why `is_slower_than` answers as it does."""
        from ..report.sections.diff import against_limit

        return against_limit(self._found, percent, self.is_slower_than(percent))

    def summary(
        self, *, width: int | None = None, colour: bool = False, rows: int | None = None
    ) -> str:
        """Return the text report.

        Args:
            width: in columns. The default is the terminal's, up to 100.
            colour: add a terminal's codes for bold, faint and red text.
            rows: the most that each table shows.
        """
        # These are imported late because tabulate is slow to import, and a diff may never print.
        from ..report.renderers import colour as coloured
        from ..report.renderers import text
        from ..report.sections.diff import build_document

        sides = list(zip(self._names, self._environments, strict=True))
        document = build_document(self._found, sides, self.warnings, rows)
        return coloured.render(document, width) if colour else text.render(document, width)

    def to_dict(self) -> dict[str, Any]:
        """Return every figure, as plain data."""
        before, after = (
            {"name": name, **codec.encode(run), "environment": codec.encode(environment)}
            for name, run, environment in zip(
                self._names, (self.before, self.after), self._environments, strict=True
            )
        )
        return {
            "format": codec.FORMAT,
            "version": codec.VERSION,
            "kind": "diff",
            "verdict": self.verdict,
            "doubt": self.doubt,
            "change_s": self.change_s,
            "change_percent": self.change_percent,
            "firm_s": self.firm_s,
            "noise_percent": self._found.noise_percent,
            "warnings": list(self.warnings),
            "before": before,
            "after": after,
            "changes": codec.encode(self.changes),
        }

    def save(self, path: AnyPath, *, rows: int | None = None) -> None:
        """Write all the data to a `.json` file, or the report to a `.txt` file."""
        if diff_format(path) == ".json":
            text = json.dumps(self.to_dict(), indent=1)
        else:
            text = self.summary(width=FILE_WIDTH, rows=rows)
        try:
            files.write(Path(path), text + "\n")
        except OSError as error:
            raise ProfileFileError(f"cannot write {os.fspath(path)}: {error.strerror}") from error

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        times = f"{self.before.counted_s:.3g} s -> {self.after.counted_s:.3g} s"
        return f"<gpuprof.Diff {self.verdict or 'no verdict'}: {times}>"


def diff(
    before: AnyPath | Profile | Comparison,
    after: AnyPath | Profile | Comparison,
    *,
    noise_percent: float = DEFAULT_NOISE_PERCENT,
) -> Diff:
    """Join two runs by call site, and say what is slower, faster, new and gone.

    Args:
        before, after: profiles, or their saved files. A comparison stands for its CPU run.
        noise_percent: how far an unchanged op may drift from one run to the next.
    """
    _require_percentage("noise_percent", noise_percent)
    notes: list[str] = []
    old, old_name = _open(before, "before", notes)
    new, new_name = _open(after, "after", notes)
    return Diff((old, new), (old_name, new_name), noise_percent, notes)


def _open(run: object, side: str, notes: list[str]) -> tuple[ProfileRecord, str]:
    name = ""
    if isinstance(run, str | os.PathLike):
        name, run = os.fspath(run), load(run)
    if isinstance(run, Comparison):
        notes.append(f"{name or f'The run {side}'} is a comparison, so its CPU run is used.")
        run = run.cpu
    if not isinstance(run, Profile):
        raise TypeError(f"{side} must be a profile or a path, not {type(run).__name__}")
    record = run.record
    return record, name or record.name or f"the run {side}"


def _require_percentage(name: str, value: float) -> None:
    if not 0 <= value < math.inf:
        raise ValueError(f"{name} must be zero or more, not {value}")


def diff_format(path: AnyPath) -> str:
    """Return the ending that names the format."""
    name = os.fspath(path)
    for ending in ".json", ".txt":
        if name.lower().endswith(ending) and not name.lower().endswith(".trace.json"):
            return ending
    raise ProfileFileError(f"cannot write {name}: a diff's ending must be .json or .txt")
