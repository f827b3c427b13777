"""Gives each result the type that Python would have given it."""

from collections.abc import Iterable

from . import kinds, sequences
from .frames import Frame, scalar_type
from .kinds import Ambiguous, Array, Declined, Kinds, List, ListSite, Number, Record, Text, Tuple
from .lifting import CHARACTERS, WIDENED

_PYTHON_NAMES = {dtype: name for name, dtype in kinds.PYTHON_DTYPES.items()}


def type_name(frame: Frame, number: Number) -> str:
    name = _PYTHON_NAMES[number.dtype] if number.is_python else scalar_type(number.dtype)
    return frame.written(f"{name}(")[:-1]


class Results:
    """`kept` spells the result that each input list comes back as, once something needs it."""

    def __init__(self, frame: Frame, name: str, count: int) -> None:
        self._frame, self._name, self._count = frame, name, count
        self.more: list[str] = []  # what the compiled function returns after the outputs
        self.variables: dict[str, str] = {}  # how compiled code spells some results
        self.kept: dict[ListSite, str] = {}

    def add(self, text: str) -> str:
        """Have the compiled function return one more of its variables."""
        self.more.append(text)
        self.variables[result := f"{self._name}[{self._count + len(self.more) - 1}]"] = text
        return result

    def keep(self, site: ListSite) -> str:
        if site not in self.kept:
            self.kept[site] = self.add(self.first_name(site))
        return self.kept[site]

    def first_name(self, site: ListSite) -> str:
        """Return a name for an input list in compiled code that outlasts any assignment."""
        assert site.origin
        name = self._frame.argument(site.origin)
        if site.origin not in self._frame.lifting.assigned:
            return name
        return self._frame.new_name(("first", site), f"first_{name}")

    def converted(self, text: str, value: Kinds, is_foreign: bool = False, depth: int = 0) -> str:
        """`is_foreign` says that a number may come back in some other type than its dtype's."""
        frame, rest = self._frame, value - kinds.NONE
        if not rest:
            return text
        if rest != value:
            self.variables.pop(text, None)
            inner = self.converted(text, rest, is_foreign, depth)
            return text if inner == text else f"(None if {text} is None else {inner})"
        if kinds.are(value, Number):
            return self._numbers("$as_type", text, value, is_foreign)
        if kinds.are(value, Tuple):
            parts = kinds.single(value, Tuple).items
            plain = [f"{text}[{number}]" for number in range(len(parts))]
            new = [
                self.converted(x, y, is_foreign, depth) for x, y in zip(plain, parts, strict=True)
            ]
            return text if new == plain else f"({', '.join(new)}{',' if len(new) == 1 else ''})"
        if kinds.are(value, List):
            return self._lists(text, [each.site for each in kinds.select(value, List)], depth)
        if kinds.are(value, Record):
            return f"{kinds.single(value, Record).origin.text}[{text}]"
        if kinds.are(value, Text) and frame.lifting.knows(CHARACTERS):
            raise Declined("a character may be one of NumPy's")
        if kinds.are(value, Text) and frame.lifting.knows(sequences.REAL_STRINGS):
            if len(are_numpy := {each.is_numpy for each in kinds.select(value, Text)}) > 1:
                raise Ambiguous("a string may be one of NumPy's")
            return frame.written("$np.str_({})", text) if are_numpy.pop() else text
        if kinds.are(value, Text) and all(x.is_character for x in kinds.select(value, Text)):
            return frame.written("chr({})", text)
        for each in kinds.every(value, Array):
            holders = (
                kinds.select(frame.lifting.inputs.get(each.origin, value), List)
                if each.origin
                else []
            )
            if not all(frame.lifting.passes_as_tuple(x.site) for x in holders):
                raise Declined("a result is a view of an array that was copied")
        return text

    def items(self, text: str, sites: Iterable[ListSite], depth: int = 0) -> str:
        """Return a list whose items have their types."""
        found = kinds.join(*(each.items for each in sites))
        form = kinds.join(*(each.form for each in sites))
        is_foreign = (
            kinds.are(form, Number) and len({x.dtype for x in kinds.select(form, Number)}) > 1
        )
        if kinds.are(found, Number):
            return self._numbers("$all_as_type", text, found, is_foreign)
        item = self._frame.lifting.source.fresh(("item", "part", "piece", "bit")[min(depth, 3)])
        inner = self.converted(item, found, kinds.are(form, Tuple) and form != found, depth + 1)
        return text if inner == item else f"[{inner} for {item} in {text}]"

    def _lists(self, text: str, sites: list[ListSite], depth: int) -> str:
        if any(each.is_deque for each in sites):
            raise Declined("a result is a deque")
        made = [each for each in sites if not each.origin]
        new = self.items(text, made, depth) if made else ""
        for site in sorted((x for x in sites if x.origin), key=lambda each: str(each.origin)):
            if site.outer or not site.origin or site.origin in self._frame.lifting.columns:
                raise Declined("a result is a row of a list that was copied")
            if not new:
                new = site.origin.text
                continue
            if text not in self.variables:
                raise Declined("a result may or may not be a list that was copied")
            # Each list that compiled code returns is a new object, so only it can tell.
            self.keep(site)
            is_same = self.add(f"{self.variables[text]} is {self.first_name(site)}")
            new = f"({site.origin.text} if {is_same} else {new})"
        return new

    def _numbers(self, helper: str, text: str, value: Kinds, is_foreign: bool) -> str:
        frame, numbers = self._frame, sorted(kinds.select(value, Number), key=repr)
        computed = {type_name(frame, each) for each in numbers if kinds.is_computed(each)}
        if len(computed) > 1:
            raise Ambiguous(f"a result may be of the types {' and '.join(sorted(computed))}")
        inputs = [each for each in numbers if each.origin] or numbers
        wanted = computed.pop() if computed else type_name(frame, inputs[-1])
        others = [x.origin or self._literal(x) for x in numbers if type_name(frame, x) != wanted]
        is_foreign |= frame.lifting.knows(WIDENED) and wanted in ("int", "bool")
        if not others and not is_foreign and wanted in kinds.PYTHON_DTYPES:
            return text
        if not others and helper == "$as_type":
            return f"{wanted}({text})"
        return frame.written(f"{helper}({{}})", ", ".join([wanted, text, *dict.fromkeys(others)]))

    def _literal(self, number: Number) -> str:
        text = repr(number.constant)
        return self._frame.written(text.replace("inf", "$np.inf"))
