"""Calls a notebook's cell In[3], as tracebacks do, and not by the hash that is its file's name."""

import copy
import dataclasses
import linecache
import os
import sys
from collections.abc import Iterator
from typing import Any, TypeVar

from ..model.codec import field_values

Record = TypeVar("Record")

_FILES = ("file", "after_file")
_MAY_NAME_A_PLACE = ("name", "cause")


def cell_name(file: str) -> str | None:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    label = shell and getattr(shell.compile, "format_code_name", lambda _: None)(file)
    return str(label[1]).replace(" ", "") if label else None


def with_cell_names(record: Record) -> Record:
    """Return a copy, or the record itself if none of it ran in a cell."""
    if "IPython" not in sys.modules:
        return record
    files = {file for _, _, file in _fields(record, _FILES)}
    names = {file: name for file in files if (name := cell_name(file))}
    if not names:
        return record
    record = copy.deepcopy(record)
    for part, field, file in _fields(record, _FILES):
        object.__setattr__(part, field, names.get(file, file))  # some are frozen
    for part, field, text in _fields(record, _MAY_NAME_A_PLACE):
        for file, name in names.items():
            text = text.replace(f"{os.path.basename(file)}:", f"{name}:")
        object.__setattr__(part, field, text)
    for file, name in names.items():
        linecache.cache[name] = 0, None, linecache.getlines(file), name
    return record


def _fields(value: Any, wanted: tuple[str, ...]) -> Iterator[tuple[Any, str, str]]:
    if isinstance(value, list):
        for item in value:
            yield from _fields(item, wanted)
    elif dataclasses.is_dataclass(value):
        for field, inner in field_values(value).items():
            if field in wanted and isinstance(inner, str):
                yield value, field, inner
            elif isinstance(inner, list) or dataclasses.is_dataclass(inner):
                yield from _fields(inner, wanted)
