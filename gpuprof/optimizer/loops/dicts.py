"""Dicts in compiled code. Each is a list of keys, a list of values, and a hash table."""

import ast
import contextlib
from collections.abc import Iterator

from .. import names
from . import dict_inputs, kinds, sequences, texts
from .frames import CALL, Frame, Operand
from .kinds import COUNTER, Array, Declined, Dict, Kinds, List, Number, Text, Tuple
from .lifting import IS_TABLE

_ZEROS = {"int": 0, "float": 0.0}
_READERS = {"list", "sorted", "min", "max", "sum", "any", "all", "dict.fromkeys", "set"}
_LAZY = "enumerate", "zip"


def new(frame: Frame, node: ast.expr, default: str | ast.Lambda = "", pairs: str = "") -> Kinds:
    """Translate an empty dict, or one that is filled from the text of some pairs."""
    table = _made(frame, node, default)
    lists = (sequences.empty_list(frame, each) for each in (table.keys, table.values))
    frame.edit(node, "({}, {}, [-1] * 8)", *lists)
    if pairs:
        frame.edit(node, "$with_entries({}, {})", node, pairs)
    return kinds.one(table)


def display(frame: Frame, node: ast.Dict) -> Kinds:
    found = new(frame, node)
    for key, value in zip(node.keys, node.values, strict=True):
        if not key:
            raise Declined("a dict is spread into another")
        _add(frame, found, _key(frame, frame.operand(key)), frame.evaluate(value))
        frame.edit(node, "$with_entries({}, [({}, {})])", node, frame.bracketed(key), value)
    return found


def new_set(frame: Frame, node: ast.expr, items: list[ast.expr]) -> Kinds:
    """Translate a set that is written out, or `set()`."""
    if not frame.lifting.knows((node, IS_TABLE)):
        site = frame.lifting.site((frame, node))
        for each in items:
            sequences.use_set(frame, kinds.one(kinds.Set(site, node)), frame.evaluate(each))
        if not items:
            frame.edit(node, "set({})", sequences.empty_list(frame, site))
        return kinds.one(kinds.Set(site, node))
    if len(items) > 1:
        raise Declined("Python may add a set's first items in another order")
    made = new(frame, node, kinds.SET)
    for each in items:
        _add(frame, made, _key(frame, frame.operand(each)), kinds.constant(0))
        frame.edit(node, "$with_entries({}, [({}, 0)])", node, frame.bracketed(each))
    return made


def comprehension(frame: Frame, node: ast.DictComp) -> Kinds:
    with sequences.clauses(frame, node):
        key, value = _key(frame, frame.operand(node.key)), frame.evaluate(node.value)
    _add(frame, kinds.one(_made(frame, node, "")), key, value)
    clauses = (
        f"for {frame.text(x.target)} in {frame.text(x.iter)}"
        + "".join(f" if {frame.bracketed(test)}" for test in x.ifs)
        for x in node.generators
    )
    pair = f"({frame.bracketed(node.key)}, {frame.bracketed(node.value)})"
    return new(frame, node, pairs=f"[{pair} {' '.join(clauses)}]")


def call(frame: Frame, node: ast.Call, name: str) -> Kinds:
    """Translate the calls that make a dict."""
    match name.removeprefix("collections."), node.args:
        case _ if node.keywords:
            pass
        case "dict", []:
            return new(frame, node)
        case "defaultdict", [ast.Lambda() as factory]:
            return new(frame, node, factory)
        case "defaultdict", [factory]:
            return new(frame, node, kinds.single(frame.evaluate(factory), kinds.Library).name)
        case "Counter", []:
            return new(frame, node, COUNTER)
        case "Counter", [given]:
            items = sequences.iterated(frame, sequences.consumed(frame, given))
            made = kinds.one(_made(frame, node, COUNTER))
            _add(frame, made, sequences.hashable(frame, items), kinds.LENGTH)
            new(frame, node, COUNTER)
            frame.edit(node, "$counted({}, {})", node, given)
            return made
        case "dict.fromkeys", [given, first]:
            items, value = sequences.iterated(frame, frame.evaluate(given)), frame.evaluate(first)
            if kinds.are(value, Number) and not frame.with_effects.intersection(node.args):
                made, key = kinds.one(_made(frame, node, "")), frame.new_name("key", "key")
                _add(frame, made, sequences.hashable(frame, items), value)
                pairs = frame.written("[({0}, {1}) for {0} in {2}]", key, first, given)
                return new(frame, node, pairs=pairs)
    raise Declined(f"{name} cannot be compiled for these arguments")


