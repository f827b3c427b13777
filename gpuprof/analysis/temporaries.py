"""Arrays that one expression both makes and uses up."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..model import Apply


@dataclass(frozen=True)
class Temporary:
    apply: Apply  # what creates it
    bytes: int  # per call, on average
    chain: tuple[Apply, ...]  # from `apply` to the op that ends the expression


def find(applies: Sequence[Apply]) -> list[Temporary]:
    """Return the temporaries, largest first."""
    consumers: dict[int, list[Apply]] = {}
    for apply in applies:
        for producer in apply.producers:
            consumers.setdefault(producer, []).append(apply)
    # Outermost first, so that a view's fate is known before that of the array under it.
    used_up_by: dict[int, Apply] = {}
    for apply in sorted(filter(_has_range, applies), key=_outermost_first):
        users = consumers.get(apply.id, [])
        if users and all(
            _is_part_of(apply, user) and (user.id in used_up_by or not _keeps(user, apply))
            for user in users
        ):
            used_up_by[apply.id] = users[0]
    found = []
    for apply in applies:
        if apply.id in used_up_by and apply.created_bytes and apply.device != "transfer":
            chain = [apply]
            while chain[-1].id in used_up_by:
                chain.append(used_up_by[chain[-1].id])
            found.append(Temporary(apply, apply.created_bytes // max(apply.calls, 1), tuple(chain)))
    return sorted(found, key=lambda each: (-each.bytes, -each.apply.time_s))


def _has_range(apply: Apply) -> bool:
    return apply.column is not None and apply.end_column is not None


def _range(apply: Apply) -> tuple[tuple[int, int], tuple[int, int]]:
    return (apply.line, apply.column or 0), (apply.end_line or apply.line, apply.end_column or 0)


def _outermost_first(apply: Apply) -> tuple[int, ...]:
    start, (end_line, end_column) = _range(apply)
    return -end_line, -end_column, *start


def _is_part_of(inner: Apply, outer: Apply) -> bool:
    if inner.file != outer.file or not _has_range(outer) or inner.op == "setitem":
        return False
    (start, end), (outer_start, outer_end) = _range(inner), _range(outer)
    if outer.op == "setitem" and inner.line == outer.line and outer_end <= start:
        return True  # an assignment's range covers only its target
    return outer_start <= start and end <= outer_end and (start, end) != (outer_start, outer_end)


def _keeps(user: Apply, made: Apply) -> bool:
    """Whether the result of `user` is the memory that `made` created, and so keeps it alive."""
    return user.storage == "view" or f"out={made.source}" in user.source
