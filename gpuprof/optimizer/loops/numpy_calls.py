"""NumPy's functions, methods and attributes, where Numba's give the same results."""

import ast
import operator
from collections.abc import Sequence

from . import (
    arithmetic,
    fusing,
    kinds,
    new_arrays,
    numpy_forms,
    products,
    reductions,
    sequences,
    shapes,
)
from .frames import Frame, Operand, scalar_type
from .kinds import Array, Declined, Kinds, Number, Tuple
from .new_arrays import as_array, dimensions

_UFUNCS = {
    "abs", "absolute", "fabs", "sqrt", "cbrt", "square", "exp", "exp2", "expm1", "log", "log2",
    "log10", "log1p", "sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "sinh",
    "cosh", "tanh", "arcsinh", "arccosh", "arctanh", "hypot", "floor", "ceil", "trunc", "rint",
    "sign", "degrees", "radians", "deg2rad", "rad2deg", "isnan", "isinf", "isfinite",
    "maximum", "minimum", "fmax", "fmin", "copysign", "logaddexp", "conj", "conjugate",
    "logical_and", "logical_or", "logical_xor", "logical_not", "negative", "equal", "not_equal",
    "less", "less_equal", "greater", "greater_equal",
}  # fmt: skip
_OPERATORS = {"add": ast.Add, "subtract": ast.Sub, "multiply": ast.Mult, "divide": ast.Div}
_OPERATORS |= {"power": ast.Pow, "mod": ast.Mod, "remainder": ast.Mod}
_OPERATORS |= {"matmul": ast.MatMult, "dot": ast.MatMult, "inner": ast.MatMult}
_OPERATORS |= {"true_divide": ast.Div, "floor_divide": ast.FloorDiv}
_KEYWORDS = {
    "clip": ("a", "a_min", "a_max"),
    "round": ("a", "decimals"),
    "around": ("a", "decimals"),
}
# The ranks that each argument of these may have. All return new arrays or numbers.
_OTHERS = {
    "outer": "123 123", "cross": "1 1", "trace": "2", "kron": "12 12", "triu": "2", "tril": "2",
    "nan_to_num": "0123", "sinc": "0123", "digitize": "01 1",
    "searchsorted": "1 01", "interp": "01 1 1", "unique": "1",
    "flatnonzero": "1", "argwhere": "12", "array_equal": "12 12", "allclose": "012 012",
    "isclose": "012 012", "where": "0123 0123 0123", "clip": "0123 0123 0123", "real": "0",
    "imag": "0", "angle": "01", "diag": "1", "convolve": "1 1",
    "quantile": "1 0", "corrcoef": "1 1",
    "linalg.inv": "2", "linalg.det": "2", "linalg.solve": "2 12", "linalg.cholesky": "2",
    "linalg.pinv": "2",
}  # fmt: skip
_ANY_DTYPE = "unique", "flatnonzero", "argwhere"
_OWN_VERSIONS = {"clip": "$clip_number", "cross": "$cross_product"}
_OWN_VERSIONS |= {"quantile": "$quantile_of"}
_METHODS = {*reductions.REDUCTIONS, "dot", "clip", "argsort", "trace", "round", "conjugate"}
_METHODS |= {
    "conj",
    "copy",
    "cumsum",
    "nonzero",
    "reshape",
    "ravel",
    "transpose",
    "squeeze",
    "repeat",
    "searchsorted",
    "cumprod",
}
_INTEGERS = kinds.one(Array("int64", 1))


def attribute(frame: Frame, node: ast.Attribute, owner: Kinds) -> Kinds:
    if node.attr in ("real", "imag") and kinds.are(owner, Number):
        return kinds.widened(arithmetic.results(operator.attrgetter(node.attr), owner))
    rank = kinds.rank(owner)
    if node.attr in ("real", "imag") and kinds.dtypes(owner) == {"complex128"}:
        return frozenset(Array("float64", rank, x.origin) for x in kinds.select(owner, Array))
    if node.attr == "shape" and rank:
        return kinds.one(Tuple((kinds.LENGTH,) * rank))
    if node.attr in ("size", "ndim") and rank:
        return kinds.LENGTH
    if node.attr == "T" and rank:
        return owner
    raise Declined(f"{node.attr} cannot be compiled")


