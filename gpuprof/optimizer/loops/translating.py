"""Walks the statements of one compiled function, and follows the kinds along every path."""

import ast
import re
from collections.abc import Callable, Sequence

from .. import names
from . import (
    assigning,
    calls,
    closures,
    delays,
    dicts,
    expressions,
    generators,
    kinds,
    printing,
    recursion,
    sequences,
    sharing,
    variables,
)
from .frames import CALL, Frame, Operand, Variables, merged
from .kinds import Declined, Kinds, NotKnownYet, Place

MORE_RESULTS = "__more_results__"  # It stands for those that are known only at the end.
_DROPPED = "__dropped__"
_GIVE_UP = "raise NotImplementedError"


class UnusedBranch(Exception):
    """A block that never ran cannot be compiled. The translation starts again without it."""


class Translator(Frame):
    def run(self, variables: Variables) -> str:
        self.variables, self.edits, self.needs, self.returned = variables, {}, {}, frozenset()
        self._jumps: list[tuple[list[Variables], list[Variables]]] = []  # breaks and continues
        self.worked_out = {}
        if isinstance(self.function, ast.Lambda):
            self.returned = self.evaluate(self.function.body)
            if recursion.is_recursive(self):
                raise Declined("a lambda calls itself")
            return f"return {self.text(self.function.body)}"
        statements = [each for each in self.nodes if isinstance(each, ast.stmt)]
        effects = self.lifting.effects
        self._block(statements)
        ending = []
        if self.variables is not None:
            self.returned |= kinds.NONE
            if self is self.top:
                ending.append(f"return {self._results('None')}")
        code = self.source.code(statements, self.outermost_edits(statements))
        if not self.source.has_own_lines(statements):  # The body stands on the line of its `def`.
            code = "\n".join(map(self.text, statements))
        code = code.replace(f"{CALL} = ", "")
        code = re.sub(rf"(?m)^\s*{_DROPPED}.*\n?|; *{_DROPPED}", "", code).rstrip()
        if generators.is_listed(self):
            code = generators.as_list(self, code, self.lifting.effects != effects)
        return "\n".join([*(f"{each} = False" for each in self.flags.values()), code, *ending])

    def evaluate(self, node: ast.expr) -> Kinds:
        if node in self.worked_out:
            self.edits[node], found = self.worked_out[node]
            return found
        before, effects = self.lifting.array_stores, self.lifting.effects
        found = expressions.evaluate(self, node)
        if kinds.are(found, kinds.Dict | kinds.Holder | kinds.Fields) and dicts.is_gone_through(
            self, node
        ):
            self.lifting.require_table(found)
            found = dicts.view(self, node, self.bracketed(node), found, "keys")
        self.found[node] = found
        if self.lifting.effects != effects:
            self.with_effects.add(node)
        if self.lifting.array_stores != before:
            delays.refuse_waiting_ops(self, node)
        return found

    def truth(self, node: ast.expr) -> None:
        expressions.truth(self, node)

    def bind(self, target: ast.expr, value: Kinds) -> None:
        assigning.assign(self, target, value)

    def call_of(self, function: kinds.Function) -> tuple[str, Kinds]:
        node = self.made_up_calls.setdefault(function.node, ast.Call(ast.Name(""), [], []))
        found = calls.call_copy(self, node, function, node)
        return self.edits[node], found

    def known(self, find: Callable[[], Kinds | None]) -> Kinds:
        try:
            return find() or frozenset()
        except NotKnownYet as error:
            blamed = next(reversed(self.lifting.unused_blocks), None)
            error.statement = self.lifting.current
            self.lifting.unknown.setdefault(blamed, error)
            return frozenset()

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            if self.variables is None:
                self.edits[statement] = _DROPPED
                continue
            self.lifting.translated.add(statement)
            if statement in self.lifting.statements:
                self.lifting.current = statement
            self.just_assigned = []
            self._statement(statement)
            if not hasattr(statement, "body") and (flags := self._flags_to_set()):
                self._join(statement, self.text(statement), *flags)

    def _branch(self, block: Sequence[ast.stmt], start: Variables | None) -> Variables | None:
        self.variables, lifting = start if start is None else dict(start), self.lifting
        if not block or start is None or not lifting.is_dispensable(block):
            self._block(block)
        elif block[0] in lifting.left_out or (
            lifting.way.is_pruned and not lifting.evidence.runs(block[0])
        ):
            is_elif = isinstance(block[0], ast.If) and self.text(block[0]).startswith("elif")
            self.edits |= dict.fromkeys(block, _DROPPED)
            self.edits[block[0]] = f"else: {_GIVE_UP}" if is_elif else _GIVE_UP
            self.variables = None
        else:
            lifting.unused_blocks.append(block[0])
            try:
                self._block(block)
            except Declined:
                raise UnusedBranch(block[0]) from None
            lifting.unused_blocks.pop()
        return self.variables

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign():
                self._assign(node, node.targets, node.value)
            case ast.AnnAssign(value=ast.expr() as given):
                self._assign(node, [node.target], given)
                if node not in self.edits:
                    self.edit(node, "{} = {}", node.target, given)
            case ast.AugAssign():
                self.known(lambda: self._augment(node))
            case ast.Expr(value=ast.Constant()) | ast.Pass():
                pass
            case ast.Expr() if printing.is_print(self, node):
                self.known(lambda: self._print(node))
            case ast.Expr(value=ast.Yield(value=ast.expr() as given)) if self.host:
                self.yielded = self.known(lambda: expressions.plain(self, given))
                self.edit(node, "{0}[{1}]{0}", generators.YIELDED, given)
            case ast.Expr(value=ast.Yield(value=ast.expr() as given)) if self is not self.top:
                self.known(lambda: generators.add_to_list(self, node, given))
            case ast.Expr():
                self.known(lambda: self.evaluate(node.value))
            case ast.If():
                self.known(lambda: self.truth(node.test))
                start = self.live
                self.variables = merged(*(self._branch(x, start) for x in (node.body, node.orelse)))
            case ast.For() | ast.While():
                self._loop(node)
            case ast.Try(finalbody=[]):
                # Compiled code catches nothing, so the old code runs whenever a handler would.
                handlers = (each.body for each in node.handlers)
                if not all(map(self.lifting.is_dispensable, handlers)):
                    raise Declined("exceptions are often caught")
                self._unwrap(node, [*node.body, *node.orelse])
            case ast.With(items=[item]) if self._silences_numpy(item):
                self._unwrap(node, node.body)
            case ast.Break() | ast.Continue() if self._jumps:
                self._jumps[-1][isinstance(node, ast.Continue)].append(self.live)
                self.variables = None
            case ast.Return():
                self._return(node)
            case ast.FunctionDef() if self.owns(node.name):
                self.live[node.name] = closures.defined(self, node)
                self._leave_out(node)
            case ast.Delete():
                self.known(lambda: assigning.delete(self, node))
            case ast.Assert():
                self.known(lambda: self.truth(node.test))
                self.edit(node, "assert {}", node.test)
            case ast.Raise():
                self.edits[node], self.variables = _GIVE_UP, None
            case ast.Global() | ast.Nonlocal() | ast.AnnAssign():
                self._leave_out(node)
            case _:
                raise Declined(f"{type(node).__name__} cannot be compiled")

    def _unwrap(self, node: ast.stmt, statements: Sequence[ast.stmt]) -> None:
        """Put some of the statements inside another in its place."""
        self._block(statements)
        margin = f"\n{self.source.margin(node)}"
        texts = (self.text(x).replace(f"\n{self.source.margin(x)}", margin) for x in statements)
        self.edits[node] = margin.join(texts)

    def _silences_numpy(self, item: ast.withitem) -> bool:
        call = item.context_expr
        if item.optional_vars or not isinstance(call, ast.Call) or call.args:
            return False
        is_ignoring = all(getattr(each.value, "value", "") == "ignore" for each in call.keywords)
        return is_ignoring and self.evaluate(call.func) == kinds.one(
            kinds.Library("numpy.errstate")
        )

    def _assign(self, node: ast.stmt, targets: Sequence[ast.expr], given: ast.expr) -> None:
        value = self.known(lambda: self.evaluate(given))
        editable = given if len(targets) == 1 else None
        for target in targets:
            self.known(lambda: assigning.assign(self, target, value, editable))  # noqa: B023
        if kinds.is_static(value):
            self._leave_out(node)
        elif editable and (call := assigning.fused(self, targets[0], None, given)):
            self.edits[node] = call

    def _augment(self, node: ast.AugAssign) -> None:
        lines = assigning.work_out_index(self, node.target)
        assigning.augment(self, node)
        if lines:
            self._join(node, *lines, self.text(node))

    def _print(self, node: ast.Expr) -> None:
        if printing.put_off(self, node):
            self.edits[node] = _DROPPED

    def _leave_out(self, node: ast.stmt) -> None:
        is_needed = node is self.source.block(node)[-1] or not self.source.has_own_lines([node])
        self.edits[node] = "pass" if is_needed else _DROPPED

    def _loop(self, node: ast.For | ast.While) -> None:
        lifting, items = self.lifting, frozenset[kinds.Kind]()
        is_shared, generator = lifting.way.is_shared and node is lifting.statements[0], None

        def find_items(loop: ast.For) -> Kinds:
            nonlocal generator
            if is_shared:
                return kinds.python_int()
            if generator := generators.inlined(self, loop):
                return generator.items
            return sequences.iterated(self, self.evaluate(loop.iter))

        views = len(lifting.viewed)
        if isinstance(node, ast.For):
            items = self.known(lambda: find_items(node))
        carried = self.carried.setdefault(node, {})
        self.variables = merged(self.live, self.live | carried)
        if isinstance(node, ast.While):
            self.known(lambda: self.truth(node.test))
        head, self.just_assigned = dict(self.live), []
        if isinstance(node, ast.For):
            self.known(lambda: self.bind(node.target, items))
        flags = self._flags_to_set()
        self._jumps.append(([], []))
        with dicts.keeping_their_keys(self, node, views):
            end = self._branch(node.body, self.live)
        breaks, continues = self._jumps.pop()
        if flags:
            self._join(node.body[0], *flags, self.text(node.body[0]).replace(_DROPPED, "pass"))
        for key, value in (merged(end, *continues) or {}).items():
            if value != head.get(key) or key in carried:
                carried[key] = lifting.grown((self, node, key), value)
        is_endless = isinstance(node, ast.While) and getattr(node.test, "value", None) in (True, 1)
        self.variables = merged(self._branch(node.orelse, None if is_endless else head), *breaks)
        if generator and isinstance(node, ast.For):
            self.edits[node] = generators.with_body(self, node, generator)
        elif is_shared:
            self.edits[node] = sharing.counting(self, node)
        elif lifting.way.is_late and isinstance(node, ast.For) and node is lifting.statements[0]:
            self._skip_first_turns(node)

    def _skip_first_turns(self, node: ast.For) -> None:
        turn, margin = self.new_name("turn", "turn"), self.source.margin(node.body[0])
        self.edit(node.iter, "enumerate({})", self.bracketed(node.iter))
        self.edit(node.target, "{}, {}", turn, self.bracketed(node.target))
        level = margin.removeprefix(self.source.margin(node))
        skip = f"if {turn} < {self.lifting.FIRST_TURNS}:\n{margin}{level}continue"
        self._join(node.body[0], skip, self.text(node.body[0]).replace(_DROPPED, "pass"))

    def _return(self, node: ast.Return) -> None:
        given = node.value
        value = self.known(lambda: self.evaluate(given)) if given else kinds.NONE
        self.returned = kinds.join(self.returned, value)
        if given and recursion.is_recursive(self):
            self.edits[node] = f"return {recursion.returned(self, Operand(given, value))}"
        elif self is self.top:
            text = (
                (self.bracketed(given) if isinstance(given, ast.Tuple) else self.text(given))
                if given
                else "None"
            )
            self.edits[node] = f"return {self._results(text)}"
        self.variables = None

    def _results(self, returned: str) -> str:
        """Return what the lifted statements hand back as they end."""
        lifting = self.lifting
        texts = [returned] if lifting.returns else []
        for place in list(lifting.assigned):
            is_dead = place.text.isidentifier() and place.text not in lifting.read_later
            if not is_dead and place not in lifting.boxes:
                lifting.outputs.setdefault(place, frozenset())
                self.known(lambda: self._add_output(place, texts))  # noqa: B023
        return ", ".join([*texts, MORE_RESULTS])

    def _add_output(self, place: Place, texts: list[str]) -> None:
        lifting = self.lifting
        # What a loop's own variable held before is unlikely to be of the same type.
        loops = (x for x in names.walk(self.nodes) if isinstance(x, ast.For))
        is_counter = place.text in names.written(each.target for each in loops)
        seen = list if is_counter else lifting.assigned[place]
        text, value = variables.read_unwritten(self, place, seen)
        lifting.outputs[place] = kinds.join(lifting.outputs[place], value)
        texts.append(text)

    def _flags_to_set(self) -> list[str]:
        return [f"{self.flags[key]} = True" for key in self.just_assigned if key in self.flags]

    def _join(self, node: ast.stmt, *statements: str) -> None:
        has_lines = self.source.has_own_lines([node])
        self.edits[node] = (f"\n{self.source.margin(node)}" if has_lines else "; ").join(statements)
