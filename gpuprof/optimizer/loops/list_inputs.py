"""Passes lists to a compiled function as arrays, and copies their changes back.

Numba takes Python's lists only with a warning, and its own lists compile code as they are made.
"""

from dataclasses import replace

from . import kinds, sequences
from .frames import scalar_type
from .kinds import Array, Declined, Kinds, List, ListSite, Number, Place, Record, Tuple
from .passing import Passing, limit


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


def _add_values(passing: Passing, place: Place, site: ListSite) -> str:
    """Return how compiled code makes the list."""
    frame = passing.frame
    if site.is_read and site.given:
        passing.arguments[frame.needs[place]], unpacked = _packed(passing, place, site)
    else:
        if site.is_read:
            passing.require("$require(not {})", place.text)
        # Only from an append in the same function can Numba tell an array's layout.
        is_inferred = kinds.are(site.form, Array) and not site.is_read and not frame.callees
        unpacked = "[]" if is_inferred else sequences.empty_list(frame, site)
    if site.is_changed:
        if site.is_read and site.given and not kinds.are(site.given, Number | Tuple):
            raise Declined("a list of lists or objects is rearranged")
        _write_back(passing, place, site)
    for rows in (each.site for each in kinds.select(site.given, List) if each.site.is_changed):
        result, row = passing.results.keep(site), passing.lifting.source.fresh("row")
        if (converted := passing.results.items(row, [rows])) != row:
            passing.conversions[result] = f"[{converted} for {row} in {result}]"
        line = "{0}[:] = {1}" if rows.is_read else "{0}.extend({1})"
        _write_each(passing, place.text, result, line)
    return unpacked


def _packed(passing: Passing, place: Place, site: ListSite) -> tuple[str, str]:
    """Return how the wrapper passes a list, and how compiled code makes a list of that."""
    frame, text, name = passing.frame, place.text, passing.frame.needs[place]
    if kinds.are(site.given, Number):
        return _as_array(passing, "list_as_array", text, site.given, site.form), f"list({name})"
    if kinds.are(site.given, kinds.Text):
        passing.require_type("str", f"*{text}")
        # Numba compiles anew for each length, and NumPy drops null characters at a string's end.
        passing.require('$require(0 < len({0}) <= 99 and chr(0) not in "".join({0}))', text)
        return frame.written("tuple({})", text), f"list({name})"
    if kinds.are(site.given, Record):
        if kinds.single(site.given, Record).type == "dict":
            passing.require_type("dict", f"*{text}")
        passing.require("$require(len(set(map(type, {}))) == 1)", text)
        passing.require("$require_distinct(*{})", text)
        return frame.written("len({})", text), f"list(range({name}))"
    if kinds.are(site.given, Tuple):
        given, form = (kinds.single(each, Tuple).items for each in (site.given, site.form))
        passing.require_type("tuple", f"*{text}")
        passing.require("$require(set(map(len, {})) <= {{{}}})", text, str(len(given)))
        row = passing.lifting.source.fresh("row")
        arrays = [
            _as_array(passing, "list_as_array", f"[{row}[{number}] for {row} in {text}]", *pair)
            for number, pair in enumerate(zip(given, form, strict=True))
        ]
        columns = ", ".join(f"{name}[{number}]" for number in range(len(arrays)))
        return "({},)".format(",\n".join(arrays)), f"list(zip({columns}))"
    rows = kinds.single(site.given, List).site
    passing.lists.append(f"*{text}")
    if rows.is_read and rows.given:
        packed = _as_array(passing, "rows_as_arrays", text, rows.given, rows.form)
        return packed, frame.written("$list_of_rows({})", name)
    passing.require_type("list", f"*{text}")
    if rows.is_read:
        passing.require("$require(not any({}))", text)
    empty = sequences.empty_list(frame, rows)
    return frame.written("len({})", text), f"[{empty} for _ in range({name})]"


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
    if is_ragged := kinds.rank(site.given) == 1:
        passing.arguments[name] = frame.written("$joined_arrays({})", text)
    else:
        passing.arguments[name] = frame.written("$np.array({})", text)
    unpacked = frame.written("$list_of_arrays({})" if is_ragged else "list({})", name)
    if place in lifting.changed:
        _write_each(passing, text, passing.results.copies(site), "{0}[...] = {1}")
    if site.is_changed:
        if place not in lifting.columns:
            raise Declined("a long list of arrays is rearranged")
        _write_back(passing, place, site)
    copies = frame.new_name(("copies", place), f"all_{name}")
    passing.opening.append(f"{copies} = {unpacked}")
    return f"{copies}[:]"


def _write_back(passing: Passing, place: Place, site: ListSite) -> None:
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


def _as_array(passing: Passing, helper: str, text: str, given: Kinds, form: Kinds) -> str:
    dtype = passing.frame.written(scalar_type(kinds.common_dtype(form)))
    arguments = text, passing.types(given), dtype, *limit(given)
    return passing.frame.written(f"${helper}({{}})", ", ".join(arguments))
