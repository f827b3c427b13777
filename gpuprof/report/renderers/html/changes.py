"""A change to the user's program, in blocks that can each be copied and pasted in one place."""

import itertools
import unicodedata
from typing import NamedTuple

from ...document import Code

_UNSEEN = {"Cc", "Cf", "Cs", "Zl", "Zp"}  # Unicode's control, format and line-break categories


class Block(NamedTuple):
    is_added: bool
    lines: list[str]


def blocks(code: Code) -> list[Block]:
    runs = itertools.groupby(code.lines, key=lambda line: line[0])
    return [Block(sign == "+", [_visible(text) for _, text in lines]) for sign, lines in runs]


def _visible(line: str) -> str:
    """Let nothing be copied that the reader cannot see. Tabs stay, since they may be the indent."""
    return "".join(
        "?" if char != "\t" and unicodedata.category(char) in _UNSEEN else char for char in line
    )
