"""Reads and assigns variables, and the attributes and dict entries that stand in for them."""

import ast
from collections.abc import Sequence

from .. import guards, names
from ..values import Value
from . import closures, kinds
from .frames import Frame
from .kinds import UNASSIGNED, Declined, Function, Holder, Kinds, Library, NotKnownYet, Place
from .lifting import Seen
from .observing import observed, observed_list
from .program import is_store, names_in
from .sightings import seen_in_part, seen_in_variable

_LIBRARIES = (
    "numpy",
    "math",
    "cmath",
    "random",
    "itertools",
    "heapq",
    "bisect",
    "collections",
    "copy",
    "scipy",
)
_BOXED = kinds.Number | kinds.Array | kinds.Tuple | kinds.Nothing | kinds.List
_CONSTANTS = {"pi": "$np.pi", "e": "$np.e", "inf": "$np.inf", "nan": "$np.nan"}


def read_name(frame: Frame, node: ast.Name) -> Kinds:
    if frame.owns(node.id):
        _rename(frame, node)
        return _assigned_only(frame, node, node.id, frame.live.get(node.id, UNASSIGNED))
    if found := closures.captured(frame, node):
        return _static(found) if kinds.is_static(found) else found
    program = frame.lifting.program
    imported = program.imported_name(node)
    if imported and (imported.partition(".")[0] in _LIBRARIES or _is_builtin(frame, node)):
        return library(frame, node, imported)
    place, owner = frame.place_of(node, node.id), program.owner(node, node.id)
    binding = program.only_binding(owner, node.id)
    if definition := _defined(frame, node, binding):
        return kinds.one(Function(definition, place))
    return read_place(frame, node, place, lambda: seen_in_variable(frame, node, place))


def library(frame: Frame, node: ast.expr, name: str) -> Kinds:
    module, _, last = name.rpartition(".")
    if module and any(_is_of_module(frame, x) for x in frame.lifting.program.attribute_uses(last)):
        raise Declined(f"the program replaces {name}")
    if module in ("numpy", "math") and last in _CONSTANTS:
        frame.edit(node, _CONSTANTS[last])
        return kinds.constant(float("inf")) if last == "inf" else kinds.FLOAT
    if name == "numpy.newaxis":
        frame.edit(node, "None")
        return kinds.NONE
    if name in ("numpy.r_", "numpy.c_", "scipy.stats.norm"):
        return kinds.one(Library(name))
    return kinds.one(Library((frame.lifting.evidence.name(node) or name).removeprefix("_")))


def read_part(frame: Frame, node: ast.Attribute | ast.Subscript, holder: Holder) -> Kinds:
    place = part_of(node, holder)
    if holder.is_dict:  # The wrapper reads the entry early, which would add it to a defaultdict.
        check = frame.top.written("$require_types([dict], {})", holder.place.text)
        frame.lifting.checks[check] = None
    return read_place(frame, node, place, lambda: seen_in_part(frame, node))


def read_column(frame: Frame, node: ast.Attribute | ast.Subscript, record: kinds.Record) -> Kinds:
    site, name = column(frame, node, record)
    frame.edit(node, "{}[{}]", name, node.value)
    return site.items


def read_optional_entry(frame: Frame, node: ast.Call, record: kinds.Record) -> Kinds:
    """Translate `each.get("key", 1.0)`, where `each` is one of the dicts in a list."""
    method, are_constants = node.func, all(isinstance(each, ast.Constant) for each in node.args)
    is_get = isinstance(method, ast.Attribute) and method.attr == "get" and not node.keywords
    if not isinstance(method, ast.Attribute) or not (is_get and are_constants and node.args):
        raise Declined("a dict in a list is used as more than a holder of values")
    entry = ast.Subscript(method.value, node.args[0], ast.Load())
    spelling = f".get({', '.join(map(ast.unparse, node.args))})"
    site, name = _column(frame, entry, record, frame.lifting.evidence.values(node), spelling)
    frame.edit(node, "{}[{}]", name, method.value)
    return site.items


def column(
    frame: Frame, node: ast.Attribute | ast.Subscript, record: kinds.Record
) -> tuple[kinds.ListSite, str]:
    """Return the list that holds one attribute of all the objects, and its name in the frame."""
    if isinstance(node, ast.Attribute) and frame.lifting.program.decorated(node.attr):
        raise Declined(f"{node.attr} may be a property")
    return _column(frame, node, record, seen_in_part(frame, node), "")


