"""The compiler's own form of a program: steps, each of which assigns one element inside loops."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from .indices import Index, Shape, Symbol, index_of

DEAR = 30  # The cost of a call to the maths library, where an addition or a load costs 1.
CHOICE = "{1} if {0} else {2}"


@dataclass(eq=False)
class Buffer:
    """An array or a scalar that has a name in the kernel. An input has the caller's `text`.

    `row_stride` is given for a slice whose rows have gaps between them, but none inside.
    """

    name: str
    dtype: str
    shape: Shape
    text: str = ""
    is_fortran: bool = False
    row_stride: int = 0

    def stride_tests(self, name: str) -> list[str]:
        axis = 0 if self.is_fortran else -1
        return [f"{name}.strides[{axis}] == {self.row_stride}"] if self.row_stride else []

    @property
    def variable(self) -> str:
        """The caller's own name for an input. A running total is passed as `float(name)`."""
        return self.text if self.shape else self.text.removeprefix("float(").removesuffix(")")


@dataclass(frozen=True)
class Load:
    """An element of a buffer. With fewer indices than axes, it is a row or the whole buffer."""

    buffer: Buffer
    index: Shape


@dataclass(frozen=True)
class Number:
    value: complex
    text: str


@dataclass(frozen=True)
class Parameter:
    """A number that the caller works out as `text`, with Python's own arithmetic and errors."""

    name: str
    text: str


@dataclass(frozen=True)
class Op:
    """An operation. Its template has `{0}`, `{1}` and so on, and `{np}` for NumPy's name."""

    template: str
    operands: tuple["Node", ...]
    cost: int = 1


Node = Load | Number | Parameter | Index | Op
Leaf = Load | Number | Parameter | Index


def leaves(node: Node) -> Iterator[Leaf]:
    if isinstance(node, Op):
        for operand in node.operands:
            yield from leaves(operand)
    else:
        yield node


def loads(node: Node) -> list[Load]:
    return [each for each in leaves(node) if isinstance(each, Load)]


def cost(node: Node) -> int:
    if isinstance(node, Op):
        return node.cost + sum(map(cost, node.operands))
    return int(isinstance(node, Load))


def with_leaves(node: Node, change: Callable[[Leaf], Node]) -> Node:
    if isinstance(node, Op):
        return replace(node, operands=tuple(with_leaves(each, change) for each in node.operands))
    return change(node)


def with_symbols(node: Node, values: Mapping[Symbol, Index]) -> Node:
    def change(leaf: Leaf) -> Node:
        if isinstance(leaf, Load):
            return Load(leaf.buffer, tuple(each.replacing(values) for each in leaf.index))
        return leaf.replacing(values) if isinstance(leaf, Index) else leaf

    return with_leaves(node, change)


@dataclass(frozen=True, eq=False)
class Step:
    """`target = value`, for each position within `extents` at which the condition holds.

    Attributes:
        stores: targets and their values. Only `argmin` and `argmax` have more than one.
        starts: what a reduction's targets hold at first. It runs over the counters that they lack.
        is_numpy: whether it is one call of NumPy on whole arrays, made between two kernels.
        is_in_place: whether its value is a call that changes the target itself.
        is_in_order: whether its result depends on the order of its iterations.
    """

    extents: Shape
    stores: tuple[tuple[Load, Node], ...]
    condition: Node | None = None
    starts: tuple[Node, ...] = ()
    is_numpy: bool = False
    is_in_place: bool = False
    is_in_order: bool = False

    @functools.cached_property
    def writes(self) -> list[Load]:
        return [target for target, _ in self.stores]

    @functools.cached_property
    def reads(self) -> list[Load]:
        return [each for formula in self.formulas for each in loads(formula)]

    @property
    def formulas(self) -> list[Node]:
        tested = [] if self.condition is None else [self.condition]
        return tested + [value for _, value in self.stores]

    @functools.cached_property
    def buffers(self) -> dict[Buffer, list[Load]]:
        found: dict[Buffer, list[Load]] = {}
        for access in dict.fromkeys([*self.reads, *self.writes]):
            found.setdefault(access.buffer, []).append(access)
        return found

    @functools.cached_property
    def reduced_depths(self) -> list[int]:
        kept = {depth for index in self.writes[0].index for depth in index.depths()}
        return [depth for depth in range(len(self.extents)) if self.starts and depth not in kept]

    @property
    def is_gather(self) -> bool:
        """Whether it looks elements up by computed indices, and so may raise IndexError."""
        return not self.is_numpy and any(x.buffer.shape and not x.index for x in self.reads)

    def changed(self, change: Callable[[Node], Node]) -> "Step":
        stores = []
        for target, value in self.stores:
            new = change(target)
            assert isinstance(new, Load)
            stores.append((new, change(value)))
        condition = None if self.condition is None else change(self.condition)
        return replace(self, stores=tuple(stores), condition=condition)

    def with_symbols(self, values: Mapping[Symbol, Index]) -> "Step":
        step = self.changed(lambda node: with_symbols(node, values))
        return replace(step, extents=tuple(each.replacing(values) for each in self.extents))

    def clashes(self, other: "Step") -> Iterator[tuple[Load, Load]]:
        """Yield the pairs of accesses, one of them a write, that may touch the same element."""
        for writer, reader in (self, other), (other, self):
            for write in writer.writes:
                for access in reader.buffers.get(write.buffer, ()):
                    if not are_apart(write, access):
                        yield write, access

    def is_ordered_with(self, other: "Step") -> bool:
        return any(self.clashes(other))


def are_apart(first: Load, second: Load) -> bool:
    """Whether two accesses to a buffer lie in different planes of it, as odd and even rows do."""
    for a, b in zip(first.index, second.index, strict=False):
        moving = [x for x in (*a.terms, *b.terms) if index_of(x[0]).depths()]
        stride, gap = math.gcd(*(factor for _, factor in moving)), a.constant - b.constant
        is_comparable = a.terms.difference(moving) == b.terms.difference(moving)
        if is_comparable and (gap % stride if stride else gap):
            return True
    return False
