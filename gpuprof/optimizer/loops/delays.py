"""Numba runs all of an array expression's ops together, after all its operands have been found.

So in `a * 2 + f(a)` it doubles `a` only after `f` has run, which matters if `f` changes an array.
"""

import ast

from .frames import Frame
from .kinds import Array, Declined, select

_OPERATORS = ast.BinOp | ast.UnaryOp | ast.Compare
_MAKERS = {
    f"numpy.{name}{suffix}"
    for name in ("empty", "full", "ones", "zeros")
    for suffix in ("", "_like")
} | {"numpy.array", "numpy.copy", "numpy.ndarray.copy"}


def refuse_waiting_ops(frame: Frame, changer: ast.expr) -> None:
    """Decline if an array op that stands before an expression might run after its stores."""
    parent = frame.source.parent(changer)
    if isinstance(parent, ast.expr) and _may_be_fused(frame, parent):
        for each in ast.iter_child_nodes(parent):
            if each is changer:
                break
            if select(frame.found.get(each, ()), Array) and _may_be_fused(frame, each):
                raise Declined("an array may change before an earlier op has read it")


def is_private(frame: Frame, node: ast.expr) -> bool:
    """Whether a helper's variable only ever holds arrays that this call of it has made."""
    if not frame.function or not isinstance(node, ast.Name):
        return False
    if any(getattr(each, "arg", None) == node.id for each in ast.walk(frame.function.args)):
        return False
    if node.id not in frame.lifting.program.locals(frame.function):
        return False
    uses = (each for each in frame.inside if isinstance(each, ast.Name) and each.id == node.id)
    stores = (frame.source.parent(each) for each in uses if isinstance(each.ctx, ast.Store))
    return all(
        isinstance(each, ast.Assign)
        and isinstance(each.value, ast.Call)
        and frame.lifting.evidence.name(each.value.func) in _MAKERS
        and not any(keyword.arg == "copy" for keyword in each.value.keywords)
        for each in stores
    )


def _may_be_fused(frame: Frame, node: ast.AST) -> bool:
    """Any call but that of the user's own function may be a ufunc's."""
    is_library_call = isinstance(node, ast.Call) and not frame.lifting.evidence.function(node.func)
    return is_library_call or isinstance(node, _OPERATORS)
