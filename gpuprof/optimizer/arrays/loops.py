"""Writes nests of steps as Python loops that LLVM can turn into SIMD code."""

from collections.abc import Iterator, Mapping

from ..sources import LEVEL
from . import layout
from .indices import ZERO, Counter, Index, Size, Sizes, Symbol, Wrapped, counter, index_of
from .nests import Block, Loop, steps_of
from .spelling import Spelling
from .steps import CHOICE, DEAR, Buffer, Load, Node, Op, Step, cost, leaves, loads

_UPDATES = {f"{{0}} {sign} {{1}}": f" {sign}= " for sign in "+-*/|&"}
_SCATTERS = {f"{{0}} {sign} {{1}}": f" {sign} " for sign in ("=", "+=", "-=")}
_MOST_EDGES = 6
_MOST_REPEATED = 14  # steps, that are written once more for the edges
_PIECE = 32  # elements, which are enough for SIMD code and few enough to settle together
_NEIGHBOURS = {-1: "before", 1: "after"}


def indices_of(step: Step) -> Iterator[Index]:
    for node in *step.writes, *step.formulas:
        for leaf in leaves(node):
            if isinstance(leaf, Load | Index):
                yield from leaf.index if isinstance(leaf, Load) else [leaf]


class LoopWriter:
    """`passes` has the head of a loop to run for each piece, and the mask that keeps it going."""

    def __init__(
        self, spelling: Spelling, sizes: Sizes, passes: tuple[str, Load] | None = None
    ) -> None:
        self._spelling, self._sizes, self._passes = spelling, sizes, passes

    def block(self, block: Block, depth: int = 0) -> list[str]:
        rows: list[str] = []
        tested: Node | None = None  # the condition of the `if` that is still open
        for each in block:
            if isinstance(each, Loop):
                rows, tested = rows + self._loop(each, depth), None
            elif each.condition is None or _is_blended(each, depth):
                rows, tested = (
                    rows + self.assignments(each, depth + 1, each.condition is not None),
                    None,
                )
            else:
                if each.condition != tested:
                    rows += layout.lines("if ", self._spelling.text(each.condition), depth + 1, ":")
                rows += [LEVEL + row for row in self.assignments(each, depth + 2)]
                inputs = {load.buffer for load in loads(each.condition)}
                is_changed = any(load.buffer in inputs for load in each.writes)
                tested = None if is_changed else each.condition
        return rows

    def assignments(self, step: Step, level: int, blends: bool = False) -> list[str]:
        rows = []
        for target, value in step.stores:
            place: Node = target
            if blends:
                value = Op(CHOICE, (step.formulas[0], value, target))
            sign = "" if step.is_in_place else " = "
            if isinstance(value, Op) and value.template in _SCATTERS:
                sign, (place, value) = _SCATTERS[value.template], value.operands
            elif (
                isinstance(value, Op) and value.template in _UPDATES and value.operands[0] == place
            ):
                sign, value = _UPDATES[value.template], value.operands[1]
            head = layout.tidy(self._spelling.text(place)) + sign if sign else ""
            rows += layout.lines(head, self._spelling.text(value), level)
        return rows

    def _loop(self, loop: Loop, depth: int) -> list[str]:
        if self._passes and isinstance(loop.body[0], Step):
            return self._until_settled(loop, depth, *self._passes)
        steps = [step for step, _ in steps_of(loop.body)]
        shifts = {each: each.position - counter(depth) for each in _wraps(steps, depth)}
        is_innermost = not any(x.extent.terms for _, loops in steps_of(loop.body) for x in loops)
        is_plain = all(not shift.terms and x.extent == loop.extent for x, shift in shifts.items())
        constants = [0, *(each.constant for each in shifts.values())]
        low, high = -min(constants), max(constants)
        is_plain &= low + high <= _MOST_EDGES and not any(each.is_in_order for each in steps)
        # A remainder in an index would keep the loop from SIMD, so the edges are dealt with apart.
        if shifts and is_innermost and is_plain and len(steps) <= _MOST_REPEATED:
            self._sizes.require_order(Index(low + high), loop.extent)
            inside = _changed(loop.body, {each: each.position for each in shifts})
            edges = [*map(Index, range(low)), *(loop.extent - high + n for n in range(high))]
            listed = "".join(f"{self._spelling.text(each)}, " for each in edges)
            return [
                *self._for(self._range(Index(low), loop.extent - high), inside, depth),
                "# These are the edges, where the indices wrap around.",
                *self._for(f"({listed})", loop.body, depth),
            ]
        are_shifts = all(depth not in each.depths() for each in shifts.values())
        if shifts and is_innermost and are_shifts and loop.extent.terms:
            return self._in_pieces(loop, shifts, depth)
        start = ZERO if shifts else _start(steps, depth)
        body = _changed(loop.body, {Counter(depth): counter(depth) - start})
        return self._for(self._range(start, start + loop.extent), body, depth)

    def _in_pieces(self, loop: Loop, shifts: Mapping[Wrapped, Index], depth: int) -> list[str]:
        start, length = (self._variable(each, each) for each in ("start", "piece"))
        moved: dict[Symbol, Index] = {Counter(depth): start + counter(depth)}
        rows = [self._assignment(length, loop.extent - start)]
        for wrapped, shift in shifts.items():
            first = self._variable(("first", wrapped), f"start_{_word(shift)}")
            limit = Op("{np}.minimum({0}, {1})", (length, wrapped.extent - first))
            rows.append(self._assignment(first, (start + shift) % wrapped.extent))
            rows.append(self._assignment(length, limit))
            moved[wrapped] = first + counter(depth)
        rows += self._for(self._range(ZERO, length), _changed(loop.body, moved), depth)
        return [
            "# The row is taken in pieces, within which no index wraps around.",
            self._assignment(start, ZERO),
            f"while {layout.tidy(self._spelling.text(Op('{0} < {1}', (start, loop.extent))))}:",
            *(LEVEL + row for row in [*rows, self._assignment(start, start + length)]),
        ]

    def _until_settled(self, loop: Loop, depth: int, head: str, mask: Load) -> list[str]:
        start, busy = self._variable("start", "start"), Load(Buffer("is_busy", "bool", ()), ())
        body = [*loop.body, Step((), ((busy, Op("{0} | {1}", (busy, mask))),))]
        # Numba's test for a negative index would keep the loop from SIMD.
        bounds = "{np}.uintp({0}), {np}.uintp({np}.minimum({1}, {2}))"
        piece = Op(f"range({bounds})", (start, start + _PIECE, loop.extent))
        is_busy = self._spelling.text(busy)
        first, stop = map(self._spelling.text, (start, loop.extent))
        rows = [f"{is_busy} = False", *self._for(self._spelling.text(piece), body, depth)]
        rows += [f"if not {is_busy}:", f"{LEVEL}break"]
        return [
            "# Each piece makes all its passes in turn, until no later one would change it.",
            f"for {layout.tidy(first)} in {layout.tidy(f'range(0, {stop}, {_PIECE})')}:",
            *(LEVEL + row for row in [head, *(LEVEL + each for each in rows)]),
        ]

    def _variable(self, key: object, wish: str) -> Index:
        """Return a symbol for one of the kernel's own integers."""
        name = self._spelling.chosen(("own", key), [wish])
        self._spelling.same(symbol := Size(-1, f"own {name}", name), name)
        return index_of(symbol)

    def _for(self, positions: str, body: Block, depth: int) -> list[str]:
        name, rows = self._spelling.of(Counter(depth)), []
        named: dict[Symbol, Index] = {}
        for wrapped in _wraps([step for step, _ in steps_of(body)], depth):
            word = _word(wrapped.position - counter(depth))
            named[wrapped] = own = self._variable(wrapped, f"{name}_{word}")
            rows.append(self._assignment(own, index_of(wrapped)))
        rows += self.block(_changed(body, named), depth + 1)
        return [f"for {name} in {layout.tidy(positions)}:", *(LEVEL + row for row in rows)]

    def _assignment(self, variable: Index, value: Node) -> str:
        return " = ".join(layout.tidy(self._spelling.text(each)) for each in (variable, value))

    def _range(self, start: Index, stop: Index) -> str:
        bounds = [stop] if start == ZERO else [start, stop]
        return f"range({', '.join(map(self._spelling.text, bounds))})"


