"""Reads and assigns items and slices of arrays, lists, tuples and strings."""

import ast

from .. import names
from . import arithmetic, delays, kinds, new_arrays, sequences, texts
from .frames import CALL, Frame, Operand
from .kinds import Array, Declined, Kinds, List, Number, Place, Text, Tuple


def read(frame: Frame, node: ast.Subscript, value: Kinds) -> Kinds:
    is_slice = isinstance(node.slice, ast.Slice)
    if kinds.are(value, Array):
        if block := _block(frame, node, value):
            frame.edit(node, "{}[{}][:, {}]", frame.bracketed(node.value), *block)
            return frozenset(Array(each, 2) for each in kinds.dtypes(value))
        found = _of_arrays(frame, node, value)
        _sort_only_first(frame, node)
        mask = frame.found.get(node.slice, frozenset())
        is_mask = kinds.are(mask, Array) and kinds.dtypes(mask) == {"bool"}
        if is_mask and kinds.rank(value) == 1 and isinstance(node.ctx, ast.Load):
            frame.edit(node, "$selected({}, {})", node.value, node.slice)
        return found
    if kinds.are(value, Tuple):
        if value & kinds.NONE:
            frame.edit(node.value, "$known_tuple({})", node.value)
        return _of_tuple(frame, node, kinds.single(value, Tuple))
    _position(frame, node.slice)
    if kinds.are(value, Text):
        return texts.sliced(frame, value) if is_slice else sequences.iterated(frame, value)
    if is_slice:
        return sequences.derived_list(frame, node, value)
    return sequences.read_items(frame, value)


def store(frame: Frame, node: ast.Subscript, into: Kinds, value: Kinds) -> str:
    """Return the template of the check that the value needs, or "" if it needs none."""
    if kinds.are(into, List):
        _position(frame, node.slice)
        sequences.read_items(frame, into)
        if isinstance(node.slice, ast.Slice):
            if kinds.are(value, kinds.Items):
                sequences.store_items(frame, into, sequences.iterated(frame, value))
                return "list({})"
            frame.lifting.link(into | value)
            sequences.store_items(frame, into, sequences.read_items(frame, value))
            return "{}[:]"  # Numba does not notice if a list is assigned to a slice of itself.
        sequences.store_items(frame, into, value)
        return ""
    if block := _block(frame, node, into):
        if (
            kinds.dtypes(value) - {"float64", "int64"}
            or kinds.dtypes(into) != {"float64"}
            or kinds.rank(value) > 2
        ):
            raise Declined("a block is given unusual values")
        for each in kinds.select(into, Array):
            frame.lifting.change(each.origin)
        frame.edits[node] = CALL
        return frame.call_with_value("$set_block({}, {}, {}, ", node.value, *block)
    targets = frame.found[node] = _of_arrays(frame, node, into, is_store=True)
    for each in kinds.select(targets, Array):
        frame.lifting.change(each.origin, not delays.is_private(frame, node.value))
    dtypes = {each.dtype for each in kinds.every(into, Array)}
    if kinds.are(value, List | Tuple) and kinds.rank(_without_origins(targets)) == 1:
        items = kinds.single(value, Tuple).items if kinds.are(value, Tuple) else ()
        numbers = kinds.join(*items) if items else sequences.iterated(frame, value)
        if any(arithmetic.fitting(numbers, each) for each in dtypes):
            raise Declined("numbers may not fit the array that they are stored in")
        kinds.every(numbers, Number)
        return "$np.array({})"
    if kinds.rank(value) > kinds.rank(_without_origins(targets)):
        raise Declined("an array is stored where fewer dimensions fit")
    if len(checks := {arithmetic.fitting(value, each) for each in dtypes} - {""}) > 1:
        raise Declined("an array is not always of the same integer type")
    return checks.pop() if checks else ""


def _sort_only_first(frame: Frame, node: ast.Subscript) -> None:
    """In `np.argsort(a)[:count]`, the later items need no order, and may have ties."""
    call, part, name = node.value, node.slice, frame.lifting.evidence.name
    if not isinstance(call, ast.Call) or not isinstance(part, ast.Slice) or part.step:
        return
    is_argsort = name(call.func) in ("numpy.argsort", "numpy.ndarray.argsort")
    is_from_start = not part.lower or isinstance(part.lower, ast.Constant)
    if not (is_argsort and is_from_start and part.upper) or part.upper in frame.with_effects:
        return
    is_method = name(call.func) != "numpy.argsort"
    array = getattr(call.func, "value", call) if is_method else call.args[0]
    is_plain = len(call.args) + is_method == 1 and not call.keywords
    if is_plain and kinds.rank(frame.found[call]) == 1:
        frame.edit(call, "$first_in_order({}, {})", array, part.upper)


