"""NumPy's functions that rearrange an array, or that work along one axis of it."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace

from . import arithmetic, kinds, nests, sequences
from .frames import Frame, Operand, scalar_type
from .kinds import Array, Declined, Kinds, Tuple
from .new_arrays import as_array, dimensions, shape_of

# For an axis of length n: the new length, and which old item the new item k is.
_TAKEN = {
    "roll": ("n", "(k - x) % n"),
    "tile": ("n * x", "k % n"),
    "repeat": ("n * x", "k // x"),
    "delete": ("n - 1", "k + (k >= x % n)"),
    "pad_edge": ("x[0] + n + x[1]", "min(max(k - x[0], 0), n - 1)"),
    "pad_wrap": ("x[0] + n + x[1]", "(k - x[0]) % n"),
    "pad_reflect": ("x[0] + n + x[1]", "n - 1 - abs((k - x[0]) % (2 * n - 2) - n + 1)"),
}
_LANES = {"cumsum": "$np.cumsum({})", "cumprod": "$np.cumprod({})", "sort": "$np.sort({})"}
_LANES["argsort"] = "$order_without_ties({})"
_FLIPS = {"flipud": 0, "fliplr": 1}
# These are the translated functions that return a view of an argument, or change one.
_KEEPERS = {"reshape", "ravel", "transpose", "flip", *_FLIPS, "expand_dims", "squeeze", "asarray"}
_KEEPERS |= {"atleast_1d", "atleast_2d", "real", "imag", "fill_diagonal", "shuffle", "ndenumerate"}
_JOINS = "concatenate", "hstack", "vstack", "stack", "column_stack"


class Call:
    """One call, whose arguments have been matched with the parameters that are understood."""

    def __init__(self, frame: Frame, node: ast.Call, name: str, owner: Sequence[Operand]) -> None:
        self.frame, self.node, self.name = frame, node, name
        parameters, arguments = _FUNCTIONS[name][1].split(), list(node.args)
        if not owner and not arguments:
            raise Declined(f"{name} is given no array")
        self.array = owner[0] if owner else None
        self.first = owner[0].node if owner else arguments.pop(0)
        if owner and name in ("reshape", "transpose") and len(arguments) > 1:
            arguments = [ast.Tuple(arguments, ast.Load())]
        self.given = dict(zip(parameters, arguments, strict=False))
        self.given |= {str(each.arg): each.value for each in node.keywords}
        if len(self.given) != len(arguments + node.keywords) or self.given.keys() - set(parameters):
            raise Declined(f"{name} is given unusual arguments")
        if name not in _JOINS:
            self.array = as_array(frame, self.array or frame.operand(self.first))
            self.kinds, self.text = self.array.kinds, frame.bracketed(self.first)
            self.rank = kinds.rank(self.kinds)
            kinds.every(self.kinds, Array)

    def operand(self, name: str) -> Operand:
        if not (node := self.given.get(name)):
            raise Declined(f"{self.name} lacks an argument")
        found = self.frame.without_effects(node)
        if isinstance(node, ast.Tuple) and not hasattr(node, "lineno"):
            self.frame.edits[node] = f"({', '.join(map(self.frame.text, node.elts))})"
        return Operand(node, found)

    def integers(self, name: str) -> list[str]:
        """Return the text of an integer, or of each in a tuple."""
        node, value = shape_of(self.frame, self.operand(name))
        if not kinds.are(value, Tuple):
            kinds.require_integers(value)
            return [self.frame.text(node)]
        if isinstance(node, ast.Tuple | ast.List) and len(node.elts) == dimensions(value):
            return list(map(self.frame.text, node.elts))
        return [f"{self.frame.bracketed(node)}[{each}]" for each in range(dimensions(value))]

    def axis(self, default: int | None = None) -> int:
        """Without an axis, most functions work on all the items in one row."""
        axis = nests.axis_of(self.frame, self.given.get("axis"), self.rank, default)
        if axis is None and self.rank > 1:
            self.text, self.rank = f"{self.text}.ravel()", 1
        return axis or 0

    def view(self, text: str, rank: int) -> Kinds:
        self.frame.edits[self.node] = text
        return frozenset(replace(each, ndim=rank) for each in kinds.select(self.kinds, Array))

    def new(self, text: str, rank: int, dtype: str = "") -> Kinds:
        self.frame.edits[self.node] = text
        return frozenset(Array(dtype or each, rank) for each in kinds.dtypes(self.kinds))

    def sliced(self, others: dict[int, str], rank: int) -> str:
        return f"{self.text}[{', '.join(others.get(each, ':') for each in range(rank))}]"

    def take(self, how: str, axis: int, amount: str) -> None:
        length, position = _TAKEN[how]
        shape = "".join(
            "len(positions), " if each == axis else f"a.shape[{each}], "
            for each in range(self.rank)
        )
        old = nests.index(self.rank, {axis: f"positions[{nests.COUNTERS[axis]}]"})
        name = nests.helper(
            self.frame,
            f"{how}_along_{axis}_of_{self.rank}d",
            "a, x",
            f"Do what np.{how.replace('_', ' with the mode ')} does, along one axis.",
            f"n = $within(a.shape[{axis}], 1, $np.inf)",
            *(["$within(x, -n, n - 1)"] if how == "delete" else []),
            f"positions = [{position} for k in range($within({length}, 0, $np.inf))]",
            f"result = $np.empty(({shape.strip()}), a.dtype)",
            nests.over("result", range(self.rank), f"result[{nests.index(self.rank)}] = a[{old}]"),
            "return result",
        )
        self.text = f"{name}({self.text}, {amount})"


def translated(frame: Frame, node: ast.Call, name: str, owner: Sequence[Operand]) -> Kinds:
    return _FUNCTIONS[name][0](Call(frame, node, name, owner))


def _reshape(call: Call) -> Kinds:
    """Numba reshapes only arrays in C order. Of another, NumPy may give a view or a copy."""
    lengths = call.integers("shape") if call.name == "reshape" else ["-1"]
    is_row = len(lengths) - lengths.count("1") == 1
    if call.rank == 1 and call.name == "reshape" and sorted(lengths) == ["-1", "1"]:
        return call.view(call.sliced({lengths.index("1"): "None"}, 2), 2)
    if call.name == "ravel" or _is_used_up(call.frame, call.node):
        whole = call.frame.written("$np.ascontiguousarray({})", call.first)
    else:
        whole = call.frame.written("$for_one_row({})" if is_row else "$in_order({})", call.first)
    return call.view(f"{whole}.reshape({', '.join(lengths)})", len(lengths))


def _is_used_up(frame: Frame, node: ast.expr) -> bool:
    """Whether it cannot matter if an array is a view or a copy."""
    parent, seen = frame.source.parent(node), frame.lifting.evidence.values
    if isinstance(parent, ast.Call):
        name = frame.lifting.evidence.name(parent.func)
        return name.startswith("numpy.") and name.rpartition(".")[2] not in _KEEPERS
    if isinstance(parent, ast.Assign):
        owners = [seen(x.value) if isinstance(x, ast.Subscript) else [] for x in parent.targets]
        return all(each and all(x.is_array for x in each) for each in owners)
    return isinstance(parent, ast.BinOp | ast.Compare)


def _transpose(call: Call) -> Kinds:
    if "axes" not in call.given:
        return call.view(f"{call.text}.T", call.rank)
    if sorted(axes := call.integers("axes")) != list(map(str, range(call.rank))):
        raise Declined("the axes are not written out")
    return call.view(f"{call.text}.transpose(({', '.join(axes)},))", call.rank)


def _flip(call: Call) -> Kinds:
    axis = nests.axis_of(call.frame, call.given.get("axis"), call.rank, _FLIPS.get(call.name))
    axes = range(call.rank) if axis is None else [axis]
    return call.view(call.sliced(dict.fromkeys(axes, "::-1"), call.rank), call.rank)


def _add_axis(call: Call) -> Kinds:
    if call.name != "expand_dims" and call.rank >= int(call.name[-2]):
        return call.view(call.text, call.rank)
    rank = call.rank + 1
    axis = nests.axis_of(call.frame, call.operand("axis").node, rank, 0) if call.given else 0
    return call.view(call.sliced({axis or 0: "None"}, rank), rank)


def _squeeze(call: Call) -> Kinds:
    shapes = [x for each in call.frame.lifting.evidence.values(call.first) for x in each.shapes]
    ones = {tuple(length == 1 for length in each) for each in shapes}
    if len(ones) != 1 or len(is_one := ones.pop()) != call.rank or all(is_one):
        raise Declined("squeeze does not always drop the same axes")
    call.text = call.frame.written("$with_single_axes({}, {})", call.text, str(is_one))
    axes = {number: "0" for number, each in enumerate(is_one) if each}
    return call.view(call.sliced(axes, call.rank), call.rank - len(axes))


def _roll(call: Call) -> Kinds:
    shifts, axes = call.integers("shift"), call.given.get("axis")
    nodes = axes.elts if isinstance(axes, ast.Tuple) else [axes]
    if len(shifts) != len(nodes):
        raise Declined("roll is given unusual arguments")
    for shift, node in zip(shifts, nodes, strict=True):
        axis = nests.axis_of(call.frame, node, call.rank, 0 if call.rank == 1 else None)
        if axis is None:
            return call.new(call.frame.written("$np.roll({}, {})", call.text, shift), call.rank)
        call.take("roll", axis, shift)
    return call.new(call.text, call.rank)


def _repeat_or_delete(call: Call) -> Kinds:
    amount = call.operand("repeats" if call.name == "repeat" else "obj")
    kinds.require_integers(amount.kinds)
    call.take(call.name, call.axis(), call.frame.text(amount.node))
    return call.new(call.text, call.rank)


def _tile(call: Call) -> Kinds:
    counts = call.integers("reps")
    if (more := len(counts) - call.rank) > 0:
        call.text, call.rank = f"{call.text}[{'None, ' * more}...]", len(counts)
    axes = [x for x in enumerate(counts, call.rank - len(counts)) if x[1] != "1"]
    for axis, count in axes or [(0, "1")]:
        call.take("tile", axis, count)
    return call.new(call.text, call.rank)


def _pad(call: Call) -> Kinds:
    frame, (node, value) = call.frame, call.operand("pad_width")
    mode = nests.literal(frame, call.given["mode"]) if "mode" in call.given else "constant"
    text = frame.bracketed(node)
    rows = kinds.single(value, Tuple).items if kinds.are(value, Tuple) else ()
    if len(rows) == call.rank and all(kinds.are(x, Tuple) and dimensions(x) == 2 for x in rows):
        widths = [f"{text}[{each}]" for each in range(call.rank)]
    elif dimensions(value) == (2 if rows else 1):
        widths = [text if rows else f"({text}, {text})"] * call.rank
    else:
        raise Declined("pad is given unusual widths")
    widths = [frame.written("$not_negative({})", each) for each in widths]
    if f"pad_{mode}" in _TAKEN and "constant_values" not in call.given:
        for axis, width in enumerate(widths):
            call.take(f"pad_{mode}", axis, width)
        return call.new(call.text, call.rank)
    filling = nests.literal(frame, call.given.get("constant_values", ast.Constant(0)))
    if mode != "constant" or filling not in (0, 1):
        raise Declined("pad is given an unusual mode")
    axes = range(call.rank)
    shape = "".join(f"w{x}[0] + a.shape[{x}] + w{x}[1], " for x in axes).strip()
    inner = nests.index(call.rank, {x: f"w{x}[0] + {nests.COUNTERS[x]}" for x in axes})
    name = nests.helper(
        frame,
        f"pad_{call.rank}d",
        f"a, value, {', '.join(f'w{each}' for each in axes)}",
        "Do what np.pad does with a constant.",
        f"result = $np.full(({shape}), value, a.dtype)",
        nests.over("a", axes, f"result[{inner}] = a[{nests.index(call.rank)}]"),
        "return result",
    )
    return call.new(f"{name}({call.text}, {filling}, {', '.join(widths)})", call.rank)


def _along_lanes(call: Call) -> Kinds:
    axis = call.axis(-1 if "sort" in call.name else None)
    dtype = kinds.only_dtype(arithmetic.results(arithmetic.numpy_function(call.name), call.kinds))
    is_sum, given = "sort" not in call.name, kinds.only_dtype(call.kinds)
    if (is_sum and given.startswith("uint")) or (not is_sum and given == "complex128"):
        raise Declined(f"{call.name} is given an unusual dtype")
    if call.rank == 1:
        return call.new(call.frame.written(_LANES[call.name], call.text), 1, dtype)
    lane = nests.index(call.rank, {axis: ":"})
    others = (each for each in range(call.rank) if each != axis)
    name = nests.helper(
        call.frame,
        f"{call.name}_along_{axis}_of_{call.rank}d_{dtype}",
        "a",
        f"Return np.{call.name}(a, axis={axis}).",
        f"result = $np.empty(a.shape, {scalar_type(dtype)})",
        nests.over("a", others, f"result[{lane}] = {_LANES[call.name].format(f'a[{lane}]')}"),
        "return result",
    )
    return call.new(f"{name}({call.text})", call.rank, dtype)


def _diff(call: Call) -> Kinds:
    axis, rank, text = call.axis(-1), call.rank, call.text
    if "n" in call.given or kinds.dtypes(call.kinds) - {"int64", "float64", "float32"}:
        raise Declined("diff is given unusual arguments")
    call.text = "a"
    line = f"return {call.sliced({axis: '1:'}, rank)} - {call.sliced({axis: ':-1'}, rank)}"
    purpose = f"Return np.diff(a, axis={axis})."
    name = nests.helper(call.frame, f"diff_along_{axis}_of_{rank}d", "a", purpose, line)
    return call.new(f"{name}({text})", rank)


def _append(call: Call) -> Kinds:
    more = as_array(call.frame, call.operand("values"))
    if "axis" in call.given:
        call.name = "concatenate"
        return _joined(call, [Operand(call.first, call.kinds), more])
    kinds.rank(more.kinds)
    if not kinds.dtypes(call.kinds | more.kinds) <= {"int64", "float64"}:
        raise Declined("append is given an unusual dtype")
    call.frame.edit(call.node, "$np.append({}, {})", call.first, more.node)
    return arithmetic.results(arithmetic.numpy_function("append"), call.kinds, more.kinds)


def _join(call: Call) -> Kinds:
    frame = call.frame
    if isinstance(call.first, ast.List | ast.Tuple):
        return _joined(call, [as_array(frame, frame.operand(x)) for x in call.first.elts])
    whole = frame.operand(call.first)
    if call.given or not kinds.are(whole.kinds, kinds.List):
        raise Declined(f"{call.name} is given unusual arguments")
    items = sequences.read_items(frame, whole.kinds)
    if (
        call.name in ("concatenate", "hstack")
        and kinds.are(items, Array)
        and kinds.rank(items) == 1
    ):
        frame.edit(call.node, "$end_to_end({})", call.first)
        return kinds.one(Array(kinds.only_dtype(items), 1))
    call.kinds = as_array(frame, whole).kinds
    rank, text = kinds.rank(call.kinds), frame.text(call.first)
    if call.name == "stack" or (call.name, rank) == ("vstack", 2):
        return call.new(text, rank)
    raise Declined(f"{call.name} is given a list of arrays")


def _joined(call: Call, parts: Sequence[Operand]) -> Kinds:
    frame, ranks = call.frame, {kinds.rank(each.kinds) for each in parts}
    dtypes = kinds.dtypes(kinds.join(*(each.kinds for each in parts)))
    if not parts or 0 in ranks or (len(dtypes) > 1 and any(map(kinds.is_narrow, dtypes))):
        raise Declined(f"{call.name} is given unusual arguments")
    options = {}
    if "axis" in call.given:
        rank = max(ranks) + (call.name == "stack")
        if (axis := nests.axis_of(frame, call.given["axis"], rank, 0)) is None:
            raise Declined("an axis is unusual")
        options["axis"] = axis
    texts = [frame.bracketed(each.node) for each in parts]
    if call.name == "vstack" and len(ranks) > 1:  # Numba takes no row beside a matrix.
        is_row = (kinds.rank(each.kinds) == 1 for each in parts)
        texts = [f"{x}[None, :]" if y else x for x, y in zip(texts, is_row, strict=True)]
    more = "".join(f", axis={each}" for each in options.values())
    frame.edit(call.node, f"$np.{call.name}(({{}},){more})", ", ".join(texts))
    join = arithmetic.numpy_function(call.name)
    samples = [Array(kinds.only_dtype(each.kinds), kinds.rank(each.kinds)) for each in parts]
    return arithmetic.results(lambda *arrays: join(arrays, **options), *map(kinds.one, samples))


# What translates each function, and its parameters after the first.
_FUNCTIONS: dict[str, tuple[Callable[[Call], Kinds], str]] = {
    "reshape": (_reshape, "shape"),
    "ravel": (_reshape, ""),
    "transpose": (_transpose, "axes"),
    "flip": (_flip, "axis"),
    **dict.fromkeys(_FLIPS, (_flip, "")),
    "expand_dims": (_add_axis, "axis"),
    **dict.fromkeys(("atleast_1d", "atleast_2d"), (_add_axis, "")),
    "squeeze": (_squeeze, ""),
    "roll": (_roll, "shift axis"),
    "repeat": (_repeat_or_delete, "repeats axis"),
    "delete": (_repeat_or_delete, "obj axis"),
    "tile": (_tile, "reps"),
    "pad": (_pad, "pad_width mode constant_values"),
    **dict.fromkeys(_LANES, (_along_lanes, "axis")),
    "diff": (_diff, "n axis"),
    "append": (_append, "values axis"),
    **dict.fromkeys(_JOINS, (_join, "")),
    **dict.fromkeys(("concatenate", "stack"), (_join, "axis")),
}
NAMES = _FUNCTIONS.keys()
