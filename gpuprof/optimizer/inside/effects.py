"""All that one run of some code did, and how far two such runs differ."""

import collections
import sys
import types
from collections.abc import Mapping
from typing import Any, NamedTuple

from .states import ATOMS, State, attributes, is_numpy, owner_of

# The largest difference that counts as rounding, over the largest value, by a float's bytes.
_ROUNDING = {2: 4e-3, 4: 2e-5, 8: 1e-9}
_CHANGE_OF_PRECISION = 1e-2
# A sparse matrix of SciPy's notes these facts about itself when it is first asked for them.
_MEMOS = {"_has_canonical_format", "_has_sorted_indices"}


class MismatchError(Exception):
    """The new code did something else. The message says what, in the program's own names."""


class _Array(NamedTuple):
    kind: type
    values: Any
    memory: object  # Arrays that share memory have the same.
    attributes: Any


class _Known(NamedTuple):
    """An object that was there before the code ran, or that this description has met already."""

    identity: object


class _Object(NamedTuple):
    kind: type
    contents: Any
    attributes: Any


def described(state: State, results: Mapping[str, Any], ignored: set[str]) -> dict[str, Any]:
    """Return the results and the saved objects as they are now, in a form that nothing can change.

    `ignored` holds the global variables that nothing will read.
    """
    describer = _Describer(state)
    effects = {name: describer.of(each) for name, each in results.items()}
    for number, part in enumerate(state.parts):
        now = part.read()
        if is_numpy(now, "ndarray") and now.dtype != object:
            effects[f"{part.label}#{number}"] = now
        elif not part.label or part.label.endswith("."):
            for name in sorted(now.keys() - (_MEMOS if part.label else ignored)):
                effects[f"{part.label}{name}#{number}"] = describer.of(now[name])
        else:
            effects[f"{part.label}#{number}"] = describer.of(now)
    return effects


class _Describer:
    def __init__(self, state: State) -> None:
        self._old = {id(each) for part in state.parts for each in _contents(part.saved)}
        self._old |= state.labels.keys()
        self._numbers: dict[int, int] = {}
        self._owners: dict[int, int] = {}
        self._kept: list[object] = []

    def of(self, thing: Any) -> Any:
        kind: Any = type(thing)
        if kind in ATOMS or is_numpy(thing, "generic") or issubclass(kind, type | types.ModuleType):
            return thing
        is_mutable = not issubclass(kind, tuple | frozenset)
        if is_mutable and (id(thing) in self._old or id(thing) in self._numbers):
            return _Known(self._identity(thing))
        self._identity(thing)
        if is_numpy(thing, "ndarray"):
            plain = sys.modules["numpy"].array(thing, subok=False)
            values = self.of(plain.tolist()) if plain.dtype == object else plain
            return _Array(kind, values, self._memory(owner_of(thing)), self._attributes(thing))
        return _Object(kind, self._contents(thing), self._attributes(thing))

    def _identity(self, thing: object) -> object:
        if id(thing) in self._old:
            return "old", id(thing)
        if isinstance(thing, tuple | frozenset):
            return None
        self._kept.append(thing)
        return self._numbers.setdefault(id(thing), len(self._numbers))

    def _memory(self, owner: object) -> object:
        """A view of a temporary is as good as a new array, so memory has numbers of its own."""
        if id(owner) in self._old:
            return "old", id(owner)
        self._kept.append(owner)
        return self._owners.setdefault(id(owner), len(self._owners))

    def _attributes(self, thing: object) -> dict[str, Any]:
        found = attributes(thing)
        return {name: self.of(found[name]) for name in sorted(found.keys() - _MEMOS)}

    def _contents(self, thing: Any) -> Any:
        if isinstance(thing, set | frozenset):
            return frozenset(thing)
        if isinstance(thing, dict):
            return [self.of(each) for pair in thing.items() for each in pair]
        if isinstance(thing, list | tuple | collections.deque | bytearray):
            return list(thing) if ATOMS.issuperset(map(type, thing)) else list(map(self.of, thing))
        return self.of(thing.bit_generator.state) if is_numpy(thing, "random.Generator") else None


