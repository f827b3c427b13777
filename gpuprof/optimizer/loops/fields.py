"""Small records that compiled code makes and only reads. Each is held as a tuple.

They are dicts with fixed keys, named tuples, and objects that do nothing but keep their arguments.
"""

import ast

from . import kinds
from .frames import Frame
from .kinds import Declined, Fields, Kinds, Tuple
from .lifting import IS_TABLE


def of_dict(frame: Frame, node: ast.Dict) -> Kinds | None:
    keys = [x.value for x in node.keys if isinstance(x, ast.Constant) and isinstance(x.value, str)]
    if not keys or len(set(keys)) != len(node.keys) or frame.lifting.knows((node, IS_TABLE)):
        return None
    return _made(frame, node, dict(zip(keys, node.values, strict=True)))


def of_class(frame: Frame, node: ast.Call) -> Kinds | None:
    """Translate a call of a class that keeps each argument in the attribute of its name."""
    program = frame.lifting.program
    if not isinstance(name := node.func, ast.Name) or node not in frame.inside:
        return None
    binding = program.only_binding(program.owner(name, name.id), name.id)
    if not (keys := program.kept_arguments(binding)):
        return None
    given = dict(zip(keys, node.args, strict=False)) | {str(x.arg): x.value for x in node.keywords}
    if sorted(given) != sorted(keys) or len(keys) != len(node.args + node.keywords):
        raise Declined(f"{name.id} is not given all its fields")
    return _made(frame, node, given, frame.place_of(name, name.id).text)


def read(frame: Frame, node: ast.Attribute | ast.Subscript, value: Kinds) -> Kinds:
    record = kinds.single(value, Fields)
    key = node.attr if isinstance(node, ast.Attribute) else getattr(node.slice, "value", None)
    if key not in record.keys or isinstance(node, ast.Attribute) != bool(record.maker):
        raise Declined("a record is used as more than a holder of values")
    whole = "$known_tuple({})" if value & kinds.NONE else "{}"
    frame.edit(node, f"{whole}[{record.keys.index(key)}]", frame.bracketed(node.value))
    return record.values.items[record.keys.index(key)]


def _made(frame: Frame, node: ast.expr, given: dict[str, ast.expr], maker: str = "") -> Kinds:
    values = tuple(map(frame.evaluate, given.values()))
    if any(kinds.is_static(each) for each in values):
        raise Declined("a record holds objects")
    frame.edits[node] = f"({', '.join(map(frame.bracketed, given.values()))},)"
    return kinds.one(Fields(tuple(given), Tuple(values), maker, frozenset([node])))
