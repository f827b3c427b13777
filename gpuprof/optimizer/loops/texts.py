"""Strings as numbers, since Numba's own strings are slower than Python's.

A string that is only compared, stored or used as a key is a word: one integer, which for a single
character is its code point. One that is indexed or iterated is spelt out, as an array of code
points. If any string is used in another way, all of them are real strings.
"""

import ast

from . import kinds
from .frames import Frame, Operand
from .kinds import Kinds, Place, Text
from .lifting import CHARACTERS, REAL_STRINGS

_LONGEST_WORD = 8  # that compiled code can make, as `Words` does
_CODE_POINT = "$within({}, 0, 0x10FFFF)"


def constant(frame: Frame, node: ast.expr, text: str) -> Kinds:
    lifting, place = frame.lifting, Place(repr(text), (f"word_{text.lower()}"[:16],))
    found = kinds.one(Text(True) if len(text) == 1 else Text(origin=place))
    if lifting.knows(REAL_STRINGS):
        return found
    if len(text) == 1:
        frame.edit(node, "ord({})", node)
    else:
        lifting.learn((place, "is a literal"))
        lifting.add_input(place, found)
        frame.edits[node] = frame.argument(place)
    return found


def sliced(frame: Frame, value: Kinds) -> Kinds:
    frame.lifting.spell(value)
    if frame.lifting.knows(CHARACTERS):
        frame.lifting.learn(REAL_STRINGS)
    return frozenset(Text(origin=each.origin) for each in kinds.select(value, Text))


def as_word(frame: Frame, text: Operand) -> Kinds:
    """Edit a string that is spelt out into a word. Any other value stays as it is."""
    if not frame.lifting.is_spelt(text.kinds):
        return text.kinds
    if _longest(frame, text.node) > _LONGEST_WORD or frame.lifting.knows(CHARACTERS):
        frame.lifting.learn(REAL_STRINGS)
    frame.edit(text.node, "$word_of({})", text.node)
    return frozenset(Text(is_numpy=each.is_numpy) for each in kinds.select(text.kinds, Text))


def joined(frame: Frame, node: ast.expr, left: Operand, right: Operand) -> tuple[Kinds, str]:
    if _longest(frame, node) > _LONGEST_WORD or not isinstance(node, ast.BinOp):
        frame.lifting.learn(REAL_STRINGS)
    if frame.lifting.knows(REAL_STRINGS):
        return kinds.one(Text()), ""
    as_word(frame, left)
    as_word(frame, right)
    return kinds.one(Text()), frame.written("$joined_words({}, {})", left.node, right.node)


def compare(frame: Frame, node: ast.Compare, left: Operand, right: Operand) -> None:
    lifting, both = frame.lifting, kinds.select(left.kinds | right.kinds, Text)
    if not isinstance(node.ops[0], ast.Eq | ast.NotEq):
        if not all(each.is_character for each in both):
            lifting.learn(REAL_STRINGS)
    elif lifting.is_spelt(both) and all(x.origin for x in both) and not lifting.knows(CHARACTERS):
        lifting.spell(both)
        test = "(not {})" if isinstance(node.ops[0], ast.NotEq) else "{}"
        frame.edit(node, test.format("$np.array_equal({}, {})"), left.node, right.node)
    else:
        as_word(frame, left)
        as_word(frame, right)


def contains(frame: Frame, node: ast.Compare, item: Operand, among: Operand) -> None:
    frame.lifting.spell(among.kinds)
    character = code_point(frame, item)
    if not frame.lifting.knows(REAL_STRINGS):
        test = "(not {})" if isinstance(node.ops[0], ast.NotIn) else "{}"
        frame.edit(node, test.format(f"$is_among({character}, {{}})"), item.node, among.node)


def code_point(frame: Frame, text: Operand) -> str:
    """Return the template of `ord`."""
    are_characters = all(each.is_character for each in kinds.every(text.kinds, Text))
    if _longest(frame, text.node) > 1 or frame.lifting.is_spelt(text.kinds):
        frame.lifting.learn(REAL_STRINGS)
    if frame.lifting.knows(REAL_STRINGS):
        return "$np.int64(ord({}))"
    return "{}" if are_characters else _CODE_POINT


def _longest(frame: Frame, node: ast.expr) -> int:
    return max((each.size for each in frame.lifting.evidence.values(node)), default=0)