def _column(
    frame: Frame,
    node: ast.Attribute | ast.Subscript,
    record: kinds.Record,
    seen: Sequence[Value],
    spelling: str,
) -> tuple[kinds.ListSite, str]:
    lifting, objects = frame.lifting, record.origin
    part = part_of(node, Holder(Place("", objects.words), record.type == "dict"))
    each, words = lifting.source.fresh("each"), (*part.words[:-2], "_".join(part.words[-2:]))
    place = Place(f"[{each}{spelling or part.text} for {each} in {objects.text}]", words)
    lifting.columns[place] = objects, part.text
    lifting.mark(lifting.site(place), "is_read")
    site = observed_list(lifting, place, seen)
    lifting.add_input(place, kinds.one(kinds.List(site)))
    if lifting.knows((site, "is opaque")):
        raise Declined(f"{part.words[-1]} holds values that cannot be compiled")
    return site, frame.argument(place)


def part_of(node: ast.Attribute | ast.Subscript, holder: Holder) -> Place:
    if isinstance(node, ast.Attribute) and not holder.is_dict and not node.attr.startswith("__"):
        return holder.place.attribute(node.attr)
    key = getattr(getattr(node, "slice", None), "value", None)
    if holder.is_dict and isinstance(key, str) and repr(key) == f"'{key}'" and '"' not in key:
        return holder.place.entry(key)
    raise Declined(f"{holder.place.text} is used as more than a holder of values")


def read_place(frame: Frame, node: ast.expr, place: Place, seen: Seen) -> Kinds:
    lifting = frame.lifting
    current = frame.top.live.get(place, UNASSIGNED)
    if current >= UNASSIGNED or place in lifting.boxes:
        values = seen()
        if values and all(map(is_function, values)):
            return checked_function(frame, node, place, values)
        if at_first := lifting.add_input(place, observed(lifting, place, values)):
            current = kinds.join(current - UNASSIGNED, at_first)
    if kinds.is_static(current):
        return _static(current)
    if place in lifting.boxes:
        frame.edit(node, "{}[0]", frame.argument(place))
        return kinds.join(current - UNASSIGNED, lifting.boxes[place])
    if (name := frame.argument(place)) != getattr(node, "id", None):
        frame.edits[node] = name
    if current >= UNASSIGNED and frame is not frame.top:
        raise NotKnownYet(f"{place.text} may have no value")
    return _assigned_only(frame, node, place, current)


def read_unwritten(frame: Frame, place: Place, seen: Seen) -> tuple[str, Kinds]:
    """Return the text and the kinds of a place that the user's code does not read here."""
    node = ast.Name("", ast.Load())
    frame.edits[node] = ""
    found = read_place(frame, node, place, seen)
    return frame.edits[node], found


def assign_name(frame: Frame, node: ast.Name, value: Kinds) -> None:
    if frame.owns(node.id):
        _rename(frame, node)
        frame.live[node.id] = value
        frame.just_assigned.append(node.id)
        return
    if any(each.owns(node.id) for each in frame.definers()):
        raise Declined(f"{node.id} is assigned by an inner function")
    place = frame.place_of(node, node.id)
    assign_place(frame, node, place, value, lambda: seen_in_variable(frame, node, place))


def assign_part(
    frame: Frame, node: ast.Attribute | ast.Subscript, of: Holder, value: Kinds
) -> None:
    if isinstance(node, ast.Attribute) and frame.lifting.program.decorated(node.attr):
        raise Declined(f"{node.attr} may be a property")
    assign_place(frame, node, part_of(node, of), value, lambda: seen_in_part(frame, node))


def assign_place(frame: Frame, node: ast.expr, place: Place, value: Kinds, seen: Seen) -> None:
    lifting = frame.lifting
    if place.text.endswith(")"):
        raise Declined(f"{place.words[-1]} belongs to a function that the loop cannot see")
    lifting.learn(("assigned", place))
    lifting.assigned[place] = seen
    if kinds.is_static(lifting.grown(("input", place))):
        raise Declined(f"{place.text} is not always the same object")
    if frame is frame.top and place not in lifting.boxes:
        frame.live[place] = value
        frame.just_assigned.append(place)
        if not kinds.is_static(value) and (name := frame.argument(place)) != getattr(
            node, "id", ""
        ):
            frame.edits[node] = name
        return
    at_first = lifting.add_input(place, observed(lifting, place, seen()))
    if not at_first or not value:
        raise NotKnownYet(f"{place.text} was never seen to have a value")
    if not all(isinstance(x, _BOXED) for x in at_first | value):
        raise Declined(f"a helper assigns {place.text}, which is no number or array")
    lifting.boxes[place] = lifting.grown(("box", place), value)
    if kinds.select(both := at_first | lifting.boxes[place], kinds.List):
        kinds.every(both, kinds.List)
        if both & kinds.NONE:
            raise kinds.Ambiguous(f"{place.text} may be None")
        lifting.link(both)
    lifting.effects += 1
    frame.edit(node, "{}[0]", frame.argument(place))


