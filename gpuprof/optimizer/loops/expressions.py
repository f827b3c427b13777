"""Finds an expression's kinds, and edits it where Numba would give another result."""

import ast
import functools
import itertools

from . import (
    arithmetic,
    calls,
    closures,
    dicts,
    fields,
    indexing,
    kinds,
    mixtures,
    new_arrays,
    products,
    sequences,
    texts,
    variables,
)
from .frames import Frame, Operand
from .kinds import Array, Declined, Holder, Kinds, Library, List, Number, Record, Text, Tuple
from .lifting import REAL_STRINGS


def evaluate(frame: Frame, node: ast.expr) -> Kinds:
    match node:
        case ast.Constant():
            return _constant(frame, node)
        case ast.Name():
            return frame.made_up_kinds.get(node) or variables.read_name(frame, node)
        case ast.Attribute():
            return calls.attribute(frame, node, frame.evaluate(node.value))
        case ast.Subscript():
            return _subscript(frame, node)
        case ast.BinOp():
            found, text = binary(frame, node, node.op, *map(frame.operand, (node.left, node.right)))
            if text:
                frame.edits[node] = text
            return found
        case ast.UnaryOp(op=ast.Not()):
            truth(frame, node.operand)
            operand = frame.found.get(node.operand, frozenset())
            if kinds.are(operand, List) and not operand & kinds.NONE:
                frame.edit(node.operand, "len({})", node.operand)  # Numba has no `not` for a list.
            return kinds.BOOL
        case ast.UnaryOp():
            return arithmetic.unary(frame, node)
        case ast.BoolOp():
            found = kinds.join(*map(frame.evaluate, node.values))
            kinds.every(found, Number)
            return found
        case ast.IfExp():
            truth(frame, node.test)
            sides = (functools.partial(plain, frame, each) for each in (node.body, node.orelse))
            found = kinds.join(*map(frame.known, sides))
            frame.lifting.link(found)
            return found
        case ast.Compare():
            return _compare(frame, node)
        case ast.Call():
            return calls.call(frame, node)
        case ast.Tuple():
            return kinds.one(Tuple(tuple(plain(frame, each) for each in node.elts)))
        case ast.List():
            return sequences.new_list(frame, node, list(map(frame.operand, node.elts)))
        case ast.Dict():
            return fields.of_dict(frame, node) or dicts.display(frame, node)
        case ast.Lambda():
            return closures.defined(frame, node)
        case ast.DictComp():
            return dicts.comprehension(frame, node)
        case ast.Set() if _is_searched(frame, node):
            found = kinds.one(Tuple(tuple(plain(frame, each) for each in node.elts)))
            frame.edits[node] = f"({', '.join(map(frame.text, node.elts))},)"
            return found
        case ast.Set() if not any(isinstance(each, ast.Starred) for each in node.elts):
            return dicts.new_set(frame, node, node.elts)
        case ast.SetComp():
            made = kinds.one(kinds.Set(frame.lifting.site((frame, node, "set")), node))
            items = sequences.read_items(frame, sequences.comprehension(frame, node))
            sequences.use_set(frame, made, items)
            frame.edit(node, "set({})", node)
            return made
        case ast.ListComp():
            return sequences.comprehension(frame, node)
    raise Declined(f"{type(node).__name__} cannot be compiled")


def truth(frame: Frame, node: ast.expr) -> None:
    if isinstance(node, ast.BoolOp):
        for each in node.values:
            truth(frame, each)
        return
    value = frame.evaluate(node)
    if value == kinds.NONE:
        frame.edit(node, "({} is not None)", frame.bracketed(node))
    elif kinds.are(value, kinds.Function):
        frame.edits[node] = "True"
    elif kinds.are(value, List):
        sequences.read_items(frame, value)
        if value & kinds.NONE:
            frame.edit(node, "$has_items({})", node)
    elif kinds.are(value, kinds.Dict) and not value & kinds.NONE:
        frame.edit(node, "len({}[0])", frame.bracketed(node))
    elif kinds.are(value, kinds.Set) and not value & kinds.NONE:
        frame.edit(node, "len({})", node)
    elif kinds.are(value, Text):
        if frame.lifting.is_spelt(value):
            frame.edit(node, "$has_items({})", node)
        elif not frame.lifting.knows(REAL_STRINGS):
            frame.edit(node, "$has_text({})", node)
    elif kinds.are(value, Record) and frame.lifting.program.is_always_true(
        kinds.single(value, Record).type
    ):
        frame.edit(node, "({} is not None)", frame.bracketed(node))
    elif kinds.are(value, Array):
        frame.edit(node, "$only_item({})", node)
    elif kinds.every(value, Number) and value & kinds.NONE:
        frame.edit(node, "$is_true({})", node)


def binary(
    frame: Frame, node: ast.expr, op: ast.operator, left: Operand, right: Operand
) -> tuple[Kinds, str]:
    """Return the kinds of an operation, and its new text if the operator itself will not do."""
    both = left.kinds | right.kinds
    if not left.kinds or not right.kinds:
        raise kinds.NotKnownYet("an operand has no kind")
    if isinstance(op, ast.Add) and kinds.are(both, List):
        return sequences.derived_list(frame, node, both), ""
    if isinstance(op, ast.Add) and kinds.are(both, Text):
        return texts.joined(frame, node, left, right)
    if isinstance(op, ast.Add) and kinds.are(left.kinds, Tuple) and kinds.are(right.kinds, Tuple):
        first, second = (kinds.single(each.kinds, Tuple) for each in (left, right))
        return kinds.one(Tuple(first.items + second.items)), ""
    for items, times in (left, right), (right, left):
        if isinstance(op, ast.Mult) and kinds.are(items.kinds, List):
            kinds.require_integers(times.kinds)
            return sequences.derived_list(frame, node, items.kinds), ""
    if isinstance(op, ast.MatMult):
        return products.product(frame, left, right)
    found, text = arithmetic.binary(frame, op, left, right)
    return mixtures.with_zeros_kept(op, left.kinds, right.kinds, found), text


