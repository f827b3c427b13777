"""Assignments, plain and augmented, to every kind of target."""

import ast
import operator

from . import arithmetic, dicts, expressions, fusing, indexing, kinds, sequences, variables
from .frames import CALL, Frame, Operand
from .kinds import Array, Declined, Holder, Kinds, List, NotKnownYet, Record, Tuple
from .program import is_store


def assign(frame: Frame, target: ast.expr, value: Kinds, node: ast.expr | None = None) -> None:
    """`node` is the expression that gives the value, if it may be edited for this target."""
    if isinstance(target, ast.Tuple | ast.List):
        _unpack(frame, target.elts, value, node)
    elif check := _store(frame, target, value):
        is_part = isinstance(frame.source.parent(target), ast.Tuple | ast.List)
        if not node or (is_part and frame.edits.get(target) == CALL):
            raise Declined("a value cannot be checked before it is stored")
        needs_brackets = check.startswith("{") or isinstance(node, ast.Tuple)
        frame.edit(node, check, frame.bracketed(node) if needs_brackets else node)


def augment(frame: Frame, node: ast.AugAssign) -> None:
    target = Operand(node.target, frame.without_effects(node.target))
    if any(x.origin == kinds.NO_DIMENSIONS for x in kinds.select(target.kinds, kinds.Number)):
        raise Declined("an array without dimensions is changed in place")
    text = frame.text(node.target)
    value = frame.operand(node.value)
    if kinds.are(target.kinds, List) and isinstance(node.op, ast.Add):
        sequences.store_items(frame, target.kinds, sequences.read_items(frame, value.kinds))
        frame.edit(node, "{}.extend({})", text, node.value)
        return
    operands = {each: frame.edits[each] for each in ast.walk(node) if each in frame.edits}
    found, result = expressions.binary(frame, target.node, node.op, target, value)
    is_plain = not result and frame.text(node.target) == text
    sign = "" if result else arithmetic.spelling(node.op)
    result = result or f"{frame.text(node.target)} {sign} {_right(frame, node)}"
    for each in ast.walk(node.target):
        frame.edits.pop(each, None)
    if kinds.are(target.kinds, Array):
        arithmetic.results(getattr(operator, _IN_PLACE[type(node.op)]), target.kinds, value.kinds)
        # Numba's own augmented assignment checks neither shapes nor overlaps.
        is_plain &= not kinds.are(value.kinds, Array)
        owner = (
            frame.evaluate(node.target.value) if isinstance(node.target, ast.Subscript) else None
        )
        for each in ast.walk(node.target):
            frame.edits.pop(each, None)
        if not owner or not kinds.are(owner, Array):
            for array in kinds.select(target.kinds, Array):
                frame.lifting.change(array.origin)
            frame.edits |= operands
            frame.edits[node] = (
                fused(frame, node.target, node.op, node.value) or f"{text}[:] = {result}"
            )
            return
    elif kinds.are(found, List):
        raise Declined("a list is repeated in place")
    if (check := _store(frame, node.target, found)) or not is_plain:
        if frame.edits.get(node.target) != CALL and _may_change_index(frame, node):
            raise Declined("an index would be worked out again after it has changed")
        frame.edit(node, "{} = " + (check or "{}"), node.target, result)
    if call := fused(frame, node.target, node.op, node.value):
        frame.edits[node] = call


def _may_change_index(frame: Frame, node: ast.AugAssign) -> bool:
    """Whether a value with effects uses a container that the target's index is read from."""
    if node.value not in frame.with_effects or not isinstance(node.target, ast.Subscript):
        return False
    parts = ast.walk(node.target.slice)
    sources = {ast.unparse(x) for x in parts if kinds.are(_found(frame, x), List | Array)}
    return not sources.isdisjoint(map(ast.unparse, ast.walk(node.value)))


def work_out_index(frame: Frame, target: ast.expr) -> list[str]:
    """Return the line that runs an index with effects, since `augment` repeats its target."""
    if not isinstance(target, ast.Subscript):
        return []
    parts = [target.value, *getattr(target.slice, "elts", [target.slice])]
    others = [x for x in parts if not isinstance(x, ast.Name | ast.Constant | ast.Attribute)]
    if len(others) != 1 or not isinstance(index := others[0], ast.Call) or index is target.value:
        return []
    if frame.lifting.evidence.name(index.func) == "numpy.ix_":
        return []
    found, name = frame.evaluate(index), frame.new_name("index", "index")
    lines = [f"{name} = {frame.text(index)}"] if index in frame.with_effects else []
    for each in ast.walk(index):
        frame.edits.pop(each, None)
    if lines:
        words = {word for x in parts if x is not index for word in ast.unparse(x).split(".")}
        if any(each.words[-1] in words for each in frame.lifting.boxes):
            raise Declined("an expression with effects would run too early")
        frame.worked_out[index] = name, found
        frame.with_effects.discard(index)
    return lines


