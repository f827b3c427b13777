"""Reads `if mask.any():` around statements that do nothing where the mask is false."""

import ast

from .. import names
from .given import UNKNOWN, Thing, as_array, parsed
from .indices import Unsupported
from .statements import StatementReader
from .steps import Buffer, Load, Node, Op

_LOOKUPS = ast.Name, ast.Attribute, ast.Subscript, ast.Constant, ast.Load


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
        if not all(map(self._is_there, {*program.inputs, *program.numbers} - texts)):
            raise Unsupported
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

    def _is_there(self, text: str) -> bool:
        """Whether the guard may evaluate it, even if the program would have skipped the branch."""
        node, first = parsed(text), self.variables.first
        is_lookup = all(isinstance(each, _LOOKUPS) for each in ast.walk(node))
        return is_lookup and all(self.around.is_bound(each, first) for each in names.read([node]))


def _needs(condition: Node | None, mask: Buffer) -> bool:
    if isinstance(condition, Op) and condition.template in ("{0} and {1}", "{0} & {1}"):
        return any(_needs(each, mask) for each in condition.operands)
    return isinstance(condition, Load) and condition.buffer is mask
