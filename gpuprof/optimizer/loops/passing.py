"""The lines with which a wrapper checks its inputs, passes them in, and copies changes back."""

import collections

from . import kinds
from .frames import Frame, listed, scalar_type
from .kinds import Array, Declined, Kinds, Number, Stream, Tuple
from .results import Results, type_name

_STREAM_TYPES = {"Generator": "$np.random.Generator", "RandomState": "$np.random.RandomState"}
_STREAM_TYPES["Random"] = "$random.Random"


class Passing:
    """What the inputs have added to the wrapper so far.

    Attributes:
        arguments: how the wrapper spells each of the compiled function's parameters.
        opening: the compiled function's first lines, which turn arrays back into lists.
        undoing: the context managers that put inputs back if the attempt fails.
        conversions: the new text of each result that must be given its type before it is used.
        write_backs: lines that cannot fail.
        boxes: the result that each variable or attribute is given that a helper assigns.
        lists, arrays, copied_arrays, twisters: the inputs that may be aliases of one another.
    """

    def __init__(self, frame: Frame, results: Results) -> None:
        self.frame, self.lifting, self.results = frame, frame.lifting, results
        self.arguments: dict[str, str] = {}
        self.opening: list[str] = []
        self.undoing: list[str] = []
        self.conversions: dict[str, str] = {}
        self.write_backs: list[str] = []
        self.boxes: dict[str, str] = {}
        self.lists: list[str] = []
        self.arrays: list[str] = []
        self.copied_arrays: list[str] = []
        self.twisters: list[str] = []
        self._calls: dict[tuple[str, ...], list[str]] = collections.defaultdict(list)
        self._lines: dict[str, None] = {}

    @property
    def checks(self) -> list[str]:
        written = self.frame.written
        calls = [
            listed(written(f"${name}("), [written(first), *texts, *more], ")", 12)
            for (name, first, *more), texts in self._calls.items()
        ]
        return [*self.lifting.checks, *calls, *self._lines]

    def require(self, template: str, *parts: str) -> None:
        self._lines[self.frame.written(template, *parts)] = None

    def require_all(self, helper: str, texts: list[str]) -> None:
        self._lines[listed(self.frame.written(f"${helper}("), texts, ")", 12)] = None

    def require_type(self, name: str, text: str) -> None:
        self._calls["require_types", f"[{name}]"].append(text)

    def check(self, text: str, value: Kinds) -> None:
        """See that an input other than a list has one of its kinds."""
        may_be_none = bool(value & kinds.NONE)
        if value == kinds.NONE:
            self.require("$require({} is None)", text)
        elif kinds.are(value, Number):
            types = self.types(value, *(["type(None)"] if may_be_none else []))
            self._calls["require_types", types, *limit(value)].append(text)
        elif kinds.are(value, Array):
            dtypes = ", ".join(map(scalar_type, sorted(kinds.dtypes(value))))
            first = f"[{dtypes}], {kinds.rank(value)}"
            if may_be_none:
                self.require(f"if {{0}} is not None:\n    $require_arrays({first}, {{0}})", text)
            else:
                self._calls["require_arrays", first].append(text)
        elif may_be_none:
            raise Declined(f"{text} may be None")
        elif kinds.are(value, Tuple):
            items = kinds.single(value, Tuple).items
            self.require(f"$require(type({{0}}) is tuple and len({{0}}) == {len(items)})", text)
            for number, each in enumerate(items):
                self.check(f"{text}[{number}]", each)
                if kinds.are(each, Array):
                    self.arrays.append(f"{text}[{number}]")
        elif kinds.are(value, kinds.Text):
            is_numpy = kinds.single(value, kinds.Text).is_numpy
            self.require_type("$np.str_" if is_numpy else "str", text)
        else:
            stream = kinds.single(value, Stream)
            if not self.lifting.knows((stream.origin, "is a module")):
                self.require_type(_STREAM_TYPES[stream.family], text)

    def types(self, value: Kinds, *more: str) -> str:
        names = {type_name(self.frame, each) for each in kinds.select(value, Number)}
        return f"[{', '.join([*sorted(names), *more])}]"


def limit(value: Kinds) -> list[str]:
    """Return the argument that lets large integers through a check, if they were compiled for."""
    is_large = any(each.bound > kinds.USUAL_INT for each in kinds.select(value, Number))
    return ["limit=9e18"] if is_large else []
