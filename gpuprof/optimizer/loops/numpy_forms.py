"""NumPy's functions that have a fixed translation for some kinds of argument."""

import ast
from collections.abc import Sequence

from . import kinds, new_arrays, products
from .frames import Frame, Operand
from .kinds import Array, Declined, Kinds, Number, Tuple

_MODES = list(enumerate(["full", "same", "valid"]))
# Each form has the parameters, the translation and the result. In a kind, the letter stands for
# some dtypes, and the digits are the ranks that it may have.
# A parameter with `=` must be given just that.
_FORMS: dict[str, list[tuple[str, str, str]]] = {
    "polyval": [
        ("p:f1 x:n0", "$polynomial_at({p}, {x})", "f0"),
        ("p:f1 x:n1", "$polynomial_at({p}, {x})", "f1"),
    ],
    "polyfit": [("x:n1 y:n1 deg:i0", "$fitted_polynomial({x}, {y}, {deg})", "f1")],
    "cov": [
        ("m:f2", "$covariance({m})", "f2"),
        ("m:f2 rowvar=False", "$covariance({m}.T)", "f2"),
        ("m:n1 y:n1", "$covariance($np.vstack(({m}, {y})) + 0.0)", "f2"),
    ],
    "corrcoef": [
        ("x:f2", "$correlation({x})", "f2"),
        ("x:f2 rowvar=False", "$correlation({x}.T)", "f2"),
    ],
    "trapezoid": [
        ("y:f1", "$trapezoid_sum({y}, 1.0)", "f0"),
        ("y:f1 x:n1", "$trapezoid_sum({y}, $np.diff({x} + 0.0))", "f0"),
        ("y:f1 dx:n0", "$trapezoid_sum({y}, {dx})", "f0"),
    ],
    "gradient": [
        ("f:f1", "$slopes({f}, 1.0)", "f1"),
        ("f:f1 spacing:n0", "$slopes({f}, {spacing})", "f1"),
    ],
    "histogram": [
        ("a:n1 bins:n1", "$binned({a}, {bins})", "i1 bins"),
        ("a:n1 bins:i0 range:n1", "$evenly_binned({a}, {bins}, {range})", "i1 f1"),
    ],
    "bincount": [
        ("x:i1 weights:f1", "$weights_by_value({x}, {weights}, 0)", "f1"),
        ("x:i1 weights:f1 minlength:i0", "$weights_by_value({x}, {weights}, {minlength})", "f1"),
    ],
    "searchsorted": [
        (f"a:n1 v:n{rank} side='{side}'", f"$np.searchsorted({{a}}, {{v}}, '{side}')", f"i{rank}")
        for rank in "01"
        for side in ("left", "right")
    ],
    "argsort": [
        (f"a:n1 kind='{each}'", "$np.argsort($ordered({a}), kind='mergesort')", "i1")
        for each in ("stable", "mergesort")
    ],
    "linspace": [
        (
            "start:n0 stop:n0 num:i0 endpoint=False",
            "$evenly_spaced({start}, {stop}, {num} + 1)[:-1]",
            "f1",
        )
    ],
    "maximum.accumulate": [("array:n1", "$running_extreme({array}, True)", "array")],
    "minimum.accumulate": [("array:n1", "$running_extreme({array}, False)", "array")],
    "isin": [("element:i1 test_elements:i1", "$are_among({element}, {test_elements})", "b1")],
    "setdiff1d": [("ar1:i1 ar2:i1", "$values_but({ar1}, {ar2})", "i1")],
    "convolve": [
        (f"a:f1 v:f1 mode='{x}'", f"$convolution({{a}}, {{v}}, {n})", "f1") for n, x in _MODES
    ],
    "correlate": [
        (f"a:f1 v:f1{x}", f"$convolution({{a}}, {{v}}[::-1], {n})", "f1")
        for n, x in ((0, " mode='full'"), (2, " mode='valid'"), (2, ""))
    ],
    "allclose": [
        ("a:f12 b:f012 rtol:n0 atol:n0", "$all_close({a}, {b}, {rtol}, {atol})", "bool"),
        ("a:f12 b:f012 rtol:n0", "$all_close({a}, {b}, {rtol}, 1e-8)", "bool"),
        ("a:f12 b:f012 atol:n0", "$all_close({a}, {b}, 1e-5, {atol})", "bool"),
    ],
    "vdot": [(f"a:{x}1 b:{x}1", "$inner($np.conj({a}), {b})", f"{x}0") for x in "fc"],
    "eye": [("N:i0 M:i0", "$np.eye({N}, {M})", "f2")],
    "linalg.slogdet": [("a:f2", "$np.linalg.slogdet({a})", "f0 f0")],
    "linalg.eigvalsh": [(f"a:{x}2", "$np.linalg.eigvalsh($symmetric({a}))", "f1") for x in "fc"],
    "linalg.qr": [("a:f2", "$np.linalg.qr({a})", "f2 f2")],
    "linalg.lstsq": [("a:f2 b:f1 rcond=None", "$least_squares({a}, {b})", "f1 f1 j0 f1")],
    "percentile": [
        ("a:r12 q:n0", "$percentile_of({a}.astype($np.float64).ravel(), {q})", "f0"),
        ("a:r12 q:n1", "$percentiles_of({a}.astype($np.float64).ravel(), {q})", "f1"),
    ],
    "add.at": [("a:f1 indices:i1 b:n01", "$add_at({a}, {indices}, {b})", "")],
    **{
        f"nan{name}": [("a:f123", f"$np.{name}($without_nans({{a}}))", "f0")]
        for name in ("sum", "mean", "std", "var", "min", "max", "median")
    },
}
_FORMS["trapz"] = _FORMS["trapezoid"]
_DTYPES = {"f": {"float64"}, "i": {"int64"}, "n": {"float64", "int64"}, "b": {"bool"}}
_DTYPES |= {"j": {"int32"}, "c": {"complex128"}, "r": {"float64", "int64", "uint8"}}
_EXACT = {"searchsorted", "argsort", "linspace", "histogram", "bincount", "polyval", "gradient"}
_EXACT |= {"maximum.accumulate", "minimum.accumulate", "isin", "setdiff1d", "eye", "percentile"}
_EXACT |= {"add.at", "allclose"}


