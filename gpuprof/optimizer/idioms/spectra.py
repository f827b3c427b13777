"""Follows the spectra of real data through statements, and writes them on half the frequencies.

A spectrum is kept as a sum of terms, each a product of filters and of one symmetric array. The
filters need not be symmetric, and the symmetric part of a product is not the product of the parts.
So they are multiplied and halved only where the real part of an inverse transform is taken.
"""

import ast
import re
from dataclasses import dataclass, replace

from .. import names
from ..sources import indent
from .expressions.real_ffts import REALS, Transform, transform
from .lanes.terms import refuse_unless
from .site import LEAST_SIZE, Site
from .spelling import is_literal

_LONGEST_EXPRESSION = 76
_MOST_TERMS = 6
_ARITHMETIC = "add", "subtract", "multiply", "divide"
_IN_PLACE = dict(zip((ast.Add, ast.Sub, ast.Mult, ast.Div), _ARITHMETIC, strict=True))


@dataclass(frozen=True)
class _Term:
    """`half` can stand on either side of a `*`. It is empty if there are only filters."""

    half: str = ""
    factors: tuple[str, ...] = ()
    divisors: tuple[str, ...] = ()
    quarter_turns: int = 0  # The term is multiplied by 1j so many times.

    @property
    def is_negative(self) -> bool:
        return self.quarter_turns % 4 > 1

    @property
    def arguments(self) -> str:
        """The filters as `HalfSpectra` takes them, or "" if there are none."""
        options = [f"over=[{', '.join(self.divisors)}]"] if self.divisors else []
        options += ["times_i=True"] * (self.quarter_turns % 2)
        return ", ".join([*(self.factors or ["1"]), *options]) if self.factors or options else ""

    def times(self, other: "_Term") -> "_Term":
        return _Term(
            " * ".join(filter(None, (self.half, other.half))),
            self.factors + other.factors,
            self.divisors + other.divisors,
            self.quarter_turns + other.quarter_turns,
        )


_Spectrum = list[_Term]