def _contents(saved: Any) -> Any:
    """Return the variables' values, since not all of a module's are followed when it is saved."""
    return saved.values() if isinstance(saved, dict) else ()


class Comparer:
    """Compares two runs' effects. `largest` is the largest relative difference so far."""

    def __init__(self, state: State, may_change_precision: bool) -> None:
        self.largest = 0.0
        self._is_loose = may_change_precision
        arrays = (part.saved for part in state.parts if is_numpy(part.saved, "ndarray"))
        # A Python float may have been worked out in the precision of any of the arrays.
        sizes = [each.real.itemsize for each in arrays if each.dtype.kind in "fc"]
        self._narrowest = min([8, *sizes])

    def compare(self, old: dict[str, Any], new: dict[str, Any]) -> None:
        """Raises MismatchError."""
        for key in *old, *(key for key in new if key not in old):
            try:
                if key not in old or key not in new:
                    raise MismatchError("is set by only one version")
                self._same(old[key], new[key])
            except MismatchError as error:
                raise MismatchError(f"{key.rpartition('#')[0] or key} {error}") from None

    def _same(self, old: Any, new: Any) -> None:
        kind = type(old)
        is_float = isinstance(old, float | complex) or is_numpy(old, "inexact")
        if kind is not type(new) and not (is_float and self._is_loose and is_numpy(new, "inexact")):
            raise MismatchError(f"is {_kind_name(new)}, and not {_kind_name(old)}")
        if is_float:
            if old != new:
                self._same_numbers(old, new, self._narrowest)
        elif is_numpy(old, "ndarray"):
            self._same_arrays(old, new)
        elif kind in (_Array, _Object):
            if old.kind is not new.kind:
                raise MismatchError(f"is {_kind_name(new)}, and not {_kind_name(old)}")
            if kind is _Array and old.memory != new.memory:
                raise MismatchError("shares memory with other arrays in another way")
            self._same(old[1], new[1])
            self._same(old.attributes, new.attributes)
        elif kind is dict and old.keys() == new.keys():
            self._same(list(old.values()), list(new.values()))
        elif kind is list and len(old) == len(new):
            for pair in zip(old, new, strict=True):
                if pair[0] is not pair[1]:
                    self._same(*pair)
        elif kind in (dict, list) or (old is not new and old != new):
            raise MismatchError("differs")

    def _same_arrays(self, old: Any, new: Any) -> None:
        is_float = old.dtype.kind in "fc"
        if old.dtype != new.dtype and not (self._is_loose and old.dtype.kind == new.dtype.kind):
            raise MismatchError(f"holds {new.dtype}, and not {old.dtype}")
        if old.shape != new.shape:
            raise MismatchError(f"has the shape {new.shape}, and not {old.shape}")
        if is_float and not (old == new).all():
            self._same_numbers(old, new, 8)
        elif not is_float and old.tobytes() != new.tobytes():
            raise MismatchError("differs")

    def _same_numbers(self, old: Any, new: Any, narrowest: int) -> None:
        import numpy

        old, new = numpy.asarray(old), numpy.asarray(new)
        allowed = _ROUNDING[min(old.real.itemsize, narrowest)]
        with numpy.errstate(all="ignore"):
            is_finite = numpy.isfinite(old)
            if not numpy.array_equal(old[~is_finite], new[~is_finite], equal_nan=True):
                raise MismatchError("has other infinities or NaNs")
            gap = float(numpy.abs(new[is_finite] - old[is_finite]).max(initial=0))
            size = float(numpy.abs(old[is_finite]).max(initial=0))
        difference = gap / size if size else float(gap != 0)
        if not difference <= (_CHANGE_OF_PRECISION if self._is_loose else allowed):
            raise MismatchError(f"differs by {difference:.0e}".replace("e-0", "e-"))
        self.largest = max(self.largest, difference)


def _kind_name(thing: Any) -> str:
    if isinstance(thing, _Known):
        return "an object that is also held elsewhere"
    kind = thing.kind if isinstance(thing, _Array | _Object) else type(thing)
    return f"a new {kind.__name__}" if isinstance(thing, _Array | _Object) else f"a {kind.__name__}"