def method(frame: Frame, node: ast.Call, owner: Operand, name: str) -> Kinds:
    is_real = kinds.are(owner.kinds, Array) and "complex128" not in kinds.dtypes(owner.kinds)
    if name in ("conj", "conjugate") and is_real and not node.args + node.keywords:
        frame.edits[node] = frame.bracketed(owner.node)  # The method returns the very same array.
        return owner.kinds
    if name in _METHODS:
        return function(frame, node, name, owner)
    if name == "item" and not node.args and (numbers := _as_python(owner.kinds)):
        if any(each.is_python for each in kinds.select(owner.kinds, Number)):
            raise Declined("Python's numbers have no method item")
        frame.edit(
            node, "$only_item({})" if kinds.rank(owner.kinds) else "{}", frame.bracketed(owner.node)
        )
        if numbers == kinds.python_int():
            frame.edit(node, "$whole({})", node)
        return numbers
    arrays, text = kinds.every(owner.kinds, Array), frame.bracketed(owner.node)
    if name == "astype" and len(node.args) == 1 and not node.keywords:
        dtype = new_arrays.dtype_of(frame, node.args[0])
        arithmetic.fitting(owner.kinds, dtype)
        frame.edit(node, f"{{}}.astype({scalar_type(dtype)})", text)
        return kinds.one(Array(dtype, kinds.rank(owner.kinds)))
    values = [frame.evaluate(each) for each in node.args]
    match name, values:
        case _ if node.keywords:
            pass
        case "flatten", []:
            return frozenset(Array(each.dtype, 1) for each in arrays)
        case "tolist", [] if kinds.rank(owner.kinds) == 1 and (numbers := _as_python(owner.kinds)):
            frame.edit(
                node,
                "$python_ints({})" if numbers == kinds.python_int() else "list({})",
                owner.node,
            )
            return sequences.listed_items(frame, node, numbers)
        case "fill", [value] if kinds.are(value, Number):
            for each in arrays:
                frame.lifting.change(each.origin)
                if check := arithmetic.fitting(value, each.dtype):
                    frame.edit(node.args[0], check, node.args[0])
            return kinds.NONE
    raise Declined(f"the method {name} cannot be compiled")


def function(frame: Frame, node: ast.Call, name: str, *owner: Operand) -> Kinds:
    if found := numpy_forms.translated(frame, node, name, owner):
        return found
    if name in new_arrays.MAKERS:
        return new_arrays.create(frame, node, name, owner)
    if name in reductions.REDUCTIONS:
        return reductions.reduce(frame, node, name, owner)
    if name == "einsum":
        return fusing.einsum(frame, node)
    if name in shapes.NAMES:
        return shapes.translated(frame, node, name, owner)
    keywords = {str(each.arg): each.value for each in node.keywords}
    operands = [*owner, *sequences.spread(frame, node.args)]
    if found := _special(frame, node, name, operands):
        return found
    out = keywords.pop("out", None)
    if name == "clip" and len(operands) == 1 and keywords.keys() <= {"min", "max"}:
        keywords = {
            f"a_{x}": keywords.get(x) or frame.made_up("None", kinds.NONE).node
            for x in ("min", "max")
        }
    for each in _KEYWORDS.get(name, ())[len(operands) :]:
        if each not in keywords:
            break
        operands.append(Operand(keywords[each], frame.without_effects(keywords.pop(each))))
    if keywords:
        raise Declined(f"{name} is given keywords")
    if name == "clip" and len(operands) == 3 and kinds.NONE in (x.kinds for x in operands[1:]):
        name = "minimum" if operands[1].kinds == kinds.NONE else "maximum"
        operands = [each for each in operands if each.kinds != kinds.NONE]
    elif not owner and not out and [each.node for each in operands] == node.args:
        frame.numpy_names[node] = name
    operands = [as_array(frame, each) for each in operands]
    if name in _OPERATORS and len(operands) == 2:
        found = _operator(frame, node, name, *operands)
    else:
        found = _plain_call(frame, node, name, operands)
    return _into(frame, node, found, out) if out else found


def _into(frame: Frame, node: ast.Call, found: Kinds, out: ast.expr) -> Kinds:
    target = frame.without_effects(out)
    if kinds.only_dtype(target) != kinds.only_dtype(found) or kinds.rank(target) != kinds.rank(
        found
    ):
        raise Declined("a result is converted as it is stored")
    for each in kinds.every(target, Array):
        frame.lifting.change(each.origin)
    frame.edit(node, "$filled_with({}, {})", node, out)
    return target


def _as_python(value: Kinds) -> Kinds | None:
    """Return the numbers of Python's that an array's items become."""
    choices = {"float64": kinds.FLOAT, "bool": kinds.BOOL, "int64": kinds.python_int()}
    return choices.get(kinds.only_dtype(value))


