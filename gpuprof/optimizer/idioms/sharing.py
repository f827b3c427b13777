"""Whether the program only reads a value, so that the same array can serve again without a copy."""

import ast
from collections.abc import Iterator

from .. import names
from ..evidence import Evidence
from ..sources import Scope
from . import library
from .purity import is_pure_call
from .spelling import spellings

_FACTS = "shape", "size", "ndim", "dtype"
_VIEWS = "T", "real", "imag"
_SEE_ALL_NAMES = {"locals", "globals", "vars", "eval", "exec"}


class Readers:
    """Follows a value through views, variables and the parameters of the user's functions.

    A variable counts with all its uses, whichever assignment they see. `ignored` holds nodes that
    may do anything, as the statements that build the value do.
    """

    def __init__(self, evidence: Evidence, ignored: frozenset[ast.AST] = frozenset()) -> None:
        self._evidence, self._ignored = evidence, ignored
        self._spellings = spellings(evidence)
        self._followed: set[tuple[ast.AST, str]] = set()

    def only_read(self, node: ast.expr) -> bool:
        """Whether nothing changes an expression's value in place, and nothing else keeps it."""
        source = self._evidence.source(node)
        parent = source.parent(node)
        match parent:
            case ast.BinOp() | ast.UnaryOp() | ast.FormattedValue() | ast.Expr():
                return True
            case ast.Compare(_, operators):
                return not any(isinstance(each, ast.Is | ast.IsNot) for each in operators)
            case ast.AugAssign(target, _, value):
                return value is node and self._holds_numbers(target)
            case ast.Subscript(value, _, context):
                return value is not node or (
                    isinstance(context, ast.Load) and self.only_read(parent)
                )
            case ast.Tuple() if isinstance(index := source.parent(parent), ast.Subscript):
                return index.slice is parent
            case ast.Attribute(_, name, ast.Load()):
                if isinstance(call := source.parent(parent), ast.Call) and call.func is parent:
                    return self._is_read_by(call, node)
                return name in _FACTS or (name in _VIEWS and self.only_read(parent))
            case ast.Call():
                return self._is_read_by(parent, node)
            case ast.Assign([ast.Name(name)]) | ast.For(ast.Name(name)):
                return self.only_read_in(source.scope(node), name)
        return False

    def only_read_in(self, scope: Scope, name: str) -> bool:
        """Whether all the uses of a variable only read its value."""
        if (scope, name) in self._followed:
            return True
        self._followed.add((scope, name))
        source = self._evidence.source(scope)
        declarations = (x for x in ast.walk(scope) if isinstance(x, ast.Global | ast.Nonlocal))
        is_private = isinstance(scope, ast.FunctionDef) or (
            scope is self._evidence.sources[0].tree and name not in self._evidence.read_from_main
        )
        return (
            is_private
            and not any(name in each.names for each in declarations)
            and _SEE_ALL_NAMES.isdisjoint(names.read(scope.body))
            and all(
                self.only_read(each)
                if isinstance(each.ctx, ast.Load)
                else not isinstance(source.parent(each), ast.AugAssign)
                for each in uses(scope, name)
                if each not in self._ignored
            )
        )

    def _holds_numbers(self, node: ast.expr) -> bool:
        """An array copies what is stored in it, whereas a list would keep the very object."""
        seen = self._evidence.values(node)
        return bool(seen) and all(x.is_number or (x.is_array and x.dtype != "object") for x in seen)

    def _is_read_by(self, call: ast.Call, node: ast.expr) -> bool:
        callee = self._spellings.callee(call)
        if callee == "print" or is_pure_call(self._spellings, call):
            last = callee.rpartition(".")[2]
            is_new = last in library.MAKE_NEW | library.PLAIN_BUILTINS or last == "copy"
            return is_new or self.only_read(call)
        source = self._evidence.source(call)
        match self._spellings.bindings(source).get(getattr(call.func, "id", "")):
            case [
                ast.FunctionDef(args=ast.arguments([], parameters), decorator_list=[]) as function
            ]:
                is_plain = not any(isinstance(each, ast.Starred) for each in call.args)
                if is_plain and node in call.args[: len(parameters)]:
                    return self.only_read_in(function, parameters[call.args.index(node)].arg)
        return False


def uses(scope: ast.AST, name: str) -> Iterator[ast.Name]:
    """Yield the mentions of a scope's variable, also in the functions inside that share it."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.Name) and node.id == name:
            yield node
        elif not isinstance(node, ast.FunctionDef) or name in names.read([node]):
            yield from uses(node, name)
