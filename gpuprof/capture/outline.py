"""What a source file says about its loops: what lies in each, and what runs once a step."""

import ast
import bisect
import builtins
import functools
import warnings
from dataclasses import dataclass, field
from typing import NamedTuple

from .places import Frame
from .source import file_lines
from .steadiness import LOOPS, SCOPES, Scope, Steadiness

Point = tuple[int, int]  # a line and a column

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_OPERATORS = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Subscript, ast.Attribute, ast.AugAssign)
_PLAIN_DECORATORS = ("staticmethod", "classmethod", "gpuprof.profile", "gpuprof.region")
# In these nodes only the named field is sure to be evaluated.
_ALWAYS_RUN = {ast.If: "test", ast.IfExp: "test", ast.Match: "subject", ast.Assert: ""}
_SWALLOWS_ERRORS = ("suppress", "raises")  # context managers


@dataclass(eq=False)
class Block:
    """A loop or a function. A function's body is not inside the loops around its definition."""

    start: Point
    end: Point
    outer: "Block | None"
    header: str | None = None  # None for a function
    iterable: tuple[Point, Point] | None = None  # its span, if it could be a single array
    steadiness: Steadiness = Steadiness.MAY_VARY  # of that iterable, from one run to the next


class Operator(NamedTuple):
    """An operator, a subscript or an attribute."""

    start: Point
    is_subscript: bool
    steadiness: Steadiness


class Call(NamedTuple):
    name: str  # the last part of the callee's name, or "?" if it has none
    callee: Steadiness
    arguments: Steadiness
    may_call_an_object: bool  # The callee is no built-in or imported function.


class Expression(NamedTuple):
    """What is known of all the expressions that end at one line and column."""

    block: Block | None  # the innermost
    runs_once: bool  # each time that the block's body does
    operators: tuple[Operator, ...]
    call: Call | None


@dataclass
class SourceOutline:
    blocks: list[Block] = field(default_factory=list)  # in order of their starts
    expressions: dict[Point, Expression] = field(default_factory=dict)
    _scopes: list[Scope] = field(default_factory=list)  # around the node that is being visited

    def loops_at(self, frame: Frame) -> list[Block]:
        """Return the loops around a place in its own function, innermost first."""
        point = frame.line, 1 << 30 if frame.column is None else frame.column
        index = bisect.bisect_right(self.blocks, point, key=lambda block: block.start)
        block, loops = self.blocks[index - 1] if index else None, []
        while block:
            if frame.line < block.end[0] or (frame.line, frame.column or 0) < block.end:
                if block.header is None:
                    break
                loops.append(block)
            block = block.outer
        return loops

    def expression_at(self, frame: Frame) -> Expression | None:
        return self.expressions.get((frame.end_line or 0, frame.end_column or 0))

    def _visit(self, node: ast.AST, block: Block | None, once: bool) -> None:
        if isinstance(node, ast.expr | ast.AugAssign):
            self._note(node, block, once)
        if isinstance(node, LOOPS):
            self._visit_loop(node, block, once)
        elif isinstance(node, SCOPES):
            body = node.body if isinstance(node.body, list) else [node.body]
            # A decorator may cache the function, or repeat it.
            decorators = map(ast.unparse, getattr(node, "decorator_list", ()))
            is_plain = all(name.startswith(_PLAIN_DECORATORS) for name in decorators)
            self._scopes.append(Scope(node, self._scopes[-1]))
            self._visit_all(body, self._open(_start(body[0]), _end(node), block), is_plain)
            self._scopes.pop()
        elif isinstance(node, _COMPREHENSIONS):
            self._visit_all(list(ast.iter_child_nodes(node)), block, False)
        elif isinstance(node, ast.BoolOp):
            self._visit(node.values[0], block, once)
            self._visit_all(node.values[1:], block, False)
        else:
            for name, value in ast.iter_fields(node):
                children = value if isinstance(value, list) else [value]
                self._visit_all(children, block, once and _always_runs(node, name))

    def _visit_all(
        self,
        nodes: "list[ast.AST] | list[ast.expr] | list[ast.stmt]",
        block: Block | None,
        once: bool,
    ) -> None:
        for node in nodes:
            if isinstance(node, ast.AST):
                self._visit(node, block, once)
                once = once and not (isinstance(node, ast.stmt) and _may_skip_the_rest(node))

    def _visit_loop(
        self, node: ast.For | ast.AsyncFor | ast.While, outer: Block | None, once: bool
    ) -> None:
        loop = self._open(_start(node), _end(node.body[-1]), outer)
        if isinstance(node, ast.While):
            loop.header = f"while {ast.unparse(node.test)}"
            self._visit(node.test, loop, False)
        else:
            loop.header = f"for {ast.unparse(node.target).strip('()')} in {ast.unparse(node.iter)}"
            if isinstance(sequence := _sequence_in(node.iter), ast.Name | ast.Attribute):
                loop.iterable = _start(node.iter), _end(node.iter)
                loop.steadiness = self._scopes[-1].of(sequence)
            self._visit(node.iter, outer, once)
        self._visit_all(node.body, loop, True)
        self._visit_all(node.orelse, outer, False)

    def _open(self, start: Point, end: Point, outer: Block | None) -> Block:
        self.blocks.append(Block(start, end, outer))
        return self.blocks[-1]

    def _note(self, node: ast.expr | ast.stmt, block: Block | None, once: bool) -> None:
        """An inner expression is visited later, so it replaces the outer one's `runs_once`."""
        outer = self.expressions.get(_end(node), Expression(block, once, (), None))
        scope, operators, call = self._scopes[-1], outer.operators, outer.call
        if isinstance(node, ast.Call):
            call = _call(node, scope)
        elif isinstance(node, _OPERATORS) and not _may_repeat_its_op(node):
            is_subscript = isinstance(node, ast.Subscript)
            operators += (Operator(_start(node), is_subscript, scope.of_operator(node)),)
        self.expressions[_end(node)] = Expression(block, once, operators, call)


