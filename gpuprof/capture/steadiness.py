"""Judges from the source whether an expression has the same type in every step of a loop.

`item * 2` is an op only when `item` is an array, and `layer(x)` may call another function in each
step. The calls of such an op say nothing certain about the number of steps.
"""

import ast
import enum
from collections.abc import Iterable, Iterator

from ..ops.table import OPS

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
LOOPS = (ast.For, ast.AsyncFor, ast.While)

_BRANCHES = (ast.If, ast.Try, ast.TryStar, ast.Match)
_LITERALS = (ast.Constant, ast.JoinedStr, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.Slice)
_ONE_RESULT_TYPE = {"bool", "complex", "float", "int", "len", "range", "slice", "str"}
_ARRAY_LIBRARIES = {"numpy", "cupy", "scipy", "cupyx", "math"}


class Steadiness(enum.IntEnum):
    STEADY = 0
    AS_THE_ARGUMENTS = 1  # It is steady if the arguments of its function are.
    MAY_VARY = 2


class Scope:
    """The names of one function, or of a module. A name is judged by all that binds it."""

    def __init__(self, node: ast.AST, outer: "Scope | None") -> None:
        self._names: dict[str, Steadiness] = dict(outer._names) if outer else {}
        self.imports: dict[str, str] = dict(outer.imports) if outer else {}  # name -> its package
        self._classes: set[str] = set(outer._classes) if outer else set()
        if isinstance(node, SCOPES):
            parameters = (each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg))
            self._names |= dict.fromkeys(parameters, Steadiness.AS_THE_ARGUMENTS)
        self._is_function = outer is not None
        bindings = list(self._bindings(ast.iter_child_nodes(node), False, False))
        self._names |= {name: Steadiness.STEADY for name, _ in bindings if name not in self._names}
        # A name may be bound from one that is bound later in the step, so repeat until all settle.
        is_settled = False
        while not is_settled:
            is_settled = True
            for name, value in bindings:
                found = value if isinstance(value, Steadiness) else self.of(value)
                if found > self._names[name]:
                    self._names[name], is_settled = found, False

    def of(self, node: ast.expr) -> Steadiness:
        """Judge the type of an expression's value."""
        if isinstance(node, ast.Name | ast.Attribute):
            own = self._names.get(_dotted(node), Steadiness.STEADY)
            return max(own, self.of(node.value)) if isinstance(node, ast.Attribute) else own
        if isinstance(node, _LITERALS):
            return Steadiness.STEADY
        if isinstance(node, ast.Subscript):
            # The items of a list or a dict may be of any type, but a slice is like the whole.
            is_like_the_whole = isinstance(node.slice, ast.Constant | ast.Slice | ast.Tuple)
            return self.of(node.value) if is_like_the_whole else Steadiness.MAY_VARY
        if isinstance(node, ast.Call):
            return self._of_result(node)
        if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare):
            return self._of_operands(node)
        return Steadiness.MAY_VARY

    def of_operator(self, node: ast.expr | ast.stmt) -> Steadiness:
        """Judge whether an operator, a subscript or an attribute is the same op each time."""
        if isinstance(node, ast.Subscript | ast.Attribute):
            takes_several_axes = isinstance(getattr(node, "slice", None), ast.Tuple)
            return Steadiness.STEADY if takes_several_axes else self.of(node.value)
        if isinstance(node, ast.BinOp | ast.AugAssign):
            exponent = node.right if isinstance(node, ast.BinOp) else node.value
            # NumPy runs `square` or `sqrt` in place of `power` for some exponents.
            if isinstance(node.op, ast.Pow) and not isinstance(exponent, ast.Constant):
                return Steadiness.MAY_VARY
        return self._of_operands(node)

    def of_arguments(self, call: ast.Call) -> Steadiness:
        return self._of_all([*call.args, *(word.value for word in call.keywords)])

    def _of_operands(self, node: ast.expr | ast.stmt) -> Steadiness:
        if isinstance(getattr(node, "op", None), ast.MatMult):  # Only arrays have this operator.
            return Steadiness.STEADY
        return self._of_all(x for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr))

    def _of_all(self, nodes: Iterable[ast.expr]) -> Steadiness:
        return max(map(self.of, nodes), default=Steadiness.STEADY)

    def _of_result(self, call: ast.Call) -> Steadiness:
        name = _dotted(call.func)
        if name in _ONE_RESULT_TYPE or name in self._classes:
            return Steadiness.STEADY
        if self.imports.get(name.partition(".")[0]) in _ARRAY_LIBRARIES:
            return Steadiness.STEADY
        if isinstance(call.func, ast.Attribute) and call.func.attr in OPS:
            return self.of(call.func.value)
        return Steadiness.MAY_VARY

    def _bindings(
        self, nodes: Iterable[ast.AST], in_loop: bool, in_branch: bool
    ) -> Iterator[tuple[str, ast.expr | Steadiness]]:
        """Yield each name that is bound, with its value or else the verdict on that."""
        for node in nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    package = getattr(node, "module", None) or alias.name
                    name = alias.asname or alias.name.partition(".")[0]
                    self.imports[name] = package.partition(".")[0]
            elif isinstance(node, ast.ClassDef):
                self._classes.add(node.name)
            elif isinstance(node, ast.For | ast.AsyncFor):
                yield from _loop_variables(node.target, node.iter)
            for target, value in _assignments(node):
                for name in _names_in(target):
                    if not in_loop:
                        # It is bound once in each call of a function, and only once in a module.
                        yield name, self._bound_once(value)
                    elif value is None or (in_branch and not _mentions(value, name)):
                        yield name, Steadiness.MAY_VARY
                    else:
                        yield name, value
            if not isinstance(node, SCOPES):
                is_loop = in_loop or isinstance(node, LOOPS)
                is_branch = in_branch or (in_loop and isinstance(node, _BRANCHES))
                yield from self._bindings(ast.iter_child_nodes(node), is_loop, is_branch)

    def _bound_once(self, value: ast.expr | None) -> Steadiness:
        if not self._is_function or isinstance(value, _LITERALS):
            return Steadiness.STEADY
        return Steadiness.AS_THE_ARGUMENTS


