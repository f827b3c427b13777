"""The formats of a profile or a comparison, and the file ending that chooses each.

Each format has a loader, which imports what the format needs and returns its renderer. So a
profile that is never shown imports none of them, and one that will be saved can import its format
before the program starts.
"""

import json
import os
from collections.abc import Callable
from pathlib import Path

from ..errors import ProfileFileError
from ..model import ComparisonRecord, ProfileRecord, codec, files
from ..report.options import Controls
from ..util.garbage_collection import not_collecting

Record = ProfileRecord | ComparisonRecord
Renderer = Callable[[Record, Controls], str]

TIMELINE, SPEEDSCOPE = ".trace.json", ".speedscope.json"
FILE_WIDTH = 100


def _load_text(width: int | None = FILE_WIDTH, in_colour: bool = False) -> Renderer:
    from ..report.build import document_of
    from ..report.renderers import colour, text

    render = colour.render if in_colour else text.render
    return lambda record, controls: render(document_of(record, controls), width)


def _load_markdown() -> Renderer:
    from ..report.build import document_of
    from ..report.renderers import markdown

    return lambda record, controls: markdown.render(document_of(record, controls))


def _load_csv() -> Renderer:
    from ..report import data_tables
    from ..report.build import parse
    from ..report.renderers import csv

    return lambda record, controls: csv.render(data_tables.of_applies(record, parse(**controls)))


def _load_html() -> Renderer:
    from ..report.build import page_contents
    from ..report.renderers import html

    return lambda record, controls: html.render(*page_contents(record, controls))


def _load_json() -> Renderer:
    return _ignoring_controls(lambda record: json.dumps(codec.encode(record), indent=1))


def _load_timeline() -> Renderer:
    from ..report.renderers import timeline

    return _ignoring_controls(timeline.render)


def _load_speedscope() -> Renderer:
    from ..report.renderers import speedscope

    return _ignoring_controls(speedscope.render)


def _ignoring_controls(render: Callable[[Record], str]) -> Renderer:
    """The controls never leave anything out of the data, but a bad one is still an error."""

    def check_and_render(record: Record, controls: Controls) -> str:
        if controls:
            from ..report.build import parse

            parse(**controls)
        return render(record)

    return check_and_render


_LOADERS: dict[str, Callable[[], Renderer]] = {
    ".txt": _load_text,
    ".md": _load_markdown,
    ".csv": _load_csv,
    ".json": _load_json,
    ".html": _load_html,
    TIMELINE: _load_timeline,
    SPEEDSCOPE: _load_speedscope,
}


def output_format(path: str | os.PathLike[str]) -> str:
    """Return the ending that names the format.

    Call it before a run: what the format needs is imported now, so that the program's own
    csv.py cannot stand in for the library's.
    """
    name = os.fspath(path)
    known = [each for each in _LOADERS if name.lower().endswith(each)]
    if not known:
        *others, last = _LOADERS
        listed = f"{', '.join(others)} or {last}"
        raise ProfileFileError(f"cannot write {name}: its ending must be {listed}")
    ending = max(known, key=len)
    _LOADERS[ending]()
    return ending


def require_writable(path: str | os.PathLike[str]) -> None:
    """Call it before a run, so that a typing error does not cost its profile."""
    output_format(path)
    if problem := files.why_unwritable(Path(path)):
        raise ProfileFileError(f"cannot write {os.fspath(path)}: {problem}")


@not_collecting()
def render(ending: str, record: Record, controls: Controls) -> str:
    return _LOADERS[ending]()(record, controls)


@not_collecting()
def as_text(record: Record, controls: Controls, width: int | None, in_colour: bool) -> str:
    return _load_text(width, in_colour)(record, controls)
