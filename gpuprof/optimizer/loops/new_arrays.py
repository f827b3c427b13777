"""NumPy's functions that make arrays, and the arrays that NumPy makes of lists and tuples."""

import ast
from collections.abc import Sequence

from . import arithmetic, kinds, sequences
from .frames import Frame, Operand, scalar_type
from .kinds import Array, Declined, Kinds, Library, List, Number, Tuple

_FILLED = [f"{x}{y}" for x in ("zeros", "ones", "empty", "full") for y in ("", "_like")]
_CONVERSIONS = "array", "asarray", "copy"
MAKERS = {*_FILLED, *_CONVERSIONS, "eye", "identity", "arange"}


def create(frame: Frame, node: ast.Call, name: str, owner: Sequence[Operand]) -> Kinds:
    arguments, keywords = list(node.args), {each.arg: each.value for each in node.keywords}
    count = 2 if name.startswith("full") else 3 if name == "arange" else 1
    if not arguments and "shape" in keywords:
        arguments.append(keywords.pop("shape"))
    if len(arguments) > count and name not in ("eye", "copy"):
        keywords["dtype"] = arguments.pop()
    operands = [*owner, *map(frame.operand, arguments)]
    is_complete = len(operands) == count or (name == "arange" and operands)
    if keywords.keys() - {"dtype"} or not is_complete:
        raise Declined(f"{name} is given unusual arguments")
    dtype = dtype_of(frame, keywords["dtype"]) if keywords else ""
    if name in _CONVERSIONS:
        return _converted(frame, node, name, operands[0], dtype)
    if name in _FILLED[::2]:
        operands[0] = shape_of(frame, operands[0])
    elif name.endswith("_like"):
        operands[0] = as_array(frame, operands[0])
    first, texts = operands[0], [frame.text(each.node) for each in operands]
    if name.endswith("_like"):
        ndim, dtype = kinds.rank(first.kinds), dtype or kinds.only_dtype(first.kinds)
        name, texts[0] = name.removesuffix("_like"), f"{frame.bracketed(first.node)}.shape"
    elif name == "arange" and "float64" in (
        given := kinds.dtypes(kinds.join(*(x.kinds for x in operands)))
    ):
        if dtype or given - {"int64", "float64"} or any(kinds.rank(x.kinds) for x in operands):
            raise Declined("arange is given unusual numbers")
        texts = ["0", *texts] if len(texts) == 1 else texts
        frame.edit(node, "$float_steps({}, {}, {})", *[*texts, "1"][:3])
        return kinds.one(Array("float64", 1))
    elif name == "arange":
        kinds.require_integers(kinds.join(*(each.kinds for each in operands)))
        ndim, dtype = 1, dtype or "int64"
    else:
        ndim = dimensions(first.kinds) * (2 if name in ("eye", "identity") else 1)
    if name == "full":
        kinds.every(operands[1].kinds, Number)
        dtype = dtype or kinds.only_dtype(operands[1].kinds)
        texts[1] = frame.written(arithmetic.fitting(operands[1].kinds, dtype) or "{}", texts[1])
    dtype = dtype or "float64"
    if name == "full" or dtype != ("int64" if name == "arange" else "float64"):
        texts.append(frame.written(f"dtype={scalar_type(dtype)}"))
    frame.edit(node, f"$np.{name}({{}})", ", ".join(texts))
    return kinds.one(Array(dtype, ndim))


def as_array(frame: Frame, operand: Operand, wanted: str = "") -> Operand:
    """Turn a list or a tuple into the array that NumPy would make of it."""
    node, value = operand
    if (
        kinds.are(value, kinds.Items)
        and isinstance(node, ast.Call)
        and frame.text(node).startswith("range(")
    ):
        frame.edit(node, "$not_empty($np.a{})", node)
        return Operand(node, kinds.one(Array("int64", 1)))
    if not kinds.are(value, List | Tuple):
        return operand
    ndim, columns = 0, [value]
    while kinds.are(inner := kinds.join(*columns), List | Tuple):
        if kinds.are(inner, Tuple):
            columns = list(kinds.single(inner, Tuple).items)
        else:
            columns = [sequences.read_items(frame, inner)]
        ndim += 1
    if kinds.are(inner, Array) and ndim == 1:
        if isinstance(node, ast.List | ast.Tuple):  # Numba's list takes arrays of one layout only.
            rows = (frame.written("$np.ascontiguousarray({})", each) for each in node.elts)
            frame.edits[node] = f"[{', '.join(rows)}]"
        frame.edit(node, "$stacked({})", node)
        return Operand(node, kinds.one(Array(kinds.only_dtype(inner), kinds.rank(inner) + 1)))
    dtype, template = kinds.common_dtype(inner), "$np.array({})"
    if isinstance(node, ast.List):
        columns = _written_items(frame, node) or columns
    elif ndim == 1 and (written := _unchanged_items(value)):
        columns = written
    elif dtype != "float64" and kinds.are(value, List):
        template = "$np.array($not_empty({}))"
    if dtype == wanted == "float64":
        template = "$np.array({}, $np.float64)"
    elif not any(kinds.dtypes(each) == {dtype} for each in columns):
        if kinds.dtypes(inner) != {"int64", "float64"}:
            raise Declined("an array's dtype depends on its values")
        template = "$not_whole($np.array({}))"
    frame.edit(node, template, node)
    return Operand(node, kinds.one(Array(dtype, ndim)))


