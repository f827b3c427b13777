"""Writes the small function that stands in for an expression.

    def cube(x):
        if type(x) is np.ndarray and x.dtype == "float64":
            return x * x * x
        return x ** 3

The user's operands are still evaluated once and in order, as its arguments. Its last line is the
user's own expression, which serves every value that the faster code is not written for.
"""

import ast
import builtins
import copy
import functools
import itertools
import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .. import guards, names
from ..sources import Source, indent
from ..values import Value
from .site import Site
from .spelling import is_literal

# This ends a helper's body, so that the old expression decides every result that is not finite.
IF_FINITE = "\nif NP.isfinite(result_).all():\n    return result_"

_LONGEST_TEST = 88


@dataclass(frozen=True)
class Swap:
    """A call that replaces an expression.

    Attributes:
        name: what the helper would like to be called. `definition` calls it `HELPER`.
        absorbed: the assignments to temporaries that the helper makes needless.
        is_exact: whether the result has the same bits.
        readers: later statements to prove with it, since only they see its result of another type.
    """

    node: ast.expr
    name: str
    definition: str
    operands: tuple[ast.expr, ...]
    absorbed: frozenset[ast.stmt]
    imports: tuple[str, ...]
    shared_definitions: tuple[str, ...]
    is_exact: bool
    readers: frozenset[ast.stmt] = frozenset()


class Helper:
    """Collects the parameters and tests of a helper for one expression."""

    def __init__(self, site: Site, node: ast.expr) -> None:
        self._site, self._node = site, node
        self._parameters: dict[ast.expr, str] = {}
        modules = names.read(x for x in ast.walk(node) if is_global_name(site, x))
        self._names = Parameters({site.np, *modules})
        self._arrays: list[tuple[str, Value]] = []
        self._conditions: list[str] = []
        self._imports: list[str] = []
        self._definitions: list[str] = []

    def take(self, node: ast.expr, name: str = "") -> str:
        """Make an operand a parameter, and return its name, which by default is the user's."""
        if node not in self._parameters:
            twins = (x for other, x in self._parameters.items() if self._is_same(node, other))
            self._parameters[node] = next(twins, "") or self._names.new(node, name)
        return self._parameters[node]

    def array(self, node: ast.expr, name: str = "") -> str:
        """Take an operand that must be a plain array of the dtype and rank that were seen."""
        value = self._site.value(node)
        assert value
        self._arrays.append((name := self.take(node, name), value))
        return name

    def any_rank(self, node: ast.expr, name: str = "") -> str:
        """Take an operand that must be a plain array of the dtype that was seen."""
        value, name = self._site.value(node), self.take(node, name)
        assert value
        self.require(f"type({name}) is {self._site.np}.ndarray", f'{name}.dtype == "{value.dtype}"')
        return name

    def number(self, node: ast.expr, name: str = "") -> str:
        """Return a literal's text, or take an operand that must be a single number."""
        if is_literal(node):
            text = ast.unparse(node)
            return text if isinstance(node, ast.Constant) else f"({text})"
        name = self.take(node, name)
        self.require(f"isinstance({name}, (int, float, complex, {self._site.np}.number))")
        return name

    def integer(self, node: ast.expr, name: str = "") -> str:
        """Return a whole literal's text, or take an operand that must be a whole number."""
        if is_literal(node) and type(self._site.constant(node)) is int:
            return self.number(node)
        name = self.take(node, name)
        self.require(f"type({name}) in (int, NP.int64)")
        return name

    def fixed(self, node: ast.expr | None, name: str) -> None:
        """Require that an option, unless it is a literal, has the one value that was seen."""
        if node and not is_literal(node):
            value, name = self._site.value(node), self.take(node, name)
            assert value
            kind = value.type.replace("numpy.", f"{self._site.np}.")
            self.require(f"type({name}) is {kind}", f"{name} == {self._site.constant(node)!r}")

    def require(self, *conditions: str) -> None:
        self._conditions += conditions

    def module(self, module: str) -> str:
        name, imports = self._site.source.module(module, self._site.statement)
        self._imports += imports
        return name

    def shared(self, name: str, definition: str) -> str:
        """Add a function that the helper calls, and return its name."""
        name, definitions = self._site.source.helper(name, definition.replace("NP", self._site.np))
        self._definitions += definitions
        return name

    def swap(self, name: str, reason: str, body: str, is_exact: bool = False) -> Iterator[Swap]:
        """Yield the finished swap, unless it would reorder effects or meet a rebound builtin.

        The body spells NumPy as `NP`. Where it does not return, the old expression runs.
        """
        site, old = self._site, _OldCode(self._site, self)
        fallback = ast.unparse(old.rebuilt(self._node))
        guard = guards.array_guard(site.source, site.statement, self._arrays)
        own = (each.replace("NP", site.np) for each in self._conditions)
        conditions = list(dict.fromkeys([*guard.conditions, *own]))
        body = _with_own_locals(body, names.read([ast.parse(fallback)]))
        if conditions:
            body = f"if {joined(conditions)}:\n{indent(body)}"
        lines = f'"""{reason}"""\n{body.replace("NP", site.np)}\nreturn {fallback}'
        definition = f"def HELPER({', '.join(old.operands)}):\n{indent(lines)}"
        shared = *guard.definitions, *self._definitions
        if old.is_in_order and old.has_all_uses() and has_builtins(site, [definition, *shared]):
            imports = *site.imports, *guard.imports, *self._imports
            operands = tuple(old.operands.values())
            absorbed = frozenset(site.definitions[each] for each in old.expanded)
            yield Swap(self._node, name, definition, operands, absorbed, imports, shared, is_exact)

    def parameter(self, node: ast.AST) -> str | None:
        return self._parameters.get(node) if isinstance(node, ast.expr) else None

    def _is_same(self, node: ast.expr, other: ast.expr) -> bool:
        site = self._site
        if ast.dump(node) != ast.dump(other) or not site.is_pure(node):
            return False
        # Between two statements, a name may have been given another value.
        statements = (
            next(x for x in site.source.ancestors(each) if isinstance(x, ast.stmt))
            for each in (node, other)
        )
        return len(set(statements)) == 1 and site.is_pure(self._node)


