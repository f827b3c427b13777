"""The names in a kernel's text, and its formulas in terms of those names."""

import builtins
import itertools
import keyword
from collections.abc import Iterable

from .indices import Counter, Index, Size
from .steps import CHOICE, DEAR, Buffer, Load, Node, Number, Parameter, cost, loads

_COUNTERS = "i", "j", "k", "l", "p", "q", "r"
_EXTENTS = "n", "m", "size", "length", "count"
_USED_BUILTINS = "range", "abs"


def _has_unknown_offset(index: Index) -> bool:
    return any(not isinstance(symbol, Counter) for symbol, _ in index.terms)


def _is_interleaved(load: Load) -> bool:
    if not any(each.depths() for each in load.index):
        return False
    fastest = load.index[0 if load.buffer.is_fortran else -1]
    return load.buffer.dtype.startswith("complex") or not fastest.depths()


class Spelling:
    """Gives each thing one name, which is the user's own as long as that is free.

    Attributes:
        words: the module-level names that templates use, such as NumPy's.
    """

    def __init__(self, words: dict[str, str], reserved: Iterable[str]) -> None:
        self.words = words
        self._taken = {*words.values(), *reserved, *_USED_BUILTINS, "math"}
        self._given: set[str] = set()
        self._names: dict[object, str] = {}

    def of(self, thing: Buffer | Parameter | Size | Counter) -> str:
        if isinstance(thing, Counter):
            return self.chosen(thing, _COUNTERS[thing.depth :] or ["index"])
        if isinstance(thing, Size) and not thing.name:
            return self.chosen(thing.text, _EXTENTS)
        name = thing.name
        if keyword.iskeyword(name) or (hasattr(builtins, name) and not thing.text):
            name += "_value"
        is_update = not thing.text and name in self._given
        if thing.text:
            self._given.add(name)
        return self.chosen(thing.text or thing, [f"new_{name}" if is_update else name])

    def chosen(self, key: object, wishes: Iterable[str]) -> str:
        if key not in self._names:
            first, *others = wishes
            stem = f"{first}_" if first[-1].isdigit() else first
            numbered = (f"{stem}{number}" for number in itertools.count(2))
            choices = itertools.chain([first], others, numbered)
            self._names[key] = next(each for each in choices if each not in self._taken)
            self._taken.add(self._names[key])
        return self._names[key]

    def text(self, node: Node) -> str:
        """Return a formula, with brackets around every operand."""
        if isinstance(node, Index):
            return node.text(self.of)
        if isinstance(node, Number):
            return node.text.format(**self.words)
        if isinstance(node, Parameter):
            return self.of(node)
        if isinstance(node, Load):
            parts = list(map(self.text, node.index))
            # Numba's test for a negative index keeps a loop from SIMD, unless LLVM can drop it.
            moving = [axis for axis, each in enumerate(node.index) if each.depths()]
            for axis in moving[:1] if node.buffer.is_fortran else moving[-1:]:
                if _has_unknown_offset(node.index[axis]):
                    parts[axis] = f"{self.words['np']}.uintp({parts[axis]})"
            index = ", ".join(parts)
            return f"{self.of(node.buffer)}[{index}]" if index else self.of(node.buffer)
        template = node.template
        # SIMD code cannot skip the loads of numbers that are interleaved, so it makes them all.
        branches = node.operands[1:] if template == CHOICE else ()
        if any(_is_interleaved(x) for each in branches for x in loads(each)):
            template = "{choose}({0}, {1}, {2})" if max(map(cost, branches)) < DEAR else template
        operands = (f"({self.text(each)})" for each in node.operands)
        return template.format(*operands, **self.words)

    def same(self, size: Size, name: str) -> None:
        """Let a symbol stand for a variable that already has its name."""
        self._names[size.text] = name