def _call(node: ast.Call, scope: Scope) -> Call:
    function = node.func
    if isinstance(function, ast.Name):
        name = function.id
        may_call_an_object = name not in scope.imports and not hasattr(builtins, name)
    elif isinstance(function, ast.Attribute):
        name, may_call_an_object = function.attr, getattr(function.value, "id", None) == "self"
    else:
        name, may_call_an_object = "?", True
    return Call(name, scope.of(function), scope.of_arguments(node), may_call_an_object)


def _may_repeat_its_op(node: ast.AST) -> bool:
    """`a < b < c` compares once or twice, and `x in items` as often as it takes."""
    if not isinstance(node, ast.Compare):
        return False
    return len(node.ops) > 1 or isinstance(node.ops[0], ast.In | ast.NotIn)


def _always_runs(node: ast.AST, field_name: str) -> bool:
    """Whether this part of a node is sure to run in full, if the step goes on after the node."""
    if isinstance(node, ast.Try | ast.TryStar) and node.handlers:
        return field_name == "finalbody"
    if isinstance(node, ast.With | ast.AsyncWith) and field_name == "body":
        managers = " ".join(ast.unparse(item.context_expr) for item in node.items)
        return not any(word in managers for word in _SWALLOWS_ERRORS)
    return field_name == _ALWAYS_RUN.get(type(node), field_name)


def _start(node: ast.expr | ast.stmt) -> Point:
    return node.lineno, node.col_offset


def _end(node: ast.expr | ast.stmt) -> Point:
    return node.end_lineno or node.lineno, node.end_col_offset or 0


def _sequence_in(node: ast.expr) -> ast.expr:
    """Look through the built-ins that give one step for each item of their argument."""
    if isinstance(node, ast.Call) and getattr(node.func, "id", None) in ("enumerate", "reversed"):
        return _sequence_in(node.args[0]) if node.args else node
    return node


def _may_skip_the_rest(node: ast.AST, in_loop: bool = False) -> bool:
    if isinstance(node, (*SCOPES, ast.expr)):
        return False
    if isinstance(node, ast.Return | ast.Raise):
        return True
    if isinstance(node, ast.Continue | ast.Break) and not in_loop:
        return True
    in_loop = in_loop or isinstance(node, LOOPS)
    return any(_may_skip_the_rest(child, in_loop) for child in ast.iter_child_nodes(node))


def outline_of(file: str) -> SourceOutline:
    """The outline is empty if the source is missing."""
    return _outline("".join(file_lines(file)))


@functools.lru_cache(maxsize=64)
def _outline(source: str) -> SourceOutline:
    outline = SourceOutline()
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source)
        outline._scopes.append(Scope(module, None))
        outline._visit(module, None, True)
    except (SyntaxError, ValueError, RecursionError):
        return SourceOutline()
    outline.blocks.sort(key=lambda block: block.start)
    return outline
