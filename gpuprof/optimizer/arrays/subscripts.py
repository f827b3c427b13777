"""Reads subscripts: views, masks, lookups, and the items of tuples and of small tables."""

import ast
import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any

from . import calls, gathers, given, picks, views
from .expressions import ExpressionReader
from .given import (
    Given,
    Thing,
    as_array,
    as_constant,
    as_position,
    as_table,
    is_array,
    is_table,
    literal,
)
from .indices import Unsupported
from .program import Array


def constant_subscript(node: ast.expr | None, numpy: str) -> Any:
    """Return what some code gives that is made of `slice`, `np.s_`, tuples and literals."""
    match node:
        case ast.Tuple(parts):
            return tuple(constant_subscript(each, numpy) for each in parts)
        case ast.Slice(lower, upper, step):
            return slice(
                *(constant_subscript(x, numpy) if x else None for x in (lower, upper, step))
            )
        case ast.Call(ast.Name("slice"), [_, *_] as parts, []) if len(parts) <= 3:
            return slice(*(constant_subscript(each, numpy) for each in parts))
        case ast.Subscript(base, inner) if ast.unparse(base) == f"{numpy}.s_":
            return constant_subscript(inner, numpy)
        case ast.Constant(value) if value is None or value is ... or type(value) is int:
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
            return -value
    raise Unsupported


def _as_literals(value: object) -> Thing:
    return tuple(map(literal, value)) if isinstance(value, tuple) else literal(value)


