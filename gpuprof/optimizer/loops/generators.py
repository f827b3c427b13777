"""A loop over the user's generator becomes its code, with the loop's body in place of `yield`."""

import ast
import re
from typing import NamedTuple

from .. import names
from ..sources import indent
from . import calls, kinds
from .frames import Frame
from .kinds import Declined, Function, Kinds

YIELDED = "__yielded__"


class Inlined(NamedTuple):
    code: str
    items: Kinds


def inlined(frame: Frame, loop: ast.For) -> Inlined | None:
    """Return the code of the generator that a loop goes through, if it goes through one."""
    call = loop.iter
    definition = frame.lifting.evidence.function(call.func) if isinstance(call, ast.Call) else None
    yields = [x for x in names.walk(definition.body if definition else ()) if _is_yield(x)]
    if not definition or not yields or not isinstance(call, ast.Call):
        return None
    function = kinds.single(frame.evaluate(call.func), Function)
    callee, given = calls.prepared(frame, call, function, getattr(call.func, "value", call))
    if function.node is not definition or len(yields) > 1 or not _fits(callee, yields[0], loop):
        raise Declined("a generator is not a plain loop around one yield")
    callee.host = frame
    lines = [
        f"{callee.own_name(name)} = {text}"
        for name, (text, value) in given.items()
        if not kinds.is_static(value)
    ]
    lines.append(callee.run({name: value for name, (_, value) in given.items()}))
    if callee.needs.keys() & frame.lifting.assigned.keys() - frame.lifting.boxes.keys():
        raise Declined("a generator reads a variable that the loop assigns")
    return Inlined("\n".join(lines), callee.yielded)


def with_body(frame: Frame, loop: ast.For, generator: Inlined) -> str:
    """Return the text that takes the loop's place."""
    source, target = frame.source, frame.text(loop.target)
    body = source.code(loop.body, frame.outermost_edits(loop.body))

    def filled(found: re.Match[str]) -> str:
        return f"{found[1]}{target} = {found[2]}\n{indent(body, len(found[1]) // 4)}"

    code = re.sub(rf"(?ms)^( *){YIELDED}\[(.*)\]{YIELDED}[^\n]*", filled, generator.code)
    return "\n".join(x.rstrip("\r\n") for x in source.indented(code, source.margin(loop))).lstrip()


def _is_yield(node: ast.AST) -> bool:
    return isinstance(node, ast.Yield | ast.YieldFrom)


def _fits(callee: Frame, given: ast.AST, loop: ast.For) -> bool:
    """Whether each `break`, `continue` and `return` keeps its meaning."""
    source, statement = callee.source, callee.source.parent(given)
    if not isinstance(statement, ast.Expr) or not source.has_own_lines([statement]) or loop.orelse:
        return False
    if any(isinstance(each, ast.Return) for each in callee.inside):
        return False
    depth = sum(each in callee.inside for each in source.ancestors(statement))
    margin = source.code([x for x in callee.nodes if isinstance(x, ast.stmt)])
    if not re.search(rf"(?m)^ {{{4 * depth}}}yield\b", margin):
        return False
    if not callee.lifting.evidence.source(loop).has_own_lines(loop.body):
        return False
    last = callee.nodes[-1]
    ends_last_loop = isinstance(last, ast.For | ast.While) and last.body[-1] is statement
    return not names.leaves_its_loop(loop.body) or (ends_last_loop and not getattr(last, "orelse"))  # noqa: B009
