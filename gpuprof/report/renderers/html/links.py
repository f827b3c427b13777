"""Finds the rows of the page's table that a sentence, or a row of another table, speaks of."""

import re
from collections.abc import Iterator

from ...context import Context
from ...document import Row
from .explorer import ApplyRow

_PLACE = re.compile(r"(?<![^\s(])([^\s(]+:\d+)")  # such as "model.py:12", at the start of a word


class Links:
    def __init__(self, rows: list[ApplyRow], context: Context) -> None:
        self._at_place: dict[str, list[ApplyRow]] = {}
        for row in rows:
            self._at_place.setdefault(context.where(row.example), []).append(row)

    def in_sentence(self, text: str) -> Iterator[tuple[str, list[int]]]:
        """Cut the text around its places. Each piece comes with the ranks of the rows there."""
        for piece in _PLACE.split(text):
            yield piece, [row.rank for row in self._at_place.get(piece, [])]

    def of_row(self, row: Row) -> list[int]:
        """Return the ranks of the Applies that have this row's place, op and source."""
        here = self._at_place.get(row.cells.get("where", ""), [])
        wanted = row.name, row.source
        return [each.rank for each in here if (each.example.op, each.example.source) == wanted]
