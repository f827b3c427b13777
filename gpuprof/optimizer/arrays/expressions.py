"""Reads the user's expressions, as formulas for the kernel or as values that its caller gives."""

import ast
import math
from collections.abc import Sequence

from ..values import Value
from . import calls, elementwise, given, views
from .given import Given, Thing, as_array, as_constant, is_array, literal, of_index
from .indices import Unsupported
from .program import Array, Program
from .variables import Variables, with_parts

OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.Pow: "power",
    ast.MatMult: "matmul",
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
    ast.BitXor: "bitwise_xor",
    ast.LShift: "left_shift",
    ast.RShift: "right_shift",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.Invert: "invert",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
_CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf, "nan": math.nan, "newaxis": None}
_CONTAINERS = "list", "tuple", "dict"


class ExpressionReader:
    """`nesting` counts the loops, branches and calls around the code that is being read."""

    nesting = 0

    def __init__(self, program: Program, variables: Variables) -> None:
        self.program, self.variables = program, variables
        self.around, self.evidence = variables.around, variables.around.evidence

    def value(self, node: ast.expr) -> Thing:
        match node:
            case ast.Constant():
                return literal(node.value, node)
            case ast.Name():
                return self.variables.of_name(self.program, node)
            case ast.Tuple() | ast.List():
                return tuple(self.values(node.elts))
            case ast.Attribute():
                return self.attribute(node, self.value(node.value))
            case ast.BinOp():
                return self.operation(node, node.op, [node.left, node.right])
            case ast.UnaryOp():
                return self.operation(node, node.op, [node.operand])
            case ast.Compare():
                only = node.ops[0] if len(node.ops) == 1 else None
                return self.operation(node, only, [node.left, *node.comparators])
            case ast.BoolOp():
                return self.operation(node, None, node.values)
            case ast.IfExp():
                return self.value(node.body if self.truth(node.test) else node.orelse)
            case ast.Call():
                return self.call(node)
        raise Unsupported

    def values(self, nodes: Sequence[ast.expr]) -> list[Thing]:
        """Read the items of a tuple or the arguments of a call, of which some may be starred."""
        things: list[Thing] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                things += given.as_items(self.program, self.value(node.value))
            else:
                things.append(self.value(node))
        return things

    def truth(self, test: ast.expr) -> bool:
        """Return what a test always gave. The guard makes sure of it."""
        thing = self.value(test)
        if not isinstance(thing, Given) or is_array(thing):
            raise Unsupported
        if thing.constant:
            return bool(thing.constant[0])
        if thing.largest.type == "NoneType" and len(thing.seen) == 1:
            outcome = False
        elif given.is_steady(thing):
            outcome = bool(thing.largest.low)
        else:
            raise Unsupported
        self.program.premises.append(thing.text if outcome else f"not ({thing.text})")
        return outcome

    def operation(self, node: ast.expr, sign: ast.AST | None, parts: Sequence[ast.expr]) -> Thing:
        things = [self.value(each) for each in parts]
        if isinstance(sign, ast.Add) and isinstance(things[0], tuple):
            is_same_type = len({x.type for each in parts for x in self.evidence.values(each)}) == 1
            if is_same_type and isinstance(things[1], tuple):
                return things[0] + things[1]
        if not any(map(is_array, things)) or isinstance(sign, ast.Is | ast.IsNot):
            return self.by_caller(node, dict(zip(parts, things, strict=True)))
        return calls.call(self.program, OPERATORS.get(type(sign), ""), things, {})

    def by_caller(self, node: ast.expr, parts: dict[ast.expr, Thing]) -> Given:
        """Return an operation on scalars, which the caller does with Python's own rules."""
        is_test = isinstance(node, ast.Compare | ast.BoolOp) or isinstance(
            getattr(node, "op", None), ast.Not
        )
        givens = {}
        for part, thing in parts.items():
            if isinstance(thing, tuple) and is_test:
                thing = literal(as_constant(self.program, thing))
            is_function = part is getattr(node, "func", None)
            if not isinstance(thing, Given) or not (thing.is_number or is_test or is_function):
                raise Unsupported
            givens[part] = thing
        new = with_parts(node, givens)
        operands = tuple(x for part, x in givens.items() if part is not getattr(node, "func", None))
        is_root = isinstance(node, ast.Call) and self.evidence.name(node.func).endswith(".sqrt")
        if all(each.constant for each in operands) and (is_root or not isinstance(node, ast.Call)):
            return self._worked_out(new, node, givens)
        if not isinstance(getattr(node, "op", None), ast.Add | ast.Sub | ast.Mult | ast.USub):
            self.check_may_raise()
        seen = [each for each in self.evidence.values(node) if not each.is_array]
        if not seen and not is_test:  # An augmented assignment's result is not watched.
            widest = max(operands, key=lambda each: "int" not in each.largest.type)
            seen = [Value(each.type, each.dtype) for each in widest.seen]
        return Given(new, seen, given.name_of(new, operands), operands)

    def check_may_raise(self) -> None:
        """The caller's work comes first, so an error in it would come before earlier changes."""
        if not self.around.catches_exceptions:
            return
        first, assigned = self.variables.first, self.variables.assigned
        around = self.evidence.source(first).ancestors(first)
        is_handled = any(isinstance(each, ast.Try | ast.With) for each in around)
        if self.program.changed_inputs or self.variables.places or (is_handled and assigned):
            raise Unsupported

    def attribute(self, node: ast.Attribute, base: Thing) -> Thing:
        if is_array(base) and not (node.attr == "size" and isinstance(base, Given)):
            return self._array_attribute(as_array(self.program, base), node.attr)
        if not isinstance(base, Given):
            raise Unsupported
        new = ast.Attribute(base.node, node.attr)
        is_library = base.largest.name in ("numpy", "math") and self.program.is_fixed(base.node)
        if is_library and node.attr in _CONSTANTS:
            return literal(_CONSTANTS[node.attr], new)
        seen = self.evidence.values(node)
        if isinstance(node.ctx, ast.Store):
            seen = self.variables.seen_at(node)
        return self.variables.of_place(self.program, Given(new, seen, node.attr, is_named=True))

    def item(self, node: ast.Subscript, base: Given) -> Given:
        """Return an item of a list, tuple or dict as a place."""
        key = self.value(node.slice)
        if base.largest.type not in _CONTAINERS or not isinstance(key, Given):
            raise Unsupported
        word = key.constant[0] if key.constant else None
        name = word if isinstance(word, str) and word.isidentifier() else base.name
        seen = self.evidence.values(node) or [x for each in base.seen for x in each.items]
        return Given(ast.Subscript(base.node, key.node), seen, name, is_named=True)

    def call(self, node: ast.Call) -> Thing:
        if any(each.arg is None for each in node.keywords):
            raise Unsupported
        name, first, function = self.callee(node)
        args = self.values(node.args)
        named = {str(each.arg): self.value(each.value) for each in node.keywords}
        is_starred = any(isinstance(each, ast.Starred) for each in node.args)
        is_scalar = not (first or named or is_starred or any(map(is_array, args)))
        if function and is_scalar and self.around.is_scalar_function(name):
            parts = dict(zip([node.func, *node.args], [function, *args], strict=True))
            return self.by_caller(node, parts)
        short = name.removeprefix("numpy.") if "." in name else f"builtins.{name}"
        if short not in calls.FUNCTIONS:
            short = short.removeprefix("ndarray.")
        return self.library_call(node, short, [*first, *args], named)

    def library_call(
        self, node: ast.Call, name: str, args: list[Thing], named: dict[str, Thing]
    ) -> Thing:
        return calls.call(self.program, name, args, named)

    def callee(self, node: ast.Call) -> tuple[str, list[Thing], Given | None]:
        """Return a library function's name, the array that it is a method of, and its spelling."""
        name = self.evidence.name(node.func)
        if isinstance(node.func, ast.Attribute):
            base = self.value(node.func.value)
            if is_array(base):
                return f"numpy.ndarray.{node.func.attr}", [base], None
            function = self.attribute(node.func, base)
        else:
            function = self.value(node.func)
            if isinstance(function, Given) and len(function.seen) == 1:
                name = function.largest.name  # Each caller may pass another function.
        if not isinstance(function, Given) or not name:
            raise Unsupported
        if not self.program.is_fixed(function.node):
            self.program.premises.append(f"{function.text} is {self.program.spelt(name)}")
        return name, [], function

    def _worked_out(self, new: ast.expr, old: ast.expr, parts: dict[ast.expr, Given]) -> Given:
        import numpy as np

        values = {f"_{n}": x.constant[0] for n, x in enumerate(parts.values()) if x.constant}
        if isinstance(old, ast.Call):
            values["_0"] = np.sqrt if self.evidence.name(old.func) == "numpy.sqrt" else math.sqrt
        holes = {part: Given(ast.Name(f"_{n}"), []) for n, part in enumerate(parts)}
        try:
            with np.errstate(all="raise"):
                return literal(eval(ast.unparse(with_parts(old, holes)), values), new)
        except (ArithmeticError, TypeError, ValueError):
            raise Unsupported from None

    def _array_attribute(self, array: Array, name: str) -> Thing:
        import numpy as np

        if name in ("real", "imag"):
            return elementwise.part(array, name)
        if name == "T":
            return views.transposed(array)
        if name == "dtype":
            spelling = given.parsed(f"{self.program.numpy}.dtype({array.dtype!r})")
            return literal(np.dtype(array.dtype), spelling)
        if array.mask or not array.rank or name not in ("shape", "ndim", "size"):
            raise Unsupported
        extents = tuple(map(of_index, array.shape))
        if name != "size":
            return extents if name == "shape" else literal(array.rank)
        if array.rank == 1:
            return extents[0]
        product = given.parsed(" * ".join(f"({each.text})" for each in extents))
        return Given(product, [Value("int")], "size")
