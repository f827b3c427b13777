"""Reads what changes an array: stores through subscripts, `out=`, and calls such as `copyto`."""

import ast

from . import assembly, calls, elementwise, gathers, picks, views
from .given import Thing, as_array, as_items, literal
from .indices import Unsupported
from .program import Array
from .subscripts import SubscriptReader
from .ufuncs import UFUNCS

_ALL = literal(True)
_SCATTERS = {"add.at": "+=", "subtract.at": "-="}
_FRESH = {f"numpy.{x}{y}" for x in ("zeros", "ones", "full") for y in ("", "_like")}


class StoreReader(SubscriptReader):
    """`root` is the expression that a statement works out first and alone. It may change arrays."""

    root: ast.expr | None = None

    def library_call(
        self, node: ast.Call, name: str, args: list[Thing], named: dict[str, Thing]
    ) -> Thing:
        import numpy as np

        if name in UFUNCS and len(args) == getattr(np, name).nin + 1:
            args, named = args[:-1], {"out": args[-1], **named}
        if "out" in named and name in {*UFUNCS, "clip"}:
            return self._call_with_output(node, name, args, named)
        if name in ("copyto", "putmask") and node is self.root:
            return self._copy(name, args, named)
        if name not in ("fill", "fill_diagonal", *_SCATTERS):
            return super().library_call(node, name, args, named)
        if node is not self.root or named or len(args) != (3 if name in _SCATTERS else 2):
            raise Unsupported
        target, value = as_array(self.program, args[0]), as_array(self.program, args[-1])
        if name in _SCATTERS and len(node.args) != len(args):
            raise Unsupported
        if name in _SCATTERS:
            indices = args[1] if isinstance(node.args[1], ast.Tuple) else (args[1],)
            items = [as_array(self.program, each) for each in as_items(self.program, indices)]
            is_widened = elementwise.loop_dtypes("add", [target, value])[-1] != target.dtype
            if is_widened or target.dtype == "bool" or self.around.catches_exceptions:
                raise Unsupported
            self.variables.check_change(target)
            gathers.scatter(self.program, target, items, _SCATTERS[name], value)
            return literal(None)
        if value.rank or target.mask:
            raise Unsupported
        self.store(target if name == "fill" else assembly.diagonal_of(target), value)
        return literal(None)

    def _copy(self, name: str, args: list[Thing], named: dict[str, Thing]) -> Thing:
        if name == "putmask" and len(args) == 3 and not named:
            target, test, value = (as_array(self.program, each) for each in args)
            if value.rank or len(test.long_axes) != target.rank:
                raise Unsupported  # It would repeat what others broadcast.
        elif name == "copyto" and len(args) == 2 and named.keys() <= {"where"}:
            target, value, test = (
                as_array(self.program, x) for x in (*args, named.get("where", _ALL))
            )
        else:
            raise Unsupported
        if elementwise.loop_dtypes("add", [target, value])[-1] != target.dtype or target.mask:
            raise Unsupported
        if test.dtype != "bool" or not target.rank:
            raise Unsupported
        if "where" in named or name == "putmask":
            value = elementwise.where(self.program, test, value, target)
        self.store(target, self.fitting(target, value))
        return literal(None)

    def _call_with_output(
        self, node: ast.Call, name: str, args: list[Thing], named: dict[str, Thing]
    ) -> Array:
        program, out = self.program, next((x.value for x in node.keywords if x.arg == "out"), None)
        is_fresh = isinstance(out, ast.Call) and self.evidence.name(out.func) in _FRESH
        if node is not self.root and not is_fresh:
            raise Unsupported
        target, chosen = as_array(program, named.pop("out")), named.pop("where", None)
        if target.mask and not target.is_compact:
            raise Unsupported  # The result goes into a copy of the selected elements.
        result = self.fitting(target, calls.call(program, name, args, named))
        if chosen:
            if (test := as_array(program, chosen)).dtype != "bool":
                raise Unsupported
            result = self.fitting(target, elementwise.where(program, test, result, target))
        if not is_fresh:
            self.variables.check_change(target)
        assembly.assign(program, target, result)
        return target

    def fitting(self, target: Array, result: Thing) -> Array:
        """A ufunc neither drops axes nor converts to a lesser kind when it stores its result."""
        import numpy as np

        value = as_array(self.program, result)
        if value.rank > target.rank or not np.can_cast(value.dtype, target.dtype, "same_kind"):
            raise Unsupported
        return value

    def store_at(self, base: Thing, items: list[views.Item], value: Array) -> None:
        array = as_array(self.program, base)
        self.variables.check_change(array)
        if array.mask and not array.is_compact:
            raise Unsupported  # It is a copy, although its formula names the original.
        if picks.is_pick(items):
            picks.assign(self.program, array, items, value)
        elif gathers.is_lookup(items):
            gathers.scatter(self.program, array, items, "=", value)
        else:
            assembly.assign(self.program, self.view(array, items), value)

    def store(self, target: Array, value: Array) -> None:
        self.variables.check_change(target)
        assembly.assign(self.program, target, value)
