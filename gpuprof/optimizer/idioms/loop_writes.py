"""Which arrays a loop can change, so that what is known of the others stays true while it runs."""

import ast
from collections.abc import Sequence

from .. import names
from ..evidence import Evidence
from .lanes.terms import RefusedError, refuse_unless
from .purity import is_new, is_pure_call
from .spelling import spellings

_HARMLESS = "print", "enumerate", "zip", "reversed", "list.append", "time.time", "time.perf_counter"
_PLAIN_ITERABLES = "range", "enumerate", "zip", "reversed", "list", "tuple", "numpy.ndarray"
_UNFOLLOWED = (
    *(ast.Global, ast.Nonlocal, ast.Yield, ast.YieldFrom, ast.Await, ast.With, ast.NamedExpr),
    *(ast.FunctionDef, ast.Lambda, ast.ClassDef, ast.Match, ast.Import, ast.ImportFrom),
)


def written_through(evidence: Evidence, code: Sequence[ast.stmt], depth: int = 0) -> set[str]:
    """Return the variables whose values from before some code it may change in place.

    Raises RefusedError if it could change any other array that it has not made itself.
    """
    refuse_unless(depth < 5 and not spellings(evidence).may_share_arrays)
    found: set[str] = set()
    for node in names.walk(code):
        refuse_unless(not isinstance(node, _UNFOLLOWED))
        match node:
            case ast.Call():
                _check_call(evidence, node, depth)
            case ast.For(iter=items) | ast.comprehension(iter=items):
                refuse_unless(all(each.type in _PLAIN_ITERABLES for each in evidence.values(items)))
            case ast.Attribute(_, name, context):
                refuse_unless(isinstance(context, ast.Load))
                refuse_unless(not spellings(evidence).may_run_code(name))
            case ast.AugAssign(target):
                found.add(_base(target))
            case ast.Subscript(value, _, ast.Store() | ast.Del()):
                found.add(_base(value))
    # After `old, new = new, old`, a store in one variable reaches the other's first array.
    while more := {x for name in found for x in _earlier_names(evidence, code, name)} - found:
        found |= more
    return found & names.read_first(code)


def _base(node: ast.expr) -> str:
    while isinstance(node, ast.Subscript):
        node = node.value
    refuse_unless(isinstance(node, ast.Name))
    return ast.unparse(node)


def _check_call(evidence: Evidence, call: ast.Call, depth: int) -> None:
    known, name = spellings(evidence), spellings(evidence).callee(call)
    is_draw = name.startswith("numpy.random.") and not name.endswith(("shuffle", "permuted"))
    if is_pure_call(known, call) or name in _HARMLESS:
        return
    if is_draw and len(call.args) < 3 and all(each.arg == "size" for each in call.keywords):
        return
    match known.bindings(evidence.source(call)).get(getattr(call.func, "id", "")):
        case [ast.FunctionDef(body=body, decorator_list=[])]:
            refuse_unless(not written_through(evidence, body, depth + 1))
        case [ast.Assign([ast.Name()], ast.Lambda(_, result))]:
            refuse_unless(not written_through(evidence, [ast.Expr(result)], depth + 1))
        case _:
            raise RefusedError


def _earlier_names(evidence: Evidence, code: Sequence[ast.stmt], name: str) -> set[str]:
    """Return the variables that one is assigned from. Its other values must be new arrays."""
    found = set()
    for node in names.walk(code):
        if isinstance(node, ast.For | ast.comprehension | ast.AnnAssign):
            refuse_unless(name not in names.written([node.target]))
        elif isinstance(node, ast.Assign) and name in names.written(node.targets):
            for value in node.value.elts if isinstance(node.value, ast.Tuple) else [node.value]:
                if isinstance(value, ast.Name):
                    found.add(value.id)
                else:
                    refuse_unless(is_new(spellings(evidence), value))
    return found
