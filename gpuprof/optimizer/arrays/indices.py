"""Indices and extents as sums of symbols, and what must hold of the symbols for a kernel to run."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field


class Unsupported(Exception):
    """The code is outside of what the compiler understands, so it stays with NumPy."""


@dataclass(frozen=True)
class Counter:
    """The position along an array's axis, or the variable of the loop at that depth."""

    depth: int


@dataclass(frozen=True)
class Size:
    """An integer that the caller knows as `text`: an input's extent, or else a named argument."""

    number: int
    text: str
    name: str = ""


@dataclass(frozen=True)
class Wrapped:
    position: "Index"
    extent: "Index"


@dataclass(frozen=True)
class Quotient:
    dividend: "Index"
    divisor: int


Symbol = Counter | Size | Wrapped | Quotient


@dataclass(frozen=True)
class Index:
    """A constant plus symbols, each with an integer factor."""

    constant: int = 0
    terms: frozenset[tuple[Symbol, int]] = frozenset()

    def __add__(self, other: "Index | int") -> "Index":
        if isinstance(other, int):
            return Index(self.constant + other, self.terms)
        factors = dict(self.terms)
        for symbol, factor in other.terms:
            factors[symbol] = factors.get(symbol, 0) + factor
        terms = frozenset(each for each in factors.items() if each[1])
        return Index(self.constant + other.constant, terms)

    def __sub__(self, other: "Index | int") -> "Index":
        return self + other * -1

    def __mul__(self, by: int) -> "Index":
        terms = frozenset((symbol, factor * by) for symbol, factor in self.terms if by)
        return Index(self.constant * by, terms)

    def __floordiv__(self, by: int) -> "Index":
        if all(factor % by == 0 for _, factor in self.terms):
            terms = frozenset((symbol, factor // by) for symbol, factor in self.terms)
            return Index(self.constant // by, terms)
        return index_of(Quotient(self, by))

    def __mod__(self, extent: "Index") -> "Index":
        if not self.terms and not extent.terms and extent.constant:
            return Index(self.constant % extent.constant)
        position = Index(self.constant)
        for symbol, factor in self.terms:
            is_wrapped = isinstance(symbol, Wrapped) and symbol.extent == extent
            inner = symbol.position if isinstance(symbol, Wrapped) else ZERO
            position += (inner if is_wrapped else index_of(symbol)) * factor
        return index_of(Wrapped(position, extent))

    def is_at_most(self, limit: int) -> bool:
        """Whether it is a constant, and no greater than the limit."""
        return not self.terms and self.constant <= limit

    def symbols(self) -> Iterator[Symbol]:
        """Yield its symbols, and the symbols inside of those."""
        for symbol, _ in self.terms:
            yield symbol
            if isinstance(symbol, Wrapped):
                yield from (*symbol.position.symbols(), *symbol.extent.symbols())
            elif isinstance(symbol, Quotient):
                yield from symbol.dividend.symbols()

    def depths(self) -> set[int]:
        return {each.depth for each in self.symbols() if isinstance(each, Counter)}

    def replacing(self, values: Mapping[Symbol, "Index"]) -> "Index":
        total = Index(self.constant)
        for symbol, factor in self.terms:
            if symbol in values:
                new = values[symbol]
            elif isinstance(symbol, Wrapped):
                new = symbol.position.replacing(values) % symbol.extent.replacing(values)
            elif isinstance(symbol, Quotient):
                new = symbol.dividend.replacing(values) // symbol.divisor
            else:
                new = index_of(symbol)
            total += new * factor
        return total

    def text(self, spell: Callable[[Counter | Size], str]) -> str:
        parts = []
        for symbol, factor in sorted(self.terms, key=lambda x: (x[1] < 0, _rank(x[0]))):
            if isinstance(symbol, Wrapped):
                name = f"(({symbol.position.text(spell)}) % ({symbol.extent.text(spell)}))"
            elif isinstance(symbol, Quotient):
                name = f"(({symbol.dividend.text(spell)}) // {symbol.divisor})"
            else:
                name = f"({spell(symbol)})"
            parts.append((factor, name if abs(factor) == 1 else f"{abs(factor)} * {name}"))
        if self.constant or not parts:
            parts.append((self.constant, str(abs(self.constant))))
        text = " ".join(f"{'-' if sign < 0 else '+'} {part}" for sign, part in parts)
        return text.removeprefix("+ ")


ZERO, ONE = Index(0), Index(1)
Shape = tuple[Index, ...]


def index_of(symbol: Symbol) -> Index:
    return Index(0, frozenset({(symbol, 1)}))


def counter(depth: int) -> Index:
    return index_of(Counter(depth))


def counters(count: int) -> Shape:
    return tuple(map(counter, range(count)))


def _rank(symbol: Symbol) -> tuple[int, int, str]:
    if isinstance(symbol, Counter):
        return 0, symbol.depth, ""
    if isinstance(symbol, Size):
        return 1, symbol.number, ""
    if isinstance(symbol, Wrapped):
        return 2, 0, symbol.position.text(repr)
    return 3, symbol.divisor, symbol.dividend.text(repr)


@dataclass
class Sizes:
    """What a kernel assumes of its sizes. The guard tests all of it, so no index leaves its array.

    Attributes:
        solved: the sizes that follow from others, in terms of those that do not.
        zeros: further expressions that must be zero.
        naturals: expressions that must not be negative.
        seen: the largest value that each size had.
    """

    known: dict[str, Size] = field(default_factory=dict)
    solved: dict[Symbol, Index] = field(default_factory=dict)
    zeros: list[Index] = field(default_factory=list)
    naturals: list[Index] = field(default_factory=list)
    seen: dict[Symbol, Index] = field(default_factory=dict)

    def copy(self) -> "Sizes":
        return Sizes(*(each.copy() for each in vars(self).values()))

    def size(self, text: str, seen: int, name: str = "") -> Index:
        size = self.known.setdefault(text, Size(len(self.known), text, name))
        self.seen[size] = Index(seen)
        return index_of(size)

    def as_seen(self, index: Index) -> int:
        return index.replacing(self.seen).constant

    def resolved(self, index: Index) -> Index:
        return index.replacing(self.solved)

    def require_equal(self, left: Index, right: Index) -> None:
        difference = self.resolved(left - right)
        if not difference.terms:
            if difference.constant:
                raise Unsupported
            return
        symbols = list(difference.symbols())
        unknowns = [
            (symbol, factor)
            for symbol, factor in difference.terms
            if isinstance(symbol, Size) and abs(factor) == 1 and symbols.count(symbol) == 1
        ]
        if not unknowns:
            self.zeros.append(difference)
            return
        # The first input's extents are kept, because the kernel can read them from the array.
        size, factor = max(unknowns, key=lambda each: (bool(each[0].name), each[0].number))
        solution: dict[Symbol, Index] = {size: index_of(size) - difference * factor}
        self.solved = {key: x.replacing(solution) for key, x in self.solved.items()} | solution

    def require_order(self, *indices: Index) -> None:
        """Require that no index is less than the one before it."""
        for low, high in itertools.pairwise(indices):
            if self.resolved(high - low).is_at_most(-1):
                raise Unsupported
            self.naturals.append(high - low)
