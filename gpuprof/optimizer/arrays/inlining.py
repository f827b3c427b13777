"""Reads a call of one of the user's functions as that function's own statements."""

import ast
from collections.abc import Sequence

from .. import guards, names
from .given import Closure, Given, Thing, literal
from .indices import Unsupported
from .shortcuts import ShortcutReader
from .variables import Frame

_DEEPEST_CALL = 6
_EXPANSION = 20
_ODD = ast.Yield, ast.YieldFrom, ast.Global, ast.Nonlocal


class InliningReader(ShortcutReader):
    def value(self, node: ast.expr) -> Thing:
        return self._closure(node) if isinstance(node, ast.Lambda) else super().value(node)

    def statement(self, node: ast.stmt) -> Thing | None:
        if isinstance(node, ast.FunctionDef) and self.variables.frames and not node.decorator_list:
            self.variables.bind(node.name, self._closure(node))
            return None
        return super().statement(node)

    def call(self, node: ast.Call) -> Thing:
        meant = self.value(node.func) if isinstance(node.func, ast.Name) else None
        if isinstance(meant, Closure):
            arguments = self._arguments(node, meant.function, [])
            module = meant.frames[0].module if meant.frames else None
            return self._result(Frame(meant.function, arguments, module, meant.frames), False)
        # Each caller may pass another function, so what the name means here comes first.
        function = self.evidence.function(node.func)
        if isinstance(meant, Given):
            if short := self.around.named_lambda(meant.node, meant.seen, self.variables.first):
                return self._result(Frame(short, self._arguments(node, short, [])), is_root=False)
            function = self.around.function(meant.seen) or function
        return self._inlined(node, function) if function else super().call(node)

    def _closure(self, function: ast.FunctionDef | ast.Lambda) -> Closure:
        if self.overlay:
            raise Unsupported
        frames = self.variables.frames
        return Closure(function, (frames[-1], *frames[-1].outer) if frames else ())

    def attribute(self, node: ast.Attribute, base: Thing) -> Thing:
        if not isinstance(base, Given) or self.around.is_plain_attribute(node.attr):
            return super().attribute(node, base)
        getter = self.around.getter(node.attr, base.largest)
        if not getter or not isinstance(node.ctx, ast.Load):
            return super().attribute(node, base)
        owner = base.largest.type.rpartition(".")[2]
        self.program.premises.append(f'{base.text}.__class__.__name__ == "{owner}"')
        thing = self._result(Frame(getter, {getter.args.args[0].arg: base}), is_root=False)
        return self.variables.held(self.program, thing, node.attr)

    def _inlined(self, node: ast.Call, function: ast.FunctionDef) -> Thing:
        is_root = node is self.root
        if self._is_expanding(node, list(ast.walk(function))):
            raise Unsupported
        first, module = self._receiver(node, function)
        return self._result(
            Frame(function, self._arguments(node, function, first), module), is_root
        )

    def _result(self, frame: Frame, is_root: bool) -> Thing:
        variables, function = self.variables, frame.function
        is_odd = any(isinstance(each, _ODD) for each in ast.walk(function))
        if is_odd or len(variables.frames) >= _DEEPEST_CALL:
            raise Unsupported
        outer = variables.frames[-1].protected if variables.frames else None
        written = {each.buffer for step in self.program.steps for each in step.writes}
        frame.protected = outer if is_root else written | variables.named
        is_generic = isinstance(function, ast.Lambda) or bool(frame.outer)
        is_generic |= any(map(_is_function, frame.variables.values()))
        variables.frames.append(frame)
        work, overlay, self.overlay = self.program.work, self.overlay, {}
        try:
            if isinstance(function, ast.Lambda):
                return self.nested_value(function.body)
            result = self.block(function.body)
        finally:
            self.variables.frames.pop()
            self.overlay = overlay
        # A kernel inside a function that is handed another could not be made for each caller.
        self.variables.inlined[function] = 0 if is_generic else self.program.work - work
        return literal(None) if result is None else result

    def _is_expanding(self, call: ast.Call, inner: Sequence[ast.AST]) -> bool:
        """Whether a function works on far more than it is given, so that its caller adds little."""
        outside, inside = (self.around.largest_size(x) for x in (ast.walk(call), inner))
        return not self.variables.frames and inside > _EXPANSION * outside > 0

    def _receiver(
        self, node: ast.Call, function: ast.FunctionDef
    ) -> tuple[list[Thing], Given | None]:
        """Make sure which function is called. Return a method's object, or else its module."""
        source, home = self.evidence.source(function), self.evidence.source(self.variables.first)
        scope, decorators = source.scope(function), list(map(ast.unparse, function.decorator_list))
        base = self.value(node.func.value) if isinstance(node.func, ast.Attribute) else None
        if isinstance(scope, ast.ClassDef):
            is_only = (
                self.around.is_only_method(function.name) and source.scope(scope) is source.tree
            )
            is_bound = isinstance(base, Given) and getattr(node.func, "attr", "") == function.name
            if not is_only or not is_bound or decorators not in ([], ["staticmethod"]):
                raise Unsupported
            assert isinstance(base, Given)
            # Another run may bring an object of a class that this one never loaded.
            check, _ = home.helper("is_function", guards.IS_FUNCTION)
            meaning = f'{guards.module_text(home, source)}, "{scope.name}.{function.name}"'
            self.program.premises.append(f"{check}({base.text}.{function.name}, {meaning})")
            if decorators:
                return [], _globals_of(ast.Attribute(base.node, function.name))
            if base.largest.type == "type":
                raise Unsupported
            # An object's attribute may hold another object's method.
            self.program.premises.append(f"{base.text}.{function.name}.__self__ is {base.text}")
            return [base], _globals_of(ast.Attribute(base.node, function.name))
        spelling = self.value(node.func)
        is_reachable = scope is source.tree or scope in home.ancestors(self.variables.first)
        if decorators or not is_reachable or not isinstance(spelling, Given):
            raise Unsupported
        own_name = ast.Name(function.name)
        if not self.around.is_fixed(own_name, function):
            raise Unsupported
        frames = self.variables.frames
        is_sibling = frames and self.evidence.source(frames[-1].function) is source
        is_own_name = isinstance(node.func, ast.Name) and node.func.id == function.name
        is_own_name = is_own_name and self.around.is_fixed(own_name, node)
        if source is not home and is_sibling and is_own_name:
            return [], frames[-1].module
        if self.program.is_fixed(spelling.node):
            if scope is not source.tree and spelling.text != function.name:
                raise Unsupported
        elif source is not home:
            check, _ = home.helper("is_function", guards.IS_FUNCTION)
            meaning = f'{guards.module_text(home, source)}, "{function.name}"'
            self.program.premises.append(f"{check}({spelling.text}, {meaning})")
        elif self.program.is_fixed(own_name):
            self.program.premises.append(f"{spelling.text} is {function.name}")
        else:
            raise Unsupported
        is_own = any(x.name == source.module_name for x in getattr(base, "seen", ()))
        return [], base if isinstance(base, Given) and is_own else _globals_of(spelling.node)

    def _arguments(
        self, node: ast.Call, function: ast.FunctionDef | ast.Lambda, first: list[Thing]
    ) -> dict[str, Thing]:
        signature = function.args
        positional = [each.arg for each in (*signature.posonlyargs, *signature.args)]
        things = [*first, *self.values(node.args)]
        if signature.kwarg or (len(things) > len(positional) and not signature.vararg):
            raise Unsupported
        bound = dict(zip(positional, things, strict=False))
        bound |= {str(each.arg): self.value(each.value) for each in node.keywords}
        defaults = [
            *zip(positional[::-1], signature.defaults[::-1], strict=False),
            *zip((each.arg for each in signature.kwonlyargs), signature.kw_defaults, strict=True),
        ]
        for name, default in defaults:
            if name not in bound:
                # Python worked a default out long ago, when its names may have meant other things.
                if not default or names.read([default]):
                    raise Unsupported
                bound[name] = self.value(default)
        if bound.keys() != {*positional, *(each.arg for each in signature.kwonlyargs)}:
            raise Unsupported
        if signature.vararg:
            bound[signature.vararg.arg] = tuple(things[len(positional) :])
        return {name: self.variables.held(self.program, x, name) for name, x in bound.items()}


def _globals_of(function: ast.expr) -> Given:
    return Given(ast.Attribute(function, "__globals__"), [])


def _is_function(thing: Thing) -> bool:
    return isinstance(thing, Closure) or any(x.defined_at for x in getattr(thing, "seen", ()))
