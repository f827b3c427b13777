"""Tells kinds of call apart, so that new code is tried on each."""

import itertools
import math
import types
from collections.abc import Iterable
from typing import Any

from .states import attributes, is_numpy, owner_of

_DEEPEST = 2
_MOST_ITEMS = 24
_NOT_DATA = types.ModuleType, types.FunctionType, type, str


def kind_of_call(inputs: Iterable[Any]) -> tuple[object, ...]:
    """Return the inputs' types, dtypes, ranks and layouts, and which of them share memory."""
    owners: dict[int, int] = {}

    def kind(thing: Any, depth: int) -> object:
        own = type(thing)
        if own is int:
            return (thing.bit_length() + 1) // 32  # Its products may or may not fit in 64 bits.
        if own is float:
            return own, math.isfinite(thing)
        if is_numpy(thing, "ndarray"):
            shares_with = owners.setdefault(id(owner_of(thing)), len(owners))
            lengths = tuple(min(length, 2) for length in thing.shape)
            flags = thing.flags
            return own, thing.dtype, lengths, flags.c_contiguous, flags.writeable, shares_with
        if depth == _DEEPEST or issubclass(own, _NOT_DATA):
            return own
        if own in (list, tuple):
            items = thing if own is tuple and len(thing) <= _MOST_ITEMS else thing[:1] + thing[-1:]
        else:
            values = (thing if own is dict else attributes(thing)).values()
            items = itertools.islice(values, _MOST_ITEMS)
        return own, tuple(kind(each, depth + 1) for each in items)

    return tuple(kind(each, 0) for each in inputs)


def size_class(inputs: Iterable[Any]) -> int:
    """Return a number that grows by one when the largest array grows fourfold."""
    sizes = (int(each.size) for each in inputs if is_numpy(each, "ndarray"))
    return max(sizes, default=0).bit_length() // 2
