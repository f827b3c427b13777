"""The way from a record and the reader's controls to a document."""

import dataclasses
from collections.abc import Iterable

from ..analysis.selection import Grouping, Sort
from ..model import ComparisonRecord, ProfileRecord
from .context import Context
from .document import Document
from .options import GROUPINGS, SORTS, Controls, Options, require_one_of
from .sections import SHOW_NAMES, build_document


def document_of(record: ProfileRecord | ComparisonRecord, controls: Controls) -> Document:
    return build_document(Context(record, parse(**controls)))


def page_contents(
    record: ProfileRecord | ComparisonRecord, controls: Controls
) -> tuple[Document, Context]:
    """The page has every section but the graph, which it draws. It does its own grouping."""
    show = frozenset(SHOW_NAMES) - {"graph"}
    context = Context(record, dataclasses.replace(parse(**controls), show=show, by=None))
    return build_document(context), context


def parse(
    *,
    rows: int | None = None,
    sort: Sort | None = None,
    match: str | None = None,
    by: Grouping | None = None,
    show: str | Iterable[str] | None = None,
) -> Options:
    """Raise ValueError for a bad control, naming it and what it takes."""
    if rows is not None and (not isinstance(rows, int) or rows < 1):
        raise ValueError(f"rows must be 1 or more, not {rows!r}")
    if match is not None and not isinstance(match, str):
        raise ValueError(f"match must be text, not {match!r}")
    if sort is not None:
        require_one_of("sort", sort, SORTS)
    if by is not None:
        require_one_of("by", by, GROUPINGS)
    return Options(rows, sort or "time", match or None, by, _show_names(show))


def _show_names(show: str | Iterable[str] | None) -> frozenset[str]:
    if show is None:
        return frozenset()
    items = show if isinstance(show, Iterable) and not isinstance(show, str) else [show]
    names = [name for item in items for name in str(item).replace(",", " ").split()]
    for name in names:
        require_one_of("show", name, (*SHOW_NAMES, "all"))
    return frozenset(SHOW_NAMES if "all" in names else names)
