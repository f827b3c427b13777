"""Shares a loop's turns between compiled code and Python, which runs those with a rare branch.

A loop often reports, plots or saves in every hundredth turn. Compiled code gives up there, and is
undone. It then runs again as far as that turn, Python runs the turn, and compiled code goes on.
"""

import ast
from collections.abc import Sequence

from ..sources import indent
from .frames import Frame
from .program import Program

TURNS = '''\
class Turns:
    """Shares a loop's turns between compiled code and Python, which runs any that it gives up."""

    def __init__(self, turns=range(2**62)):
        self.left, self.is_over, self.done, self.limit = turns, not turns, $np.zeros(1, int), None
        self.credit = 100  # If compiled code gives up too often, Python runs all the rest.

    def for_compiled_code(self):
        self.done[0], turns = 0, self.left[: self.limit]
        $require_types([int], turns.start, turns.stop, turns.step, limit=2**62)
        return turns.start, turns.stop, turns.step, self.done

    def succeeded(self):
        self.left, self.credit = self.left[self.done[0] :], min(self.credit + self.done[0], 100)
        self.is_over, self.limit, self.done[0] = self.limit is None, None, 0

    def for_python(self):
        """Yield nothing if compiled code is to repeat the turns before the one that it gave up."""
        limit, self.done[0], self.credit = self.done[0], 0, self.credit - 5
        self.limit = limit if limit and not self.limit and self.credit > 0 else None
        if not self.limit:
            count, self.is_over = 1 if self.credit > 0 else len(self.left), True  # for a `break`
            yield from self.left[:count]
            self.left = self.left[count:]
            self.is_over = not self.left'''


def can_share(program: Program, statements: Sequence[ast.stmt]) -> bool:
    loop = statements[0]
    if len(statements) > 1 or not isinstance(loop, ast.For | ast.While) or loop.orelse:
        return False
    if any(isinstance(each, ast.Return) for each in ast.walk(loop)):
        return False
    function = getattr(getattr(loop, "iter", None), "func", None)
    is_range = isinstance(function, ast.Name) and program.imported_name(function) == "range"
    has_lines = program.evidence.source(loop).has_own_lines(loop.body)
    return has_lines and (is_range or isinstance(loop, ast.While))


def counting(frame: Frame, loop: ast.For | ast.While) -> str:
    """Return the compiled loop, which goes through the turns that it is given and counts them."""
    source, turns = frame.source, frame.new_name("turns", "turns")
    turn = frame.new_name("turn", "turn")
    body = source.code(loop.body, frame.outermost_edits(loop.body))
    if isinstance(loop, ast.While):
        body = f"if not {frame.bracketed(loop.test)}:\n    break\n{body}"
        target = frame.new_name("unused", "unused")
    else:
        target = frame.text(loop.target)
    head = frame.written("for {}, {} in enumerate(range(*{}[:3])):", turn, target, turns)
    lines = [head, indent(f"{turns}[3][0] = {turn}\n{body}"), "else:", f"    {turns}[3][0] += 1"]
    indented = source.indented("\n".join(lines), source.margin(loop))
    return "\n".join(each.rstrip("\r\n") for each in indented).lstrip()


def old_turns(frame: Frame) -> str:
    """Return the loop with which Python runs the turns that compiled code gave up."""
    lifting, source = frame.lifting, frame.lifting.source
    loop = lifting.statements[0]
    assert isinstance(loop, ast.For | ast.While)
    body = source.code(loop.body)
    if isinstance(loop, ast.While):
        target = lifting.local_name("turn")
        body = f"if not ({source.text(loop.test)}):\n    break\n{body}"
    else:
        target = source.text(loop.target)
    return f"for {target} in {lifting.local_name('turns')}.for_python():\n{indent(body)}"


def around(frame: Frame, code: str) -> str:
    lifting, turns = frame.lifting, frame.lifting.local_name("turns")
    loop = lifting.statements[0]
    items = lifting.source.text(loop.iter) if isinstance(loop, ast.For) else ""
    head = f"{turns} = {lifting.support.name('Turns', TURNS)}({items})\nwhile not {turns}.is_over:"
    return f"{head}\n{indent(code)}"
