"""Finds the mask of a loop whose elements settle one by one, as in an escape-time fractal.

If no element depends on another, a few at a time can make all their passes. If a pass changes
nothing where some mask is false, those are done as soon as it is false for all of them.
"""

from collections.abc import Collection, Sequence

from .indices import Index, Size, counters
from .loops import indices_of
from .nests import Block, Loop
from .steps import CHOICE, Buffer, Load, Node, Number, Op, Step, are_apart, leaves

_FALSE = Number(0, "False")
_CASTS = {f"{{np}}.{dtype}({{0}})" for dtype in ("int32", "int64", "float64")}


def mask_of(block: Block, variable: str, wanted: Collection[Buffer]) -> Load | None:
    """Return that mask's element. It must be of the `wanted` buffers, if any are given."""
    depth = 0
    while len(block) == 1 and isinstance(block[0], Loop):
        block, depth = block[0].body, depth + 1
    steps = [each for each in block if isinstance(each, Step)]
    if not depth or len(steps) < len(block) or not all(_is_pointwise(x, depth) for x in steps):
        return None
    accesses = dict.fromkeys(x for step in steps for x in (*step.reads, *step.writes))
    masks = (x for x in accesses if x.buffer.dtype == "bool" and {x.buffer} >= set(wanted))
    proofs = _is_idle_without, _is_renewed_as_it_was
    return next((x for x in masks if any(proof(x, steps, variable) for proof in proofs)), None)


def _is_pointwise(step: Step, depth: int) -> bool:
    target = step.writes[0]
    # The loops' counters may be unsigned, so each must be no more than an index.
    numbers = [x for each in step.formulas for x in leaves(each) if isinstance(x, Index)]
    moved = (each for each in indices_of(step) if each not in counters(depth))
    if any(each.depths() for each in (*numbers, *moved)):
        return False
    if step.is_gather or step.is_in_order or step.is_in_place or step.starts:
        return False
    if not target.index:
        return not target.buffer.text and len(step.extents) == depth
    is_alone = all(x == target or are_apart(x, target) for x in step.buffers[target.buffer])
    return is_alone and len({x for each in target.index for x in each.depths()}) == depth


def _is_idle_without(mask: Load, steps: Sequence[Step], variable: str) -> bool:
    """Whether a pass leaves every array as it is where the mask is false, which it then stays."""
    known: dict[Node, Node] = {mask: _FALSE} if mask.buffer.text else {}
    for step in steps:
        target, value = step.stores[0]
        if mask not in known:  # The pass works the mask out, in the same way each time.
            symbols = (x for index in indices_of(step) for x in index.symbols())
            if any(isinstance(x, Size) and x.text == variable for x in symbols):
                return False
            if target == mask and step.condition is None:
                known[mask] = _FALSE
            elif target.index or target == mask:
                return False
        elif target == mask and not mask.buffer.text:
            return False
        elif not target.index:
            known[target] = _simplified(value, known) if step.condition is None else target
        elif step.condition is not None and _simplified(step.condition, known) == _FALSE:
            continue
        elif _simplified(value, known) != known.get(target, target):
            return False
    return mask in known


def _is_renewed_as_it_was(mask: Load, steps: Sequence[Step], variable: str) -> bool:
    """The same, if a pass first uses the mask, and then works out the next one from the arrays."""
    writers = [each for each in steps if mask in each.writes]
    new = writers[0].stores[0][1] if len(writers) == 1 and writers[0].condition is None else None
    if not mask.buffer.text or not isinstance(new, Load) or new.index:
        return False
    made = next((number for number, each in enumerate(steps) if new in each.writes), 0)
    start = max((number + 1 for number in range(made) if steps[number].writes[0].index), default=0)
    first, rest = steps[:start], [each for each in steps[start:] if each not in writers]
    earlier = {mask.buffer, *(x.buffer for each in first for x in each.writes if not x.index)}
    if not all(earlier.isdisjoint(each.buffers) for each in rest):
        return False
    return _is_idle_without(mask, first, variable) and _is_idle_without(new, rest, variable)


def _simplified(node: Node, known: dict[Node, Node]) -> Node:
    if not isinstance(node, Op):
        return known.get(node, node)
    parts = [_simplified(each, known) for each in node.operands]
    if node.template in ("{0} & {1}", "{0} and {1}", *_CASTS) and _FALSE in parts:
        return _FALSE
    if node.template in ("{0} | {1}", "{0} + {1}", "{int_sum}({0}, {1})") and _FALSE in parts:
        return parts[parts[0] == _FALSE]
    return parts[2] if node.template == CHOICE and parts[0] == _FALSE else node
