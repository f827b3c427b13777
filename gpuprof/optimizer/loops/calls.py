"""Attributes and calls. A call of the user's function becomes one of a compiled copy of it."""

import ast
from dataclasses import replace

from ..sources import indent
from . import (
    builtin_calls,
    collection_calls,
    dicts,
    draws,
    fields,
    kinds,
    live_stores,
    numpy_calls,
    recursion,
    scipy_calls,
    sequences,
    variables,
)
from .frames import Frame, Operand, Variables, listed
from .kinds import Array, Declined, Function, Holder, Kinds, Library, List, Place, Record, Stream
from .support import JIT


def attribute(frame: Frame, node: ast.Attribute, owner: Kinds) -> Kinds:
    if kinds.are(owner, Library):
        name = f"{kinds.single(owner, Library).name}.{node.attr}"
        return variables.library(frame, node, name)
    if kinds.are(owner, kinds.Fields):
        return fields.read(frame, node, owner)
    if not kinds.are(owner, Holder | Record):
        return numpy_calls.attribute(frame, node, owner)
    found = kinds.single(owner, Holder) if kinds.are(owner, Holder) else kinds.single(owner, Record)
    values = frame.lifting.evidence.values(node)
    is_method = bool(values) and all(map(variables.is_function, values))
    if isinstance(found, Holder):
        if is_method or not (properties := frame.lifting.program.decorated(node.attr)):
            return variables.read_part(frame, node, found)
        return _property(frame, node, found, found.place, properties)
    first = Place(f"{found.origin.text}[0]", found.origin.words)
    if is_method:
        method = variables.checked_function(frame, node, first.attribute(node.attr), values)
        function = kinds.single(method, Function)
        is_own = function.owner == Holder(first)
        if not is_own or frame.lifting.program.is_patched(node.attr):
            raise Declined(f"{node.attr} may differ among the objects")
        return kinds.one(replace(function, owner=found))
    if properties := frame.lifting.program.decorated(node.attr):
        return _property(frame, node, found, first, properties)
    return variables.read_column(frame, node, found)


def call(frame: Frame, node: ast.Call) -> Kinds:
    is_spread = any(each.arg is None for each in node.keywords)
    if is_spread and not kinds.are(frame.evaluate(node.func), Function):
        raise Declined("a dict is spread into a call")
    if found := scipy_calls.frozen(frame, node) or fields.of_class(frame, node):
        return found
    if isinstance(method := node.func, ast.Attribute):
        owner = frame.evaluate(method.value)
        frame.lifting.require_table(owner)
        if kinds.are(owner, kinds.Dict):
            return dicts.method(frame, node, owner, method.attr)
        if kinds.are(owner, List) and method.attr == "sort" and not node.args:
            return collection_calls.sort(frame, node, Operand(method.value, owner))
        if kinds.are(owner, List):
            return sequences.list_method(frame, node, owner, method.attr)
        if kinds.are(owner, Record) and kinds.single(owner, Record).type == "dict":
            return variables.read_optional_entry(frame, node, kinds.single(owner, Record))
        if kinds.are(owner, kinds.Set):
            return sequences.set_method(frame, node, owner, method.attr)
        if kinds.are(owner, Stream):
            stream = kinds.single(owner, Stream)
            return draws.draw(frame, node, stream, frame.text(method.value), method.attr)
        if kinds.are(owner, Array | kinds.Number):
            return numpy_calls.method(frame, node, Operand(method.value, owner), method.attr)
        callee = attribute(frame, method, owner)
    else:
        callee = frame.evaluate(node.func)
    if kinds.are(callee, Function):
        function = kinds.single(callee, Function)
        return call_copy(frame, node, function, getattr(node.func, "value", node))
    name = kinds.single(callee, Library).name
    module, _, last = name.rpartition(".")
    if module in ("numpy.random", "random"):
        return draws.draw_from_module(frame, node, module, last)
    if name.startswith("numpy."):
        return numpy_calls.function(frame, node, name.removeprefix("numpy."))
    if name.startswith(("scipy.", "copy.")):
        return scipy_calls.call(frame, node, name)
    return builtin_calls.call(frame, node, name)


def _property(
    frame: Frame,
    node: ast.Attribute,
    owner: Holder | Record,
    example: Place,
    definitions: list[ast.FunctionDef],
) -> Kinds:
    if [ast.unparse(x) for each in definitions for x in each.decorator_list] != ["property"]:
        raise Declined(f"{node.attr} is not a simple property")
    text = frame.top.written("type({}).{}.fget", example.text, node.attr)
    place = Place(text, (*example.words, node.attr))
    variables.require_function(frame, place, definitions[0])
    return call_copy(frame, node, Function(definitions[0], place, owner), node.value)


def prepared(
    frame: Frame, node: ast.expr, function: Function, owner: ast.expr
) -> tuple[Frame, dict[str, tuple[str, Kinds]]]:
    """Return the frame of a call, and the text and the kinds of each argument."""
    definition, lifting = function.node, frame.lifting
    decorators = {ast.unparse(each) for each in getattr(definition, "decorator_list", ())}
    if decorators - {"staticmethod", "property"} or definition.args.kwarg:
        raise Declined("a function has a decorator, or takes any keywords")
    if any(each.function is definition for each in frame.callers()):
        raise Declined("functions call each other")
    given = _arguments(frame, node, function, owner)
    if (node, definition) not in frame.callees:
        frame.callees[node, definition] = type(frame)(lifting, definition, frame)
    callee = frame.callees[node, definition]
    callee.function_place, callee.definer = function.place, function.definer
    return callee, given


