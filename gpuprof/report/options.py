"""What the reader asked to see."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypedDict, get_args

from ..analysis.selection import Grouping, Sort

SORTS: tuple[Sort, ...] = get_args(Sort)
GROUPINGS: tuple[Grouping, ...] = get_args(Grouping)


class Controls(TypedDict, total=False):
    """The keywords of `summary` and `save`. None stands for the default."""

    rows: int | None
    sort: Sort | None
    match: str | None
    by: Grouping | None
    show: str | Iterable[str] | None


@dataclass(frozen=True)
class Options:
    """The controls, after `build.parse` has checked them."""

    rows: int | None = None
    sort: Sort = "time"
    match: str | None = None
    by: Grouping | None = None
    show: frozenset[str] = frozenset()


def require_one_of(control: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        listed = f"{', '.join(choices[:-1])} or {choices[-1]}"
        raise ValueError(f"{control} must be {listed}, not {value!r}")
