"""The state of one compiled function while it is being translated."""

import abc
import ast
import contextlib
import keyword
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from .. import names
from ..sources import indent
from . import kinds
from .kinds import Declined, Kinds, Place
from .lifting import Lifting
from .program import Function, body_of
from .support import FUNCTIONS

Variables = dict[str | Place, Kinds]
CALL = "__call_only__"  # the target of an assignment whose value is a call that does the storing
_LONGEST_LINE = 96
_ATOMS = ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.Constant, ast.List, ast.ListComp


class Operand(NamedTuple):
    node: ast.expr
    kinds: Kinds


class Frame(abc.ABC):
    """The lifted statements, or one call of a helper. Each call is translated for its own kinds.

    Attributes:
        variables: the kinds at the current point, or None where it cannot be reached. The lifted
            statements' variables are places, and a helper's or a comprehension's are plain names.
        edits: the new text of each expression or statement that changes.
        needs: the places that this function takes as arguments, with their names in it.
        definer: the function that this one is defined in, if that is translated too.
        lent: this function's own variables that functions defined in it read.
        host: for a generator, the function that its code is written into.
    """

    def __init__(self, lifting: Lifting, function: Function | None, caller: "Frame | None") -> None:
        self.lifting, self.function, self.caller = lifting, function, caller
        self.top: Frame = caller.top if caller else self
        self.nodes: list[ast.AST] = body_of(function) if function else list(lifting.statements)
        self.source = lifting.evidence.source(self.nodes[0])
        self.variables: Variables | None = {}
        self.edits: dict[Any, str] = {}
        self.needs: dict[Place, str] = {}
        self.callees: dict[tuple[ast.AST, Function], Frame] = {}
        self.function_place: Place | None = None
        self.definer: Frame | None = None
        self.lent: dict[Place, str] = {}
        self.hidden: list[str] = []  # the variables of the comprehensions that are being read
        self.returned: Kinds = frozenset()
        self.yielded: Kinds = frozenset()
        self.host: Frame | None = None
        self.flags: dict[str | Place, str] = {}  # for the variables that may be read unassigned
        self.carried: dict[ast.stmt, Variables] = {}  # from each loop's end to its next turn
        self.just_assigned: list[str | Place] = []
        self.found: dict[ast.AST, Kinds] = {}  # the kinds of each expression
        self.made_up_kinds: dict[ast.AST, Kinds] = {}
        self.made_up_calls: dict[ast.AST, ast.Call] = {}
        self.worked_out: dict[ast.expr, tuple[str, Kinds]] = {}  # those now held in a variable
        self.with_effects: set[ast.AST] = set()
        self.numpy_names: dict[ast.AST, str] = {}  # the function that each call is of
        self.inside = set(names.walk(self.nodes))
        self.own_names = {x.id for x in names.walk(self.nodes) if isinstance(x, ast.Name)}
        self._own_variables = lifting.program.locals(function) if function else set()
        self.own_names |= self._own_variables
        self._new_names: dict[object, str] = {}

    @abc.abstractmethod
    def evaluate(self, node: ast.expr) -> Kinds:
        """Return an expression's kinds, and record any edits that it needs."""

    @abc.abstractmethod
    def known(self, find: Callable[[], Kinds | None]) -> Kinds:
        """Carry on past a value that has no kind, since later code may give it one."""

    @abc.abstractmethod
    def truth(self, node: ast.expr) -> None:
        """Evaluate an expression of which only the truth matters."""

    @abc.abstractmethod
    def bind(self, target: ast.expr, value: Kinds) -> None:
        """Give a loop's or a comprehension's variables their kinds."""

    @abc.abstractmethod
    def call_of(self, function: kinds.Function) -> tuple[str, Kinds]:
        """Return the text and the kinds of a call, without arguments, that the source lacks."""

    @abc.abstractmethod
    def run(self, variables: Variables) -> str:
        """Return the translation of the whole body."""

    @property
    def live(self) -> Variables:
        assert self.variables is not None
        return self.variables

    def callers(self) -> Iterator["Frame"]:
        """Yield this frame, and then those that lead to it."""
        yield self
        if self.caller:
            yield from self.caller.callers()

    def definers(self) -> Iterator["Frame"]:
        if self.definer:
            yield self.definer
            yield from self.definer.definers()

    @contextlib.contextmanager
    def inner_scope(self) -> Iterator[None]:
        """Forget the variables of a comprehension or a lambda when it ends."""
        saved, hidden = dict(self.live), len(self.hidden)
        try:
            yield
        finally:
            self.variables = saved
            del self.hidden[hidden:]

    def operand(self, node: ast.expr) -> Operand:
        return Operand(node, self.evaluate(node))

    def made_up(self, text: str, value: Kinds) -> Operand:
        """Return an operand that is not in the user's code."""
        self.edits[node := ast.Name(text, ast.Load())] = text
        self.made_up_kinds[node] = value
        return Operand(node, value)

    def text(self, node: Any) -> str:
        """Return the current text of an expression or statement."""
        if node in self.edits:
            return self.edits[node]
        text = self.source.text(node, self.outermost_edits([node]))
        return text[1:-1] if "\n" in text and isinstance(node, ast.stmt | ast.Slice) else text

    def bracketed(self, node: ast.expr) -> str:
        """Return text that can stand beside any operator."""
        text = self.text(node)
        is_atom = isinstance(ast.parse(f"({text})", mode="eval").body, _ATOMS)
        return text if is_atom else f"({text})"

    def outermost_edits(self, nodes: Sequence[ast.AST]) -> dict[Any, str]:
        found, waiting = {}, list(nodes)
        while waiting:
            if (node := waiting.pop()) in self.edits:
                found[node] = self.edits[node]
            else:
                waiting += ast.iter_child_nodes(node)
        return found

    def edit(self, node: ast.AST, template: str, *parts: ast.expr | str) -> None:
        self.edits[node] = self.written(template, *parts)

    def written(self, template: str, *parts: ast.expr | str) -> str:
        """Fill in a template's `$` names of modules and support functions, and its `{}` parts."""
        texts = [each if isinstance(each, str) else self.text(each) for each in parts]
        filled = self.lifting.support.filled(template)
        spelt = set(re.findall(r"(?<![\w.])(\w+)[(.]", filled))
        own = self._own_variables | (self.host or self)._own_variables
        if hidden := spelt & (own | self.lifting.program.hidden_builtins(self.lifting.scope)):
            raise Declined(f"the program has another meaning for {min(hidden)}")
        return filled.format(*texts)

    def call_with_value(self, start: str, *parts: ast.expr | str) -> str:
        """Return the template of a call whose last argument is a value that is stored."""
        return self.written(start, *parts).replace("{", "{{").replace("}", "}}") + "{})"

    def without_effects(self, node: ast.expr) -> Kinds:
        """Evaluate an expression that the translation repeats, moves or leaves out."""
        before = self.lifting.effects
        found = self.evaluate(node)
        if self.lifting.effects != before:
            raise Declined("an expression with effects would not run exactly once")
        return found

    def cast(self, node: ast.expr, dtype: str) -> None:
        self.edit(node, f"{scalar_type(dtype)}({{}})", node)

    def argument(self, place: Place) -> str:
        """Return the name of a place in this function, and have the callers pass it in."""
        if place in self.lent:
            return self.lent[place]
        if self.host:
            self.needs[place] = self.host.argument(place)
        elif place not in self.needs:
            is_mentioned = place.words[-1] in self.own_names and self._means(place)
            name = place.words[-1] if is_mentioned else self.new_name(place, *_spellings(place))
            self.needs[place] = name
        if self.needs[place] in self.hidden and not self.host:
            raise Declined(f"a comprehension's variable hides {place.text}")
        return self.needs[place]

    def owns(self, name: str) -> bool:
        """Whether a variable is a helper's or a comprehension's, and so is no place."""
        return name in self._own_variables or name in self.hidden

    def own_name(self, name: str) -> str:
        """Return how the translation spells one of this function's own variables."""
        return self.new_name(name, name, f"its_{name}") if self.host else name

    def new_name(self, key: object, *wanted: str) -> str:
        """Return a name that this function does not use, the same each time for one key."""
        if self.host:
            return self.host.new_name((self, key), *wanted)
        if key not in self._new_names:
            taken = self.own_names | set(self._new_names.values()) | _RESERVED | FUNCTIONS.keys()
            choices = [*wanted, *(f"{wanted[-1]}{number}" for number in range(2, 99))]
            self._new_names[key] = next(
                x
                for x in choices
                if x.isidentifier() and not keyword.iskeyword(x) and x not in taken
            )
        return self._new_names[key]

    def place_of(self, node: ast.AST, name: str) -> Place:
        """Return how the code around the loop can spell a variable that is not a helper's own."""
        lifting = self.lifting
        owner = lifting.program.owner(node, name)
        if owner is lifting.program.owner(lifting.statements[0], name):
            is_assignable = name in names.written(body_of(lifting.scope))
            if is_assignable or owner is lifting.scope or not self._is_rebound(owner, name):
                return Place(name, (name,))
        if not isinstance(owner, ast.Module):
            if not self.function_place or self.definer or self._is_rebound(owner, name):
                raise Declined(f"{name} belongs to a function that the loop cannot see")
            text = self.top.written('$captured({}, "{}")', self.function_place.text, name)
            return Place(text, (name,))
        if owner is lifting.source.tree:
            return Place(f'globals()["{name}"]', (name,))
        first = [each for each in self.callers() if each.source is self.source][-1]
        if not first.function_place:
            raise Declined(f"{name} belongs to a module that the loop cannot see")
        return Place(f'{first.function_place.text}.__globals__["{name}"]', (name,))

    def _is_rebound(self, owner: ast.AST, name: str) -> bool:
        """Whether a function other than its owner assigns a variable."""
        uses = self.lifting.program.uses(owner, name)
        stores = (each for each in uses if isinstance(getattr(each, "ctx", None), ast.Store))
        return any(self.lifting.evidence.source(x).scope(x) is not owner for x in stores)

    def _means(self, place: Place) -> bool:
        """Whether the place's last word is the name of that very place in this function."""
        name = place.words[-1]
        if len(place.words) > 1 or name in self._own_variables:
            return False
        if any(each.owns(name) for each in self.definers()):
            return any(place in each.lent for each in self.definers())
        return self.place_of(self.nodes[0], name) == place


