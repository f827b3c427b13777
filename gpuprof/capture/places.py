"""Places in the user's code, and names for what it calls."""

import itertools
from types import CodeType, FrameType
from typing import Any, NamedTuple

_MAX_TABLES = 64


class Frame(NamedTuple):
    """The expression that one of the user's frames was running."""

    file: str
    line: int
    column: int | None
    end_line: int | None
    end_column: int | None
    function: str


def line_of(frame: FrameType) -> Frame:
    code = frame.f_code
    return Frame(code.co_filename, frame.f_lineno or 0, None, None, None, code.co_qualname)


def frame_in(file: str, function: str, position: tuple[int, int, int, int]) -> Frame:
    """`position` holds the line, column, end line and end column, each -1 if it is unknown."""
    line, column, end_line, end_column = (None if n < 0 else n for n in position)
    return Frame(file, line or 0, column, end_line, end_column, function)


class Positions:
    """Caches the line tables of code objects, since each must be decoded from its start."""

    def __init__(self) -> None:
        self._tables: dict[int, tuple[CodeType, list[Any]]] = {}  # the code keeps its id unique

    def frame_at(self, code: CodeType, offset: int) -> Frame:
        if not (known := self._tables.get(id(code))):
            if len(self._tables) >= _MAX_TABLES:
                self._tables.clear()
            known = self._tables[id(code)] = code, list(code.co_positions())
        line, end_line, column, end_column = known[1][max(offset, 0) // 2]
        line = line or code.co_firstlineno
        return Frame(code.co_filename, line, column, end_line, end_column, code.co_qualname)

    def clear(self) -> None:
        self._tables.clear()


def public_name(module: str, function: str) -> str:
    """Name a library function as its users would: scipy.linalg.solve, not ..._basic.solve."""
    package, *inner = module.split(".")
    if "<locals>" in function:  # a decorator's wrapper, whose own name would only mislead
        return package
    public = itertools.takewhile(lambda part: not part.startswith("_"), inner)
    return ".".join([package, *public, function])
