"""Keeps Numba from dropping stores.

In a function with a comprehension, it drops `row[i] = x` if `row` is not used afterwards, although
the row may be part of something that is.
"""

import ast
from collections.abc import Collection, Iterator

from .frames import Frame


def protected(frame: Frame, body: str, parameters: Collection[str]) -> str:
    """Return a compiled function's body, with a use of the target after each store at risk."""
    try:
        tree = ast.parse(body)
    except SyntaxError:
        return body  # The whole proposal is checked later.
    if not any(isinstance(each, ast.ListComp) for each in ast.walk(tree)):
        return body
    insertions = list[tuple[int, int, str]]()
    for statement, root, is_live in _stores(tree.body, set(parameters), set()):
        name = getattr(root, "id", "") or frame.new_name(("stored", len(insertions)), "changed")
        if not isinstance(root, ast.Name):
            insertions += [(root.lineno, root.col_offset, f"({name} := "), (*_end(root), ")")]
        if not is_live:
            insertions.append((*_end(statement), frame.written("; $keep_store({})", name)))
    lines = [each.encode() for each in body.split("\n")]
    for line, column, text in sorted(insertions, reverse=True, key=lambda x: (*x[:2], x[2] != ")")):
        lines[line - 1] = lines[line - 1][:column] + text.encode() + lines[line - 1][column:]
    return b"\n".join(lines).decode()


def _end(node: ast.stmt | ast.expr) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


def _stores(
    block: list[ast.stmt], parameters: set[str], live: set[str]
) -> Iterator[tuple[ast.stmt, ast.expr, bool]]:
    """Yield each store, what it is into, and whether that is sure to be used afterwards."""
    for statement in reversed(block):
        bound, read = _names(statement, ast.Store), _names(statement, ast.Load)
        if isinstance(statement, ast.For | ast.While):
            yield from _stores(statement.body, parameters, (live | read) - bound)
            yield from _stores(statement.orelse, parameters, live)
        elif isinstance(statement, ast.If):
            for each in statement.body, statement.orelse:
                yield from _stores(each, parameters, live)
        else:
            for root in _roots(statement):
                yield statement, root, getattr(root, "id", "") in (live - bound) | parameters
        is_end = isinstance(statement, ast.Return | ast.Raise | ast.Break | ast.Continue)
        is_compound = hasattr(statement, "body")
        read -= bound if is_compound else set()
        live = (set() if is_end else live - bound) | (read if _stays(statement, live) else set())


def _stays(statement: ast.stmt, live: set[str]) -> bool:
    """Numba also drops an assignment to a variable that is not used, and with it its uses."""
    targets = getattr(statement, "targets", None)
    is_plain = targets and not any(isinstance(each, ast.Subscript) for each in targets)
    return not is_plain or bool(_names(statement, ast.Store) & live)


def _roots(statement: ast.stmt) -> Iterator[ast.expr]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            root = node.value
            while isinstance(root, ast.Subscript):
                root = root.value
            yield root


def _names(statement: ast.stmt, context: type) -> set[str]:
    found = (each for each in ast.walk(statement) if isinstance(each, ast.Name))
    return {each.id for each in found if isinstance(each.ctx, context)}
