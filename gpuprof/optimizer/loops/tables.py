"""Looks things up in a small dict or set that stays as it is, by a search of a list of its keys."""

import ast
from collections.abc import Sequence
from dataclasses import replace

from ..values import Value
from . import kinds, sequences
from .frames import Frame, Operand
from .kinds import Declined, Holder, Kinds, List, Place, Text, Tuple
from .observing import observed_list

_CODE_POINT = Value("int", low=0, high=0)
_MOST_KEYS = 1000


def is_lookup(node: ast.Subscript) -> bool:
    return not isinstance(getattr(node.slice, "value", None), str)


def look_up(
    frame: Frame, node: ast.expr, table: Operand, key: ast.expr, default: ast.expr | None = None
) -> Kinds:
    """Translate `table[key]` or `table.get(key, default)`."""
    seen = _seen(frame, table, ("dict",))
    holder = kinds.single(table.kinds, Holder).place
    keys = _keys(frame, holder, holder.text, [x for each in seen for x in each.keys], key)
    items = [x for each in seen for x in each.items]
    values, found = _listed(
        frame, holder, "values", frame.top.written("list({}.values())", holder.text), items
    )
    if not kinds.are(found, kinds.Number | Tuple | Text | kinds.Array):
        raise Declined(f"{holder.text} holds values that cannot be compiled")
    if not default:
        frame.edit(node, "{}[{}.index({})]", values, keys, frame.bracketed(key))
        return found
    other = frame.evaluate(default)
    frame.edit(node, "$value_or({}, {}, {}, {})", keys, values, key, default)
    return kinds.join(found, other)


def look_up_twice(frame: Frame, node: ast.Subscript, table: Operand, first: ast.expr) -> Kinds:
    """Translate `table[first][second]`, for a dict of dicts."""
    seen = _seen(frame, table, ("dict",))
    holder, rows = kinds.single(table.kinds, Holder).place, [x for y in seen for x in y.items]
    a, b = map(frame.lifting.source.fresh, ("outer", "inner"))
    loops = f"for {a} in {holder.text} for {b} in {holder.text}[{a}]"
    check = frame.top.written("$require_types([dict], *{}.values())", holder.text)
    frame.lifting.checks[check] = None
    pairs = [
        Value("tuple", shapes=((2,),), items=(outer, inner))
        for each in seen for outer in each.keys for row in rows for inner in row.keys
    ]  # fmt: skip
    key = ast.Tuple([first, node.slice], ast.Load())
    keys = _keys(frame, holder, f"[({a}, {b}) {loops}]", pairs, key)
    items = [x for row in rows for x in row.items]
    values, found = _listed(frame, holder, "values", f"[{holder.text}[{a}][{b}] {loops}]", items)
    kinds.every(found, kinds.Number)
    frame.edit(node, "{}[{}.index(({}, {}))]", values, keys, first, node.slice)
    return found


def contains(frame: Frame, table: Operand, key: Operand) -> None:
    seen, holder = _seen(frame, table, ("dict", "set")), kinds.single(table.kinds, Holder).place
    items = [x for each in seen for x in (each.keys if each.type == "dict" else each.items)]
    frame.edits[table.node] = _keys(frame, holder, holder.text, items, key)


def _seen(frame: Frame, table: Operand, types: Sequence[str]) -> list[Value]:
    seen, text = (
        frame.lifting.evidence.values(table.node),
        kinds.single(table.kinds, Holder).place.text,
    )
    if not seen or any(each.type not in types or each.size > _MOST_KEYS for each in seen):
        raise Declined(f"{text} is not a small table")
    frame.lifting.checks[frame.top.written(f"$require_types([{seen[0].type}], {{}})", text)] = None
    return seen


def _keys(
    frame: Frame, holder: Place, text: str, seen: list[Value], key: ast.expr | Operand
) -> str:
    """Return the name of the list of keys, in which characters are their code points."""
    wanted = key.kinds if isinstance(key, Operand) else frame.evaluate(key)
    parts = kinds.single(wanted, Tuple).items if kinds.are(wanted, Tuple) else (wanted,)
    each = frame.lifting.source.fresh("key")
    is_word = kinds.are(wanted, Text) and frame.lifting.knows(sequences.REAL_STRINGS)
    if is_word or (
        kinds.are(wanted, Text) and not all(x.is_character for x in kinds.select(wanted, Text))
    ):
        name, found = _listed(frame, holder, "words", frame.top.written("list({})", text), seen)
        kinds.every(found, Text)
        return name
    if all(kinds.are(part, Text) for part in parts):
        is_character = all(x.is_character for part in parts for x in kinds.select(part, Text))
        if not is_character or frame.lifting.knows(sequences.REAL_STRINGS):
            raise Declined(f"{holder.text} has strings for keys")
        is_tuple = kinds.are(wanted, Tuple)
        made = "tuple(map(ord, {1})) " if is_tuple else "ord({1}) "
        text = frame.top.written(f"[{made}for {{1}} in {{0}}]", text, each)
        seen = [
            replace(x, items=(_CODE_POINT,) * len(x.items)) if is_tuple else _CODE_POINT
            for x in seen
        ]
    else:
        kinds.require_integers(kinds.join(*parts))
        text = frame.top.written("list({})", text)
    name, found = _listed(frame, holder, "keys", text, seen)
    if not kinds.are(found, Tuple if kinds.are(wanted, Tuple) else kinds.Number):
        raise Declined(f"{holder.text} has unusual keys")
    return name


def _listed(
    frame: Frame, holder: Place, word: str, text: str, seen: list[Value]
) -> tuple[str, Kinds]:
    lifting, place = frame.lifting, Place(text, (f"{holder.words[-1].lower()}_{word}",))
    lifting.tables[place] = holder
    value = lifting.add_input(place, kinds.one(List(observed_list(lifting, place, seen))))
    return frame.argument(place), sequences.read_items(frame, value)
