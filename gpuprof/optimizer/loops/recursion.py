"""Functions that call themselves.

Numba compiles a function once for each set of types. Code in which one such version calls another
crashes when it is loaded from the cache, so every call is given exactly the same types.
"""

import ast

from . import kinds, variables
from .frames import Frame, Operand, scalar_type
from .kinds import Array, Declined, Kinds, List, Number, Place, Tuple
from .lifting import RECURSES

# These stand for what is known only when the whole body has been read.
ITSELF, NEEDS = "__itself__", ", __needs__=0"
Given = dict[str, tuple[str, Kinds]]
_COMPREHENSIONS = ast.ListComp | ast.GeneratorExp | ast.DictComp


def is_recursive(callee: Frame) -> bool:
    return callee.lifting.knows((callee, RECURSES))


def calls_left(frame: Frame) -> str:
    return frame.new_name("calls left", "depth_left")


def first_call(frame: Frame, callee: Frame, given: Given) -> Given:
    """Return the arguments of the call from outside, with the kinds that any call gives them."""
    lifting, place = frame.lifting, Place(frame.top.written("$calls_left()"), ("depth_left",))
    lifting.add_input(place, kinds.LENGTH)
    found = {name: _parameter(frame, callee, name, *each) for name, each in given.items()}
    return found | {calls_left(callee): (frame.argument(place), kinds.LENGTH)}


def inner_call(frame: Frame, node: ast.expr, given: Given) -> Kinds:
    lifting = frame.lifting
    lifting.learn(RECURSES)
    lifting.learn((frame, RECURSES))
    lifting.effects += 1
    lifting.array_stores += lifting.knows((frame, "stores"))
    texts = {}
    for name, (text, value) in given.items():
        if text != name or name in frame.hidden or variables.is_rebound(frame, name):
            lifting.learn((frame, name, "varies"))
        texts[name] = _parameter(frame, frame, name, text, value)[0]
    passed = [f"{x}={texts[x]}" for x, (_, value) in given.items() if not kinds.is_static(value)]
    inside = sum(isinstance(x, _COMPREHENSIONS) for x in frame.source.ancestors(node))
    left = calls_left(frame)
    frame.edits[node] = (
        f"{ITSELF}({', '.join([*passed, f'{left}={left} - {1 + 2 * inside}'])}{NEEDS})"
    )
    if not (found := lifting.grown((frame, "returned"))):
        raise kinds.NotKnownYet("a function has yet to return")
    return found


def returned(frame: Frame, value: Operand) -> str:
    """Return the text of a result, in the one type that all the function's results have."""
    form = frame.lifting.grown((frame, "returned"), value.kinds)
    text = frame.bracketed(value.node)
    return text if form == kinds.NONE or not value.kinds else _exactly(frame, text, form)


def finished(callee: Frame, body: str, name: str) -> str:
    """Return the body of the copy, which gives up before Python would run out of frames."""
    form = callee.lifting.grown((callee, "returned"), callee.returned)
    if form & kinds.NONE and form != kinds.NONE:
        raise Declined("a function that calls itself may return None")
    needs = "".join(f", {each}={each}" for each in callee.needs.values())
    check = f"if {calls_left(callee)} < 0:\n    raise RecursionError"
    return f"{check}\n{body.replace(ITSELF, name).replace(NEEDS, needs)}"


def _parameter(
    frame: Frame, callee: Frame, name: str, text: str, value: Kinds
) -> tuple[str, Kinds]:
    form = frame.lifting.grown((callee, name), value)
    frame.lifting.link(form)
    if kinds.is_static(form) or not frame.lifting.knows((callee, name, "varies")):
        return text, form
    return _exactly(frame, text, form), form


def _exactly(frame: Frame, text: str, form: Kinds) -> str:
    node = ast.parse(f"({text})", mode="eval").body
    if form & kinds.NONE:
        raise Declined("a function that calls itself is given None")
    if kinds.are(form, Number | kinds.Record):
        dtype = kinds.common_dtype(form) if kinds.are(form, Number) else "int64"
        return frame.written(f"{scalar_type(dtype)}({{}})", ast.unparse(node))
    if kinds.are(form, Array) and kinds.only_dtype(form):
        return f"({text})[::1]"  # This has the type of an array with any strides.
    if kinds.are(form, Tuple) and isinstance(node, ast.Tuple | ast.Name):
        items = kinds.single(form, Tuple).items
        parts = getattr(node, "elts", None)
        texts = map(ast.unparse, parts) if parts else (f"{text}[{n}]" for n in range(len(items)))
        return (
            f"({''.join(f'{_exactly(frame, *each)}, ' for each in zip(texts, items, strict=True))})"
        )
    is_new = isinstance(node, ast.List | ast.BinOp | ast.ListComp)
    is_new |= isinstance(getattr(node, "slice", None), ast.Slice)
    sites = [each.site for each in kinds.select(form, List)]
    if is_new and kinds.are(form, List) and all(kinds.are(x.form, Number) for x in sites):
        return f"list({text})"  # Numba's type of a list has the numbers that it was written with.
    raise Declined("a function that calls itself is given, or returns, an unusual value")
