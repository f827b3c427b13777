"""Decides which steps share a kernel and a loop, and which temporaries are stored."""

from collections.abc import Collection, Sequence

from . import lowering, nests, settling, splitting
from .indices import ONE, Unsupported, counters
from .nests import Block
from .program import SHORT_AXIS, Program, Repeat
from .steps import Buffer, Load, Node, Op, Step, cost

_WORTH_STORING = 14  # A temporary is stored if working it out again would cost more than this.

Stage = Block | Step  # a kernel, or a call of NumPy between two kernels


def stages(program: Program, outputs: Collection[Buffer]) -> list[Stage]:
    if not (repeat := program.repeat):
        return _stages(program, program.steps, outputs)
    repeat.overwritten, repeat.mask = [], None
    exits = _exits(repeat, len(program.steps))
    outputs = [*outputs, *exits]
    found = _in_place(program, repeat, outputs)
    found = found or _stages(program, program.steps, [*outputs, *repeat.carried.values()], False)
    if not repeat.handed and len(found) == 1 and isinstance(found[0], list):
        repeat.mask = settling.mask_of(found[0], repeat.variable, exits)
    if repeat.mask:
        return found
    if exits:
        raise Unsupported
    if repeat.overwritten:
        return _in_place(program, repeat, outputs, splits=True)
    return _stages(program, program.steps, [*outputs, *repeat.carried.values()])


def _exits(repeat: Repeat, count: int) -> set[Buffer]:
    """Return the masks that end the loop. One that passes hand on must be tested between those."""
    olds = {new: old for old, new in repeat.carried.items()}
    for mask, position in repeat.tested:
        if (mask.text or mask in olds) and position != count and (position or not mask.text):
            raise Unsupported
        if mask in repeat.carried and position:  # The variable holds another array by then.
            raise Unsupported
    return {olds.get(mask, mask) for mask, _ in repeat.tested}


def _in_place(
    program: Program, repeat: Repeat, outputs: Collection[Buffer], splits: bool = False
) -> list[Stage]:
    """One array needs half the cache of two, if each element is written as soon as it is read."""
    kept = [*repeat.carried.values(), *program.changed_inputs]
    renewed = {old: new for old, new in repeat.carried.items() if old.shape and not new.text}
    if not renewed or any(each in kept or each.is_fortran for each in renewed):
        return []
    updates = [Step(x.shape, ((_each(x), _each(new)),)) for x, new in renewed.items()]
    others = [new for old, new in repeat.carried.items() if old not in renewed]
    found = _stages(program, [*program.steps, *updates], [*outputs, *others], splits)
    steps = (x for each in found if isinstance(each, list) for x, _ in nests.steps_of(each))
    rank = min(len(each.shape) for each in renewed)
    temporaries = (x for step in steps for x in step.buffers if not x.text and x not in outputs)
    if not splits and any(len(each.shape) >= rank for each in temporaries):
        return []
    repeat.overwritten = list(renewed)
    return found


def _each(buffer: Buffer) -> Load:
    return Load(buffer, counters(len(buffer.shape)))


def _stages(
    program: Program, steps: Sequence[Step], outputs: Collection[Buffer], splits: bool = True
) -> list[Stage]:
    steps = [step.with_symbols(program.sizes.solved) for step in steps]
    steps = list(map(lowering.in_memory_order, lowering.without_dead(steps, outputs)))
    for buffer in {*outputs, *(each for step in steps for each in step.buffers)}:
        buffer.shape = tuple(map(program.sizes.resolved, buffer.shape))

    # Trial arrangements show what would stay in memory, and so keep a loop from SIMD.
    def idle_if(unrolls: bool) -> dict[Buffer, set[int]]:
        return _arranged([x for step in steps for x in lowering.lowered(step, unrolls)], outputs)[1]

    idle = idle_if(unrolls=False)
    totals = {each.buffer: set[int]() for step in steps if step.starts for each in step.writes}
    unrolls = any(
        extent != ONE and extent.is_at_most(SHORT_AXIS) and axis not in axes
        for buffer, axes in (totals | idle).items()
        for axis, extent in enumerate(buffer.shape)
    )
    idle = idle_if(unrolls=True) if unrolls else idle
    steps = [new for step in steps for new in _with_scalar_totals(step, idle)]
    steps = [new for step in steps for new in lowering.lowered(step, unrolls)]
    steps = lowering.without_dead(lowering.with_planes_apart(steps, outputs), outputs)
    steps = lowering.with_lines_copied(steps)
    while True:
        idle = _arranged(steps, outputs)[1]
        if not (fewer := _with_one_temporary_less(steps, outputs, idle)):
            return _arranged(steps, outputs, splits)[0]
        steps = fewer