def call_copy(frame: Frame, node: ast.expr, function: Function, owner: ast.expr) -> Kinds:
    definition, lifting = function.node, frame.lifting
    if frame.function is definition and not frame.host:
        return recursion.inner_call(frame, node, _arguments(frame, node, function, owner))
    callee, given = prepared(frame, node, function, owner)
    if is_recursive := recursion.is_recursive(callee):
        given = recursion.first_call(frame, callee, given)
    start: Variables = {name: value for name, (_, value) in given.items()}
    stores = lifting.array_stores
    body = callee.run(start)
    is_iterated = (
        getattr(frame.source.parent(node), "iter", 0) is node if node in frame.inside else 0
    )
    if any(isinstance(each, ast.Yield) for each in callee.inside) and not is_iterated:
        raise Declined("a generator is kept for later")
    if is_recursive and lifting.array_stores != stores:
        lifting.learn((callee, "stores"))
    # The copy takes its arguments in the order in which the call evaluates them.
    passed = {name: text for name, (text, value) in given.items() if not kinds.is_static(value)}
    passed |= {name: frame.argument(place) for place, name in callee.needs.items()}
    if kinds.is_static(callee.returned):
        raise Declined("a function returns an object")
    own_name = getattr(definition, "name", function.place.words[-1]).strip("_")
    name = lifting.name_for(f"{own_name}_compiled", f"{list(passed)} {body}")
    body = recursion.finished(callee, body, name) if is_recursive else body
    body = live_stores.protected(callee, body, passed)
    head = listed(f"def {name}(", list(passed), "):")
    note = f"# A copy of {getattr(definition, 'name', 'a lambda')}: if you edit one, edit both."
    lifting.copies[name] = f"{lifting.support.filled(JIT)}{head}\n{indent(note)}\n{indent(body)}"
    frame.edits[node] = f"{name}({', '.join(passed.values())})"
    lifting.link(callee.returned)
    return callee.returned


def _arguments(
    frame: Frame, node: ast.expr, function: Function, owner: ast.expr
) -> dict[str, tuple[str, Kinds]]:
    """Return the text and the kinds of what each parameter is given."""
    signature = function.node.args
    positional = [each.arg for each in (*signature.posonlyargs, *signature.args)]
    values = [(frame.text(owner), kinds.one(function.owner))] if function.owner else []
    values += [(frame.text(x), y) for x, y in sequences.spread(frame, getattr(node, "args", ()))]
    given = dict(zip(positional, values, strict=False))
    count = len(values)
    for keyword in getattr(node, "keywords", ()):
        if keyword.arg:
            more = {keyword.arg: _given(frame, keyword.value)}
        else:
            taken = {*given, *(each.arg for each in getattr(node, "keywords", ()))}
            more = _spread(
                frame, keyword.value, function, [x for x in positional if x not in taken]
            )
        given, count = given | more, count + len(more)
    if signature.vararg:
        rest = values[len(positional) :]
        if getattr(node, "keywords", ()) or any(kinds.is_static(each) for _, each in rest):
            raise Declined("a function with any number of arguments is given unusual ones")
        packed = kinds.one(kinds.Tuple(tuple(each for _, each in rest)))
        given[signature.vararg.arg] = f"({''.join(f'{text}, ' for text, _ in rest)})", packed
        count += 1 - len(rest)
    with_defaults = positional[len(positional) - len(signature.defaults) :]
    defaults = [
        (name, value, f"__defaults__[{number}]")
        for number, (name, value) in enumerate(zip(with_defaults, signature.defaults, strict=True))
    ]
    for parameter, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True):
        if default:
            defaults.append((parameter.arg, default, f'__kwdefaults__["{parameter.arg}"]'))
    is_repeated = len(given) != count
    for name, default, path in defaults:
        if name not in given:
            given[name] = _default(frame, function, name, default, path)
    others = filter(None, [signature.vararg, *signature.kwonlyargs])
    if is_repeated or given.keys() != {*positional, *(each.arg for each in others)}:
        raise Declined("a call does not fit its function")
    return given


def _given(frame: Frame, node: ast.expr) -> tuple[str, Kinds]:
    value = frame.evaluate(node)
    return frame.text(node), value


def _spread(
    frame: Frame, node: ast.expr, function: Function, left: list[str]
) -> dict[str, tuple[str, Kinds]]:
    """Translate `**options`, taking its keys for the first parameters that have no value yet."""
    holder, lifting = kinds.single(frame.evaluate(node), Holder), frame.lifting
    sizes = {each.size for each in lifting.evidence.values(node)}
    if not holder.is_dict or len(sizes) != 1 or not (keys := left[: sizes.pop()]):
        raise Declined("an unusual dict is spread into a call")
    check = "$require(type({0}) is dict and sorted({0}) == {1})"
    lifting.checks[frame.top.written(check, holder.place.text, repr(sorted(keys)))] = None
    return {each: _from_outside(frame, function, each, holder.place.entry(each)) for each in keys}


def _default(
    frame: Frame, function: Function, name: str, default: ast.expr, path: str
) -> tuple[str, Kinds]:
    literal = default.value if isinstance(default, ast.Constant) else ...
    if literal is None or isinstance(literal, int | float):
        return repr(literal), kinds.NONE if literal is None else kinds.constant(literal)
    # Any other default was worked out when the function was defined, so it is read from there.
    return _from_outside(frame, function, name, Place(f"{function.place.text}.{path}", (name,)))


def _from_outside(frame: Frame, function: Function, name: str, place: Place) -> tuple[str, Kinds]:
    """Read a place that a parameter gets its value from."""
    lifting = frame.lifting
    uses = lifting.program.uses(function.node, name)
    seen = [value for each in uses for value in lifting.evidence.values(each)]
    return variables.read_unwritten(frame, place, lambda: seen)
