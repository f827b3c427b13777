"""Passes lists to a compiled function as arrays, and copies their changes back.

Numba takes Python's lists only with a warning, and its own lists compile code as they are made.
"""

from dataclasses import replace

from . import kinds, sequences
from .frames import scalar_type
from .kinds import Array, Declined, Dict, Kinds, List, ListSite, Number, Place, Record, Text, Tuple
from .lifting import REAL_STRINGS
from .passing import Passing, limit

_CLASSES = {"": "dict", kinds.COUNTER: "$collections.Counter", kinds.SET: "set"}


def add(passing: Passing, place: Place, site: ListSite) -> None:
    frame, lifting, text = passing.frame, passing.lifting, place.text
    name = frame.needs[place]
    if place in lifting.boxes:
        result = passing.boxes[text] = passing.results.add(f"{name}[0]")
        value = kinds.join(lifting.inputs[place], lifting.boxes[place])
        passing.conversions[result] = passing.results.converted(result, value)
    if place not in lifting.columns and place not in lifting.tables:
        passing.lists.append(text)
        passing.require_type("tuple" if site.is_tuple else "list", text)
    if site.is_read and kinds.are(site.given, Array):
        unpacked = _add_arrays(passing, place, site)
    else:
        unpacked = _add_values(passing, place, site)
    first = passing.results.first_name(site) if site in passing.results.kept else name
    passing.opening.append(" = ".join(dict.fromkeys([first, name, unpacked])))
    if place in lifting.boxes:
        passing.opening[-1] = f"{first} = {unpacked}"
        passing.opening.append(f"{name} = [{first}]")


def add_dict(passing: Passing, place: Place, table: Dict) -> None:
    """Its keys and its values are inputs of their own."""
    frame, results, text = passing.frame, passing.results, place.text
    if table.default in _CLASSES:
        passing.require_type(_CLASSES[str(table.default)], text)
    else:
        passing.require_type("$collections.defaultdict", text)
        if isinstance(table.default, str):
            passing.require(f"$require({{}}.default_factory is {table.default})", text)
    keys, values = map(results.first_name, (table.keys, table.values))
    passing.opening.append(
        frame.written("{} = $table_of({}, {})", frame.needs[place], keys, values)
    )
    if not table.keys.is_changed:
        return
    new_keys, new_values = results.add(keys), results.add(values)
    for result, site in (new_keys, table.keys), (new_values, table.values):
        if site.is_rearranged:
            passing.conversions[result] = results.items(result, [site])
        else:
            tail = frame.written("{}[len({}) :]", result, text)
            passing.conversions[result] = results.items(tail, [replace(site, items=site.appended)])
    if table.values.is_rearranged:
        new_keys = f"[*{text}, *{new_keys}]"
    line = frame.written("dict.update({}, zip({}, {}))", text, new_keys, new_values)
    passing.write_backs.append(f"{text}.update({new_keys})" if table.default == kinds.SET else line)


def _add_values(passing: Passing, place: Place, site: ListSite) -> str:
    """Return how compiled code makes the list."""
    frame = passing.frame
    if site.is_read and site.given:
        name = frame.needs[place]
        passing.arguments[name], unpacked = _packed(
            passing, place.text, name, site.given, site.form
        )
    else:
        if site.is_read:
            passing.require("$require(not {})", place.text)
        # Only from an append in the same function can Numba tell an array's layout.
        is_inferred = kinds.are(site.form, Array) and not site.is_read and not frame.callees
        unpacked = "[]" if is_inferred else sequences.empty_list(frame, site)
    if site.is_changed:
        is_added_to = place in passing.lifting.tables and not site.is_rearranged
        if site.is_read and site.given and not _is_flat(site.given) and not is_added_to:
            raise Declined("a list of lists or objects is rearranged")
        _write_back(passing, place, site)
    for rows in (each.site for each in kinds.select(site.given, List) if each.site.is_changed):
        result, row = passing.results.keep(site), passing.lifting.source.fresh("row")
        if (converted := passing.results.items(row, [rows])) != row:
            passing.conversions[result] = f"[{converted} for {row} in {result}]"
        line = "{0}[:] = {1}" if rows.is_read else "{0}.extend({1})"
        _write_each(passing, place.text, result, line)
    return unpacked


def _is_flat(items: Kinds) -> bool:
    if kinds.are(items, Tuple):
        return all(map(_is_flat, kinds.single(items, Tuple).items))
    return kinds.are(items, Number | Text)


def _packed(
    passing: Passing, text: str, name: str, given: Kinds, form: Kinds, depth: int = 0
) -> tuple[str, str]:
    """Return how the wrapper passes a list, and how compiled code makes a list of that."""
    frame = passing.frame
    if kinds.are(given, Number):
        dtype = frame.written(scalar_type(kinds.common_dtype(form)))
        arguments = ", ".join([text, passing.types(given), dtype, *limit(given)])
        return frame.written("$list_as_array({})", arguments), f"list({name})"
    if kinds.are(given, Text):
        return _packed_texts(passing, text, name, form)
    if kinds.are(given, Record):
        if kinds.single(given, Record).type == "dict":
            passing.require_type("dict", f"*{text}")
        passing.require("$require(len(set(map(type, {}))) == 1)", text)
        passing.require("$require_distinct(*{})", text)
        return frame.written("len({})", text), f"list(range({name}))"
    if kinds.are(given, Tuple):
        columns = list(zip(*(kinds.single(x, Tuple).items for x in (given, form)), strict=True))
        column = frame.call_with_value("$column_of({}, {}, ", text, str(len(columns)))
        parts = [
            _packed(passing, column.format(number), f"{name}[{number}]", own, shared, depth + 2)
            for number, (own, shared) in enumerate(columns)
        ]
        arrays, lists = zip(*parts, strict=True)
        return "({},)".format(",\n".join(arrays)), f"list(zip({', '.join(lists)}))"
    passing.lists.append(f"*{text}")
    if kinds.are(given, Dict):
        table, row = kinds.single(given, Dict), passing.lifting.source.fresh("row")
        passing.require_type("dict", f"*{text}")
        keys, key_rows = _packed_rows(passing, text, f"{name}[0]", table.keys, "dict", 2)
        views = frame.written("[list({0}.values()) for {0} in {1}]", row, text)
        values, value_rows = _packed_rows(passing, views, f"{name}[1]", table.values, "list", 2)
        tables = frame.written(
            "[$table_of(*{0}) for {0} in zip({1}, {2})]", row, key_rows, value_rows
        )
        return f"({keys},\n{values})", tables
    rows = kinds.single(given, List).site
    return _packed_rows(passing, text, name, rows, "set" if rows.is_set else "list", depth + 1)


