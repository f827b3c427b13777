"""The user's code, cut into pieces that are shaded by the time of the op that each one names."""

import itertools
import linecache
import math
import os
from collections.abc import Sequence
from typing import NamedTuple

from ....analysis.tables import time_of
from ....model import Apply, Line
from ... import units
from ...context import Context
from ...layout import printable
from .explorer import ApplyRow

SHADES = 6
_CONTEXT = 4  # lines around each one that took time
_WIDEST = 400  # bytes of a line
_COMPARED = 150  # Only so many characters are compared, as a recorded expression may be cut short.


class Piece(NamedTuple):
    text: str
    ranks: Sequence[int] = ()  # of the rows whose ops are at this very position, costliest first
    shade: int = 0


class SourceLine(NamedTuple):
    number: int
    follows_a_gap: bool
    times: list[str]  # in ops, for each run
    outside: str
    pieces: list[Piece]

    @property
    def indent(self) -> int:
        start = self.pieces[0].text if self.pieces else ""
        return len(start) - len(start.lstrip())


class Listing(NamedTuple):
    name: str
    is_current: bool  # if not, the lines hold only the expressions that the profile recorded
    lines: list[SourceLine]


def shade(share: float) -> int:
    """Return 1 for under 1% of the time, and one more for each doubling, up to SHADES."""
    return min(max(math.floor(math.log2(max(share, 1e-9) * 100)) + 2, 1), SHADES)


def listings(rows: list[ApplyRow], context: Context) -> list[Listing]:
    """Return a listing of each file, the costliest first."""
    runs = context.runs.records
    by_file: dict[str, list[ApplyRow]] = {}
    for row in rows:
        by_file.setdefault(row.example.file, []).append(row)
    # A comparison has no room for two more columns, so only one run shows its time outside ops.
    outside = context.matching(runs[0].outside) if len(runs) == 1 else []
    files = sorted(by_file, key=lambda file: -sum(each.share for each in by_file[file]))
    found = []
    for file in dict.fromkeys([*files, *(sample.file for sample in outside)]):
        sampled: dict[int, float] = {}
        places: list[Apply | Line] = [row.example for row in by_file.get(file, [])]
        for sample in outside:
            if sample.file == file:
                sampled[sample.line] = sampled.get(sample.line, 0.0) + sample.time_s
                places.append(sample)
        text = _read(file, places)
        lines = _lines(text, places, by_file.get(file, []), sampled, len(runs))
        found.append(Listing(printable(context.file(file)), bool(text), lines))
    return found


def _read(file: str, places: Sequence[Apply | Line]) -> list[bytes]:
    """Return the file only if it still holds what ran: shading other text would mislead."""
    # A saved profile may name any file, and a huge one is not a program's source.
    is_readable = os.path.isfile(file) and os.path.getsize(file) <= 4 << 20
    if file not in linecache.cache and not is_readable:
        return []
    linecache.checkcache(file)
    text = [line.rstrip("\r\n").encode(errors="replace") for line in linecache.getlines(file)]
    known = [place for place in places if place.source]
    return text if known and all(_is_there(place, text) for place in known) else []


def _is_there(place: Apply | Line, text: list[bytes]) -> bool:
    if not 0 < place.line <= len(text):
        return False
    line, is_whole = text[place.line - 1], False
    if isinstance(place, Apply) and place.column is not None:
        is_whole = place.end_line in (None, place.line)
        line = line[place.column : place.end_column if is_whole else None]
    found, recorded = line.decode(errors="replace").strip(), place.source
    if is_whole:
        return found[:_COMPARED] == recorded[:_COMPARED]
    start = found.partition("#")[0].rstrip("\\ \t")[:_COMPARED]
    return bool(start) and recorded.startswith(start)


def _lines(
    text: list[bytes],
    places: Sequence[Apply | Line],
    rows: list[ApplyRow],
    sampled: dict[int, float],
    runs: int,
) -> list[SourceLine]:
    starting: dict[int, list[ApplyRow]] = {}
    covering: dict[int, list[ApplyRow]] = {}
    for row in rows:
        apply = row.example
        starting.setdefault(apply.line, []).append(row)
        for number in range(apply.line, min(apply.end_line or apply.line, len(text)) + 1):
            covering.setdefault(number, []).append(row)
    recorded = {place.line: place.source for place in places}
    wanted = {*recorded, *covering}
    if text:
        near = (n for line in wanted for n in range(line - _CONTEXT, line + _CONTEXT + 1))
        wanted = {number for number in near if 0 < number <= len(text)}
    lines: list[SourceLine] = []
    for number in sorted(wanted):
        here = starting.get(number, [])
        sides = [[apply for each in here for apply in each.sides[run]] for run in range(runs)]
        if text:
            pieces = _pieces(text[number - 1], number, covering.get(number, []))
        else:
            pieces = _recorded(here) or [Piece(printable(recorded[number]))]
        follows_a_gap = bool(lines) and number - 1 not in wanted
        times = [units.seconds(time_of(side)) if side else "" for side in sides]
        outside = units.seconds(sampled[number]) if sampled.get(number) else ""
        lines.append(SourceLine(number, follows_a_gap, times, outside, pieces))
    return lines


def _piece(text: str, rows: Sequence[ApplyRow]) -> Piece:
    share = sum(each.share for each in rows)
    shown = printable(text.replace("\t", "    "))
    return Piece(shown, [each.rank for each in rows], shade(share) if rows else 0)


def _recorded(rows: list[ApplyRow]) -> list[Piece]:
    ordered = sorted(rows, key=lambda each: each.example.column or 0)
    shaded = (_piece(each.example.source or each.example.op, [each]) for each in ordered)
    return [piece for each in shaded for piece in (each, Piece("  "))]


def _pieces(line: bytes, number: int, rows: list[ApplyRow]) -> list[Piece]:
    """Each character goes to the innermost expression around it. Columns count bytes."""
    line = line[:_WIDEST] + b"..." if len(line) > _WIDEST else line
    indent = len(line) - len(line.lstrip())
    at: dict[tuple[int, int, int, int], list[ApplyRow]] = {}
    for row in rows:
        apply = row.example
        end = len(line) if apply.end_column is None else apply.end_column
        span = apply.line, apply.column or 0, apply.end_line or apply.line, end
        at.setdefault(span, []).append(row)
    owners: list[tuple[int, int, int, int] | None] = [None] * len(line)
    for span in sorted(at, key=lambda span: (span[0], span[1], -span[2], -span[3])):
        start = max(span[1] if span[0] == number else 0, indent)
        end = min(span[3] if span[2] == number else len(line), len(line))
        owners[start:end] = [span] * max(end - start, 0)
    pieces, start = [], 0
    for owner, stretch in itertools.groupby(owners):
        end = start + len(list(stretch))
        pieces.append(_piece(line[start:end].decode(errors="replace"), at[owner] if owner else []))
        start = end
    return pieces
