"""Sums, extremes and the like, of whole arrays or along axes. Numba's own take few axes."""

import ast
import functools
from collections.abc import Sequence

from . import arithmetic, fusing, kinds, nests, new_arrays, products
from .frames import Frame, Operand, scalar_type
from .kinds import Array, Declined, Kinds, Number

_PLAIN = "sum prod mean std var min max amin amax argmin argmax any all count_nonzero"
REDUCTIONS = {name: f"$np.{name}({{}})" for name in _PLAIN.split()}
REDUCTIONS |= {"ptp": "$extent({})", "average": "$np.mean({})"}
_OF_NUMBERS = {"sum": "(0.0 + {})", "mean": "(0.0 + {})", "max": "{}", "min": "{}"}
REDUCTIONS |= {"median": "$np.median($ordered({}.ravel()))", "linalg.norm": "$vector_norm({})"}
_LONG = 32  # From this length on, it pays to add several items at once.
_UNBIASED = {"sample_var": "$variance({}, 1)", "sample_std": "$np.sqrt($variance({}, 1))"}
_NORMS: dict[object, str] = {None: "linalg.norm", 2: "linalg.norm", 1: "sum", float("inf"): "max"}


def reduce(frame: Frame, node: ast.Call, name: str, owner: Sequence[Operand]) -> Kinds:
    arguments, keywords = list(node.args), {each.arg: each.value for each in node.keywords}
    if not owner and not arguments:
        raise Declined(f"{name} is given no array")
    array = new_arrays.as_array(frame, owner[0] if owner else frame.operand(arguments.pop(0)))
    parameters = ["ord", "axis"] if name == "linalg.norm" else ["axis"]
    keywords |= {each: arguments.pop(0) for each in parameters if arguments}
    if name in ("std", "var") and list(keywords) == ["ddof"] and not arguments:
        kinds.require_integers(frame.evaluate(keywords["ddof"]))
        if kinds.rank(array.kinds) and kinds.dtypes(array.kinds) == {"float64"}:
            template = "$variance({}, {})" if name == "var" else "$np.sqrt($variance({}, {}))"
            frame.edit(node, template, array.node, keywords["ddof"])
            return kinds.one(Number("float64"))
    if name == "average" and list(keywords) == ["weights"] and not arguments:
        both = array.kinds | new_arrays.as_array(frame, frame.operand(keywords["weights"])).kinds
        if kinds.rank(both) == 1 and kinds.dtypes(both) == {"float64"}:
            frame.edit(node, "$weighted_mean({}, {})", array.node, keywords["weights"])
            return kinds.one(Number("float64"))
    if arguments or keywords.keys() - {*parameters, "keepdims", "ddof"}:
        raise Declined(f"{name} is given unusual arguments")
    rank, dtypes = kinds.rank(array.kinds), kinds.dtypes(array.kinds)
    if not rank and not owner and not keywords and dtypes == {"float64"} and name in _OF_NUMBERS:
        frame.edit(node, _OF_NUMBERS[name], frame.bracketed(array.node))
        return kinds.one(Number("float64"))
    kinds.every(array.kinds, Array)
    is_real = dtypes <= {"float64", "int64"}
    if (name in ("linalg.norm", "ptp") and not is_real) or (
        "complex128" in dtypes and name not in ("sum", "mean")
    ):
        raise Declined(f"{name} is given an unusual dtype")
    options = {str(key): nests.literal(frame, value) for key, value in keywords.items()}
    function = functools.partial(arithmetic.numpy_function(name), **options)
    found = arithmetic.results(function, array.kinds)
    axis, is_kept = options.get("axis"), bool(options.get("keepdims"))
    given = [axis] if isinstance(axis, int) else axis if isinstance(axis, tuple) else range(rank)
    axes, text = sorted(each % rank for each in given), frame.bracketed(array.node)
    if (order := options.get("ord")) not in (None, "fro"):
        if len(axes) > 1 or order not in _NORMS:
            raise Declined("a norm is unusual")
        if (name := _NORMS[order]) != "linalg.norm":
            text = frame.written("$np.abs({} + 0.0)", text)
    elif name in ("sum", "linalg.norm") and (
        call := fusing.summed(frame, array.node, axes, is_kept, is_squared=name != "sum")
    ):
        _note_rounding(frame, array.node, name)
        frame.edit(node, "{}" if name == "sum" else "$np.sqrt({})", call)
        return found
    if "ddof" in options:
        if options["ddof"] != 1 or dtypes != {"float64"} or not kinds.are(found, Array):
            raise Declined(f"{name} is given unusual arguments")
        name = f"sample_{name}"
    if kinds.are(found, Array):
        if name in ("sum", "mean") and axes == [rank - 1]:
            _note_rounding(frame, array.node, name)
        frame.edit(node, "{}({})", _along(frame, name, rank, axes, is_kept, found), text)
        return found
    frame.edit(node, _whole(frame, name, array), text)
    if any(map(kinds.is_narrow, dtypes)):
        frame.cast(node, kinds.only_dtype(found))
    return kinds.LENGTH if kinds.select(found, Number)[0].is_python else found