def flag(frame: Frame, key: str | Place) -> str:
    """Return the name of the variable that says whether another one has been assigned."""
    name = key.words[-1] if isinstance(key, Place) else key
    return frame.new_name(("flag", key), f"has_{name}", "is_assigned")


def _assigned_only(frame: Frame, node: ast.expr, key: str | Place, current: Kinds) -> Kinds:
    if kinds.is_static(current):
        return _static(current)
    if kinds.Clash() in current:
        raise kinds.Ambiguous(f"{ast.unparse(node)} holds arrays of several dtypes")
    if current <= UNASSIGNED:
        raise NotKnownYet(f"{ast.unparse(node)} was never seen to have a value")
    if current > UNASSIGNED:
        if is_store(node):
            raise Declined(f"{ast.unparse(node)} may have no value")
        frame.lifting.learn((frame, "flag", key))
        frame.flags[key] = flag(frame, key)
        frame.edit(node, "$assigned({}, {})", node, flag(frame, key))
    dtypes = {each.dtype for each in kinds.select(current, kinds.Number)}
    if "uint64" in dtypes and len(dtypes) > 1:
        raise Declined("Numba would turn uint64 into float64")
    frame.lifting.link(current)
    return current - UNASSIGNED


def _static(current: Kinds) -> Kinds:
    if len(current) > 1:
        raise Declined("a variable does not always hold the same object or function")
    return current


def is_rebound(frame: Frame, name: str) -> bool:
    return name in names.written(frame.nodes)


def _rename(frame: Frame, node: ast.Name) -> None:
    if frame.host:
        frame.edits[node] = frame.own_name(node.id)


def _is_builtin(frame: Frame, node: ast.Name) -> bool:
    program = frame.lifting.program
    is_unbound = program.is_unbound(program.owner(node, node.id), node.id)
    return is_unbound and "." not in program.imported_name(node)


def _is_of_module(frame: Frame, node: ast.expr) -> bool:
    owner = getattr(node, "value", None)
    is_imported = isinstance(owner, ast.Name) and frame.lifting.program.imported_name(owner)
    return is_store(node) and bool(is_imported)


def _defined(
    frame: Frame, node: ast.Name, binding: ast.AST | None
) -> ast.FunctionDef | ast.Lambda | None:
    """Return the function that a name always is, going by the source alone."""
    if isinstance(binding, ast.FunctionDef):
        return binding
    statement = frame.source.parent(binding) if isinstance(binding, ast.Name) else None
    if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Lambda):
        return statement.value
    return None


def is_function(value: Value) -> bool:
    return bool(value.name) and value.type not in ("module", "type")


def checked_function(frame: Frame, node: ast.expr, place: Place, values: Sequence[Value]) -> Kinds:
    """Return the function that a variable or method was seen to be. The wrapper checks it."""
    lifting = frame.lifting
    if place in lifting.assigned:
        raise Declined(f"{place.text} is not always the same function")
    value = lifting.chosen(list({(each.name, each.defined_at): each for each in values}.values()))
    if not (definition := lifting.program.function(value)):
        module, _, last = value.name.rpartition(".")
        if module not in ("numpy", "math"):
            raise Declined(f"{value.name} cannot be compiled")
        same = f"$require({{}} is ${'np' if module == 'numpy' else module}.{last})"
        lifting.checks[frame.top.written(same, place.text)] = None
        return kinds.one(Library(value.name))
    owner = None
    if value.type == "method":
        if isinstance(node, ast.Attribute) and node.attr == getattr(definition, "name", ""):
            owner = Holder(Place(place.text.rpartition(".")[0], place.words[:-1]))
        else:
            owner = Holder(Place(f"{place.text}.__self__", (*place.words, "owner")))
    require_function(frame, place, definition)
    return kinds.one(Function(definition, place, owner))


def require_function(frame: Frame, place: Place, function: ast.FunctionDef | ast.Lambda) -> None:
    if not (name := frame.lifting.program.qualified_name(function, by_names=True)):
        raise Declined(f"{place.text} cannot be told from another function of its name")
    module = guards.module_text(frame.lifting.source, frame.lifting.evidence.source(function))
    check = frame.top.written('$require($is_function({}, {}, "{}"))', place.text, module, name)
    frame.lifting.checks[check] = None
    if not frame.lifting.program.qualified_name(function):
        spelt = repr(sorted(names_in(function)))
        check = frame.top.written("$require($names_in({}) == set({}))", place.text, spelt)
        frame.lifting.checks[check] = None
