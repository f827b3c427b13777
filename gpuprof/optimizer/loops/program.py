"""What the source of the whole program settles about its names, whatever a run brings."""

import ast
import builtins
import collections
import functools
import sys
from collections.abc import Sequence
from pathlib import Path

from .. import names
from ..evidence import Evidence
from ..sources import Source
from ..values import Value
from .kinds import Declined, Fields

Function = ast.FunctionDef | ast.Lambda
_PLAIN_HOLDERS = "types.SimpleNamespace", "argparse.Namespace"
_SCOPES = ast.Lambda | ast.comprehension
_NAME_FIELDS = "id", "attr", "name", "module"
_CONCURRENT = {"threading", "ThreadPool", "ThreadPoolExecutor", "SIGINT", "SIGALRM", "SIGTERM"}
_STARRED = {"math": {"pow"}, "cmath": set[str](), "random": set[str]()}
_STARRED["numpy"] = {"all", "any", "bool", "divmod", "max", "min", "pow", "round", "sum"}


class Program:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.nodes = [node for source in evidence.sources for node in source.nodes]
        self.modules = {Path(each.path).stem for each in evidence.sources} | {"__main__"}
        self.new_names: dict[tuple[Source, str], str] = {}  # what each stands for in a proposal
        self._locals: dict[ast.AST, set[str]] = {}
        self._hidden: dict[ast.AST, set[str]] = {}
        self._owners: dict[tuple[ast.AST, str], ast.AST] = {}
        self._uses: dict[str, list[ast.expr]] = collections.defaultdict(list)
        self._definitions: dict[str, list[ast.stmt | ast.alias]] = collections.defaultdict(list)
        for node in self.nodes:
            if isinstance(node, ast.Name):
                self._uses[node.id].append(node)
            elif isinstance(node, ast.Attribute):
                self._uses[f".{node.attr}"].append(node)
            elif isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
                self._uses[f"[{node.slice.value!s}"].append(node)
            elif isinstance(node, ast.FunctionDef | ast.ClassDef | ast.alias):
                self._definitions[min(names.written([node]))].append(node)

    @functools.cached_property
    def is_concurrent(self) -> bool:
        """Whether a thread or a signal handler may use a loop's variables while it runs."""
        spellings = (getattr(node, key, None) for node in self.nodes for key in _NAME_FIELDS)
        return not _CONCURRENT.isdisjoint(x for x in spellings if isinstance(x, str))

    def hidden_builtins(self, scope: ast.AST) -> set[str]:
        """Return the builtins that have another meaning in a scope."""
        if scope not in self._hidden:
            source = self.evidence.source(scope)
            scopes = (x for x in (scope, *source.ancestors(scope)) if isinstance(x, Function))
            bound = self.locals(source.tree).union(*map(self.locals, scopes))
            for node in source.nodes:
                if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
                    bound |= _STARRED.get(node.module or "", _STARRED["numpy"])
            self._hidden[scope] = bound & vars(builtins).keys()
        return self._hidden[scope]

    def locals(self, scope: ast.AST) -> set[str]:
        if scope not in self._locals:
            body, found = body_of(scope), set[str]()
            if isinstance(scope, Function):
                found = {each.arg for each in ast.walk(scope.args) if isinstance(each, ast.arg)}
            self._locals[scope] = (found | names.written(body)) - declared(body)
        return self._locals[scope]

    def owner(self, node: ast.AST, name: str) -> ast.AST:
        """Return the function or module whose variable a name is, as seen from a node."""
        if (node, name) not in self._owners:
            source = self.evidence.source(node)
            around = (x for x in source.ancestors(node) if isinstance(x, Function))
            found = next((x for x in around if name in self.locals(x)), source.tree)
            self._owners[node, name] = found
        return self._owners[node, name]

    def uses(self, owner: ast.AST, name: str) -> list[ast.expr]:
        """Return every mention of one variable."""
        return [each for each in self._uses[name] if self.owner(each, name) is owner]

    def attribute_uses(self, name: str) -> list[ast.expr]:
        return self._uses[f".{name}"]

    def entry_uses(self, node: ast.Subscript) -> list[ast.expr]:
        return self._uses[f"[{getattr(node.slice, 'value', '')}"]

    def only_binding(self, owner: ast.AST, name: str) -> ast.AST | None:
        """Return the one import, definition or assignment that gives a variable its value."""
        stores: list[ast.AST] = [each for each in self.uses(owner, name) if is_store(each)]
        stores += [each for each in self._definitions[name] if self._binds(each, owner, name)]
        if isinstance(owner, Function):
            stores += [x for x in ast.walk(owner.args) if getattr(x, "arg", "") == name]
        return stores[0] if len(stores) == 1 and not self.is_patched(name) else None

    def is_patched(self, name: str) -> bool:
        return any(map(is_store, self.attribute_uses(name)))

    def is_unbound(self, owner: ast.AST, name: str) -> bool:
        """Whether a name can only be a builtin, or come from `import *`."""
        return isinstance(owner, ast.Module) and not (
            name in self.locals(owner) or any(map(is_store, self.uses(owner, name)))
        )

    def imported_name(self, node: ast.Name) -> str:
        """Return the full name of the builtin or import that a name always is, if it is one."""
        owner, source = self.owner(node, node.id), self.evidence.source(node)
        if self.evidence.imported.may_vary(source, node):
            return ""
        if self.is_unbound(owner, node.id):
            is_builtin = hasattr(builtins, node.id) and "*" not in self.locals(owner)
            return self.evidence.name(node) or (node.id if is_builtin else "")
        if not isinstance(alias := self.only_binding(owner, node.id), ast.alias):
            return ""
        if isinstance(statement := source.parent(alias), ast.ImportFrom):
            return f"{'.' * statement.level}{statement.module}.{alias.name}"
        return alias.name if alias.asname else node.id

    def holds_plain_attributes(self, value: Value) -> bool:
        """Whether an object is the user's own, and reading its attributes runs no hidden code."""
        if any(self._definitions[each] for each in names.ATTRIBUTE_HOOKS):
            return value.type == "module"
        name = value.name if value.type == "type" else value.type
        is_users = not self.modules.isdisjoint(name.split(".")[:-1])
        return is_users or value.type in ("module", *_PLAIN_HOLDERS)

    def decorated(self, name: str) -> list[ast.FunctionDef]:
        """Return all the functions of a name, if one of them may be a property."""
        found = [each for each in self._definitions[name] if isinstance(each, ast.FunctionDef)]
        is_made = any(
            isinstance(self.evidence.source(each).scope(each), ast.ClassDef)
            and is_store(each)
            and isinstance(getattr(self.evidence.source(each).parent(each), "value", 0), ast.Call)
            and "property" in ast.unparse(self.evidence.source(each).parent(each) or each)
            for each in self._uses[name]
        )
        decorators = {ast.unparse(x) for each in found for x in each.decorator_list}
        if is_made and not found:
            raise Declined(f"{name} may be a property")
        return found if is_made or decorators - {"staticmethod"} else []

    def qualified_name(self, function: Function, by_names: bool = False) -> str:
        """Return a function's `__qualname__`, or "" if another function has the same.

        With `by_names`, a lambda may share it with those that have other names in them.
        """
        name, own = getattr(function, "name", ""), self._qualified(function)
        others = self._definitions[name] if name else self._lambdas
        twins = [x for x in others if isinstance(x, Function) and self._qualified(x) == own]
        inner = (x for each in twins for x in ast.walk(body_of(each)[0]))
        if by_names and not name and not any(isinstance(x, _SCOPES) for x in inner):
            twins = [each for each in twins if names_in(each) == names_in(function)]
        return own if len(twins) == 1 else ""

    def kept_arguments(self, binding: ast.AST | None) -> list[str]:
        """Return the fields of a class, if making an object does nothing but keep them."""
        if not isinstance(binding, ast.ClassDef) or binding.keywords:
            return []
        methods = {x.name: x for x in binding.body if isinstance(x, ast.FunctionDef)}
        marks = [ast.unparse(getattr(x, "func", x)) for x in binding.decorator_list + binding.bases]
        hooks = {"__new__", "__post_init__", "__del__", *names.ATTRIBUTE_HOOKS}
        if hooks & methods.keys():
            return []
        if not marks and (init := methods.get("__init__")):
            owner, *keys = (each.arg for each in init.args.args)
            lines = sorted(ast.unparse(x) for x in init.body[bool(ast.get_docstring(init)) :])
            is_plain = lines == sorted(f"{owner}.{each} = {each}" for each in keys)
            return keys if is_plain and methods.keys().isdisjoint(keys) else []
        is_record = [x.rpartition(".")[2] for x in marks] in (["dataclass"], ["NamedTuple"])
        fields = [x for x in binding.body if isinstance(x, ast.AnnAssign)]
        is_plain = not any("Var" in ast.unparse(x) or "field(" in ast.unparse(x) for x in fields)
        is_plain &= is_record and "__init__" not in methods
        return [ast.unparse(each.target) for each in fields] if is_plain else []

    def may_change(self, record: Fields) -> bool:
        """Whether any code assigns a part of such a record, other than to make it."""
        if not record.maker:
            entries = (x for key, uses in self._uses.items() if key[0] == "[" for x in uses)
            owners = (x.value for x in entries if is_store(x) and isinstance(x, ast.Subscript))
            return any(y.type == "dict" for x in owners for y in self.evidence.values(x))
        stores = (x for key in record.keys for x in self.attribute_uses(key) if is_store(x))
        scopes = (self.evidence.source(each).scope(each) for each in stores)
        return any(getattr(each, "name", "") != "__init__" for each in scopes)

    def function(self, value: Value) -> Function | None:
        """Return the user's function or lambda that a value was."""
        file, line = value.defined_at or ("", 0)
        name = value.name.rpartition(".")[2]
        found = [
            each
            for each in (self._lambdas if name == "<lambda>" else self._definitions[name])
            if isinstance(each, Function)
            and min(x.lineno for x in (each, *getattr(each, "decorator_list", ()))) == line
            and self.evidence.source(each).name == Path(file).name
        ]
        return found[0] if len(found) == 1 else None

    def compares_by_identity(self, type_name: str) -> bool:
        classes = self._definitions[type_name.rpartition(".")[2]]
        is_plain = all(
            isinstance(x, ast.ClassDef) and not x.decorator_list + x.bases for x in classes
        )
        return is_plain and not self._definitions["__eq__"] + self._definitions["__ne__"]

    def is_always_true(self, type_name: str) -> bool:
        is_sized = self._definitions["__bool__"] + self._definitions["__len__"]
        return type_name != "dict" and self.compares_by_identity(type_name) and not is_sized

    @functools.cached_property
    def _lambdas(self) -> list[ast.Lambda]:
        return [each for each in self.nodes if isinstance(each, ast.Lambda)]

    def _qualified(self, function: Function) -> str:
        path = [getattr(function, "name", "<lambda>")]
        for each in self.evidence.source(function).ancestors(function):
            if isinstance(each, ast.ClassDef):
                path.append(each.name)
            elif isinstance(each, Function):
                path += ["<locals>", getattr(each, "name", "<lambda>")]
            elif isinstance(each, ast.ListComp) and sys.version_info < (3, 12):
                path.append("<listcomp>")
        return ".".join(reversed(path))

    def given(self, node: ast.expr) -> list[Value]:
        """Return the values that an expression had, or that a target was given."""
        found, parent = self.evidence.values(node), self.evidence.source(node).parent(node)
        if found or not is_store(node):
            return found
        if isinstance(parent, ast.Assign | ast.AnnAssign) and parent.value:
            return self.evidence.values(parent.value)
        if isinstance(parent, ast.Tuple):
            whole = (x for x in self.given(parent) if x.type == "tuple")
            return [
                x.items[parent.elts.index(node)] for x in whole if len(x.items) == len(parent.elts)
            ]
        return []

    def last_assigned(self, statement: ast.stmt, name: str) -> list[Value] | None:
        """Return a variable's values before a statement, where one assignment settles them."""
        source = self.evidence.source(statement)
        block = source.block(statement)
        for earlier in reversed(block[: block.index(statement)]):
            if name in names.written([earlier]):
                return self._assigned_by(earlier, name) if isinstance(earlier, ast.Assign) else None
        parent = source.parent(statement)
        if isinstance(parent, ast.For) and name in names.written([parent.target]):
            return self._assigned_by(parent.target, name)
        return self.last_assigned(parent, name) if isinstance(parent, ast.If | ast.With) else None

    def _assigned_by(self, node: ast.AST, name: str) -> list[Value]:
        targets = (x for x in ast.walk(node) if isinstance(x, ast.Name) and is_store(x))
        return [value for x in targets if x.id == name for value in self.evidence.values(x)]

    def _binds(self, definition: ast.AST, owner: ast.AST, name: str) -> bool:
        is_method = isinstance(self.evidence.source(definition).scope(definition), ast.ClassDef)
        return not is_method and self.owner(definition, name) is owner


def names_in(function: Function) -> set[str]:
    spellings = (getattr(x, key, None) for x in ast.walk(function) for key in ("id", "attr"))
    parameters = (x.arg for x in ast.walk(function) if isinstance(x, ast.arg))
    return {*filter(None, spellings), *parameters}


def is_store(node: ast.AST) -> bool:
    return not isinstance(getattr(node, "ctx", ast.Load()), ast.Load)


def body_of(scope: ast.AST) -> list[ast.AST]:
    body = getattr(scope, "body", [])
    return list(body) if isinstance(body, list) else [body]


def declared(nodes: Sequence[ast.AST]) -> set[str]:
    """Return the names that `global` and `nonlocal` statements declare in the nodes' own scope."""
    found = set[str]()
    for node in nodes:
        if isinstance(node, ast.Global | ast.Nonlocal):
            found.update(node.names)
        elif not isinstance(node, Function | ast.ClassDef | ast.expr):
            found |= declared(list(ast.iter_child_nodes(node)))
    return found