def _special(frame: Frame, node: ast.Call, name: str, operands: Sequence[Operand]) -> Kinds | None:
    """Translate the calls that take keywords or shapes, or that return tuples."""
    values, nodes = [each.kinds for each in operands], [each.node for each in operands]
    keywords = {each.arg: each.value for each in node.keywords}
    match name, values, [ast.unparse(each).partition("=")[0] for each in node.keywords]:
        case "ndindex", [first, *rest], []:
            ndim = dimensions(kinds.one(Tuple(tuple(values))) if rest else first)
            frame.edit(node, "$np.ndindex({})", ", ".join(map(frame.text, nodes)))
            return kinds.one(kinds.Items(kinds.one(Tuple((kinds.LENGTH,) * ndim))))
        case "shape" | "size" | "ndim" | "real" | "imag", [first], [] if kinds.are(first, Array):
            frame.edit(node, f"{{}}.{name}", frame.bracketed(nodes[0]))
            return attribute(frame, ast.Attribute(nodes[0], name, ast.Load()), first)
        case "diag" | "diagonal", [first], [] if kinds.are(first, Array) and kinds.rank(first) == 2:
            # NumPy gives a view, which follows later changes.
            if isinstance(frame.source.parent(node), ast.BinOp | ast.Compare) or _is_summed(
                frame, node
            ):
                frame.edit(node, "$np.diag({})", *nodes)
                return frozenset(Array(each, 1) for each in kinds.dtypes(first))
        case "fill_diagonal", [first, value], [] if kinds.are(value, Number):
            if kinds.dtypes(first) == {"float64"} and kinds.rank(first) == 2:
                arithmetic.fitting(value, "float64")
                for array in kinds.every(first, Array):
                    frame.lifting.change(array.origin)
                frame.edit(node, "$np.fill_diagonal({}, {})", *nodes)
                return kinds.NONE
        case "ndenumerate", [first], [] if kinds.are(first, Array):
            frame.edit(node, "$np.ndenumerate({})", *nodes)
            index = kinds.one(Tuple((kinds.LENGTH,) * kinds.rank(first)))
            return kinds.one(
                kinds.Items(kinds.one(Tuple((index, frozenset(map(Number, kinds.dtypes(first)))))))
            )
        case "insert", [first, index, value], [] if kinds.are(first, Array) and kinds.are(
            value, Number
        ):
            kinds.require_integers(index)
            if (
                kinds.rank(first) == 1
                and kinds.dtypes(first) == {"float64"}
                and not arithmetic.fitting(value, "float64")
            ):
                frame.edit(node, "$inserted({}, {}, {})", *nodes)
                return kinds.one(Array("float64", 1))
        case "where" | "nonzero", [first], [] if kinds.are(first, Array):
            frame.edit(node, "$np.nonzero({})", *nodes)
            return kinds.one(Tuple((_INTEGERS,) * kinds.rank(first)))
        case "unravel_index", [index, shape], [] if dimensions(shape) == 2:
            kinds.require_integers(index)
            frame.edit(node, "$row_and_column({}, {})", *nodes)
            return kinds.one(Tuple((kinds.one(Number("int64")),) * 2))
        case "unique", [first], ["return_counts"] if kinds.rank(first) == 1:
            if kinds.constant_of(frame.evaluate(keywords["return_counts"])) is True:
                frame.edit(node, "$values_and_counts({})", *nodes)
                return kinds.one(Tuple((kinds.one(Array(kinds.only_dtype(first), 1)), _INTEGERS)))
        case "bincount", [_], [] | ["minlength"]:
            counted = as_array(frame, operands[0]).kinds
            for each in keywords.values():
                kinds.require_integers(frame.evaluate(each))
            if kinds.rank(counted) == 1 and kinds.dtypes(counted) <= {"int64", "int32", "uint8"}:
                frame.edit(node, "$counts_of({}, {})", *nodes, keywords.get("minlength", "0"))
                return _INTEGERS
        case "linspace", [start, stop, count], []:
            kinds.require_integers(count)
            if kinds.are(start | stop, Number) and kinds.dtypes(start | stop) <= {
                "int64",
                "float64",
            }:
                frame.edit(node, "$evenly_spaced({}, {}, {})", *nodes)
                return kinds.one(Array("float64", 1))
    return None


def _is_summed(frame: Frame, node: ast.expr) -> bool:
    parent = frame.source.parent(node)
    name = frame.lifting.evidence.name(parent.func) if isinstance(parent, ast.Call) else ""
    return name.removeprefix("numpy.") in (*reductions.REDUCTIONS, "sqrt", "log", "abs", "absolute")