def read(frame: Frame, node: ast.Subscript, value: Kinds) -> Kinds:
    key, default = _looked_up(frame, value, node.slice), _default(value)
    dict_inputs.expect_values(frame, value, frame.lifting.evidence.values(node))
    parts, first = (node.value, frame.bracketed(node.slice)), frozenset[kinds.Kind]()
    if not default:
        frame.edit(node, "$entry({}, {})", *parts)
    elif default == COUNTER:
        first = kinds.constant(0)
        frame.edit(node, "$entry_or({}, {}, 0)", *parts)
    else:
        text, first = _default_value(frame, value, default)
        # What `+=` reads is replaced at once, so the dict is not left with that type.
        is_replaced = isinstance(node.ctx, ast.Store) and kinds.are(first, Number)
        _add(frame, value, key, frozenset() if is_replaced else first, node.slice, appends=True)
        if kinds.are(first, Number):
            frame.edit(node, "$entry_or_new({}, {}, {})", *parts, text)
        elif frame.with_effects.isdisjoint([node.value, node.slice]):
            old, added = "$entry({0}, {1})", "$entry_or_new({0}, {1}, {2})"
            frame.edit(
                node, f"({old} if $position_of({{0}}, {{1}}) >= 0 else {added})", *parts, text
            )
        else:
            raise Declined("an expression with effects would not run exactly once")
        frame.lifting.effects += not _is_augmented(frame, node)
    return _values(frame, value, first)


def store(frame: Frame, node: ast.Subscript, into: Kinds, value: Kinds) -> str:
    """Return the template of the call that stores a value."""
    key = _looked_up(frame, into, node.slice)
    if not frame.with_effects.isdisjoint([node.value, node.slice]) and not _is_augmented(
        frame, node
    ):
        raise Declined("an expression with effects would run too early")
    # A list that the caller may still hold cannot be replaced, since it is copied back by position.
    is_new = kinds.are(value, List) and any(each.origin for each in kinds.select(into, Dict))
    _add(frame, into, key, value, node.slice, appends=is_new)
    frame.lifting.effects += 1
    frame.edits[node] = CALL
    helper = "$add_entry" if is_new else "$set_entry"
    parts, statement = (
        (frame.text(node.value), frame.bracketed(node.slice)),
        frame.source.parent(node),
    )
    source = statement.value if isinstance(statement, ast.Assign | ast.AnnAssign) else None
    if source in frame.with_effects and any(set(x) & {*"[("} for x in parts):
        # Python works out the value first, which may change the key.
        rest = frame.written("table={}, key={})", *parts).replace("{", "{{").replace("}", "}}")
        return f"{frame.written(f'{helper}(')}value={{}}, {rest}"
    return frame.call_with_value(f"{helper}({{}}, {{}}, ", *parts)


def contains(frame: Frame, node: ast.Compare, item: Operand, among: Operand) -> None:
    if not frame.with_effects.isdisjoint([item.node, among.node]):
        raise Declined("an expression with effects would run too late")
    _look_up(frame, among.kinds, _key(frame, item))
    sign = ">=" if isinstance(node.ops[0], ast.In) else "<"
    frame.edit(node, f"($position_of({{}}, {{}}) {sign} 0)", among.node, frame.bracketed(item.node))