def shape_of(frame: Frame, operand: Operand) -> Operand:
    """Turn a shape that is written as a list into a tuple."""
    if not isinstance(node := operand.node, ast.List):
        return operand
    frame.edits[node] = f"({', '.join(map(frame.text, node.elts))},)"
    return Operand(node, kinds.one(Tuple(tuple(frame.lifting.displays[frame, node]))))


def steps(frame: Frame, node: ast.Subscript) -> Kinds:
    """Translate `np.r_[start:stop]`."""
    part, is_numpy = node.slice, frame.evaluate(node.value) == kinds.one(Library("numpy.r_"))
    if not is_numpy or not isinstance(part, ast.Slice) or not part.upper or part.step:
        raise Declined("r_ is given more than a slice")
    limits = [each for each in (part.lower, part.upper) if each]
    if kinds.dtypes(kinds.join(*map(frame.evaluate, limits))) != {"int64"}:
        raise Declined("r_ is given unusual numbers")
    frame.edit(node, "$np.arange({})", ", ".join(map(frame.text, limits)))
    return kinds.one(Array("int64", 1))


def side_by_side(frame: Frame, node: ast.Subscript) -> Kinds:
    """Translate `np.r_[a, b]` and `np.c_[a, b]`."""
    name, parts = (
        kinds.single(frame.evaluate(node.value), Library).name,
        getattr(node.slice, "elts", []),
    )
    operands = [as_array(frame, frame.operand(each)) for each in parts]
    ranks = [kinds.rank(each.kinds) for each in operands]
    dtypes = {kinds.only_dtype(each.kinds) for each in operands}
    allowed = {"numpy.r_": {0, 1}, "numpy.c_": {1, 2}}.get(name, set())
    if not parts or not allowed.issuperset(ranks) or dtypes - {"int64", "float64"}:
        raise Declined(f"{name} is given unusual arguments")
    forms = ("{}" if each else "$np.full(1, {})" for each in ranks)
    function = "concatenate" if name == "numpy.r_" else "column_stack"
    frame.edit(node, f"$np.{function}(({', '.join(forms)},))", *parts)
    return kinds.one(Array(min(dtypes), max(allowed)))


def dimensions(value: Kinds) -> int:
    """Return the number of dimensions that a shape gives an array."""
    lengths = kinds.single(value, Tuple).items if kinds.are(value, Tuple) else (value,)
    kinds.require_integers(kinds.join(*lengths))
    return len(lengths)


def dtype_of(frame: Frame, node: ast.expr) -> str:
    if isinstance(node, ast.Attribute) and node.attr == "dtype":
        return kinds.only_dtype(frame.without_effects(node.value))
    if isinstance(node, ast.Constant):
        name = str(node.value)
    else:
        name = kinds.single(frame.evaluate(node), Library).name.removeprefix("numpy.")
    if (dtype := kinds.PYTHON_DTYPES.get(name.removesuffix("_"), name)) not in kinds.DTYPES:
        raise Declined("a dtype is unknown")
    return dtype


def _unchanged_items(value: Kinds) -> list[Kinds]:
    """Return the kinds of each item of a list that was written out, and is never changed."""
    sites = [each.site for each in kinds.select(value, List)]
    return sites[0].written if len(value) == len(sites) == 1 and not sites[0].is_changed else []


def _written_items(frame: Frame, node: ast.List) -> list[Kinds]:
    """Return the kinds of each number that a list, or a list of lists, spells out."""
    items = frame.lifting.displays[frame, node]
    found = [each for each in items if kinds.are(each, Number)]
    rows = (each for each in node.elts if isinstance(each, ast.List))
    return found + [each for row in rows for each in _written_items(frame, row)]


def _converted(frame: Frame, node: ast.Call, name: str, given: Operand, dtype: str) -> Kinds:
    is_method = given.node is getattr(node.func, "value", None)
    if is_method and all(isinstance(x, Number) and not x.is_python for x in given.kinds):
        frame.edits[node] = frame.bracketed(given.node)
        return given.kinds
    is_new = not kinds.are(given.kinds, Array)
    found = as_array(frame, given, dtype).kinds
    arrays, text = kinds.every(found, Array), frame.bracketed(given.node)
    if dtype and kinds.dtypes(found) != {dtype}:
        may_raise = is_new and kinds.is_integer(dtype)  # Python's numbers must fit.
        if may_raise or (name == "asarray" and len(arrays) > 1):
            raise Declined("NumPy may or may not convert an array")
        arithmetic.fitting(found, dtype)
        frame.edit(node, f"{{}}.astype({scalar_type(dtype)})", text)
        return kinds.one(Array(dtype, kinds.rank(found)))
    if is_new or name == "asarray":
        frame.edits[node] = text
        return found
    frame.edit(node, "{}.copy()", text)
    return frozenset(Array(each.dtype, each.ndim) for each in arrays)