def _is_blended(step: Step, depth: int) -> bool:
    """Whether to store the old value where a mask is false. SIMD code does that much faster."""
    target, value = step.stores[0]
    is_plain = not step.starts and not step.is_gather and cost(value) < DEAR
    is_in_row = bool(target.index) and depth - 1 in target.index[-1].depths()
    return is_plain and is_in_row and bool(step.extents[-1].terms)


def _word(shift: Index) -> str:
    return "rolled" if shift.terms else _NEIGHBOURS.get(shift.constant, "rolled")


def _wraps(steps: list[Step], depth: int) -> list[Wrapped]:
    """Return the rolled indices that are known inside the loop at a depth, and not before."""
    symbols = (x for step in steps for index in indices_of(step) for x, _ in index.terms)
    wraps = dict.fromkeys(each for each in symbols if isinstance(each, Wrapped))
    return [each for each in wraps if max(each.position.depths(), default=-1) == depth]


def _start(steps: list[Step], depth: int) -> Index:
    """Return where to start counting, so that the element that is written has a plain index."""
    for accesses in [x for step in steps for x in step.writes], [x for y in steps for x in y.reads]:
        offsets = [index - counter(depth) for each in accesses for index in each.index]
        if offsets := [each for each in offsets if not each.terms]:
            return max(offsets, key=offsets.count)
    return ZERO


def _changed(block: Block, table: Mapping[Symbol, Index]) -> Block:
    return [
        Loop(x.extent, _changed(x.body, table)) if isinstance(x, Loop) else x.with_symbols(table)
        for x in block
    ]