def method(frame: Frame, node: ast.Call, value: Kinds, name: str) -> Kinds:
    owner = frame.bracketed(getattr(node.func, "value", node))
    match name, node.args:
        case _ if node.keywords:
            pass
        case "add", [item] if _default(value) == kinds.SET:
            key = _looked_up(frame, value, item)
            _add(frame, value, key, kinds.constant(0), item, appends=True)
            frame.lifting.effects += 1
            frame.edit(node, "$set_entry({}, {}, 0)", owner, item)
            return kinds.NONE
        case _ if _default(value) == kinds.SET:
            pass
        case "get" | "setdefault", [key_node, other]:
            key, first = _looked_up(frame, value, key_node), frame.evaluate(other)
            dict_inputs.expect_values(frame, value, frame.lifting.evidence.values(node))
            if name == "setdefault":
                _add(frame, value, key, first, key_node, appends=True)
                frame.lifting.effects += 1
            helper = "$entry_or" if name == "get" else "$entry_or_new"
            frame.edit(node, f"{helper}({{}}, {{}}, {{}})", owner, key_node, other)
            return _values(frame, value, first)
        case "keys" | "values", [] if is_gone_through(frame, node):
            return view(frame, node, owner, value, name)
        case "items", [] if is_gone_through(frame, node):
            view(frame, node, owner, value, "keys")
            if _is_copied(frame, node):
                frame.edit(node, "$entries({})", owner)
                return sequences.listed_items(frame, node, _pairs(frame, value))
            frame.edit(node, "zip(*{}[:2])", owner)
            return kinds.one(kinds.Items(_pairs(frame, value)))
        case "most_common", [count] if _default(value) == COUNTER:
            kinds.require_integers(frame.evaluate(count))
            frame.edit(node, "$most_common({}, {})", owner, count)
            return sequences.listed_items(frame, node, _pairs(frame, value))
        case "copy", []:
            made = kinds.one(_made(frame, node, _default(value)))
            keys, values = kinds.single(_pairs(frame, value), Tuple).items
            kinds.every(values, Number)
            _add(frame, made, keys, values)
            return new(frame, node, _default(value), frame.written("$entries({})", owner))
    raise Declined(f"dict.{name} cannot be compiled")


def is_gone_through(frame: Frame, node: ast.expr) -> bool:
    """Whether an expression is only iterated, at once."""
    parent = frame.source.parent(node) if node in frame.inside else None
    if isinstance(parent, ast.Call) and node in parent.args:
        name = frame.lifting.evidence.name(parent.func)
        return name in _READERS or (name in _LAZY and is_gone_through(frame, parent))
    return getattr(parent, "iter", None) is node


def view(frame: Frame, node: ast.expr, owner: str, value: Kinds, name: str) -> Kinds:
    """Translate a dict's keys or values, where they are only iterated."""
    tables = kinds.every(value, Dict)
    if _default(value) == kinds.SET:
        raise Declined("a set is gone through in Python's order")
    if not _is_copied(frame, node):
        frame.lifting.viewed += [each.keys for each in tables]
    frame.edits[node] = f"{owner}[{int(name == 'values')}]"
    return frozenset(List(getattr(each, name)) for each in tables)


@contextlib.contextmanager
def keeping_their_keys(frame: Frame, loop: ast.For | ast.While, views: int) -> Iterator[None]:
    """Decline if a loop may add to a dict that it goes through, where Python would raise."""
    lifting = frame.lifting
    viewed, count = lifting.viewed[views:], len(lifting.insertions)
    yield
    if not isinstance(loop, ast.For):
        return
    is_pairs = getattr(getattr(loop.iter, "func", None), "attr", "") == "items"
    own = getattr(loop.target, "elts", [None])[0] if is_pairs else loop.target
    is_direct = is_pairs or not isinstance(loop.iter, ast.Call)
    for site, key in lifting.insertions[count:]:
        is_own = isinstance(key, ast.Name) and key.id == getattr(own, "id", "") and is_direct
        is_kept = key in names.walk(loop.body) and not names.read([key]) & names.written(loop.body)
        if site in viewed and not (is_own and is_kept):
            raise Declined("a dict may grow while a loop goes through it")


