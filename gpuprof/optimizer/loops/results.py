"""Gives each result the type that Python would have given it."""

from . import kinds, mixtures, sharing
from .frames import Frame, scalar_type
from .kinds import Ambiguous, Array, Declined, Kinds, List, ListSite, Number, Record, Text, Tuple
from .lifting import CHARACTERS, IS_TABLE, REAL_STRINGS, WIDENED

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
            return self._numbers("$as_type", text, value, is_foreign, depth > 0)
        if kinds.are(value, Tuple):
            parts = kinds.single(value, Tuple).items
            plain = [f"{text}[{number}]" for number in range(len(parts))]
            new = [
                self.converted(x, y, is_foreign, depth) for x, y in zip(plain, parts, strict=True)
            ]
            return text if new == plain else f"({', '.join(new)}{',' if len(new) == 1 else ''})"
        if kinds.are(value, kinds.Fields):
            return self._record(text, kinds.single(value, kinds.Fields), is_foreign, depth)
        if kinds.are(value, List):
            return self._lists(text, [each.site for each in kinds.select(value, List)], depth)
        if kinds.are(value, Record):
            return f"{kinds.single(value, Record).origin.text}[{text}]"
        if kinds.are(value, Text) and frame.lifting.knows(CHARACTERS):
            raise Declined("a character may be one of NumPy's")
        if kinds.are(value, Text):
            return self._text(text, kinds.select(value, Text))
        for each in kinds.select(value, kinds.Set):
            raise kinds.SecondThought((each.maker, IS_TABLE))
        if kinds.are(value, kinds.Dict):
            return self._dicts(text, kinds.select(value, kinds.Dict), depth)
        listed = self._own_arrays(f"[{text}]", value)
        return text if listed == f"[{text}]" else f"{listed}[0]"

    def _record(self, text: str, record: kinds.Fields, is_foreign: bool, depth: int) -> str:
        if self._frame.lifting.program.may_change(record):
            raise Declined("a record that is held twice would come back as two")
        values = enumerate(record.values.items)
        parts = (self.converted(f"{text}[{n}]", each, is_foreign, depth) for n, each in values)
        pairs = list(zip(record.keys, parts, strict=True))
        if record.maker:
            return f"{record.maker}({', '.join(f'{key}={each}' for key, each in pairs)})"
        return f"{{{', '.join(f'{key!r}: {each}' for key, each in pairs)}}}"

    def _text(self, text: str, found: list[Text]) -> str:
        frame = self._frame
        if len(are_numpy := {each.is_numpy for each in found}) > 1:
            raise Ambiguous("a string may be one of NumPy's")
        if frame.lifting.is_spelt(found):
            text = frame.written('"".join(map(chr, {}))', text)
        elif not frame.lifting.knows(REAL_STRINGS):
            are_characters = all(each.is_character for each in found)
            text = frame.written("chr({})" if are_characters else "$Words.text({})", text)
        return frame.written("$np.str_({})", text) if are_numpy.pop() else text

    def _dicts(self, text: str, tables: list[kinds.Dict], depth: int) -> str:
        given, made = [x for x in tables if x.keys.origin], [x for x in tables if not x.keys.origin]
        new = ""
        if made:
            if len({x.default for x in made}) > 1 or not isinstance(
                default := made[0].default, str
            ):
                raise Declined("a result is an unusual defaultdict")
            keys = self.items(f"{text}[0]", [each.keys for each in made], depth)
            values = self.items(f"{text}[1]", [each.values for each in made], depth)
            new = self._frame.written("dict(zip({}, {}))", keys, values)
            if default == kinds.SET:
                new = self._frame.written("set({})", keys)
            elif default == kinds.COUNTER:
                new = self._frame.written("$collections.Counter({})", new)
            elif default:
                new = self._frame.written("$collections.defaultdict({}, {})", default, new)
        for each in sorted(given, key=lambda each: str(each.origin)):
            if not each.origin or (new and text not in self.variables):
                raise Declined("a result may be a dict that was copied")
            is_same = new and self.add(f"{self.variables[text]}[0] is {self.first_name(each.keys)}")
            new = f"({each.origin.text} if {is_same} else {new})" if new else each.origin.text
        return new

    def copies(self, site: ListSite) -> str:
        """Return the result that has the copies of a list's arrays, in their first order."""
        frame, place = self._frame, site.origin
        assert place
        name = frame.new_name(("copies", place), f"all_{frame.argument(place)}")
        return next((x for x, y in self.variables.items() if y == name), "") or self.add(name)

    def _own_arrays(self, text: str, value: Kinds) -> str:
        """Put the caller's arrays in the place of any copies of them that are in a list."""
        lifting = self._frame.lifting
        for origin in sorted({x.origin for x in kinds.every(value, Array) if x.origin}, key=str):
            for each in kinds.select(lifting.inputs.get(origin, ()), List):
                if not lifting.passes_as_tuple(each.site):
                    parts = text, origin.text, self.copies(each.site)
                    text = self._frame.written("$own_arrays({}, {}, {})", *parts)
        return text

    def items(self, text: str, sites: list[ListSite], depth: int = 0) -> str:
        """Return a list whose items have their types."""
        found = kinds.join(*(each.items for each in sites))
        form = kinds.join(*(each.form for each in sites))
        is_foreign = (
            kinds.are(form, Number) and len({x.dtype for x in kinds.select(form, Number)}) > 1
        )
        if kinds.are(found, Number) and not found & kinds.NONE:
            self._refuse_first_values(sites, found)
            return self._numbers("$all_as_type", text, found, is_foreign, True)
        if any(
            map(
                self._frame.lifting.may_repeat,
                [x for x in found if isinstance(x, List | kinds.Dict)],
            )
        ):
            raise Declined("a list that is in another twice would come back as two lists")
        if kinds.are(found, Array):
            return self._own_arrays(text, found)
        item = self._frame.lifting.source.fresh(("item", "part", "piece", "bit")[min(depth, 3)])
        inner = self.converted(
            item, found, kinds.are(form, Tuple | kinds.Fields) and form != found, depth + 1
        )
        return text if inner == item else f"[{inner} for {item} in {text}]"

    def _refuse_first_values(self, sites: list[ListSite], found: Kinds) -> None:
        """A list of floats is likely to keep the integer that a variable or the list began with."""
        lifting, numbers = self._frame.lifting, kinds.select(found, Number)
        computed = {type_name(self._frame, x) for x in numbers if kinds.is_computed(x)}
        odd = {x for x in numbers if computed and type_name(self._frame, x) not in computed}
        if any(odd & (x.items - x.appended) for x in sites if x.appended and not x.is_rearranged):
            raise Ambiguous("a list begins with a number of another type")
        is_variable = any(x.origin and not x.origin.startswith("*") for x in odd)
        is_last_way = lifting.way.is_steady and lifting.is_under_way
        if (
            is_variable
            and not is_last_way
            and sharing.can_share(lifting.program, lifting.statements)
        ):
            raise Ambiguous("a variable that is appended begins with another type")

    def _lists(self, text: str, sites: list[ListSite], depth: int) -> str:
        if any(each.is_deque or each.is_set for each in sites):
            raise Declined("a result is a deque or a set")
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

    def _numbers(
        self, helper: str, text: str, value: Kinds, is_foreign: bool, is_item: bool
    ) -> str:
        frame, numbers = self._frame, sorted(kinds.select(value, Number), key=repr)
        if any(each.origin == kinds.NO_DIMENSIONS for each in numbers):
            raise Declined("a result is an array without dimensions")
        computed = {type_name(frame, each) for each in numbers if kinds.is_computed(each)}
        if len(computed) > 1:
            raise Ambiguous(f"a result may be of the types {' and '.join(sorted(computed))}")
        inputs = [each for each in numbers if each.origin] or numbers
        wanted = computed.pop() if computed else type_name(frame, inputs[-1])
        odd = [each for each in numbers if type_name(frame, each) != wanted]
        told = [each for each in odd if mixtures.is_told_by_value(each, numbers)]
        others = [each.origin or self._literal(each) for each in odd if each not in told]
        if is_item and any(not each.origin and each not in told for each in odd):
            for node in (node for each in numbers for node in each.ties):
                raise kinds.SecondThought((node, mixtures.TIES_MATTER))
        if told:
            typed = frame.written(
                f"{helper}({{}})", ", ".join([wanted, text, *dict.fromkeys(others)])
            )
            restore = "$or_constant" if helper == "$as_type" else "$or_constants"
            return frame.written(f"{restore}({{}})", ", ".join([typed, *map(self._literal, told)]))
        is_foreign |= frame.lifting.knows(WIDENED) and wanted in ("int", "bool")
        if not others and not is_foreign and wanted in kinds.PYTHON_DTYPES:
            return text
        if not others and helper == "$as_type":
            return f"{wanted}({text})"
        return frame.written(f"{helper}({{}})", ", ".join([wanted, text, *dict.fromkeys(others)]))

    def _literal(self, number: Number) -> str:
        text = repr(number.constant)
        return self._frame.written(text.replace("inf", "$np.inf"))
