"""What the rest of the program allows a kernel to assume about names, calls and exceptions."""

import ast
import collections
import functools
import itertools
from collections.abc import Iterable, Sequence

from .. import names
from ..evidence import Evidence
from ..sources import Source, blocks
from ..values import Value

_PURE_BUILTINS = {"len", "abs", "min", "max", "int", "float", "complex", "bool", "round", "pow"}
_LIBRARIES = "numpy.", "scipy.", "math.", "cmath.", "random."
_WRITING_ARGUMENTS = "out", "overwrite", "copy"

_RUN_AFTER_ERRORS = "suppress", "__exit__", "atexit", "excepthook"
_UNRELATED_ERRORS = {
    *("ImportError", "ModuleNotFoundError", "OSError", "IOError", "FileNotFoundError"),
    *("KeyboardInterrupt", "SystemExit", "StopIteration"),
}


def _is_unrelated(caught: ast.expr | None) -> bool:
    kinds = caught.elts if isinstance(caught, ast.Tuple) else [caught]
    return all(getattr(each, "id", "") in _UNRELATED_ERRORS for each in kinds)


class Surroundings:
    """`temporaries` has the variables that earlier kernels of this round added to each scope."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self._nodes = [node for source in evidence.sources for node in source.nodes]
        self.temporaries: dict[ast.AST, set[str]] = collections.defaultdict(set)
        self._modules: dict[tuple[str, ast.AST], tuple[str, tuple[str, ...]]] = {}
        self._locals: dict[ast.AST, set[str]] = {}

    @functools.cached_property
    def catches_exceptions(self) -> bool:
        """Whether it could see how far a run of statements came before one of them raised."""
        return any(
            (isinstance(node, ast.ExceptHandler) and not _is_unrelated(node.type))
            or getattr(node, "finalbody", None)
            or any(getattr(node, key, "") in _RUN_AFTER_ERRORS for key in ("id", "attr", "name"))
            for node in self._nodes
        )

    def is_plain_attribute(self, name: str) -> bool:
        """Whether reading and setting an attribute of that name runs none of the user's code."""
        return name not in self._properties and names.ATTRIBUTE_HOOKS.isdisjoint(self._definitions)

    def local_names(self, function: ast.AST) -> set[str]:
        if isinstance(function, ast.Lambda):
            return {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)}
        if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
            return set()
        if function not in self._locals:
            nodes = list(ast.walk(function))
            own = {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)}
            declared = (x.names for x in nodes if isinstance(x, ast.Global | ast.Nonlocal))
            self._locals[function] = (own | names.written(function.body)).difference(*declared)
        return self._locals[function]

    def is_fixed(self, node: ast.expr, near: ast.AST) -> bool:
        """Whether a dotted name always means the same module, function or class, at some place."""
        source = self.evidence.source(near)
        if self.evidence.imported.may_vary(source, node):
            return False
        if isinstance(node, ast.Attribute):
            return node.attr not in self._set_attributes and self.is_fixed(node.value, near)
        if not isinstance(node, ast.Name) or node.id in self._set_in_modules:
            return False
        is_variable = any(node.id in self._variables[each] for each in source.ancestors(near))
        return not is_variable and self._meanings[source][node.id] < 2

    def is_set_from_outside(self, name: str) -> bool:
        """Whether a global may be assigned as an attribute of its module."""
        return name in self._set_in_modules

    def function(self, seen: Sequence[Value]) -> ast.FunctionDef | None:
        """Return the one function of the user's that some values were."""
        return self._functions.get(seen[0].defined_at) if len(seen) == 1 else None

    def named_lambda(
        self, node: ast.expr, seen: Sequence[Value], near: ast.AST
    ) -> ast.Lambda | None:
        """Return the lambda that a name means, if its file gives that name to nothing else."""
        source = self.evidence.source(near)
        if len(seen) != 1 or not seen[0].name.endswith("<lambda>"):
            return None
        if not isinstance(node, ast.Name) or node.id in self._set_in_modules:
            return None
        variables = (x for x in source.nodes if not isinstance(getattr(x, "ctx", None), ast.Load))
        bindings = [x for x in variables if getattr(x, "id", getattr(x, "arg", "")) == node.id]
        if len(bindings) != 1 or self._meanings[source][node.id]:
            return None
        statement = source.parent(bindings[0])
        value = statement.value if isinstance(statement, ast.Assign) else None
        is_in_reach = source.scope(bindings[0]) in source.ancestors(near)
        return value if isinstance(value, ast.Lambda) and is_in_reach else None

    def only_value(self, word: str, kind: str) -> ast.expr | None:
        """Return the one expression of a type that is assigned to any name or attribute `word`."""
        found = {}
        for node in self._nodes:
            if not isinstance(node, ast.Assign):
                continue
            for target in node.targets:
                pairs = [(target, node.value)]
                if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                    pairs = list(zip(target.elts, node.value.elts, strict=False))
                for place, value in pairs:
                    is_named = getattr(place, "id", getattr(place, "attr", None)) == word
                    if is_named and any(each.type == kind for each in self.evidence.values(value)):
                        found[ast.unparse(value)] = value
        return found.popitem()[1] if len(found) == 1 else None

    def sequence_type(self, node: ast.expr) -> str:
        """Return "tuple" or "list" if an expression always gave that."""
        types = {each.type for each in self.evidence.values(node)}
        return types.pop() if types in ({"tuple"}, {"list"}) else ""

    def is_bound(self, name: str, near: ast.stmt) -> bool:
        """Whether a variable is sure to have a value when a statement begins."""
        source = self.evidence.source(near)
        if any(isinstance(x, ast.Delete) and name in names.written([x]) for x in source.nodes):
            return False
        for inner, outer in itertools.pairwise([near, *source.ancestors(near)]):
            is_called_later = source.scope(near) is not source.scope(inner)
            for block in (each for each in blocks(outer) if inner in each):
                earlier = block if is_called_later else block[: block.index(inner)]  # type: ignore[arg-type]
                plain = [x for x in earlier if isinstance(x, ast.Assign | ast.AnnAssign)]
                if name in names.written(x for x in plain if x.value):
                    return True
            if name in self.local_names(outer):
                return any(getattr(x, "arg", "") == name for x in ast.walk(outer.args))  # type: ignore[attr-defined]
        return False

    def module(self, name: str, near: ast.stmt) -> tuple[str, tuple[str, ...]]:
        """Remember `Source.module`, which searches the whole file."""
        source = self.evidence.source(near)
        top = [near, *source.ancestors(near)][-2]
        if (name, top) not in self._modules:
            self._modules[name, top] = source.module(name, near)
        return self._modules[name, top]

    def largest_size(self, nodes: Iterable[ast.AST]) -> int:
        """Return the size of the largest array that any of some expressions gave."""
        expressions = (each for each in nodes if isinstance(each, ast.expr))
        seen = (value for each in expressions for value in self.evidence.values(each))
        parts = (part for each in seen for part in (each, *each.items))
        return max((each.size for each in parts if each.is_array), default=0)

    def is_only_method(self, name: str) -> bool:
        return self._definitions[name] == 1 and name not in self._set_attributes

    def getter(self, name: str, owner: Value) -> ast.FunctionDef | None:
        """Return the property of that name, if no other class has such an attribute."""
        for node in self._nodes if self.is_only_method(name) else ():
            if isinstance(node, ast.FunctionDef) and node.name == name:
                source = self.evidence.source(node)
                home = source.parent(node)
                others = (x for x in self._nodes if isinstance(x, ast.ClassDef) and x is not home)
                is_own = owner.type.rpartition(".")[2] == getattr(home, "name", "")
                is_unique = not any(name in names.written(each.body) for each in others)
                is_plain = list(map(ast.unparse, node.decorator_list)) == ["property"]
                return (
                    node
                    if is_own
                    and is_unique
                    and is_plain
                    and source.scope(home or node) is source.tree
                    else None
                )
        return None

    def is_scalar_function(self, name: str) -> bool:
        import numpy as np

        found = vars(np).get(name.removeprefix("numpy.")) if "." in name else None
        is_numpy = isinstance(found, np.ufunc) or found in (np.float32, np.float64, np.int64)
        return is_numpy or name in _PURE_BUILTINS or name.startswith(("math.", "cmath."))

    def only_reads(self, node: ast.AST) -> bool:
        """Whether some code calls only library functions that leave their arguments alone."""
        for each in ast.walk(node):
            if isinstance(each, ast.Attribute) and not self.is_plain_attribute(each.attr):
                return False
            if isinstance(each, ast.Call) and not self.is_harmless_call(each):
                return False
            if isinstance(each, ast.expr) and self.evidence.function(each):
                return False
        return True

    def is_harmless_call(self, call: ast.Call) -> bool:
        import numpy as np

        name = self.evidence.name(call.func)
        most = getattr(vars(np).get(name.removeprefix("numpy.")), "nin", None)
        arrays = sum(any(x.is_array for x in self.evidence.values(each)) for each in call.args)
        has_output = len(call.args) > most if most else arrays > 2 and name != "numpy.where"
        has_output |= any((x.arg or "out").startswith(_WRITING_ARGUMENTS) for x in call.keywords)
        gives_nothing = any(each.type == "NoneType" for each in self.evidence.values(call))
        is_library = name.startswith(_LIBRARIES) or name in _PURE_BUILTINS
        return is_library and not has_output and not gives_nothing

    @functools.cached_property
    def _functions(self) -> dict[tuple[str, int] | None, ast.FunctionDef]:
        return {
            self.evidence.values(node)[0].defined_at: function
            for node in self._nodes
            if isinstance(node, ast.Name | ast.Attribute)
            if (function := self.evidence.function(node))
        }

    @functools.cached_property
    def _definitions(self) -> collections.Counter[str]:
        return collections.Counter(x.name for x in self._nodes if isinstance(x, ast.FunctionDef))

    @functools.cached_property
    def _properties(self) -> set[str]:
        found = set()
        for node in self._nodes:
            if isinstance(node, ast.FunctionDef):
                if any("property" in ast.dump(each) for each in node.decorator_list):
                    found.add(node.name)
            elif isinstance(node, ast.Assign) and "property" in names.read([node.value]):
                found |= names.written([node])
        return found

    @functools.cached_property
    def _set_attributes(self) -> set[str]:
        attributes = (node for node in self._nodes if isinstance(node, ast.Attribute))
        return {each.attr for each in attributes if not isinstance(each.ctx, ast.Load)}

    @functools.cached_property
    def _set_in_modules(self) -> set[str]:
        """The globals that another module may assign. Code that did not run may do so too."""
        return {
            node.attr
            for node in self._nodes
            if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load)
            if any(x.type == "module" for x in self.evidence.values(node.value))
            or self._meanings[self.evidence.source(node)][ast.unparse(node.value)]
        }

    @functools.cached_property
    def _variables(self) -> dict[ast.AST, set[str]]:
        """The names that each scope assigns, other than by `import`, `def` and `class`."""
        found: dict[ast.AST, set[str]] = collections.defaultdict(set)
        for source in self.evidence.sources:
            for node in source.nodes:
                if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                    found[source.scope(node)].add(node.id)
                elif isinstance(node, ast.arg):
                    found[source.scope(node)].add(node.arg)
                elif isinstance(node, ast.Global):
                    found[source.tree].update(node.names)
        return found

    @functools.cached_property
    def _meanings(self) -> dict[Source, collections.Counter[str]]:
        """How many different imports and definitions each file has for each name."""
        counts = {}
        for source in self.evidence.sources:
            aliases = {(x.asname, x.name) for x in source.nodes if isinstance(x, ast.alias)}
            found = [asname or name for asname, name in aliases]
            found += [
                node.name
                for node in source.nodes
                if isinstance(node, ast.FunctionDef | ast.ClassDef)
                and not isinstance(source.parent(node), ast.ClassDef)
            ]
            counts[source] = collections.Counter(found)
        return counts
