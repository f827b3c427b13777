"""A report as data. It says what each part is, and leaves its look to the renderers.

Text in a document is raw, and may be the user's: each renderer makes it safe for its own format.
A no-break space marks a place where a line should not be broken.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

_WORD_COLUMNS = ("on", "where", "result", "bound by")  # Every other column holds figures.


@dataclass
class Heading:
    title: str
    remark: str = ""  # follows the title and the run, and starts with its own punctuation
    run: str = ""  # the run that the section is about, where the report has two

    @property
    def text(self) -> str:
        return self.title + (f", {self.run}" if self.run else "") + self.remark


class Sentence(NamedTuple):
    text: str
    role: Literal[
        "fact",
        "title",  # names the program and the machine
        "verdict",  # the answer of a comparison, an estimate or a diff
        "sum",  # splits a run's time into parts; the page draws a bar in its place
        "warning",  # a reason to doubt the figures
        "alarm",  # something went wrong in the run
        "item",  # one entry of a list, such as a tip
        "rest",  # sums up the rows or the items that were left out
        "hint",  # is about --show, which the page does not need
    ] = "fact"


class Finding(NamedTuple):
    """One line of the answer that opens a report. The last, on what to try, has only text."""

    text: str
    label: str = ""  # its share of the run or, where there are two runs, the run's name
    time: str = ""  # the time at stake
    source: str = ""


class Property(NamedTuple):
    """A name and its value. The values of neighbouring properties line up."""

    name: str
    value: str


class Alarming(str):
    """A row's detail that should catch the eye."""


class Row(NamedTuple):
    """`cells` are by header. The last column holds the name, the source and the details."""

    cells: dict[str, str]
    name: str
    source: str = ""
    details: Sequence[str] = ()


class Table(NamedTuple):
    last_header: str
    rows: Sequence[Row]
    one_line: bool = False  # A terminal cuts a long row, where it would otherwise wrap it.

    @property
    def columns(self) -> dict[str, bool]:
        """Each header but the last, and whether it holds figures. Empty columns are left out."""
        used = (name for name in self.rows[0].cells if any(row.cells[name] for row in self.rows))
        return {name: name not in _WORD_COLUMNS for name in used}


class Code(NamedTuple):
    """A change to the user's program. Each line is added ("+") or removed ("-")."""

    lines: Sequence[tuple[Literal["+", "-"], str]]


SectionPart = Sentence | Finding | Property | Table | Code
Kind = Literal["detail", "problem", "advice", "ranking"]


@dataclass
class Section:
    """`kind` matters only to the page, which does not set the sections in one column.

    It folds a "detail", leaves a "problem" open, gives "advice" a card of its own, and has an
    interactive table in place of each "ranking". Sections with no heading go to its top.
    """

    heading: Heading | None
    parts: list[SectionPart]
    kind: Kind = "detail"
    subsections: list["Section"] = field(default_factory=list)

    def with_subsections(self) -> list["Section"]:
        return [self, *(each for inner in self.subsections for each in inner.with_subsections())]


class Document(NamedTuple):
    sections: list[Section]

    def flattened(self) -> list[Section]:
        """Return every section, each followed by its subsections."""
        return [each for section in self.sections for each in section.with_subsections()]

    @property
    def findings(self) -> list[Finding]:
        parts = (part for section in self.sections for part in section.parts)
        return [part for part in parts if isinstance(part, Finding)]


class DataTable(NamedTuple):
    """A table of plain values, for CSV and pandas. Times are seconds, and sizes are bytes."""

    columns: list[str]
    rows: list[dict[str, Any]]


def prose(*sentences: Sentence | str) -> Section:
    """Return a section with no heading. A string is a plain fact, and empty ones are dropped."""
    typed = (Sentence(each) if isinstance(each, str) else each for each in sentences)
    return Section(None, [sentence for sentence in typed if sentence.text])


def tabled(heading: Heading | str, table: Table, rest: str = "", kind: Kind = "detail") -> Section:
    """Return a section of one table. Without rows it has no parts, and is left out of reports."""
    parts: list[SectionPart] = [table, Sentence(rest, "rest")] if rest else [table]
    heading = Heading(heading) if isinstance(heading, str) else heading
    return Section(heading, parts if table.rows else [], kind)
