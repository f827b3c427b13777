"""A document as text with a little colour, for a terminal."""

from ..document import Document
from . import text

_CODES = {"strong": "1", "faint": "2", "alarm": "1;31"}


def render(document: Document, width: int | None) -> str:
    return text.render(document, width, _paint)


def _paint(piece: str, style: text.Style) -> str:
    return piece if style == "plain" else f"\x1b[{_CODES[style]}m{piece}\x1b[0m"