def _without_origins(targets: Kinds) -> Kinds:
    return frozenset(sequences.part_of_array(x, x.ndim) for x in kinds.select(targets, Array))


def _block(frame: Frame, node: ast.Subscript, value: Kinds) -> list[ast.expr]:
    """Return the rows and the columns of `a[np.ix_(rows, columns)]`."""
    call = node.slice
    if not isinstance(call, ast.Call) or frame.lifting.evidence.name(call.func) != "numpy.ix_":
        return []
    kinds.single(frame.evaluate(call.func), kinds.Library)
    lines = [
        new_arrays.as_array(frame, Operand(x, frame.without_effects(x))).kinds for x in call.args
    ]
    ranks = [kinds.rank(each) for each in (value, *lines)]
    if (
        ranks != [2, 1, 1]
        or kinds.dtypes(kinds.join(*lines)) - {"int64", "int32"}
        or node.value in frame.with_effects
    ):
        raise Declined("a block is selected in an unusual way")
    return call.args


def _parts(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def _position(frame: Frame, index: ast.expr) -> None:
    parts = (index.lower, index.upper, index.step) if isinstance(index, ast.Slice) else (index,)
    for each in filter(None, parts):
        kinds.require_integers(frame.evaluate(each))


def _of_tuple(frame: Frame, node: ast.Subscript, value: Tuple) -> Kinds:
    try:
        if isinstance(index := node.slice, ast.Slice):
            parts = index.lower, index.upper, index.step
            bounds = [ast.literal_eval(each) if each else None for each in parts]
            return kinds.one(Tuple(value.items[slice(*bounds)]))
        return value.items[int(ast.literal_eval(index))]
    except (ValueError, IndexError, TypeError):
        kinds.require_integers(frame.evaluate(node.slice))
        return sequences.any_item(value)


def _of_arrays(frame: Frame, node: ast.Subscript, value: Kinds, is_store: bool = False) -> Kinds:
    """Return what an index selects. For a store, even one item is an array, with an origin."""
    rank = ndim = kinds.rank(value)
    parts = _parts(node)
    if found_items := _by_positions(frame, node, value, is_store):
        return found_items
    used, is_copy = 0, False
    for part in parts:
        if isinstance(part, ast.Slice):
            _position(frame, part)
            used += 1
            continue
        if isinstance(part, ast.Constant) and part.value is ...:
            continue
        index = frame.evaluate(part)
        if index == kinds.NONE and not is_store:
            ndim += 1
        elif kinds.are(index, Tuple) and part is node.slice:
            items = kinds.single(index, Tuple).items
            kinds.require_integers(kinds.join(*items))
            used, ndim = len(items), ndim - len(items)
        elif kinds.are(index, Array | List):
            is_sliced = all(isinstance(x, ast.Slice) for x in parts if x is not part)
            if is_copy or (len(parts) > 2 and not is_sliced) or "..." in map(ast.unparse, parts):
                raise Declined("Numba takes only simple indices that are arrays")
            _select_by_array(frame, node, part, index)
            used, is_copy = used + 1, True
        else:
            kinds.require_integers(index)
            used, ndim = used + 1, ndim - 1
    if used > rank:
        raise Declined("an array has too many indices")
    found = set[kinds.Kind]()
    for each in kinds.every(value, Array):
        origin = _narrowed(frame, node, each)
        if is_store:
            found.add(Array(each.dtype, ndim, origin))
        else:
            found.add(
                sequences.part_of_array(Array(each.dtype, ndim, None if is_copy else origin), ndim)
            )
    return frozenset(found)


def _by_positions(frame: Frame, node: ast.Subscript, value: Kinds, is_store: bool) -> Kinds | None:
    """Translate `a[rows, columns]`, `a[mask]` and `a[grid]`, which Numba takes only for vectors."""
    parts, rank = _parts(node), kinds.rank(value)
    seen = [frame.lifting.evidence.values(each) for each in parts]
    if not all(each and (each[0].is_array or each[0].type in ("list", "range")) for each in seen):
        return None
    if len(parts) == 1 and seen[0][0].ndim < 2:
        return None
    indices = [new_arrays.as_array(frame, frame.operand(each)).kinds for each in parts]
    ranks, dtypes = list(map(kinds.rank, indices)), kinds.dtypes(kinds.join(*indices))
    are_integers = all(map(kinds.is_integer, dtypes))
    is_read = not is_store and isinstance(node.ctx, ast.Load)
    if are_integers and is_read and len(parts) == 1:
        frame.edit(node, "$items_by({}, {})", node.value, *parts)
        return frozenset(Array(each, ranks[0] + rank - 1) for each in kinds.dtypes(value))
    if node.value in frame.with_effects:
        raise Declined("an expression with effects would not run exactly once")
    if are_integers and ranks == [1, 1] and rank == 2:
        positions = frame.written("$flat_positions({}, {}, {})", node.value, *parts)
    elif dtypes == {"bool"} and ranks == [rank]:
        positions = frame.written("$masked({}, {}).ravel()", node.value, *parts)
    else:
        raise Declined("Numba takes only simple indices that are arrays")
    items = "{}.ravel()[{}]" if is_read else "$in_order({}).reshape(-1)[{}]"
    frame.edit(node, items, frame.bracketed(node.value), positions)
    return frozenset(
        Array(x.dtype, 1, x.origin if is_store else None) for x in kinds.every(value, Array)
    )


def _select_by_array(frame: Frame, node: ast.Subscript, part: ast.expr, index: Kinds) -> None:
    """Translate an array or list of positions, or a mask, that selects along one axis."""
    if kinds.are(index, List):
        kinds.require_integers(sequences.read_items(frame, index))
        frame.edit(part, "$np.array({})", part)
        return
    dtypes = {each.dtype for each in kinds.every(index, Array)}
    if kinds.rank(index) != 1 or not (dtypes == {"bool"} or all(map(kinds.is_integer, dtypes))):
        raise Declined("Numba takes only simple indices that are arrays")
    if dtypes == {"bool"}:
        before = _parts(node)[: _parts(node).index(part)]
        if node.value in frame.with_effects or any(
            frame.found.get(x) == kinds.NONE for x in before
        ):
            raise Declined("Numba takes only simple indices that are arrays")
        if (
            part is node.slice
            and isinstance(node.ctx, ast.Load)
            and kinds.rank(frame.found[node.value]) == 1
        ):
            return  # The helper that selects the items checks the mask.
        axis = frame.written("{}[{}]", frame.bracketed(node.value), ", ".join("0" * len(before)))
        frame.edit(part, "$masked({}, {})", axis if before else node.value, part)


def _narrowed(frame: Frame, node: ast.Subscript, array: Array) -> Place | None:
    """Return only a part of an input, if that is all that is reached, so that less is saved."""
    origin, lifting = array.origin, frame.lifting
    if not origin or frame is not frame.top or origin in lifting.assigned:
        return origin
    if ast.unparse(node.value) != origin.text or lifting.way.is_shared:
        return origin

    def is_fixed(part: ast.expr) -> bool:
        plain = ast.Name, ast.Constant, ast.BinOp, ast.Add, ast.Sub, ast.Load
        if not all(isinstance(each, plain) for each in ast.walk(part)):
            return False
        return kinds.are(frame.found.get(part, kinds.NONE), Number) and not any(
            each in frame.hidden or frame.place_of(part, each) in lifting.assigned
            for each in names.read([part])
        )

    parts = _parts(node)
    if any(isinstance(x, ast.Constant) and x.value in (None, ...) for x in parts) or not all(
        isinstance(x, ast.Slice) or kinds.are(frame.found.get(x, kinds.NONE), Number) for x in parts
    ):
        parts = parts[:1]
    texts = [ast.unparse(each) if is_fixed(each) else ":" for each in parts]
    while texts[-1:] == [":"]:
        texts.pop()
    if len(texts) == array.ndim and ":" not in texts:
        texts.append("None")  # This makes a view of one item.
    return Place(f"{origin.text}[{', '.join(texts)}]", origin.words) if texts else origin
