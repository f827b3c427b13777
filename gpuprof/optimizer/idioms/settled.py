"""Which variables surely have a value at some place, so that new code may read them early."""

import ast

from .. import names
from ..sources import Source


def can_be_read(source: Source, node: ast.AST, name: str) -> bool:
    """Whether a local or global variable has a value, whichever branches were taken."""
    if is_local(source, node, name) or source.scope(node) is source.tree:
        return is_surely_set(source, node, name)
    return any(_surely_sets(each, name) for each in source.tree.body)


def _own_names(node: ast.AST) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        return {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
    return names.written(each.target for each in getattr(node, "generators", ()))


def _evaluated_outside(node: ast.AST) -> list[ast.AST | None]:
    """Return the parts of a function or comprehension that do not see its variables."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        return [node.args, getattr(node, "returns", None), *getattr(node, "decorator_list", ())]
    return [each.iter for each in getattr(node, "generators", ())][:1]


def is_local(source: Source, node: ast.AST, name: str) -> bool:
    path = {node, *source.ancestors(node)}
    return any(
        name in _own_names(each)
        or (
            isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)
            and name in names.written(each.body)
        )
        for each in source.ancestors(node)
        if path.isdisjoint(_evaluated_outside(each))
    )


def is_surely_set(source: Source, node: ast.AST, name: str) -> bool:
    scope = source.scope(node)
    if any(name in names.written([x]) for x in ast.walk(scope) if isinstance(x, ast.Delete)):
        return False
    for each in node, *source.ancestors(node):
        is_counter = isinstance(each, ast.For) and name in names.written([each.target])
        if each is not node and (is_counter or name in _own_names(each)):
            return True
        if isinstance(each, ast.stmt):
            earlier = source.block(each)[: source.block(each).index(each)]
            if any(_surely_sets(statement, name) for statement in earlier):
                return True
    return False


def _surely_sets(statement: ast.stmt, name: str) -> bool:
    if isinstance(statement, ast.If):
        branches = statement.body, statement.orelse
        return all(any(_surely_sets(each, name) for each in block) for block in branches)
    simple = ast.Assign | ast.AugAssign | ast.FunctionDef | ast.Import | ast.ImportFrom
    is_simple = isinstance(statement, simple) or getattr(statement, "value", None)
    return bool(is_simple) and name in names.written([statement])
