"""A loop over the user's generator becomes its code, with the loop's body in place of `yield`."""

import ast
import re
from typing import NamedTuple

from .. import names
from ..sources import indent
from . import calls, kinds, sequences
from .frames import Frame
from .kinds import Declined, Function, Kinds

YIELDED = "__yielded__"
_FIXED = kinds.Number | kinds.Tuple | kinds.Items | kinds.Library | kinds.Holder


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
    if len(yields) > 1:
        return None
    function = kinds.single(frame.evaluate(call.func), Function)
    callee, given = calls.prepared(frame, call, function, getattr(call.func, "value", call))
    if function.node is not definition or not _fits(callee, yields[0], loop):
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


def add_to_list(frame: Frame, statement: ast.Expr, value: ast.expr) -> None:
    """Translate a `yield` of a generator that is not inlined. Its copy returns all the items."""
    site, name = frame.lifting.site((frame, "yielded")), frame.new_name("yielded", "yielded")
    frame.lifting.add_items(site, frame.evaluate(value))
    frame.edit(statement, "{}.append({})", name, frame.bracketed(value))


def as_list(frame: Frame, code: str, has_effects: bool) -> str:
    """Return the body of such a copy, if it cannot matter when the generator's code runs."""
    lifting, name = frame.lifting, frame.new_name("yielded", "yielded")
    site, found = lifting.site((frame, "yielded")), {x for y in frame.found.values() for x in y}
    is_fixed = all(isinstance(each, _FIXED) for each in found) and not frame.callees
    is_plain = not any(isinstance(each, ast.Return | ast.While) for each in frame.inside)
    if has_effects or not (is_fixed and is_plain) or frame.needs.keys() & lifting.assigned.keys():
        raise Declined("a generator depends on when it runs")
    frame.returned = kinds.one(kinds.Items(site.items))
    return f"{name} = {sequences.empty_list(frame, site)}\n{code}\nreturn {name}"


def is_listed(frame: Frame) -> bool:
    return not frame.host and frame is not frame.top and any(map(_is_yield, frame.inside))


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
