"""Passes each input to a compiled function, and sees that no two are aliases where that matters."""

import itertools

from . import kinds, list_inputs, sequences
from .frames import Frame
from .kinds import Ambiguous, Array, Declined, Kinds, List, Place, Stream
from .lifting import CHARACTERS, REAL_STRINGS, RECURSES
from .passing import Passing
from .results import Results

_TWISTERS = {"RandomState": "numpy_twister", "Random": "python_twister"}


def passed(frame: Frame, results: Results) -> Passing:
    passing, inputs = Passing(frame, results), frame.lifting.inputs
    tables = [each for each in frame.needs if each in frame.lifting.tables.values()]
    for part in (part for part, whole in frame.lifting.tables.items() if whole in tables):
        frame.argument(part)
    places = [each for each in frame.needs if each in inputs and each not in tables]
    for place in places:
        if kinds.are(value := inputs[place], List) and not value & kinds.NONE:
            list_inputs.add(passing, place, kinds.single(value, List).site)
        elif frame.lifting.knows((place, CHARACTERS)):
            _add_characters(passing, place, value)
        else:
            if not frame.lifting.knows((place, "is a literal")):
                passing.check(place.text, value)
            passing.arguments[frame.needs[place]] = _argument(passing, place, value)
    for place in tables:
        _add_table(passing, place, inputs[place])
    if frame.lifting.knows(RECURSES) and passing.arrays:  # Any other has a type of its own.
        passing.require("$require(all(a.flags.behaved for a in [{}]))", ", ".join(passing.arrays))
    _add_undoing(passing)
    _check_shared_contents(passing, places)
    _check_shared_holders(passing, places)
    return passing


def _add_table(passing: Passing, place: Place, value: Kinds) -> None:
    if value & kinds.NONE or place in passing.lifting.boxes:
        raise Declined(f"{place.text} is not always a dict or a set")
    passing.lists.append(place.text)
    if kinds.are(value, kinds.Dict):
        list_inputs.add_dict(passing, place, kinds.single(value, kinds.Dict))
        return
    items = passing.results.first_name(kinds.single(value, kinds.Set).site)
    passing.require_type("set", place.text)
    passing.opening.append(f"{passing.frame.needs[place]} = set({items})")


def _argument(passing: Passing, place: Place, value: Kinds) -> str:
    frame, text, name = passing.frame, place.text, passing.frame.needs[place]
    if kinds.are(value, Array):
        passing.arrays.append(text)
    if place in passing.lifting.boxes:
        _add_box(passing, place, value)
    elif kinds.are(value, kinds.Text) and not passing.lifting.knows(REAL_STRINGS):
        is_spelt = passing.lifting.is_spelt(value)
        return frame.written("$code_points({})" if is_spelt else "$Words.number({})", text)
    elif any(each.is_numpy for each in kinds.select(value, kinds.Text)):
        return frame.written("str({})", text)
    elif kinds.are(value, Stream) and (helper := _TWISTERS.get(kinds.single(value, Stream).family)):
        passing.twisters.append(text)
        state = passing.results.add(name)
        passing.write_backs.append(frame.written(f"$keep_{helper}({{}}, {{}})", text, state))
        return frame.written(f"${helper}({{}})", text)
    return text


def _add_characters(passing: Passing, place: Place, value: Kinds) -> None:
    frame, text = passing.frame, place.text
    if passing.lifting.knows(REAL_STRINGS) or not kinds.are(value, kinds.Text):
        raise Declined(f"{text} is used as more than a sequence of characters")
    passing.require_type("str, list, $np.ndarray", text)
    passing.require("$require(set(map(len, {})) <= {{1}})", text)
    passing.arguments[frame.needs[place]] = frame.written('$code_points("".join({}))', text)


def _add_box(passing: Passing, place: Place, at_first: Kinds) -> None:
    name, value = passing.frame.needs[place], kinds.join(at_first, passing.lifting.boxes[place])
    if value & kinds.NONE:
        raise Ambiguous(f"{place.text} may be None")
    first = sequences.widest(passing.frame, name, at_first, value)
    passing.opening.append(
        f"{name} = [{first}{sequences.any_layout(passing.lifting.boxes[place])}]"
    )
    passing.boxes[place.text] = result = passing.results.add(f"{name}[0]")
    passing.conversions[result] = passing.results.converted(result, value)


def _add_undoing(passing: Passing) -> None:
    lifting, saved = passing.lifting, []
    for place in lifting.changed:
        value = lifting.inputs.get(place)
        if not value or kinds.are(value, Array):  # A row of an input is no input itself.
            saved.append(place.text)
        elif kinds.are(value, Stream) and kinds.single(value, Stream).family == "Generator":
            passing.undoing.append(passing.frame.written("$rewound_on_error({})", place.text))
        elif f"*{place.text}" in passing.arrays:
            saved.append(f"*{place.text}")
    if saved:
        passing.undoing.append(passing.frame.written("$undone_on_error({})", ", ".join(saved)))


def _check_shared_contents(passing: Passing, places: list[Place]) -> None:
    """See that a container or an array that is copied in, and then changed, has no alias."""
    lifting = passing.lifting
    sites = [x.site for place in places for x in kinds.select(lifting.inputs[place], List)]
    rows = [x.site for each in sites for x in kinds.select(each.given, List)]
    is_changed = any(x.is_changed and x.origin not in lifting.columns for x in sites)
    if (is_changed and len(passing.lists) > 1) or any(each.is_changed for each in rows):
        passing.require_all("require_distinct", passing.lists)
    if len(passing.twisters) > 1:
        passing.require_all("require_distinct", passing.twisters)
    changed = (lifting.inputs.get(each, kinds.NONE) for each in lifting.changed)
    if passing.copied_arrays and not all(kinds.are(each, Stream) for each in changed):
        passing.require_all("require_apart", [*passing.copied_arrays, *passing.arrays])


def _check_shared_holders(passing: Passing, places: list[Place]) -> None:
    """See that an attribute or entry that is assigned is not reached by another way too."""
    lifting = passing.lifting
    written = {
        *lifting.assigned,
        *(x for x in lifting.columns | lifting.tables if x.text in lifting.changed_lists()),
    }
    for pair in itertools.combinations(dict.fromkeys([*places, *lifting.assigned]), 2):
        (owner, part), (other, same) = (_owner_and_part(passing, each) for each in pair)
        if written.isdisjoint(pair) or not (part == same or "*" in (part, same)):
            continue
        if part == same and any(lifting.knows((x, "is shared")) for x in (owner, other)):
            raise Declined(f"{part} may be one variable that is spelt in two ways")
        if owner and other and (owner != other or part != same):
            passing.require_all("require_distinct", [owner, other])


def _owner_and_part(passing: Passing, place: Place) -> tuple[str, str]:
    if column := passing.lifting.columns.get(place):
        return f"*{column[0].text}", column[1].strip('.["]')
    if table := passing.lifting.tables.get(place):
        return table.text, "*"
    if place.text.isidentifier() or place.text.endswith((")", "'", '"')):
        return "", place.text
    cut = place.text.rfind("[" if place.text.endswith("]") else ".")
    return place.text[:cut], place.words[-1]
