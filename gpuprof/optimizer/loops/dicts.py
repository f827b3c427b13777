"""Dicts that compiled code makes. Each is a list of keys, a list of values, and a hash table."""

import ast

from . import kinds, sequences
from .frames import CALL, Frame
from .kinds import Array, Declined, Dict, Kinds, Number, Tuple

_DEFAULTS = {"int": 0, "float": 0.0}


def new(frame: Frame, node: ast.expr, factory: ast.expr | None = None) -> Kinds:
    lifting, default = frame.lifting, ""
    keys, values = lifting.site((frame, node, "keys")), lifting.site((frame, node, "values"))
    if factory:
        if (default := kinds.single(frame.evaluate(factory), kinds.Library).name) not in _DEFAULTS:
            raise Declined("a defaultdict has an unusual factory")
        lifting.add_items(values, kinds.constant(_DEFAULTS[default]))
    lists = (sequences.empty_list(frame, each) for each in (keys, values))
    frame.edit(node, "({}, {}, [-1] * 8)", *lists)
    return kinds.one(Dict(keys, values, default))


def read(frame: Frame, node: ast.Subscript, value: Kinds) -> Kinds:
    table, key = _keyed(frame, value, node.slice)
    if table.default:
        frame.lifting.effects += not isinstance(node.ctx, ast.Store)
        zero = _as_value(frame, table, "0", kinds.constant(0))
        frame.edit(node, "$entry_or_new({}, {}, {})", node.value, key, zero)
    else:
        frame.edit(node, "$entry({}, {})", node.value, key)
    return _values(frame, table)


def store(frame: Frame, node: ast.Subscript, into: Kinds, value: Kinds) -> str:
    """Return the template of the call that stores a value."""
    table, key = _keyed(frame, into, node.slice)
    if not kinds.are(value, Number | Array) or not frame.with_effects.isdisjoint(ast.walk(node)):
        raise Declined("a dict is given an unusual value")
    frame.lifting.add_items(table.values, value)
    if kinds.select(table.values.form, Array):
        kinds.only_dtype(table.values.form)
    frame.lifting.effects += 1
    frame.edits[node] = CALL
    return frame.call_with_value("$set_entry({}, {}, ", node.value, key)


def contains(frame: Frame, node: ast.Compare, value: Kinds) -> None:
    _, key = _keyed(frame, value, node.left)
    sign = ">=" if isinstance(node.ops[0], ast.In) else "<"
    frame.edit(node, f"($position_of({{}}, {{}}) {sign} 0)", node.comparators[0], key)


def method(frame: Frame, node: ast.Call, value: Kinds, name: str) -> Kinds:
    owner, table = getattr(node.func, "value", node), kinds.single(value, Dict)
    if name == "get" and len(node.args) == 2 and not node.keywords:
        _, key = _keyed(frame, value, node.args[0])
        other = frame.evaluate(node.args[1])
        frame.edit(node, "$entry_or({}, {}, {})", owner, key, node.args[1])
        return kinds.join(_values(frame, table), other)
    raise Declined(f"dict.{name} cannot be compiled")


def _keyed(frame: Frame, value: Kinds, node: ast.expr) -> tuple[Dict, str]:
    table, key = kinds.single(value, Dict), frame.evaluate(node)
    parts = kinds.single(key, Tuple).items if kinds.are(key, Tuple) else (key,)
    if {each.dtype for each in kinds.every(kinds.join(*parts), Number)} != {"int64"}:
        raise Declined("a dict's keys are more than integers")
    if value & kinds.NONE or key & kinds.NONE:
        raise Declined("a dict or its key may be None")
    frame.lifting.add_items(table.keys, key)
    kinds.every(table.keys.items, Tuple if kinds.are(key, Tuple) else Number)
    return table, frame.bracketed(node)


def _values(frame: Frame, table: Dict) -> Kinds:
    if not table.values.items:
        raise kinds.NotKnownYet("a dict has no values")
    return table.values.items


def _as_value(frame: Frame, table: Dict, text: str, value: Kinds) -> str:
    return sequences.widest(frame, text, value, table.values.form | value)
