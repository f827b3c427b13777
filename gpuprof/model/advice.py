"""What to change in a program: a tip read off its profile, or a rewrite that was timed."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Edit:
    """Source text to replace. Columns count bytes, as an Apply's do."""

    line: int
    column: int
    end_line: int
    end_column: int
    old: str
    new: str  # empty to delete it


@dataclass(frozen=True, kw_only=True)
class Advice:
    """A tip or a rewrite. The fields after `applies` are set only if it was measured."""

    file: str
    line: int
    text: str
    saving_s: float  # over the whole run; for a tip, the time at stake
    measured: bool  # The rewrite was timed against the original, and its result was checked.
    kind: str = ""
    applies: tuple[int, ...] = ()  # the ids of the Applies that it is about
    edits: tuple[Edit, ...] = ()
    definitions: tuple[str, ...] = ()  # imports and functions that the edits need, at the top level
    speed_up: float | None = None  # of the code that is replaced
    error: float | None = None  # the largest difference, relative to the largest value
    program_speed_up: float | None = None
    start_up_s: float = 0.0  # imports and loading in each run; `saving_s` is net of it
    compile_s: float = 0.0  # in the first run only, after which the kernel is on disk