def _subscript(frame: Frame, node: ast.Subscript) -> Kinds:
    if isinstance(node.value, ast.Attribute) and node.value.attr in ("r_", "c_"):
        is_range = isinstance(node.slice, ast.Slice)
        return new_arrays.steps(frame, node) if is_range else new_arrays.side_by_side(frame, node)
    value = frame.evaluate(node.value)
    if not isinstance(getattr(node.slice, "value", None), str):
        frame.lifting.require_table(value)
    if kinds.are(value, kinds.Dict):
        return dicts.read(frame, node, value)
    if not value - kinds.NONE:
        raise kinds.NotKnownYet("a value is None, or has no kind")
    if kinds.are(value, kinds.Fields):
        return fields.read(frame, node, value)
    if kinds.are(value, Record):
        return variables.read_column(frame, node, kinds.single(value, Record))
    if not kinds.are(value, Holder):
        return indexing.read(frame, node, value)
    return variables.read_part(frame, node, kinds.single(value, Holder))


def plain(frame: Frame, node: ast.expr) -> Kinds:
    if kinds.is_static(found := frame.evaluate(node)):
        raise Declined("an object or a function is used as a value")
    return found


def _constant(frame: Frame, node: ast.Constant) -> Kinds:
    if node.value is None:
        return kinds.NONE
    if isinstance(node.value, int | float | complex):
        return kinds.constant(node.value)
    if not isinstance(node.value, str):
        raise Declined("a constant cannot be compiled")
    return texts.constant(frame, node, node.value)


def _is_searched(frame: Frame, node: ast.Set) -> bool:
    parent = frame.source.parent(node)
    return isinstance(parent, ast.Compare) and isinstance(parent.ops[0], ast.In | ast.NotIn)


def _compare(frame: Frame, node: ast.Compare) -> Kinds:
    operands = [frame.operand(each) for each in (node.left, *node.comparators)]
    if not all(each.kinds for each in operands):
        raise kinds.NotKnownYet("an operand has no kind")
    if len(operands) == 2:
        return _compare_two(frame, node, *operands)
    if not all(
        isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE | ast.Eq | ast.NotEq) for op in node.ops
    ):
        raise Declined("a chain of comparisons is unusual")
    pairs = itertools.pairwise(operands)
    found = kinds.join(*(arithmetic.compared(frame, *each, is_ordered=True) for each in pairs))
    kinds.every(found, Number)
    return found


def _compare_two(frame: Frame, node: ast.Compare, left: Operand, right: Operand) -> Kinds:
    op, both = node.ops[0], left.kinds | right.kinds
    is_identity, is_equality = (
        isinstance(op, ast.Is | ast.IsNot),
        isinstance(op, ast.Eq | ast.NotEq),
    )
    is_negated = isinstance(op, ast.IsNot | ast.NotEq)
    if is_identity and right.kinds == kinds.NONE:
        if kinds.are(left.kinds, Holder | Library | kinds.Function):
            frame.edits[node] = str(is_negated)
    elif kinds.are(both, Record) and (is_identity or is_equality):
        record = kinds.single(both, Record)
        if is_equality and record.type == "dict":
            raise Declined("dicts are compared")
        if is_equality and not frame.lifting.program.compares_by_identity(record.type):
            raise Declined("objects have their own way to compare")
        frame.edit(node, "{} != {}" if is_negated else "{} == {}", left.node, right.node)
    elif is_identity:
        raise Declined("compiled values have no identity")
    elif isinstance(op, ast.In | ast.NotIn):
        _contains(frame, node, left, right)
    elif kinds.are(both, Text):
        texts.compare(frame, node, left, right)
    elif kinds.are(both, List) and is_equality and not both & kinds.NONE:
        if any(
            x.site.is_tuple or x.site.is_deque or x.site.is_set for x in kinds.select(both, List)
        ):
            raise Declined("a list is compared with a long tuple, a deque or a set")
        sequences.require_comparable(frame, items := sequences.read_items(frame, both))
        if not all(map(kinds.is_integer, {x.dtype for x in kinds.every(items, Number)})):
            raise Declined("Python finds a NaN in a list equal to itself")
    elif kinds.are(both, Tuple) and is_equality:
        sequences.require_comparable(frame, both)
    else:
        return arithmetic.compared(frame, left, right, is_ordered=not is_equality)
    return kinds.BOOL


def _contains(frame: Frame, node: ast.Compare, item: Operand, among: Operand) -> None:
    frame.lifting.require_table(among.kinds)
    if kinds.are(among.kinds, kinds.Dict):
        dicts.contains(frame, node, item, among)
    elif kinds.are(among.kinds, Text):
        texts.contains(frame, node, item, among)
    elif kinds.are(among.kinds, kinds.Set):
        sequences.use_set(frame, among.kinds, texts.as_word(frame, item))
    elif kinds.are(among.kinds, Array) and kinds.are(item.kinds, Number):
        sequences.require_comparable(
            frame, item.kinds, frozenset(map(Number, kinds.dtypes(among.kinds)))
        )
        test = (
            "not $is_among({}, {})" if isinstance(node.ops[0], ast.NotIn) else "$is_among({}, {})"
        )
        frame.edit(node, f"({test})", item.node, among.node)
    elif kinds.are(among.kinds, Array | kinds.Items):
        raise Declined("`in` is used on an array or an iterator")
    else:
        items = sequences.iterated(frame, among.kinds)
        sequences.require_comparable(frame, texts.as_word(frame, item), items)
