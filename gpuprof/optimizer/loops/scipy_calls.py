"""The few functions of SciPy and of `copy` that small loops often call."""

import ast

from . import arithmetic, kinds, nests, new_arrays, sequences
from .frames import Frame
from .kinds import Array, Declined, Kinds, List, Number

NORMAL = "scipy.stats.norm"
_DENSITIES = {"pdf": "$normal_density", "logpdf": "$normal_log_density", "cdf": ""}
_OF_NUMBERS = {"erf": "erf", "erfc": "erfc", "gammaln": "lgamma"}


def call(frame: Frame, node: ast.Call, name: str) -> Kinds:
    last = name.rpartition(".")[2]
    if last in _DENSITIES and frame.found.get(getattr(node.func, "value", node)) == _normal():
        return density(frame, node, last, node)
    if len(node.args) != 1 or node.keywords or not name.startswith(("copy.", "scipy.special.")):
        raise Declined(f"{name} cannot be compiled")
    given = frame.operand(node.args[0])
    if name in ("copy.copy", "copy.deepcopy"):
        return _copy(frame, node, given.kinds)
    value = new_arrays.as_array(frame, given).kinds
    rank = kinds.rank(value)
    if kinds.dtypes(value) - ({"float64", "int64"} if last in _OF_NUMBERS else {"float64"}):
        raise Declined(f"{name} is given an unusual dtype")
    if last == "expit":
        frame.edit(node, "(1 / (1 + $np.exp(-{})))", frame.bracketed(given.node))
        return kinds.one(sequences.part_of_array(Array("float64", rank), rank))
    if last == "logsumexp" and rank:
        frame.edit(node, "$log_sum_exp({})", given.node)
    elif last in _OF_NUMBERS:
        frame.edits[node] = _of_each(frame, _OF_NUMBERS[last], frame.text(given.node), rank)
        return kinds.one(sequences.part_of_array(Array("float64", rank), rank))
    else:
        raise Declined(f"{name} cannot be compiled")
    return kinds.one(Number("float64"))


def frozen(frame: Frame, node: ast.Call) -> Kinds | None:
    """Translate `norm(mean, deviation).pdf(x)`."""
    maker, name = getattr(node.func, "value", None), getattr(node.func, "attr", "")
    if name not in _DENSITIES or not isinstance(maker, ast.Call):
        return None
    if frame.evaluate(maker.func) != _normal() or len(node.args) != 1 or node.keywords:
        raise Declined("a distribution cannot be compiled")
    return density(frame, node, name, ast.Call(node.func, node.args + maker.args, maker.keywords))


def density(frame: Frame, node: ast.Call, name: str, call: ast.Call) -> Kinds:
    given = dict(zip(("x", "loc", "scale"), call.args, strict=False))
    given |= {str(each.arg): each.value for each in call.keywords}
    if len(given) != len(call.args + call.keywords) or not given.keys() - {"loc", "scale"} == {"x"}:
        raise Declined(f"{name} is given unusual arguments")
    values = list(map(frame.without_effects, given.values()))
    if kinds.dtypes(kinds.join(*values)) - {"int64", "float64"}:
        raise Declined(f"{name} is given an unusual dtype")
    texts = given["x"], given.get("loc", "0.0"), given.get("scale", "1.0")
    found = arithmetic.results(_like_density, *values)
    if name == "cdf":
        standard = frame.written(
            "-({} - {}) / $positive({}) * 0.5**0.5",
            *(x if isinstance(x, str) else frame.bracketed(x) for x in texts),
        )
        frame.edit(node, "(0.5 * {})", _of_each(frame, "erfc", standard, kinds.rank(found)))
    else:
        frame.edit(node, f"{_DENSITIES[name]}({{}}, {{}}, {{}})", *texts)
    return found


def _of_each(frame: Frame, function: str, text: str, rank: int) -> str:
    """Return the call that applies a function of `math` to a number, or to an array's items."""
    if not rank:
        return frame.written(f"$finite($math.{function}({{}}))", text)
    index = nests.index(rank)
    loops = nests.over("a", range(rank), f"result[{index}] = $finite($math.{function}(a[{index}]))")
    purpose = f"Return math.{function} of each item."
    lines = "result = $np.empty(a.shape)", loops, "return result"
    return f"{nests.helper(frame, f'{function}_of_{rank}d', 'a', purpose, *lines)}({text})"


def _like_density(*values: float) -> object:
    return arithmetic.numpy_function("exp")(sum(values))


def _normal() -> Kinds:
    return kinds.one(kinds.Library(NORMAL))


def _copy(frame: Frame, node: ast.Call, value: Kinds) -> Kinds:
    text = frame.bracketed(node.args[0])
    if value & kinds.NONE:
        raise Declined("None may be copied")
    if kinds.are(value, Number):
        frame.edits[node] = text
        return value
    if kinds.are(value, List):
        kinds.every(sequences.read_items(frame, value), Number)
        frame.edit(node, "{}[:]", text)
        return sequences.derived_list(frame, node, value)
    frame.edit(node, "$np.copy({})", text)
    return frozenset(Array(each.dtype, each.ndim) for each in kinds.every(value, Array))