def _with_scalar_totals(step: Step, idle: dict[Buffer, set[int]]) -> list[Step]:
    long = [n for n, each in enumerate(step.extents) if not each.is_at_most(SHORT_AXIS)]
    if not step.starts or not long or long[-1] not in step.reduced_depths:
        return [step]
    if any(depth not in step.reduced_depths for depth in long if depth > step.reduced_depths[0]):
        return [step]
    is_in_memory = any(
        extent.terms and axis not in idle.get(each.buffer, ())
        for each in step.writes
        for axis, extent in enumerate(each.buffer.shape)
    )
    return lowering.with_own_total(step) if is_in_memory else [step]


def _arranged(
    steps: Sequence[Step], outputs: Collection[Buffer], splits: bool = False
) -> tuple[list[Stage], dict[Buffer, set[int]]]:
    """Return the stages, and the axes that each temporary within one kernel can do without."""
    levels = _levels(steps, outputs)
    found: list[Stage] = []
    idle: dict[Buffer, set[int]] = {}
    for level in sorted(set(levels.values())):
        compiled = [x for x in steps if levels[x] == level and not x.is_numpy]
        others = {each for step in steps if step not in compiled for each in step.buffers}
        if compiled:
            block = nests.nested(compiled)
            if splits:
                block = splitting.split(block, nests.idle_axes(block, {*outputs, *others}))
            idle |= (own := nests.idle_axes(block, {*outputs, *others}))
            found.append(nests.shrunk(block, own))
        found += [each for each in steps if levels[each] == level and each.is_numpy]
    return found, idle


def _levels(steps: Sequence[Step], outputs: Collection[Buffer]) -> dict[Step, int]:
    """Number the kernels. NumPy's calls of a level come after its kernel."""
    if not any(each.is_numpy for each in steps):
        return dict.fromkeys(steps, 0)
    levels: dict[Step, int] = {}
    for step in steps:
        earlier = (x for x in levels if step.is_ordered_with(x))
        levels[step] = max(
            (levels[x] + (x.is_numpy and not step.is_numpy) for x in earlier), default=0
        )
    # A temporary that waits for the kernel that uses it need not be stored.
    for number, step in reversed(list(enumerate(steps))):
        is_output = step.writes[0].buffer in outputs or step.writes[0].buffer.text
        if not step.is_numpy and not step.starts and (not is_output or not step.reads):
            later = (levels[x] for x in steps[number + 1 :] if step.is_ordered_with(x))
            levels[step] = min(later, default=levels[step])
    return levels


def _with_one_temporary_less(
    steps: list[Step], outputs: Collection[Buffer], idle: dict[Buffer, set[int]]
) -> list[Step] | None:
    """Work out again, where it is used, a temporary that is cheap and would be stored whole."""

    def full_cost(node: Node) -> int:
        if isinstance(node, Op):
            return node.cost + sum(map(full_cost, node.operands))
        if isinstance(node, Load) and node.buffer.shape and idle.get(node.buffer):
            made = lowering.definition(steps, node.buffer)
            return full_cost(made.stores[0][1]) if made else _WORTH_STORING + 1
        return cost(node)

    for buffer in dict.fromkeys(step.writes[0].buffer for step in reversed(steps)):
        if buffer in outputs or not buffer.shape or idle.get(buffer):
            continue
        if made := lowering.definition(steps, buffer):
            readers = [x for x in steps if x is not made and buffer in x.buffers]
            uses = sum(len(each.buffers[buffer]) for each in readers)
            is_repeated = any(len(each.extents) > len(made.extents) for each in readers)
            formula = made.stores[0][1]
            is_cheap = (uses - 1) * full_cost(formula) <= _WORTH_STORING and not is_repeated
            is_worth_it = is_cheap or not isinstance(formula, Op)
            if is_worth_it and (fewer := lowering.inlined(steps, made)):
                return fewer
    return None
