"""Reads assignments, short loops and branches that always go one way."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType

from . import calls
from .expressions import OPERATORS
from .given import (
    Given,
    Thing,
    as_array,
    as_constant,
    as_items,
    as_table,
    is_array,
    is_table,
    literal,
)
from .indices import Unsupported
from .stores import StoreReader

_ITERATORS = "builtins.range", "builtins.zip", "builtins.enumerate"
_CONSUMERS = "sum", "tuple", "list"
_MOST_ITERATIONS = 9
_MOST_STEPS = 200  # A longer kernel is too much to review, and takes too long to compile.


class _Iterator(tuple[Thing, ...]):
    """What `zip` or `enumerate` gives: an array's elements are not read before they are needed."""


class StatementReader(StoreReader):
    """Adds what each statement does to the program, or raises Unsupported.

    Attributes:
        overlay: the variables of the comprehensions that are being read.
    """

    overlay: Mapping[str, Thing] = MappingProxyType({})

    def statement(self, node: ast.stmt) -> Thing | None:
        """Read a statement. Return the value that it returns from an inlined function, if any."""
        if len(self.program.steps) > _MOST_STEPS:
            raise Unsupported
        match node:
            case ast.Assign(targets=targets, value=value):
                self._assign(targets, self._root_value(value))
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self._assign([target], self._root_value(value))
            case ast.AugAssign():
                self._update(node)
            case ast.Expr(value=ast.Call() | ast.Constant() as value):
                self._root_value(value)
            case ast.Return(value=value) if self.variables.frames:
                return self._root_value(value) if value else literal(None)
            case ast.If():
                return self.block(node.body if self._nested_truth(node.test) else node.orelse)
            case ast.For(orelse=[]):
                return self._loop(node)
            case ast.With(items=[ast.withitem(ast.Call(func=function), None)]):
                if self.evidence.name(function) != "numpy.errstate":
                    raise Unsupported
                return self.block(node.body)
            case ast.Assert() if self._nested_truth(node.test):
                pass
            case ast.Pass():
                pass
            case _:
                raise Unsupported
        return None

    def value(self, node: ast.expr) -> Thing:
        if isinstance(node, ast.Name) and node.id in self.overlay:
            return self.overlay[node.id]
        parent = self.evidence.source(node).parent(node)
        is_used_up = isinstance(parent, ast.Call) and self.evidence.name(parent.func) in _CONSUMERS
        if isinstance(node, ast.ListComp) or (isinstance(node, ast.GeneratorExp) and is_used_up):
            outer, self.nesting = self.overlay, self.nesting + 1
            try:
                return tuple(self._comprehended(node.elt, node.generators, outer))
            finally:
                self.overlay, self.nesting = outer, self.nesting - 1
        return super().value(node)

    def library_call(
        self, node: ast.Call, name: str, args: list[Thing], named: dict[str, Thing]
    ) -> Thing:
        parent = self.evidence.source(node).parent(node)
        if name == "allclose" and isinstance(parent, ast.If):  # Only there is any boolean as good.
            is_close = calls.call(self.program, "isclose", args, named)
            return calls.call(self.program, "all", [is_close], {})
        if name in _ITERATORS:
            outer = (
                self.evidence.source(node).parent(parent) if type(parent) is ast.Tuple else parent
            )
            if (
                name == "builtins.range"
                and isinstance(outer, ast.Subscript)
                and outer.value is not node
            ):
                return calls.call(self.program, "arange", args, named)
            if named or not isinstance(parent, ast.For | ast.comprehension):
                raise Unsupported
            return self._iterated(name, args)
        return super().library_call(node, name, args, named)

    def _iterated(self, name: str, args: list[Thing]) -> tuple[Thing, ...]:
        if name == "builtins.range":
            numbers = range(*as_constant(self.program, tuple(args)))
            return tuple(map(literal, numbers[: _MOST_ITERATIONS + 1]))
        columns = [self._items(each) for each in args]
        if name == "builtins.enumerate":
            if len(columns) > 1:
                raise Unsupported
            columns.insert(0, tuple(map(literal, range(len(columns[0])))))
        return _Iterator(zip(*columns, strict=False))

    def _items(self, thing: Thing, target: ast.expr | None = None) -> tuple[Thing, ...]:
        """Return what a loop runs over. Those of an array are read as the loop comes to them."""
        rank = 2 if isinstance(target, ast.Tuple) else 1
        if isinstance(thing, Given) and is_table(thing) and thing.largest.ndim <= rank:
            thing = as_table(self.program, thing)
        is_iterator = isinstance(thing, _Iterator)
        held = thing if is_iterator else self.variables.held(self.program, thing, "")
        items = as_items(self.program, held)
        if len(items) * self.repeats > _MOST_ITERATIONS:
            raise Unsupported
        return items

    def _comprehended(
        self, item: ast.expr, clauses: Sequence[ast.comprehension], known: Mapping[str, Thing]
    ) -> Iterator[Thing]:
        self.overlay = known
        if not clauses:
            yield self.value(item)
            return
        target = clauses[0].target
        parts = target.elts if isinstance(target, ast.Tuple) else [target]
        for thing in self._items(self.value(clauses[0].iter), target):
            things = as_items(self.program, thing) if parts != [target] else (thing,)
            if len(things) != len(parts) or not all(isinstance(x, ast.Name) for x in parts):
                raise Unsupported
            self.overlay = inner = dict(known) | dict(
                zip(map(ast.unparse, parts), things, strict=True)
            )
            if all(map(self.truth, clauses[0].ifs)):
                yield from self._comprehended(item, clauses[1:], inner)

    def _root_value(self, node: ast.expr) -> Thing:
        self.root = node
        return self.value(node)

    def nested_value(self, node: ast.expr) -> Thing:
        """Read an expression of which no part may move in front of the kernel."""
        self.nesting += 1
        try:
            return self.value(node)
        finally:
            self.nesting -= 1

    def _nested_truth(self, test: ast.expr) -> bool:
        self.nesting += 1
        try:
            return self.truth(test)
        finally:
            self.nesting -= 1

    def block(self, block: Sequence[ast.stmt]) -> Thing | None:
        self.nesting += 1
        try:
            return next((x for x in map(self.statement, block) if x is not None), None)
        finally:
            self.nesting -= 1

    def _loop(self, loop: ast.For) -> Thing | None:
        items, repeats = self._items(self.value(loop.iter), loop.target), self.repeats
        self.repeats *= len(items)
        try:
            for item in items:
                self._assign([loop.target], item)
                if (result := self.block(loop.body)) is not None:
                    return result
        finally:
            self.repeats = repeats
        return None

    def _assign(self, targets: Sequence[ast.expr], thing: Thing) -> None:
        program, variables = self.program, self.variables
        if len(targets) > 1:
            thing = variables.held(program, thing, _name_of(targets[0]))
        for target in targets:
            if isinstance(target, ast.Tuple | ast.List):
                items = as_items(
                    program, variables.held(program, thing, "") if is_array(thing) else thing
                )
                if len(items) != len(target.elts):
                    raise Unsupported
                pairs = zip(target.elts, items, strict=True)
                for part, item in [(x, variables.held(program, y, _name_of(x))) for x, y in pairs]:
                    self._assign([part], item)
                continue
            base = self._base(target)
            if isinstance(target, ast.Subscript) and base and is_array(base):
                self.store_at(base, self.items(target.slice), as_array(program, thing))
            else:
                text = self._place(target, base)
                variables.bind(text, variables.held(program, thing, _name_of(target)))

    def _base(self, target: ast.expr) -> Thing | None:
        if not isinstance(target, ast.Subscript | ast.Attribute):
            return None
        return self.nested_value(target.value)  # A target is worked out after its value.

    def _place(self, target: ast.expr, base: Thing | None) -> str:
        if isinstance(target, ast.Name):
            return target.id
        if not isinstance(base, Given) or is_array(base):
            raise Unsupported
        if isinstance(target, ast.Attribute) and self.around.is_plain_attribute(target.attr):
            return ast.unparse(ast.Attribute(base.node, target.attr))
        if not isinstance(target, ast.Subscript) or base.largest.type not in ("list", "dict"):
            raise Unsupported
        self.program.premises.append(f"type({base.text}) is {base.largest.type}")
        if base.largest.type == "list":
            self.program.use_list("set")
        return self.item(target, base).text

    def _update(self, node: ast.AugAssign) -> None:
        target, program = node.target, self.program
        base, items = self._base(target), None
        if isinstance(target, ast.Name):
            old = self.variables.of_name(program, target)
        elif isinstance(target, ast.Attribute) and base:
            old = self.attribute(target, base)
        elif isinstance(target, ast.Subscript) and base and is_array(base):
            old = self.view(base, items := self.items(target.slice))
        elif isinstance(target, ast.Subscript) and isinstance(base, Given):
            old = self.variables.of_place(program, self.item(target, base))
        else:
            raise Unsupported
        change = self.value(node.value)
        if not is_array(old) and not is_array(change):
            if not isinstance(old, Given) or not isinstance(change, Given):
                raise Unsupported
            as_array(program, old)  # The guard must know that this is no array to change in place.
            whole = ast.BinOp(target, node.op, node.value)
            new: Thing = self.by_caller(whole, {target: old, node.value: change})
        else:
            new = calls.call(program, OPERATORS[type(node.op)], [old, change], {})
        current = as_array(program, old) if is_array(old) else None
        if current and current.rank:
            if isinstance(node.op, ast.MatMult) or (
                current.mask and items is None and not current.is_compact
            ):
                raise Unsupported
            new = self.fitting(current, new)
        if base and items is not None:
            self.store_at(base, items, as_array(program, new))
        elif current and current.rank:
            self.store(current, as_array(program, new))
        else:
            text = self._place(target, base)
            self.variables.bind(text, self.variables.held(program, new, _name_of(target)))


def _name_of(target: ast.expr) -> str:
    if isinstance(target, ast.Subscript):
        key = getattr(target.slice, "value", None)
        return key if isinstance(key, str) and key.isidentifier() else _name_of(target.value)
    return str(getattr(target, "id", getattr(target, "attr", "")))
