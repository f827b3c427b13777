"""Finds the values that a run showed for a variable, an attribute or a dict's entry.

They are only a guess at what the compiled code will be given, since the wrapper checks the types.
"""

import ast

from .. import names
from ..values import Value
from .frames import Frame
from .kinds import Place
from .program import body_of, is_store


def is_text(frame: Frame, node: ast.Name) -> bool:
    seen = seen_in_variable(frame, node, frame.place_of(node, node.id))
    return {each.type for each in seen} == {"str"}


def seen_in_variable(frame: Frame, node: ast.Name, place: Place) -> list[Value]:
    """Return the values that a variable may have as the lifted statements begin."""
    lifting, program = frame.lifting, frame.lifting.program
    owner, first = program.owner(node, node.id), lifting.statements[0]
    uses = program.uses(owner, node.id)
    if place.text in names.written(lifting.statements) and owner is lifting.scope:
        settled = program.last_assigned(first, node.id)
        may_have_grown = any(x.type == "list" for x in settled or ()) and not _just_assigned(
            frame, node.id
        )
        if settled and not may_have_grown and not lifting.is_under_way:
            return settled
        if not _is_bound_before(frame, node.id) and not lifting.way.is_shared:
            return []
    if (
        owner is lifting.scope
        and not lifting.is_under_way
        and (empty := _just_emptied(frame, node.id))
    ):
        return empty
    near = [
        value for each in uses if each in frame.inside for value in lifting.evidence.values(each)
    ]
    return near or [value for each in uses for value in lifting.evidence.values(each)]


def _just_emptied(frame: Frame, name: str) -> list[Value]:
    """Return the empty list that a variable was given, if nothing has used it since."""
    seen = _just_assigned(frame, name)
    return seen if all(each.type == "list" and not each.size for each in seen) else []


def _just_assigned(frame: Frame, name: str) -> list[Value]:
    lifting, first = frame.lifting, frame.lifting.statements[0]
    block = lifting.source.block(first)
    earlier = names.walk(reversed(block[: block.index(first)]))
    last = next((each for each in earlier if getattr(each, "id", "") == name), None)
    return lifting.evidence.values(last) if isinstance(last, ast.Name) and is_store(last) else []


def _is_bound_before(frame: Frame, name: str) -> bool:
    """Whether a variable is a parameter, or a statement before the lifted ones assigns it."""
    lifting = frame.lifting
    if name not in names.written(body_of(lifting.scope)) or _is_parameter(lifting.scope, name):
        return True
    statement: ast.AST | None = lifting.statements[0]
    while isinstance(statement, ast.stmt) and statement is not lifting.scope:
        block = lifting.source.block(statement)
        earlier = [x for x in block[: block.index(statement)] if not isinstance(x, ast.For)]
        if name in names.written(earlier):
            return True
        statement = lifting.source.parent(statement)
    return False


def _is_parameter(scope: ast.AST, name: str) -> bool:
    arguments = ast.walk(scope.args) if isinstance(scope, ast.FunctionDef) else ()
    return any(getattr(each, "arg", "") == name for each in arguments)


def seen_in_part(frame: Frame, node: ast.Attribute | ast.Subscript) -> list[Value]:
    """Return the values of an attribute or a dict's entry, from the nearest code that shows any."""
    program = frame.lifting.program
    uses = (
        program.attribute_uses(node.attr)
        if isinstance(node, ast.Attribute)
        else program.entry_uses(node)
    )
    types = {each.type for each in program.given(node.value)}
    alike = [x for x in uses if types & {y.type for y in program.given(getattr(x, "value", x))}]
    if near := [
        x
        for each in alike
        if each in frame.inside and not is_store(each)
        for x in program.given(each)
    ]:
        return near
    found = [x for each in alike for x in program.given(each)]
    found = found or [x for each in uses for x in program.given(each)]
    if isinstance(node, ast.Subscript):
        found = found or [
            x for each in program.given(node.value) for x in each.items if x.is_number
        ]
    if all(each.is_number for each in found):
        # What `+=` reads is not watched. It is likely to have the type of what is added.
        parents = [frame.lifting.evidence.source(each).parent(each) for each in uses]
        added = (each.value for each in parents if isinstance(each, ast.AugAssign))
        found += [x for each in added for x in program.given(each) if x.is_number]
    return found
