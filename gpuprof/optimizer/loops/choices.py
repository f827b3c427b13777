"""Random choices among some values, and shuffles of them."""

import ast

from . import kinds, new_arrays, sequences
from .frames import Frame, Operand
from .kinds import Array, Declined, Kinds, List, Number

# What does each thing, for a Generator and for NumPy's older twister.
_HELPERS = {
    "shuffle": ("$generator_shuffle", "$draw_shuffle"),
    "shuffle list": ("$generator_shuffle_list", "$draw_shuffle"),
    "one": ("$generator_choice", "$draw_choice"),
    "several": ("$generator_choices", "$draw_choices"),
    "distinct": ("$generator_sample", "$draw_numpy_sample"),
    "position": ("{}.integers(0, {})", "$draw_integer({}, 0, {})"),
    "uniform": ("{}.random()", "$draw_random({})"),
}


class Choosing:
    """One call. `state` is the text of the generator, or of the twister's state."""

    def __init__(self, frame: Frame, node: ast.Call, family: str, state: str) -> None:
        self._frame, self._node, self._family, self._state = frame, node, family, state

    def draw(self, name: str, operands: list[Operand], given: dict[str, Operand]) -> Kinds:
        if len(operands) > 2:
            raise Declined(f"{name} is given unusual arguments")
        given = given | dict(zip(["size"], operands[1:], strict=False))
        if name == "shuffle" and not isinstance(self._frame.source.parent(self._node), ast.Expr):
            raise Declined("the result of shuffle is used")
        if self._family == "Random":
            return self._by_python(name, operands[0], given)
        if (
            name in ("shuffle", "permutation")
            and not given
            and kinds.are(operands[0].kinds, Array)
            and kinds.rank(operands[0].kinds) > 1
        ):
            return self._shuffle_rows(operands[0], is_in_place=name == "shuffle")
        if name == "shuffle" and not given:
            return self._shuffle(operands[0])
        if name == "choice":
            return self._choose(operands[0], given)
        if name != "permutation" or given:
            raise Declined(f"{name} is given unusual arguments")
        text, found = self._values(operands[0])
        self._call("shuffle", f"{text}.copy()")
        return found

    def _helper(self, what: str) -> str:
        return _HELPERS[what][self._family != "Generator"]

    def _call(self, what: str, *arguments: ast.expr | str) -> None:
        template = f"{self._helper(what)}({{}}{', {}' * len(arguments)})"
        self._frame.edit(self._node, template, self._state, *arguments)

    def _values(self, given: Operand) -> tuple[str, Kinds]:
        """Return the array that NumPy chooses from."""
        if kinds.are(given.kinds, Number):
            kinds.require_integers(given.kinds)
            text = self._frame.written("$np.arange($within({}, 1, 9e18))", given.node)
            return text, kinds.one(Array("int64", 1))
        if kinds.rank(found := new_arrays.as_array(self._frame, given).kinds) != 1:
            raise Declined("a choice is made among rows")
        fresh = frozenset(Array(each, 1) for each in kinds.dtypes(found))
        return self._frame.bracketed(given.node), fresh

    def _shuffle(self, values: Operand) -> Kinds:
        if kinds.are(values.kinds, List):
            sequences.read_items(self._frame, values.kinds)
            sequences.store_items(self._frame, values.kinds, frozenset())
            self._call("shuffle list", values.node)
            return kinds.NONE
        kinds.every(values.kinds, Array)
        for each in kinds.select(values.kinds, Array):
            self._frame.lifting.change(each.origin)
        self._call("shuffle", values.node)
        return kinds.NONE

    def _shuffle_rows(self, rows: Operand, is_in_place: bool) -> Kinds:
        frame, text = self._frame, self._frame.bracketed(rows.node)
        if rows.node in frame.with_effects:
            raise Declined("an expression with effects would not run exactly once")
        self._call("shuffle", frame.written("$np.arange(len({}))", text))
        frame.edit(self._node, "{}[{}]", text, self._node)
        if not is_in_place:
            return frozenset(
                Array(each, kinds.rank(rows.kinds)) for each in kinds.dtypes(rows.kinds)
            )
        for each in kinds.select(rows.kinds, Array):
            frame.lifting.change(each.origin)
        frame.edit(self._node, "$filled_with({}, {})", self._node, text)
        return kinds.NONE

    def _choose(self, first: Operand, given: dict[str, Operand]) -> Kinds:
        frame, is_count = self._frame, kinds.are(first.kinds, Number)
        if (
            kinds.are(first.kinds, List)
            and not given
            and kinds.are(sequences.read_items(frame, first.kinds), kinds.Text)
        ):
            position = self._helper("position").replace("{}", "{0}", 1).replace("{}", "len({1})")
            frame.edit(self._node, f"{{1}}[{position}]", self._state, frame.bracketed(first.node))
            if first.node in frame.with_effects:
                raise Declined("an expression with effects would not run exactly once")
            words = kinds.select(sequences.read_items(frame, first.kinds), kinds.Text)
            return frozenset(kinds.Text(x.is_character, True, x.origin) for x in words)
        text, found = self._values(first)
        replaces = kinds.constant_of(given["replace"].kinds) if "replace" in given else True
        if given.keys() - {"replace"} == {"size"} and isinstance(replaces, bool):
            if kinds.are(shape := given["size"].kinds, kinds.Tuple) and replaces:
                if (lengths := given["size"].node) in frame.with_effects:
                    raise Declined("an expression with effects would not run exactly once")
                self._call("several", text, frame.written("$np.empty({}, $np.bool_).size", lengths))
                frame.edit(self._node, "{}.reshape({})", self._node, lengths)
                return frozenset(
                    Array(x, new_arrays.dimensions(shape)) for x in kinds.dtypes(found)
                )
            kinds.require_integers(given["size"].kinds)
            count = frame.written("$within({}, 1, 9e18)", given["size"].node)
            self._call("several" if replaces else "distinct", text, count)
            return found
        if given.keys() - {"size"} == {"p"}:
            weights = new_arrays.as_array(frame, given["p"])
            if kinds.rank(weights.kinds) != 1 or kinds.dtypes(weights.kinds) != {"float64"}:
                raise Declined("choice is given unusual weights")
            template = f"$weighted_choice({{}}, {{}}, {self._helper('uniform')})"
            if size := given.get("size"):
                kinds.require_integers(size.kinds)
                uniforms = f"[{self._helper('uniform')} for _ in range($within({{}}, 1, 9e18))]"
                template = f"$weighted_choice({{}}, {{}}, $np.array({uniforms}))"
                frame.edit(self._node, template, text, weights.node, self._state, size.node)
                return found
            frame.edit(self._node, template, text, weights.node, self._state)
        elif given:
            raise Declined("choice is given unusual arguments")
        elif is_count:
            frame.edit(self._node, self._helper("position"), self._state, first.node)
        else:
            self._call("one", text)
        if is_count:
            return kinds.python_int(kinds.bound_of(first.kinds))
        return sequences.iterated(frame, found)

    def _by_python(self, name: str, values: Operand, given: dict[str, Operand]) -> Kinds:
        frame, node, state = self._frame, self._node, self._state
        items = sequences.iterated(frame, values.kinds)
        if name == "choice" and not given and kinds.are(values.kinds, List | kinds.Tuple):
            frame.edit(node, "$draw_python_choice({}, {})", state, values.node)
            return items
        if name == "shuffle" and not given:
            sequences.store_items(frame, values.kinds, frozenset())
            frame.edit(node, "$draw_python_shuffle({}, {})", state, values.node)
            return kinds.NONE
        if (
            name == "choices"
            and kinds.are(values.kinds, List | Array)
            and not given.keys() - {"size", "weights", "k"}
        ):
            count = given.get("k")
            weights = given.get("size") or given.get("weights")
            if count:
                kinds.require_integers(count.kinds)
            if weights and kinds.dtypes(sequences.iterated(frame, weights.kinds)) - {
                "int64",
                "float64",
            }:
                raise Declined("choices is given unusual weights")
            parts = [
                values.node,
                *([weights.node] if weights else []),
                count.node if count else "1",
            ]
            helper = "$draw_weighted_items" if weights else "$draw_items"
            frame.edit(node, f"{helper}({{}}{', {}' * len(parts)})", state, *parts)
            return sequences.listed_items(frame, node, items)
        is_sequence = kinds.are(values.kinds, List) or frame.text(values.node).startswith("range(")
        if name == "sample" and is_sequence and list(given) in (["size"], ["k"]):
            count = next(iter(given.values()))
            kinds.require_integers(count.kinds)
            frame.edit(node, "$draw_sample({}, list({}), {})", state, values.node, count.node)
            return sequences.listed_items(frame, node, items)
        raise Declined(f"{name} is given unusual arguments")
