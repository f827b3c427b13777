"""A table of plain values as CSV."""

import csv
import io
from typing import Any

from ..document import DataTable
from ..layout import printable

_STARTS_A_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # The last four are their wide forms.


def render(table: DataTable) -> str:
    text = io.StringIO()
    # All text is quoted, so that a program that splits at semicolons starts no cell inside it.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(table.columns)
    writer.writerows([_inert(row[column]) for column in table.columns] for row in table.rows)
    return text.getvalue().removesuffix("\n")


def _inert(value: Any) -> Any:
    """Keep a spreadsheet from running the user's text as a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_STARTS_A_FORMULA) else text