class Parameters:
    """Names a new function's parameters, as far as it can with the user's own names."""

    def __init__(self, taken: set[str]) -> None:
        self._taken = taken

    def new(self, node: ast.expr, wanted: str = "") -> str:
        wanted = wanted or _own_name(node)
        spare = [] if wanted else ["a", "b", "c", "d"]
        numbered = (f"{wanted or 'x'}{number}" for number in itertools.count(2))
        name = next(
            name
            for name in itertools.chain([wanted], spare, numbered)
            if name.isidentifier() and name not in self._taken
            if not keyword.iskeyword(name) and not hasattr(builtins, name)
        )
        self._taken.add(name)
        return name


class _OldCode:
    """The user's expression in terms of a helper's parameters, and what that needs."""

    def __init__(self, site: Site, helper: Helper) -> None:
        self._site, self._helper = site, helper
        self.operands: dict[str, ast.expr] = {}  # in the order of evaluation
        self.expanded: set[ast.expr] = set()
        self.is_in_order = True
        self._has_computed = False

    def rebuilt(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.rebuilt(each) for each in node]
        if not isinstance(node, ast.AST):
            return node
        name = self._helper.parameter(node)
        if not name and isinstance(node, ast.expr) and node in self._site.definitions:
            self.expanded.add(node)
            return self.rebuilt(self._site.definitions[node].value)
        if not name and isinstance(node, ast.Name) and not is_global_name(self._site, node):
            name = self._helper.take(node)
        if name and isinstance(node, ast.expr):
            # The operand now runs before ops that came first, so it must not change their inputs.
            self.is_in_order &= not self._has_computed or self._site.is_pure(node)
            self.operands.setdefault(name, node)
            return ast.Name(name, ast.Load())
        new = copy.copy(node)
        for field, part in ast.iter_fields(node):
            setattr(new, field, self.rebuilt(part))
        if isinstance(node, ast.BinOp | ast.Call | ast.Compare | ast.Subscript | ast.UnaryOp):
            self._has_computed |= not is_literal(node)
        return new

    def has_all_uses(self) -> bool:
        """Whether nothing else reads the temporaries that were written out."""
        definitions = self._site.definitions
        absorbed = {definitions[each] for each in self.expanded}
        return all(use in self.expanded for use, each in definitions.items() if each in absorbed)


def has_builtins(site: Site, definitions: list[str]) -> bool:
    """Whether the builtins that some top-level code uses keep their meaning in the file."""
    used = names.read(ast.parse("\n".join(definitions)).body) & vars(builtins).keys()
    return not used & _globals_of(site.source)


@functools.lru_cache(maxsize=16)
def _globals_of(source: Source) -> set[str]:
    declared = (each.names for each in source.nodes if isinstance(each, ast.Global))
    found = names.written(source.tree.body).union(*declared)
    # NumPy's functions of these names take other arguments, or give other types.
    return found | {"min", "max", "round"} if "*" in found else found


def is_global_name(site: Site, node: ast.AST) -> bool:
    """Whether a node names a builtin or a top-level import, which a helper can name too."""
    if not isinstance(node, ast.Name) or not site.spellings.is_fixed(node):
        return False
    bindings = site.spellings.bindings(site.source)[node.id]
    is_known = site.evidence.name(node) or site.spellings.is_from_library(node)
    return bool(is_known) and all(each in site.source.tree.body for each in bindings)


def _own_name(node: ast.expr) -> str:
    while isinstance(node, ast.Subscript):
        node = node.value
    if isinstance(node, ast.Attribute):
        return _own_name(node.value) if node.attr == "T" else _own_name(ast.Name(node.attr))
    name = node.id.strip("_").lstrip("0123456789") if isinstance(node, ast.Name) else ""
    return "" if "NP" in name else name  # In a helper's text, those letters stand for NumPy.


def _with_own_locals(body: str, taken: set[str]) -> str:
    """Drop the underscore that marks a body's own variables, where that name is not taken."""
    for name in names.written(ast.parse(body).body):
        plain = name.removesuffix("_")
        body = re.sub(rf"\b{name}\b", name if plain in taken else plain, body)
    return body


def joined(conditions: list[str]) -> str:
    line = " and ".join(conditions)
    return line if len(line) <= _LONGEST_TEST else "(\n" + indent("\nand ".join(conditions)) + "\n)"
