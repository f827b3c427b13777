"""Reads a call of one of the user's functions as that function's own statements."""

import ast
from collections.abc import Sequence

from .. import guards, names
from .given import Given, Thing, literal
from .indices import Unsupported
from .statements import StatementReader
from .variables import Frame

_DEEPEST_CALL = 4
_EXPANSION = 20
_ODD = ast.Yield, ast.YieldFrom, ast.Global, ast.Nonlocal


class InliningReader(StatementReader):
    def call(self, node: ast.Call) -> Thing:
        if short := self.around.named_lambda(node.func):
            if self.evidence.source(short) is not self.evidence.source(self.variables.first):
                raise Unsupported
            return self._result(Frame(short, self._arguments(node, short, [])), is_root=False)
        function = self.evidence.function(node.func)
        return self._inlined(node, function) if function else super().call(node)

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
        variables.frames.append(frame)
        work, overlay, self.overlay = self.program.work, self.overlay, {}
        try:
            if isinstance(function, ast.Lambda):
                return self.nested_value(function.body)
            result = self.block(function.body)
        finally:
            self.variables.frames.pop()
            self.overlay = overlay
        self.variables.inlined[function] = self.program.work - work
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
                return [], None
            if base.largest.type == "type":
                raise Unsupported
            return [base], None
        spelling = self.value(node.func)
        is_reachable = scope is source.tree or scope in home.ancestors(self.variables.first)
        if decorators or not is_reachable or not isinstance(spelling, Given):
            raise Unsupported
        own_name = ast.Name(function.name)
        if not self.around.is_fixed(own_name, function):
            raise Unsupported
        if not self.program.is_fixed(spelling.node):
            if source is not home or not self.program.is_fixed(own_name):
                raise Unsupported
            self.program.premises.append(f"{spelling.text} is {function.name}")
        elif scope is not source.tree and spelling.text != function.name:
            raise Unsupported
        if isinstance(base, Given) and base.largest.type == "module":
            is_own = self.evidence.name(node.func) == f"{base.largest.name}.{function.name}"
            return [], base if is_own else None
        frames = self.variables.frames
        is_sibling = frames and self.evidence.source(frames[-1].function) is source
        return [], frames[-1].module if is_sibling else None

    def _arguments(
        self, node: ast.Call, function: ast.FunctionDef | ast.Lambda, first: list[Thing]
    ) -> dict[str, Thing]:
        signature = function.args
        positional = [each.arg for each in (*signature.posonlyargs, *signature.args)]
        things = [*first, *map(self.value, node.args)]
        if signature.vararg or signature.kwarg or len(things) > len(positional):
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
        return {name: self.variables.held(self.program, x, name) for name, x in bound.items()}
