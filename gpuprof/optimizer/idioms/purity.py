"""Whether an expression can be evaluated at another moment, or once instead of twice."""

import ast

from . import library
from .spelling import Spellings, is_unpacking

_HAVE_EFFECTS = ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await | ast.comprehension


def is_pure(spellings: Spellings, node: ast.expr) -> bool:
    """Whether an expression only reads variables, and computes with NumPy's or Python's own ops."""
    return not any(
        isinstance(each, _HAVE_EFFECTS | ast.Starred)
        or (isinstance(each, ast.Attribute) and spellings.may_run_code(each.attr))
        or (isinstance(each, ast.Call) and not is_pure_call(spellings, each))
        for each in ast.walk(node)
    )


def is_pure_call(spellings: Spellings, call: ast.Call) -> bool:
    """Whether the call itself, apart from its arguments, has no effect and draws no number."""
    name = spellings.callee(call)
    return changes_nothing(name, call, spellings.is_method(call))


def changes_nothing(name: str, call: ast.Call, is_method: bool) -> bool:
    package, _, last = name.rpartition(".")
    if is_unpacking(call) or any(x.arg in ("out", "overwrite_input") for x in call.keywords):
        return False
    if package in ("math", "cmath"):
        return True
    if not package:
        is_choice = name in ("max", "min") and len(call.args) > 1 and not call.keywords
        return is_choice or name in library.PLAIN_BUILTINS - {"print"}
    if package.partition(".")[0] == "scipy":
        if len(call.args) <= _most_for_filter(package, last):
            return all(each.arg != "output" for each in call.keywords)
        is_in_place = any((each.arg or "").startswith("overwrite") for each in call.keywords)
        return last in library.SCIPY_MAKE_NEW and not is_in_place
    if package.partition(".")[0] != "numpy" or "random" in package:
        return False
    count = len(call.args) + is_method
    is_known = last in library.MAKE_NEW or last in library.MAKE_VIEWS
    return is_known and count <= library.MOST_WITHOUT_OUT.get(last, count)


def is_new(spellings: Spellings, node: ast.expr) -> bool:
    """Whether a value is a number, or shares its memory with nothing that the program holds."""
    seen = spellings.values(node)
    items = [x for each in seen for x in (each.items if each.type == "tuple" else [each])]
    if items and all(each.is_number for each in items):
        return True
    if isinstance(node, ast.Tuple):
        return all(is_new(spellings, each) for each in node.elts)
    name, arguments, options = spellings.parts(node)
    package, _, last = name.rpartition(".")
    if isinstance(node, ast.BinOp | ast.Compare | ast.UnaryOp):
        return not any(each.type in ("list", "tuple") for each in seen)
    is_foreign = isinstance(node, ast.Call) and not spellings.callee(node).startswith(
        ("numpy", "scipy")
    )
    if is_foreign or "copy" in options:
        return False
    if len(arguments) <= _most_for_filter(package, last):
        return "output" not in options
    if package.startswith("scipy"):
        return last in library.SCIPY_MAKE_NEW - library.SCIPY_MAY_SHARE or _are_new(spellings, node)
    if last in (*library.MAKE_NEW, "array", "astype", "copy", "meshgrid"):
        return not any(each.type in ("list", "dict") for each in seen) or last == "meshgrid"
    if isinstance(node, ast.Subscript):
        return is_new(spellings, node.value)
    return last in library.MAKE_VIEWS and bool(arguments) and _are_new(spellings, node)


def _most_for_filter(package: str, name: str) -> int:
    is_filter = package in ("scipy.ndimage", "scipy.signal")
    return library.SCIPY_FILTERS.get(name, -1) if is_filter else -1


def _are_new(spellings: Spellings, node: ast.expr) -> bool:
    """Whether all that a view could be a view of is new."""
    parts = list(spellings.parts(node)[1])
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        parts += [node.func.value] * spellings.is_method(node)
    return all(isinstance(each, ast.Constant) or is_new(spellings, each) for each in parts)
