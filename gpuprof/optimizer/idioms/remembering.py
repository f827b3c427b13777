"""Functions that keep their recent results, which is how work leaves a loop or a function.

A result is found again by the contents of the arguments. So it is never stale, whatever alias or
other thread has changed an array, and no proof is needed that a value stays the same.
"""

import ast
import copy
import re
from collections.abc import Sequence
from typing import Any

from .. import names
from ..sources import indent
from ..values import Value
from . import settled
from .helpers import Parameters, is_global_name
from .site import Site

REASON = "This gives the same result again and again, so recent ones are kept."
# It avoids `vars`, after which no variable of the file would count as dead, and no import move.
REMEMBERING = '''\
def remembering(function):
    """Reuse one of a function's last four results if the arguments hold the same values."""
    recent = []

    def contents(x):
        if type(x) is NP.ndarray and x.dtype.kind in "biufc":
            return x.dtype, x.shape, x.strides, x.tobytes()
        if type(x) in (int, float, complex, bool, str, type(None)) or isinstance(x, NP.number):
            return type(x), x, str(x)
        if type(x).__module__.startswith("scipy.sparse."):
            return type(x), contents([v for k, v in x.__dict__.items() if "_has_" not in k])
        return (type(x), *map(contents, x)) if type(x) in (tuple, list) else object()

    def call(*arguments):
        key = contents(arguments)
        for known, result in recent:
            if known == key:
                return result
        result = function(*arguments)
        recent[:] = [(key, result), *recent[:3]]
        return result

    return call'''

_SIZES = "shape", "size", "ndim"
_PLAIN = "int", "float", "complex", "bool", "str", "NoneType", "tuple", "list", "numpy.ndarray"


def is_sparse(value: Value) -> bool:
    return bool(re.fullmatch(r"scipy\.sparse\.(csr|csc|coo|dia)_(matrix|array)", value.type))


def is_repeated(site: Site, node: ast.expr) -> bool:
    """Whether an expression often gave a value that it had just given before."""
    seen = site.evidence.values(node)
    return bool(seen) and all(each.repeats >= 0.4 for each in seen)


class Inputs:
    """The variables, attributes and sizes that some code reads from outside itself."""

    def __init__(self, site: Site, code: Sequence[ast.AST]) -> None:
        self._site, self._code = site, code
        self._own: set[str] = set()
        self.nodes: list[ast.expr] = []
        self.are_complete = True
        for each in code:
            first = names.read_first([each]) if isinstance(each, ast.stmt) else set()
            # A variable that is both read from outside and assigned would have two meanings.
            self.are_complete &= not (first - self._own) & names.written(code)
            self._own |= names.written([each])
            self._collect(each)
        # The call reads every input, also one that the code reads only in a branch.
        always = {ast.unparse(each) for each in self.nodes if not self._is_in_a_branch(each)}
        self.are_complete &= all(
            isinstance(each, ast.Name) and settled.can_be_read(site.source, code[0], each.id)
            for each in self.nodes
            if ast.unparse(each) not in always
        )

    def do_repeat(self) -> bool:
        seen = [value for each in self.nodes for value in self._site.evidence.values(each)]
        are_plain = all(x.type in _PLAIN or x.is_number or is_sparse(x) for x in seen)
        return (
            self.are_complete and are_plain and all(is_repeated(self._site, x) for x in self.nodes)
        )

    @property
    def most_speed_up(self) -> float:
        """The code still runs whenever any of its inputs is new."""
        seen = (value for each in self.nodes for value in self._site.evidence.values(each))
        return 1 / (1 - min((each.repeats for each in seen), default=0.99))

    def function(self, name: str, result: str = "") -> tuple[str, str]:
        """Return the call of a function that holds the code, and its definition."""
        site = self._site
        parameters = Parameters({site.np, *self._own, *self._globals()})
        by_text = {ast.unparse(each): each for each in self.nodes}
        given = {text: parameters.new(each) for text, each in by_text.items()}
        replacing = {each: given[ast.unparse(each)] for each in self.nodes}
        if isinstance(first := self._code[0], ast.expr):
            body = f"return {ast.unparse(_replaced(first, replacing))}"
        else:
            statements = [each for each in self._code if isinstance(each, ast.stmt)]
            body = f"{site.source.code(statements, replacing)}\nreturn {result}"
        lines = indent(f'"""{REASON}"""\n{body}')
        return f"{name}({', '.join(given)})", f"def {name}({', '.join(given.values())}):\n{lines}"

    def _is_in_a_branch(self, node: ast.AST) -> bool:
        while node not in self._code and (parent := self._site.source.parent(node)):
            if isinstance(parent, ast.If | ast.IfExp) and node is not parent.test:
                return True
            if isinstance(parent, ast.BoolOp) and node is not parent.values[0]:
                return True
            node = parent
        return False

    def _globals(self) -> set[str]:
        return names.read(x for x in names.walk(self._code) if is_global_name(self._site, x))

    def _collect(self, node: ast.AST) -> None:
        if isinstance(node, ast.expr) and self._is_input(node):
            self.nodes.append(node)
        else:
            for each in ast.iter_child_nodes(node):
                self._collect(each)

    def _is_input(self, node: ast.expr) -> bool:
        site = self._site
        if not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            return False
        if names.read([node]) & self._own:
            return False
        match node:
            case ast.Name():
                return not is_global_name(site, node)
            case ast.Call(_, [value]) if site.spellings.parts(node)[0] == "builtins.len":
                return self._is_input(value)
            case ast.Attribute(value, name) if name in _SIZES:
                return self._is_input(value)
            case ast.Attribute(value) | ast.Subscript(value):
                seen = site.evidence.values(value)
                if any(each.type == "module" for each in seen):
                    return not seen[0].name.startswith(("numpy", "scipy", "math", "cmath"))
                is_holder = not any(each.dtype or each.is_number for each in seen)
                return is_holder and self._is_input(value)
        return False


def _replaced(node: Any, replacing: dict[ast.expr, str]) -> Any:
    if isinstance(node, list):
        return [_replaced(each, replacing) for each in node]
    if not isinstance(node, ast.AST):
        return node
    if node in replacing:
        return ast.Name(replacing[node], ast.Load())
    new = copy.copy(node)
    for field, part in ast.iter_fields(node):
        setattr(new, field, _replaced(part, replacing))
    return new