def _whole(frame: Frame, name: str, array: Operand) -> str:
    if name not in ("sum", "mean", "linalg.norm"):
        return REDUCTIONS[name]
    is_real = kinds.dtypes(array.kinds) == {"float64"}
    if name == "linalg.norm" or is_real:
        _note_rounding(frame, array.node, name)
    is_long = any(each.size >= _LONG for each in frame.lifting.evidence.values(array.node))
    is_whole = name == "mean" and kinds.dtypes(array.kinds) <= {"int64", "bool"}
    may_reorder = is_whole or (is_real and not frame.lifting.way.keeps_bits)
    if is_long and may_reorder and kinds.rank(array.kinds) == 1 and name != "linalg.norm":
        return f"$quick_{name}({{}})"
    if frame.lifting.way.keeps_bits and name == "linalg.norm":
        return "$norm_by_blas({})"
    return (
        f"$pairwise_{name}({{}})" if frame.lifting.way.keeps_bits and is_real else REDUCTIONS[name]
    )


def _note_rounding(frame: Frame, node: ast.expr, name: str) -> None:
    """NumPy adds a few terms in their order, as Numba does."""
    if name == "linalg.norm" or any(x.size >= 8 for x in frame.lifting.evidence.values(node)):
        products.rounds_freely(frame)


def _along(
    frame: Frame, function: str, rank: int, axes: list[int], is_kept: bool, found: Kinds
) -> str:
    kept = [each for each in range(rank) if each not in axes]
    shown, dtype = range(rank) if is_kept else kept, kinds.only_dtype(found)
    words = [function.removeprefix("linalg."), "along", *map(str, axes), f"of_{rank}d", dtype]
    shape = "".join(f"a.shape[{each}], " if each in kept else "1, " for each in shown).strip()
    index = ", ".join(nests.COUNTERS[each] if each in kept else "0" for each in shown)
    part = f"a[{nests.index(rank, dict.fromkeys(axes, ':'))}]"
    template = _UNBIASED.get(function) or REDUCTIONS[function]
    # Along other axes than the last, NumPy adds the terms in their order.
    is_pairwise = function in ("sum", "mean") and axes == [rank - 1] and dtype == "float64"
    if is_pairwise and frame.lifting.way.keeps_bits:
        words, template = ["pairwise", *words], f"$pairwise_{function}({{}})"
    return nests.helper(
        frame,
        "_".join([*words, "kept"] if is_kept else words).replace("_float64", ""),
        "a",
        f"Return the {words[-len(axes) - 4].replace('_', ' ')} of an array along the axes {axes}.",
        f"result = $np.empty(({shape}), {scalar_type(dtype)})",
        nests.over("a", kept, f"result[{index}] = {template.format(part)}"),
        "return result",
    )