class SubscriptReader(ExpressionReader):
    """`repeats` is how many copies of the code that is being read the loops around it make."""

    repeats = 1

    def value(self, node: ast.expr) -> Thing:
        return self._subscript(node) if isinstance(node, ast.Subscript) else super().value(node)

    def items(self, subscript: ast.expr) -> list[views.Item]:
        """Return what stands between a subscript's brackets."""
        if isinstance(subscript, ast.Tuple):
            items = [self._item(each) for each in subscript.elts]
        elif any(each.type == "tuple" for each in self.evidence.values(subscript)):
            things = self._with_slices(self.value(subscript))
            if not isinstance(things, tuple):
                raise Unsupported
            items = [self._as_item(each) for each in things]
        else:
            items = [self._item(subscript)]
        items = gathers.with_mask_for_positions(self.program, items)
        if gathers.is_lookup(items) and self.around.catches_exceptions:
            raise Unsupported  # A kernel may have done part of its work when an index is bad.
        return items

    def view(self, base: Thing, items: list[views.Item]) -> Array:
        array = as_array(self.program, base)
        if picks.is_pick(items):
            return picks.picked(self.program, array, items)
        if gathers.is_lookup(items):
            return gathers.gathered(self.program, array, items)
        result = views.subscript(self.program, array, items)
        if not result.rank and any(isinstance(each, views.Rest) for each in items):
            raise Unsupported
        return result

    def _subscript(self, node: ast.Subscript) -> Thing:
        base = self.value(node.value)
        if isinstance(base, Given) and (kind := self._numpy_indexer(base)):
            return self._from_indexer(kind, node)
        if isinstance(base, tuple):
            if not isinstance(node.slice, ast.Slice):
                where = as_constant(self.program, self.value(node.slice))
            else:
                bounds = node.slice.lower, node.slice.upper, node.slice.step
                where = slice(*(x and as_constant(self.program, self.value(x)) for x in bounds))
            return self._entry(base, [where])
        seen = self.evidence.values(node)
        is_element = bool(seen) and all(each.is_number for each in seen)
        if is_element and self.repeats > 1 and is_table(base) and self._is_in_index(node):
            assert isinstance(base, Given)
            keys = self.value(node.slice)
            keys = keys if isinstance(keys, tuple) else (keys,)
            if all(isinstance(each, Given) and each.constant for each in keys):
                return self._entry(as_table(self.program, base), as_constant(self.program, keys))
        if isinstance(base, Given) and not is_array(base):
            return self.variables.of_place(self.program, self.item(node, base))
        is_first = not self.nesting and not self.program.changed_inputs
        is_for_caller = is_element and (is_first or self._is_in_index(node))
        if is_for_caller and isinstance(base, Given) and self._is_unchanged(base):
            keys = self.value(node.slice)
            keys = keys if isinstance(keys, tuple) else (keys,)
            nodes = [each.node for each in keys if isinstance(each, Given) and each.is_number]
            if len(nodes) == len(keys):
                self.check_may_raise()
                key = ast.Tuple(nodes) if len(nodes) > 1 else nodes[0]
                return Given(ast.Subscript(base.node, key), seen, f"{base.name}_item")
        return self.view(base, self.items(node.slice))

    def _numpy_indexer(self, base: Given) -> str:
        """Return which of `np.s_` and `np.mgrid` it is, if either."""
        kind = base.text.removeprefix(f"{self.program.numpy}.")
        is_indexer = kind != base.text and kind in ("s_", "mgrid")
        return kind if is_indexer and self.program.is_fixed(base.node) else ""

    def _from_indexer(self, kind: str, node: ast.Subscript) -> Thing:
        if kind == "s_":
            value = constant_subscript(node.slice, self.program.numpy)
            spelling = ast.Subscript(given.parsed(f"{self.program.numpy}.s_"), node.slice)
            return _as_literals(value) if isinstance(value, tuple) else literal(value, spelling)
        parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else []
        stops = [
            x.upper
            for x in parts
            if isinstance(x, ast.Slice) and x.upper and not x.step
            if not x.lower or ast.unparse(x.lower) == "0"
        ]
        if not parts or len(stops) != len(parts):
            raise Unsupported
        return calls.call(self.program, "indices", [tuple(map(self.value, stops))], {})

    def _with_slices(self, thing: Thing) -> Thing:
        """Guess what a variable that holds slices was set to. The guard tests the guess."""
        if not isinstance(thing, Given) or thing.constant or not thing.seen:
            return thing
        if all(each.type != "slice" for each in (thing.largest, *thing.largest.items)):
            return thing
        word = getattr(thing.node, "id", getattr(thing.node, "attr", ""))
        value = constant_subscript(
            self.around.only_value(word, thing.largest.type), self.program.numpy
        )
        if not self.program.is_fixed(ast.Name("repr")):
            raise Unsupported
        self.program.premises.append(f"repr({thing.text}) == {repr(value)!r}")
        return _as_literals(value)

    def _entry(self, table: Thing, keys: Sequence[Any]) -> Thing:
        try:
            return functools.reduce(operator.getitem, keys, table)  # type: ignore[arg-type]
        except (IndexError, TypeError):
            raise Unsupported from None

    def _is_unchanged(self, array: Given) -> bool:
        """Whether the caller can read an element now, as the kernel would read it later."""
        if not (changed := self.program.changed_inputs) and not self.program.repeat:
            return True
        buffer = as_array(self.program, array).buffer
        self.program.read_early.update([buffer] if buffer else [])
        return buffer not in changed

    def _is_in_index(self, node: ast.expr) -> bool:
        """Whether a number is a position or a shift, which the guard must know."""
        source = self.evidence.source(node)
        for inner, outer in itertools.pairwise([node, *source.ancestors(node)]):
            if isinstance(outer, ast.Subscript | ast.Call | ast.If):
                is_roll = (
                    isinstance(outer, ast.Call) and self.evidence.name(outer.func) == "numpy.roll"
                )
                return is_roll or inner in (getattr(outer, "slice", 0), getattr(outer, "test", 0))
        return False

    def _item(self, node: ast.expr) -> views.Item:
        if isinstance(node, ast.Slice):
            start, stop, step = map(self._unless_none, (node.lower, node.upper, node.step))
            return views.Slice(
                as_position(self.program, start) if start else None,
                as_position(self.program, stop) if stop else None,
                as_constant(self.program, step) if step else 1,
            )
        return self._as_item(self.value(node))

    def _as_item(self, thing: Thing) -> views.Item:
        thing = self._with_slices(thing)
        if isinstance(thing, Given) and thing.constant and isinstance(thing.constant[0], slice):
            whole = thing.constant[0]
            start, stop = (
                None if x is None else as_position(self.program, literal(x))
                for x in (whole.start, whole.stop)
            )
            return views.Slice(start, stop, 1 if whole.step is None else whole.step)
        if isinstance(thing, Given) and thing.constant == (...,):
            return views.Rest()
        if isinstance(thing, Given) and thing.dtypes == ("NoneType",):
            self.program.premises += [] if thing.constant else [f"({thing.text}) is None"]
            return None
        if isinstance(thing, Given) and is_table(thing) and picks.is_short(thing.largest.shape):
            thing = as_table(self.program, thing)
        if isinstance(thing, tuple):
            return picks.checked(as_constant(self.program, thing))
        if is_array(thing):
            return as_array(self.program, thing)
        return as_position(self.program, thing)

    def _unless_none(self, node: ast.expr | None) -> Thing | None:
        thing = self.value(node) if node else None
        if thing == ():
            raise Unsupported
        return None if isinstance(thing, Given) and thing.constant == (None,) else thing
