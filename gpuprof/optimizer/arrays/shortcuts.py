"""Reads `if mask.any():` around statements that do nothing where the mask is false."""

import ast

from .given import UNKNOWN, Thing, as_array, parsed
from .indices import Unsupported
from .statements import StatementReader
from .steps import Buffer, Load, Node, Op


class ShortcutReader(StatementReader):
    def statement(self, node: ast.stmt) -> Thing | None:
        if not isinstance(node, ast.If) or node.orelse or not (mask := self.tested_mask(node.test)):
            return super().statement(node)
        program, variables = self.program, self.variables
        own = variables.frames[-1].variables if variables.frames else variables.assigned
        before, places, count = dict(own), dict(variables.assigned), len(program.steps)
        texts, premises = {*program.inputs, *program.numbers}, set(program.premises)
        existing = {buffer for step in program.steps for buffer in step.buffers}
        if self.block(node.body) is not None or not premises.issuperset(program.premises):
            raise Unsupported
        for step in program.steps[count:]:
            is_seen = any(x.buffer.text or x.buffer in existing for x in step.writes)
            if step.is_gather or step.is_numpy or (is_seen and not _needs(step.condition, mask)):
                raise Unsupported
        for text in sorted({*program.inputs, *program.numbers} - texts):
            self._require_present(parsed(text))
        for text, thing in variables.assigned.items():
            if places.get(text) is not thing and not text.isidentifier():
                raise Unsupported
        # What a variable holds now depends on whether the branch was taken.
        own |= {text: UNKNOWN for text, thing in own.items() if before.get(text) is not thing}
        return None

    def tested_mask(self, test: ast.expr) -> Buffer | None:
        """Return the mask in `mask.any()` or `np.any(mask)`."""
        match test:
            case ast.Call(function, [ast.Name() as mask], []):
                is_any = self.evidence.name(function) == "numpy.any"
            case ast.Call(ast.Attribute(ast.Name() as mask, "any"), [], []):
                is_any = True
            case _:
                return None
        if not is_any or self.callee(test)[0] not in ("numpy.any", "numpy.ndarray.any"):
            return None
        array = as_array(self.program, self.value(mask))
        return array.buffer if array.dtype == "bool" and not array.mask else None

    def _require_present(self, node: ast.expr) -> None:
        """Make sure that the guard can read a value, even where the program skips the branch."""
        match node:
            case ast.Name(name) if self.around.is_bound(name, self.variables.first):
                return
            case ast.Attribute(base, name):
                test = f"hasattr({ast.unparse(base)}, {name!r})"
            case ast.Subscript(base, ast.Constant(str(key))):
                test = f"type({ast.unparse(base)}) is dict and {key!r} in {ast.unparse(base)}"
            case _:
                raise Unsupported
        self._require_present(base)
        self.program.premises.append(test)


def _needs(condition: Node | None, mask: Buffer) -> bool:
    if isinstance(condition, Op) and condition.template in ("{0} and {1}", "{0} & {1}"):
        return any(_needs(each, mask) for each in condition.operands)
    return isinstance(condition, Load) and condition.buffer is mask
