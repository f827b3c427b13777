"""A document as GitHub-flavoured Markdown."""

import itertools
import re
from collections.abc import Iterator

from ..document import Code, Document, Finding, Property, Row, Section, SectionPart, Sentence, Table
from ..layout import plain, printable

_MARKUP = re.compile(
    r"""[\\`*\[\]<>&|~$#@]
    | (?<![^\W_])_ | _(?![^\W_])    # An underscore inside a word is not markup.
    | ^[-+=] | :(?=//) | (?<=www)\.""",
    re.VERBOSE,
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")


def render(document: Document) -> str:
    """The document's first sentence becomes the title."""
    opening, *others = document.flattened()
    first, *rest = opening.parts
    sections = [Section(opening.heading, rest), *others]
    blocks = (block for section in sections for block in _blocks(section))
    return "\n\n".join([f"## {_part(first)}", *blocks])


def _blocks(section: Section) -> Iterator[str]:
    if section.heading:
        yield f"### {_escaped(section.heading.text)}"
    for are_lines, parts in itertools.groupby(section.parts, _is_a_line):
        texts = map(_part, parts)
        line_break = "\n" if isinstance(section.parts[0], Finding) else "  \n"
        yield from [line_break.join(texts)] if are_lines else texts


def _is_a_line(part: SectionPart) -> bool:
    """Whether the part shares a paragraph with its neighbours."""
    return (
        part.role != "item" if isinstance(part, Sentence) else isinstance(part, Property | Finding)
    )


def _part(part: SectionPart) -> str:
    match part:
        case Sentence(text, role):
            return _escaped(f"... {text}" if role == "rest" else text)
        case Finding(text, label, time, source):
            stake = f"{label} ({time}) " if time else ""
            return f"- {_escaped(stake + text)}" + (f" {_code(source)}" if source else "")
        case Property(name, value):
            return _escaped(f"{name}: {value}")
        case Table():
            return _table(part)
        case Code(lines):  # Each line starts with its sign, so none can close the fence.
            signed = (f"{sign} {printable(line)}" for sign, line in lines)
            return "\n".join(["```diff", *signed, "```"])


def _escaped(text: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", plain(text)))


def _code(source: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", source)), default=0) + 1)
    padding = " " if "`" in source else ""
    return fence + padding + printable(source) + padding + fence


def _table(table: Table) -> str:
    columns = table.columns
    has_details = any(any(row.details) for row in table.rows)
    last_headers = [table.last_header, "details"] if has_details else [table.last_header]

    def cells(row: Row) -> Iterator[str]:
        yield from (_escaped(row.cells[name]) for name in columns)
        code = _code(row.source).replace("|", r"\|")  # A bar ends a cell, even inside a span.
        yield f"{_escaped(row.name)} {code}" if row.source else _escaped(row.name)
        if has_details:
            yield _escaped("; ".join(plain(detail) for detail in row.details if detail))

    alignment = ["--:" if is_figure else ":--" for is_figure in columns.values()]
    grid = [
        list(map(_escaped, [*columns, *last_headers])),
        alignment + [":--"] * len(last_headers),
        *(list(cells(row)) for row in table.rows),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in grid)