def delete(frame: Frame, node: ast.Delete) -> None:
    target = node.targets[0]
    if len(node.targets) > 1 or not isinstance(target, ast.Subscript):
        raise Declined("a variable is deleted")
    sequences.read_items(frame, owner := frame.evaluate(target.value))
    kinds.require_integers(frame.evaluate(target.slice))
    sequences.store_items(frame, owner, frozenset())
    frame.edit(node, "{}.pop({})", frame.bracketed(target.value), target.slice)


def fused(frame: Frame, target: ast.expr, op: ast.operator | None, value: ast.expr) -> str:
    """Return the call that assigns to an array or a view of one item by item, if that is faster."""
    if frame.edits.get(target) == CALL:
        return ""
    if isinstance(target, ast.Subscript) and kinds.are(_found(frame, target.value), Array):
        into, parts = _found(frame, target), [target.slice, *getattr(target.slice, "elts", ())]
        if any(
            kinds.select(_found(frame, x), Array) or kinds.select(_found(frame, x), List)
            for x in parts
        ):
            return ""
    else:
        into = _found(frame, target) if op else frozenset()
    given = _found(frame, value)
    if not kinds.are(into, Array) or not kinds.are(given, Array) or into & kinds.NONE:
        return ""
    has_effects = not frame.with_effects.isdisjoint(ast.walk(target))
    if kinds.dtypes(into | given) != {"float64"} or has_effects or not (rank := kinds.rank(into)):
        return ""
    return fusing.stored(frame, frame.text(target), rank, op, value)


def _found(frame: Frame, node: ast.AST) -> Kinds:
    return frame.found.get(node, frozenset())


_IN_PLACE = {ast.Add: "iadd", ast.Sub: "isub", ast.Mult: "imul", ast.Div: "itruediv"}
_IN_PLACE |= {ast.FloorDiv: "ifloordiv", ast.Mod: "imod", ast.Pow: "ipow", ast.MatMult: "imatmul"}
_IN_PLACE |= {ast.LShift: "ilshift", ast.RShift: "irshift", ast.BitAnd: "iand", ast.BitOr: "ior"}
_IN_PLACE |= {ast.BitXor: "ixor"}


def _right(frame: Frame, node: ast.AugAssign) -> str:
    """Return the value that is added or the like, in brackets only if it needs them."""
    is_sum = isinstance(node.op, ast.Add | ast.Sub)
    is_product = isinstance(getattr(node.value, "op", None), ast.Mult | ast.Div | ast.Pow)
    return frame.text(node.value) if is_sum and is_product else frame.bracketed(node.value)


def _unpack(frame: Frame, targets: list[ast.expr], value: Kinds, node: ast.expr | None) -> None:
    if not value:
        items = [value] * len(targets)
    elif kinds.are(value, Tuple):
        items = list(kinds.single(value, Tuple).items)
    else:
        items = [sequences.iterated(frame, value)] * len(targets)
    if isinstance(rest := targets[-1], ast.Starred) and kinds.are(value, Tuple):
        program, name = frame.lifting.program, ast.unparse(rest.value)
        if name != "_" or not all(map(is_store, program.uses(program.owner(rest, name), name))):
            raise Declined("the rest of a tuple is used")
        count = len(items) - len(targets) + 1
        frame.edits[rest] = ", ".join([frame.new_name("unused", "unused")] * count)
        targets, items, node = targets[:-1], items[: -max(count, 1)], None
    if len(items) != len(targets):
        raise Declined("a tuple does not fit its targets")
    nodes = node.elts if isinstance(node, ast.Tuple) else [None] * len(targets)
    for target, item, each in zip(targets, items, nodes, strict=True):
        assign(frame, target, item, each)


def _store(frame: Frame, target: ast.expr, value: Kinds) -> str:
    if isinstance(target, ast.Name):
        variables.assign_name(frame, target, value)
        return ""
    if not isinstance(target, ast.Attribute | ast.Subscript) or kinds.is_static(value):
        raise Declined("an assignment cannot be compiled")
    if not value:
        raise NotKnownYet("a value has no kind")
    owner = frame.evaluate(target.value)
    has_name = isinstance(getattr(getattr(target, "slice", None), "value", None), str)
    if isinstance(target, ast.Subscript) and (not has_name or kinds.are(owner, kinds.Fields)):
        frame.lifting.require_table(owner)
    if kinds.are(owner, Holder):
        variables.assign_part(frame, target, kinds.single(owner, Holder), value)
        return ""
    if kinds.are(owner, kinds.Dict) and isinstance(target, ast.Subscript):
        return dicts.store(frame, target, owner, value)
    if isinstance(target, ast.Subscript) and not kinds.are(owner, Record):
        return indexing.store(frame, target, owner, value)
    site, name = variables.column(frame, target, kinds.single(owner, Record))
    if kinds.select(value, List):
        raise Declined("objects would come to share a list")
    sequences.store_items(frame, kinds.one(List(site)), value)
    frame.edit(target, "{}[{}]", name, target.value)
    return ""
