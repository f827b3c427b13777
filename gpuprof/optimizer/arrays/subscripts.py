"""Reads subscripts: views, masks, lookups, and the items of tuples and of small tables."""

import ast
import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any

from . import gathers, picks, views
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
)
from .indices import Unsupported
from .program import Array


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
            things = self.value(subscript)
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
