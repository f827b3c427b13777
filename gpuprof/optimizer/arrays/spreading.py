"""Lets an array that is as long as a selection take part in it, as in `x[alive] += steps`."""

from dataclasses import replace

from .indices import ONE, Unsupported, counters
from .program import Array, Program
from .steps import Buffer, Load, Op, Step


def _spread(program: Program, array: Array, like: Array) -> Array:
    """Return an array with an element for each that a mask selects, as a selection itself."""
    mask, load = like.mask, getattr(like.mask, "element", None)
    if not mask or not isinstance(load, Load) or load.index != counters(mask.rank):
        raise Unsupported
    is_plain = not array.mask and not array.is_transposed and not mask.first
    is_plain &= array.shape[0] != ONE
    if not is_plain or array.rank != like.rank - mask.rank + 1:
        raise Unsupported
    # The guard counts the elements, so it must see the mask as the kernel does.
    shape = like.shape[: mask.rank]
    if not load.buffer.text or load.buffer in program.changed_inputs:
        raise Unsupported
    for mine, theirs in zip(shape, load.buffer.shape, strict=True):
        program.sizes.require_equal(mine, theirs)
    program.read_early.add(load.buffer)
    program.sizes.require_order(ONE, array.shape[0])
    count = array.shape[0].text(lambda size: getattr(size, "text", ""))
    program.conditions.append(f"{program.numpy}.count_nonzero({load.buffer.text}) == {count}")
    call = "{count_off}({0}, {1})" if mask.rank == 1 else "{count_off}({0}.ravel(), {1}.ravel())"
    given, values = Load(load.buffer, ()), array.buffer or program.stored(array).buffer
    earlier = (
        x.writes[0] for x in program.steps if x.stores[0][1] == Op(call, (given, x.writes[0]))
    )
    if not (places := next(earlier, None)):
        places = Load(Buffer("places", "int64", shape), ())
        program.steps.append(Step((), ((places, Op(call, (given, places))),), is_in_place=True))
    assert values
    place, rest = Load(places.buffer, counters(mask.rank)), counters(like.rank)[mask.rank :]
    holes = ", ".join(f"{{{number + 1}}}" for number in range(array.rank))
    element = Op(f"{{0}}[{holes}]", (Load(values, ()), place, *rest))
    spread = Array((*shape, *array.shape[1:]), array.dtype, element, f"spread_{array.name}")
    return replace(program.stored(spread), mask=mask)


def beside(program: Program, array: Array, like: Array) -> Array:
    """Return an operand of a selection, spread out unless it is broadcast over that."""
    if not like.mask or array.mask or array.rank <= like.rank - like.mask.rank:
        return array
    return _spread(program, array, like)