def translated(frame: Frame, node: ast.Call, name: str, owner: Sequence[Operand]) -> Kinds | None:
    """Return None if no form has the call's parameters."""
    arguments, operands = [*(x.node for x in owner), *node.args], {x.node: x for x in owner}
    keywords, is_known = {str(each.arg): each.value for each in node.keywords}, False
    for signature, template, result in _FORMS.get(name, ()):
        wanted = {x.replace("=", ":").split(":")[0]: x for x in signature.split()}
        # Only the parameters before any option are sure to be in NumPy's own positions.
        positional = [x for x in wanted if "=" not in wanted[x] and x not in ("dx", "atol")]
        given = dict(zip(positional, arguments, strict=False)) | keywords
        options = (x for x in wanted if "=" in wanted[x])
        if given.keys() != wanted.keys() or len(given) != len(arguments) + len(keywords):
            continue
        if any(f"{x}={ast.unparse(given.pop(x))}" != wanted[x] for x in options):
            continue
        is_known = True
        for number, each in enumerate(given.values()):
            if each not in operands:
                is_first = not number and arguments
                value = frame.evaluate(each) if is_first else frame.without_effects(each)
                operands[each] = new_arrays.as_array(frame, Operand(each, value))
        values = {x: operands[each].kinds for x, each in given.items()}
        if all(_fits(values[x], wanted[x].partition(":")[2]) for x in given):
            for array in kinds.select(values["a"], Array) if name == "add.at" else ():
                frame.lifting.change(array.origin)
            texts = {x: frame.bracketed(each) for x, each in given.items()}
            return _found(
                frame, node, name, template, texts, [_kinds(x, values) for x in result.split()]
            )
    if is_known:
        raise Declined(f"{name} cannot be compiled for these arguments")
    return None


def _found(
    frame: Frame,
    node: ast.Call,
    name: str,
    template: str,
    texts: dict[str, str],
    parts: list[Kinds],
) -> Kinds:
    if name not in _EXACT and not products.rounds_freely(frame):
        raise Declined(f"{name} would round otherwise than NumPy's")
    numbered = template.format(**{x: f"{{{number}}}" for number, x in enumerate(texts)})
    frame.edit(node, numbered, *texts.values())
    return kinds.one(Tuple(tuple(parts))) if len(parts) > 1 else next(iter(parts), kinds.NONE)


def _fits(value: Kinds, kind: str) -> bool:
    is_plain = str(kinds.rank(value)) in kind and not value & kinds.NONE
    return is_plain and kinds.dtypes(value) <= _DTYPES[kind[0]]


def _kinds(result: str, values: dict[str, Kinds]) -> Kinds:
    """A result with a parameter's name has its dtype. The edges of bins are the very array."""
    if result == "bool":
        return kinds.BOOL
    if result in values:
        return (
            values[result]
            if result == "bins"
            else kinds.one(Array(kinds.only_dtype(values[result]), 1))
        )
    dtype, rank = min(_DTYPES[result[0]]), int(result[1])
    return kinds.one(Array(dtype, rank) if rank else Number(dtype))
