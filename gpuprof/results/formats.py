"""The formats that a profile or a comparison is saved in, by the file's ending."""

import importlib
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..errors import ProfileFileError
from ..model import ComparisonRecord, ProfileRecord, codec, files
from ..report.options import Options
from ..util import extras
from ..util.garbage_collection import not_collecting

Record = ProfileRecord | ComparisonRecord
Renderer = Callable[[Record, Options], str]

TIMELINE = ".trace.json"
_FILE_WIDTH = 100


class _Format(NamedTuple):
    module: str
    function: str = "render"  # a Renderer
    needs: str | None = None  # an optional package


_FORMATS = {
    ".txt": _Format("..results.formats", "as_text"),
    ".md": _Format("..report.markdown"),
    ".csv": _Format("..report.csv_table"),
    ".json": _Format("..results.formats", "as_json"),
    ".html": _Format("..report.html", needs="jinja2"),
    TIMELINE: _Format("..report.timeline"),
}


def output_format(path: str | os.PathLike[str]) -> str:
    """Return the ending that names the format.

    Call it before a run: what the format needs is imported now, so that a missing package costs
    no profile, and the program's own csv.py cannot stand in for the library's.
    """
    name = os.fspath(path)
    known = [each for each in _FORMATS if name.lower().endswith(each)]
    ending = max(known, key=len, default="")
    if ending not in _FORMATS:
        *others, last = _FORMATS
        listed = f"{', '.join(others)} or {last}"
        raise ProfileFileError(f"cannot write {name}: its ending must be {listed}")
    renderer(ending, f"write {name}")
    return ending


def require_writable(path: str | os.PathLike[str]) -> None:
    """Call it before a run, so that a typing error does not cost its profile."""
    output_format(path)
    if problem := files.why_unwritable(Path(path)):
        raise ProfileFileError(f"cannot write {os.fspath(path)}: {problem}")


def renderer(ending: str, purpose: str = "write the report") -> Renderer:
    module, function, needs = _FORMATS[ending]
    if needs and f"gpuprof{module[1:]}" not in sys.modules:
        extras.require(needs, purpose)
    found: Renderer = getattr(importlib.import_module(module, __package__), function)
    return found


@not_collecting()
def as_json(record: Record, options: Options) -> str:
    """The controls never leave anything out of the data."""
    return json.dumps(codec.encode(record), indent=1)


@not_collecting()
def as_text(record: Record, options: Options, width: int | None = _FILE_WIDTH) -> str:
    from ..report import comparison_text, profile_text  # tabulate is slow to import

    if isinstance(record, ComparisonRecord):
        return comparison_text.render(record, width, options)
    return profile_text.render(record, width, options)