def _assignments(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    """Yield each target with the value that it gets, or None if the source does not show that."""
    if isinstance(node, ast.Assign):
        for target in node.targets:
            yield from _unpacked(target, node.value)
    elif isinstance(node, ast.AugAssign):
        yield node.target, ast.BinOp(node.target, node.op, node.value)
    elif isinstance(node, ast.AnnAssign | ast.NamedExpr) and node.value:
        yield node.target, node.value
    elif isinstance(node, ast.withitem) and node.optional_vars:
        yield node.optional_vars, None
    elif isinstance(node, ast.MatchAs | ast.MatchStar) and node.name:
        yield ast.Name(node.name), None


def _unpacked(target: ast.expr, value: ast.expr) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    if not isinstance(target, ast.Tuple | ast.List):
        yield target, value
    elif isinstance(value, ast.Tuple) and len(value.elts) == len(target.elts):
        for pair in zip(target.elts, value.elts, strict=True):
            yield from _unpacked(*pair)
    else:
        yield target, None


def _loop_variables(target: ast.expr, iterable: ast.expr) -> Iterator[tuple[str, Steadiness]]:
    function = _dotted(iterable.func) if isinstance(iterable, ast.Call) else ""
    if function == "range":
        return
    if function == "enumerate" and isinstance(target, ast.Tuple) and target.elts:
        target = target.elts[-1]
    for name in _names_in(target):
        yield name, Steadiness.MAY_VARY


def _names_in(target: ast.expr) -> Iterator[str]:
    if isinstance(target, ast.Tuple | ast.List):
        for each in target.elts:
            yield from _names_in(each)
    elif name := _dotted(target.value if isinstance(target, ast.Starred) else target):
        yield name


def _mentions(value: ast.expr, name: str) -> bool:
    return any(_dotted(node) == name for node in ast.walk(value))


def _dotted(node: ast.AST) -> str:
    """Return a name such as `self.weights`, or "" for any other expression."""
    if isinstance(node, ast.Attribute):
        owner = _dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""