def _is_copied(frame: Frame, node: ast.expr) -> bool:
    parent = frame.source.parent(node)
    return isinstance(parent, ast.Call) and frame.lifting.evidence.name(parent.func) not in _LAZY


def _is_augmented(frame: Frame, node: ast.expr) -> bool:
    """Whether an entry is in the target of `+=`. It is read first, and again changes nothing."""
    statement = next(x for x in frame.source.ancestors(node) if isinstance(x, ast.stmt))
    return isinstance(statement, ast.AugAssign) and node in ast.walk(statement.target)


def _made(frame: Frame, node: ast.expr, default: str | ast.Lambda) -> Dict:
    keys, values = (frame.lifting.site((frame, node, each)) for each in ("keys", "values"))
    return Dict(keys, values, default)


def _default(value: Kinds) -> str | ast.Lambda:
    if len(found := {each.default for each in kinds.every(value, Dict)}) > 1 or value & kinds.NONE:
        raise Declined("a dict is not always of one class")
    return found.pop()


def _default_value(frame: Frame, value: Kinds, default: str | ast.Lambda) -> tuple[str, Kinds]:
    if isinstance(default, ast.Lambda):
        return dict_inputs.made_by(frame, value, default)
    if default in _ZEROS:
        return repr(_ZEROS[default]), kinds.constant(_ZEROS[default])
    if default != "list":
        raise Declined("a defaultdict has an unusual factory")
    rows = frame.lifting.site((kinds.single(value, Dict).values, "new rows"))
    return sequences.empty_list(frame, rows), kinds.one(List(rows))


def _key(frame: Frame, key: Operand) -> Kinds:
    return sequences.hashable(frame, texts.as_word(frame, key))


def _looked_up(frame: Frame, value: Kinds, node: ast.expr) -> Kinds:
    key = _key(frame, frame.operand(node))
    _look_up(frame, value, key)
    return key


def _look_up(frame: Frame, value: Kinds, key: Kinds) -> None:
    dict_inputs.expect_keys(frame, value, key)
    for each in kinds.every(value, Dict):
        sequences.hashable(frame, kinds.join(key, each.keys.form))
        frame.lifting.add_form(each.keys, key)


def _add(
    frame: Frame,
    into: Kinds,
    key: Kinds,
    value: Kinds,
    key_node: ast.expr | None = None,
    appends: bool = False,
) -> None:
    lifting, effects = frame.lifting, frame.lifting.effects
    if value and not kinds.are(value, Number | Array | Tuple | List | Text | Dict | kinds.Fields):
        raise Declined("a dict is given an unusual value")
    dict_inputs.expect_stored(frame, into, value)
    for each in kinds.every(into, Dict):
        sequences.store_items(frame, kinds.one(List(each.keys)), key, appends=True)
        sequences.store_items(frame, kinds.one(List(each.values)), value, appends)
        sequences.hashable(frame, each.keys.form)
        if kinds.select(each.values.form, Array):
            kinds.only_dtype(each.values.form)
        lifting.insertions += [(each.keys, key_node)] if key_node else []
    lifting.effects = effects  # Filling a new dict is no effect, so the callers count their own.


def _values(frame: Frame, value: Kinds, more: Kinds) -> Kinds:
    lists = frozenset(List(each.values) for each in kinds.every(value, Dict))
    if not (found := kinds.join(sequences.read_items(frame, lists), more)):
        raise kinds.NotKnownYet("a dict has no values")
    frame.lifting.link(found)
    return found


def _pairs(frame: Frame, value: Kinds) -> Kinds:
    keys = kinds.join(*(each.keys.items for each in kinds.every(value, Dict)))
    return kinds.one(Tuple((keys, _values(frame, value, frozenset()))))