def _operator(frame: Frame, node: ast.Call, name: str, left: Operand, right: Operand) -> Kinds:
    op, ranks = _OPERATORS[name](), (kinds.rank(left.kinds), kinds.rank(right.kinds))
    if name == "inner" and ranks != (1, 1):
        raise Declined("inner is given matrices")
    if (
        name == "dot"
        and 0 in ranks
        and not any(map(kinds.is_narrow, kinds.dtypes(left.kinds | right.kinds)))
    ):
        op = ast.Mult()
    elif isinstance(op, ast.MatMult):
        found, frame.edits[node] = products.product(frame, left, right)
        return found
    if kinds.are(left.kinds, Number) and kinds.are(right.kinds, Number):
        if any(map(kinds.is_narrow, kinds.dtypes(left.kinds | right.kinds))):
            raise Declined("a narrow dtype meets a number in a function")
        # NumPy's functions never return Python's own numbers.
        left = Operand(left.node, frozenset(map(Number, kinds.dtypes(left.kinds))))
    found, text = arithmetic.binary(frame, op, left, right)
    parts = frame.bracketed(left.node), frame.bracketed(right.node)
    frame.edits[node] = text or f"({parts[0]} {arithmetic.spelling(op)} {parts[1]})"
    return found


def _plain_call(frame: Frame, node: ast.Call, name: str, operands: Sequence[Operand]) -> Kinds:
    ranks, values = [kinds.rank(x.kinds) for x in operands], [x.kinds for x in operands]
    dtypes = kinds.dtypes(kinds.join(*values))
    if name in kinds.DTYPES and ranks == [0]:
        check = arithmetic.fitting(values[0], name) or "{}"
        frame.edit(node, f"{scalar_type(name)}({check})", operands[0].node)
        return kinds.one(Number(name))
    if name in ("round", "around") and dtypes == {"float64"} and len(ranks) == 1:
        name = "rint"
    elif (
        name in ("round", "around") and kinds.dtypes(values[0]) == {"float64"} and ranks[1:] == [0]
    ):
        kinds.require_integers(values[1])
        frame.edit(node, "$rounded_by_numpy({}, {})", *(each.node for each in operands))
        return arithmetic.results(arithmetic.numpy_function("rint"), values[0])
    if name == "where" and ranks == [0, 0, 0]:
        if kinds.dtypes(values[1]) != kinds.dtypes(values[2]) or kinds.only_dtype(
            values[1]
        ) not in ("int64", "float64"):
            raise Declined("where is given unusual numbers")
        frame.edit(node, "$either({}, {}, {})", *(each.node for each in operands))
        return kinds.one(Number(kinds.only_dtype(values[1]), origin=kinds.NO_DIMENSIONS))
    real, allowed = arithmetic.numpy_function(name), _OTHERS.get(name, "").split()
    is_other = len(allowed) == len(ranks) and all(map(operator.contains, allowed, map(str, ranks)))
    if not ranks or not (is_other or (name in _UFUNCS and len(ranks) == real.nin)):
        raise Declined(f"{name} cannot be compiled for these arguments")
    found = arithmetic.results(real, *values)
    made = kinds.dtypes(found)
    if "bool" in dtypes & made and name in (
        "abs",
        "absolute",
        "convolve",
        "outer",
        "kron",
        "cross",
    ):
        raise Declined(f"{name} gives another dtype in Numba")
    if "float64" not in made and name in ("floor", "ceil", "trunc"):
        raise Declined(f"{name} gives another dtype in Numba")
    is_narrow = any(map(kinds.is_narrow, dtypes)) and name not in _ANY_DTYPE
    if is_narrow and name not in (*_UFUNCS, "clip"):
        raise Declined(f"{name} is given a narrow dtype")
    if is_narrow and made != {"bool"}:
        arithmetic.promote(frame, operands, found)
    if name.startswith(("linalg.", "quantile", "corrcoef")) and kinds.dtypes(values[0]) != {
        "float64"
    }:
        raise Declined(f"{name} is given an unusual dtype")
    for each in operands:
        if name == "outer" and kinds.rank(each.kinds) > 1:
            frame.edit(each.node, "{}.ravel()", frame.bracketed(each.node))
    spelling = _OWN_VERSIONS.get(name, f"$np.{name}")
    if name.startswith("linalg."):
        spelling = products.solver(frame, name, operands)
    frame.edit(node, f"{spelling}({{}})", ", ".join(frame.text(each.node) for each in operands))
    return arithmetic.keep_narrow(frame, node, found)