class Halving:
    """Translates statements in order, and raises RefusedError where a whole spectrum is needed.

    Attributes:
        held: what each of the user's spectra stands for, or `None` if a filter in it was rebound.
        inverses: how many inverse transforms have been written.
    """

    def __init__(self, site: Site) -> None:
        self._site = site
        self._taken: set[str] = set()
        self._grid: tuple[int, tuple[int, ...]] | None = None
        self._shapes: set[tuple[int, ...]] = set()
        self._tool = self.fresh("half")
        self._halves: dict[str, str] = {}  # the variable that holds each symmetric array
        self._filtered_halves: set[str] = set()
        self.held: dict[str, _Spectrum | None] = {}
        self.lines: list[str] = []
        self.inverses = 0

    def opening(self, class_name: str) -> str:
        assert self._grid
        return f"{self._tool} = {class_name}(ndim={self._grid[0]}, axes={self._grid[1]})"

    def fresh(self, wanted: str) -> str:
        name, number = self._site.source.fresh(wanted), 1
        while name in self._taken:
            name = self._site.source.fresh(f"{wanted}{(number := number + 1)}")
        self._taken.add(name)
        return name

    def binds(self, statement: ast.stmt) -> bool:
        """Translate a statement, unless it does more than to give variables their values."""
        match statement:
            case ast.Assign([ast.Name(name)], value) if self._is_spectrum(value):
                # Two names for one array would both see a change in place.
                refuse_unless(not isinstance(value, ast.Name))
                self.held[name] = self._spectrum(value)
            case ast.AugAssign(ast.Name(name) as target, op, value) if name in self.held:
                old = self._spectrum(target)
                # A magnitude is real, so that a complex factor would raise.
                refuse_unless(type(op) in _IN_PLACE and not any("abs(" in x.half for x in old))
                self.held[name] = self._combined(_IN_PLACE[type(op)], old, value)
            case ast.Assign(targets, value) if all(
                isinstance(x, ast.Name | ast.Tuple | ast.Store) for x in names.walk(targets)
            ):
                self.lines.append(" = ".join([*map(ast.unparse, targets), self.text(value)]))
                for name in names.written(targets):
                    self._forget(name)
            case _:
                return False
        return True

    def text(self, node: ast.expr) -> str:
        """Return an expression that is no spectrum, with real FFTs for the transforms inside it."""
        inverses = self._inverses(node)

        def written(form: str, gap: str, margin: int) -> str:
            sums = {x: indent(self._sum(terms, gap), margin) for x, terms in inverses.items()}
            calls = {x: f"{self._tool}.ifft({form.format(text)})" for x, text in sums.items()}
            calls |= {x: text for x in inverses if (text := self._filtered(inverses[x]))}
            return self._site.source.text(node, calls)

        line = written("{}", " ", 0)
        if len(line) <= _LONGEST_EXPRESSION or not inverses:
            return line
        lines = written("\n{}\n", "\n", 1)
        # A call needs no brackets around it.
        return lines[1:-1] if node in inverses and "\n" in lines else lines

    def _filtered(self, terms: _Spectrum) -> str:
        """Return the call for a filter on one variable's data, which may need fewer transforms."""
        term, *others = terms
        transforms = (text for text, name in self._halves.items() if name == term.half)
        found = re.fullmatch(r"\w+\.fft\(([\w.]+)\)", next(transforms, ""))
        if others or not found or not (term.factors or term.divisors):
            return ""
        self._filtered_halves.add(term.half)
        call = f"{self._tool}.filtered({found[1]}, {term.arguments})"
        return f"(-{call})" if term.is_negative else call

    def without_unread(self, lines: list[str]) -> list[str]:
        """Drop the transforms that only `filtered` stood for, since that makes its own."""
        read = names.read(ast.parse("\n".join(lines)).body)
        unread = tuple(f"{name} = " for name in self._filtered_halves - read)
        return [each for each in lines if not each.startswith(unread)]

    def _forget(self, name: str) -> None:
        """Drop all that was written in terms of a variable's earlier value."""
        self.held.pop(name, None)
        for other, terms in self.held.items():
            filters = (x for term in terms or () for x in (*term.factors, *term.divisors))
            if name in names.read(map(ast.parse, filters)):
                self.held[other] = None
        self._halves = {
            x: y for x, y in self._halves.items() if name not in names.read([ast.parse(x)])
        }

    def _inverses(self, node: ast.AST) -> dict[ast.expr, _Spectrum]:
        refuse_unless(not isinstance(node, ast.Name) or node.id not in self.held)
        if isinstance(node, ast.expr) and (real := self._site.read(node, "real", "x")):
            inverse = transform(self._site, real["x"], "ifft")
            if inverse and self._is_spectrum(inverse.call["a"]):
                terms = self._spectrum(inverse.call["a"])
                self._require_grid(inverse)
                self.inverses += 1
                return {node: terms}
        parts = map(self._inverses, ast.iter_child_nodes(node))
        return {old: new for each in parts for old, new in each.items()}

    def _require_grid(self, found: Transform) -> None:
        value, axes = self._site.array(found.call["a"], None), tuple(sorted(found.axes))
        given = found.call.get("axis") or found.call.get("axes")
        refuse_unless(not found.lengths and (not given or is_literal(given)))
        assert value
        self._shapes.add(value.shape)
        refuse_unless(len(self._shapes) == 1)
        self._grid = self._grid or (value.ndim, axes)
        refuse_unless(self._grid == (value.ndim, axes) and value.size >= LEAST_SIZE)

    def _forward(self, node: ast.expr) -> Transform | None:
        found = transform(self._site, node, "fft")
        return found if found and self._site.array(found.call["a"], REALS) else None

    def _op(self, node: ast.expr) -> tuple[str, list[ast.expr]]:
        read = self._site.read
        if call := read(node, (*_ARITHMETIC, "power"), "x y"):
            return call.name, [call["x"], call["y"]]
        call = read(node, ("negative", "conj", "abs"), "x")
        return (call.name, [call["x"]]) if call else ("", [])

    def _is_spectrum(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name):
            return node.id in self.held
        return bool(self._forward(node)) or any(map(self._is_spectrum, self._op(node)[1]))

    def _spectrum(self, node: ast.expr) -> _Spectrum:
        if not self._is_spectrum(node):
            if isinstance(node, ast.Constant) and type(node.value) in (int, float):
                return [_Term(self.text(node))]
            return [self._filter(node)]
        if isinstance(node, ast.Name):
            refuse_unless(terms := self.held[node.id])
            return terms or []
        if found := self._forward(node):
            self._require_grid(found)
            data = found.call["a"]
            text = f"{self._tool}.fft({self.text(data)})"
            if text not in self._halves:
                name = getattr(data, "id", None) or getattr(data, "attr", "data")
                self._halves[text] = self.fresh(f"{name}_half")
                self.lines.append(f"{self._halves[text]} = {text}")
            return [_Term(self._halves[text])]
        name, operands = self._op(node)
        x = self._spectrum(operands[0])
        if name == "negative":
            return _negated(x)
        if name == "power":
            refuse_unless(ast.unparse(operands[1]) == "2")
            return [_Term(f"{self._symmetric(x)} ** 2")]
        if name in ("conj", "abs"):
            return [_Term(f"{self._site.np}.{name}({self._symmetric(x, is_bare=True)})")]
        return self._combined(name, x, operands[1])

    def _filter(self, node: ast.expr) -> _Term:
        """Keep a derivative's `1j` apart, since a real filter is halved in half the time."""
        match node:
            case ast.BinOp(ast.Constant(1j), ast.Mult(), other) if self._site.array(other):
                return _Term(factors=(self.text(other),), quarter_turns=1)
        return _Term(factors=(self.text(node),))

    def _combined(self, name: str, x: _Spectrum, right: ast.expr) -> _Spectrum:
        if name == "divide" and not self._is_spectrum(right):
            y = [_Term(divisors=(self.text(right),))]
        elif name == "divide":
            y = [_Term(f"(1 / {self._symmetric(self._spectrum(right))})")]
        else:
            y = self._spectrum(right)
        if name in ("add", "subtract"):
            terms = x + (y if name == "add" else _negated(y))
        else:
            terms = [one.times(other) for one in x for other in y]
        refuse_unless(len(terms) <= _MOST_TERMS)
        return terms

    def _symmetric(self, terms: _Spectrum, is_bare: bool = False) -> str:
        refuse_unless(not any(each.factors or each.divisors for each in terms))
        text = self._sum(terms)
        is_atom = isinstance(ast.parse(text, mode="eval").body, ast.Name | ast.Call | ast.Constant)
        return text if is_bare or is_atom else f"({text})"

    def _sum(self, terms: _Spectrum, gap: str = " ") -> str:
        """Return the half of the symmetric part of a spectrum."""
        texts = []
        for term in terms:
            halved = term.arguments and f"{self._tool}.filter({term.arguments})"
            product = " * ".join(filter(None, [halved, term.half]))
            texts.append(f"{'-' if term.is_negative else '+'} {product}")
        return re.sub(r"^(?:\+|(-)) ", r"\1", gap.join(texts))


def _negated(terms: _Spectrum) -> _Spectrum:
    return [replace(each, quarter_turns=each.quarter_turns + 2) for each in terms]