def _packed_rows(
    passing: Passing, text: str, name: str, rows: ListSite, type_name: str, depth: int
) -> tuple[str, str]:
    frame = passing.frame
    if rows.is_changed and (
        depth > 1 or (rows.is_read and rows.given and not _is_flat(rows.given))
    ):
        raise Declined("a list or a dict deep inside another is changed")
    if rows.is_read and rows.given:
        flat = frame.written("$flattened({}, {})", type_name, text)
        packed, items = _packed(passing, flat, f"{name}[0]", rows.given, rows.form, depth)
        both = frame.written("({}, $ends_of({}))", packed, text)
        return both, frame.written("$list_of_rows({}, {}[1])", items, name)
    passing.require_type(type_name, f"*{text}")
    if rows.is_read:
        passing.require("$require(not any({}))", text)
    empty = sequences.empty_list(frame, rows)
    return frame.written("len({})", text), f"[{empty} for _ in range({name})]"


def _packed_texts(passing: Passing, text: str, name: str, form: Kinds) -> tuple[str, str]:
    frame = passing.frame
    if passing.lifting.is_spelt(form):
        packed = frame.written(
            '($code_points("".join($all_of_type(str, {0}))), $ends_of({0}))', text
        )
        return packed, frame.written("[each[::1] for each in $list_of_rows(*{})]", name)
    if not passing.lifting.knows(REAL_STRINGS):
        return frame.written("$words_as_array({})", text), f"list({name})"
    passing.require_type("str", f"*{text}")
    # Numba compiles anew for each length, and NumPy drops null characters at a string's end.
    passing.require('$require(0 < len({0}) <= 99 and chr(0) not in "".join({0}))', text)
    return frame.written("tuple({})", text), f"list({name})"


def _add_arrays(passing: Passing, place: Place, site: ListSite) -> str:
    """A few arrays are passed as they are. Numba would compile anew for each larger number."""
    frame, lifting, text = passing.frame, passing.lifting, place.text
    name = frame.needs[place]
    passing.check(f"*{text}", site.given)
    if lifting.passes_as_tuple(site):
        passing.require("$require(0 < len({}) <= {})", text, str(kinds.FEW_ARRAYS))
        passing.arguments[name] = frame.written("tuple({})", text)
        passing.arrays.append(f"*{text}")
        if site.is_changed:
            _write_back(passing, place, site)
        return f"list({name})"
    passing.copied_arrays.append(f"*{text}")
    dtype = scalar_type(kinds.only_dtype(site.given))
    if is_ragged := kinds.rank(site.given) == 1:
        passing.arguments[name] = frame.written(f"$joined_arrays({{}}, {dtype})", text)
    else:
        passing.arguments[name] = frame.written("$np.array({})", text)
    unpacked = frame.written("$list_of_rows(*{})" if is_ragged else "list({})", name)
    if place in lifting.changed:
        _write_each(passing, text, passing.results.copies(site), "{0}[...] = {1}")
    if site.is_changed:
        if place not in lifting.columns | lifting.tables:
            raise Declined("a long list of arrays is rearranged")
        _write_back(passing, place, site)
    copies = frame.new_name(("copies", place), f"all_{name}")
    passing.opening.append(f"{copies} = {unpacked}")
    return f"{copies}[:]"


def _write_back(passing: Passing, place: Place, site: ListSite) -> None:
    if place in passing.lifting.tables:
        return
    result = passing.results.keep(site)
    if site.is_read and not site.is_rearranged:
        # The old items keep their types, such as that of the 0 that a list of floats began with.
        tail = passing.frame.written("{}[len({}) :]", result, place.text)
        passing.conversions[result] = passing.results.items(
            tail, [replace(site, items=site.appended)]
        )
        passing.write_backs.append(f"{place.text}.extend({result})")
        return
    passing.conversions[result] = passing.results.items(result, [site])
    if place in passing.lifting.columns:
        objects, attribute = passing.lifting.columns[place]
        _write_each(passing, objects.text, result, f"{{0}}{attribute} = {{1}}")
    elif site.is_read:
        passing.write_backs.append(f"{place.text}[:] = {result}")
    else:
        passing.write_backs.append(f"{place.text}.extend({result})")


def _write_each(passing: Passing, old: str, new: str, line: str, *more: str) -> None:
    names = [*map(passing.lifting.local_name, ("original", "changed")), *more]
    head = passing.frame.written("for {} in zip({}, {}):", ", ".join(names), old, new)
    passing.write_backs.append(f"{head}\n    {line.format(*names)}")