# The translation spells these itself, so no argument may hide them.
_RESERVED = {"np", "math", "numba", "len", "range", "min", "max", "abs", "sum", "int", "float"}
_RESERVED |= {"list", "ord", "bool", "complex", "zip", "enumerate", "round", "sorted", "_"}


def _spellings(place: Place) -> list[str]:
    words = [each.strip("_") if each.isidentifier() else "value" for each in place.words]
    return [words[-1], "_".join(words[-2:]), f"{'_'.join(words)}_"]


def listed(start: str, items: Sequence[str], end: str, margin: int = 0) -> str:
    """Return a call or a signature, on one line if it fits."""
    line = ", ".join(items)
    if margin + len(start + line + end) <= _LONGEST_LINE and "\n" not in line:
        return start + line + end
    lines = [""]
    for item in items:
        if lines[-1] and ("\n" in item or margin + len(lines[-1] + item) + 6 > _LONGEST_LINE):
            lines.append("")
        lines[-1] += f"{item}, "
    return "\n".join([start, *(indent(each.rstrip()) for each in lines), end])


def scalar_type(dtype: str) -> str:
    return "$np.bool_" if dtype == "bool" else f"$np.{dtype}"


def merged(*states: Variables | None) -> Variables | None:
    """Return the kinds where several paths meet."""
    reached = [each for each in states if each is not None]
    if not reached:
        return None
    keys = {key: None for each in reached for key in each}
    return {key: _met([each.get(key, kinds.UNASSIGNED) for each in reached]) for key in keys}


def _met(values: list[Kinds]) -> Kinds:
    dtypes = {frozenset(x.dtype for x in kinds.select(each, kinds.Array)) for each in values}
    return kinds.join(*values, [kinds.Clash()] if len(dtypes - {frozenset()}) > 1 else [])
