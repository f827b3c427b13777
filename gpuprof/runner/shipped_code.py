"""Finds the source of functions that Dask or joblib sent to a worker without their file's name."""

import collections
import contextlib
import linecache
import sys
import traceback
import types
import warnings
from collections.abc import Iterable, Iterator

from ..capture import source
from ..model import Apply, Line, ProfileRecord

_NAMELESS = "<dynamic-code>"  # what cloudpickle puts in its place


def restore_files(records: Iterable[ProfileRecord]) -> None:
    """Give each nameless row its file, if just one file here has that function and line."""
    rows = [row for record in records for row in _rows(record) if row.file == _NAMELESS]
    if not rows:
        return
    files: dict[tuple[str, int | None], set[str]] = collections.defaultdict(set)
    for code in _with_inner(_shippable_code()):
        if code.co_filename != _NAMELESS:
            for *_, line in code.co_lines():
                files[code.co_qualname, line].add(code.co_filename)
    for row in rows:
        if len(found := files[row.function, row.line]) == 1:
            (row.file,) = found
            whole_line = row.file, row.line, None, None, None
            row.source = source.expression(*row.position if isinstance(row, Apply) else whole_line)


def _rows(record: ProfileRecord) -> list[Apply | Line]:
    peaks = filter(None, [record.peak_host_at, record.peak_device_at, record.out_of_memory])
    holders = *record.peak_holders, *record.growing_holders
    shares = (row for process in record.processes for row in process.outside)
    return [*record.applies, *record.outside, *record.loops, *peaks, *holders, *shares]


def _shippable_code() -> Iterator[types.CodeType]:
    """Yield the code that cloudpickle sends whole: that of `__main__`, and local functions."""
    main = vars(sys.modules["__main__"])
    yield from (each.__code__ for each in list(main.values()) if type(each) is types.FunctionType)
    yield from (frame.f_code for frame, _ in traceback.walk_stack(sys._getframe()))
    if isinstance(file := main.get("__file__"), str):
        with contextlib.suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            yield compile("".join(linecache.getlines(file)), file, "exec", dont_inherit=True)


def _with_inner(codes: Iterable[object]) -> Iterator[types.CodeType]:
    for code in list(codes):
        if isinstance(code, types.CodeType):
            yield code
            yield from _with_inner(code.co_consts)
