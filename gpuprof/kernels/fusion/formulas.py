"""Each op on single elements, as source text for Numba.

`{0}` and `{1}` are the inputs, already of the op's dtype `{T}`, and the result is cast afterwards.
A back end supplies the maths functions, under names such as `sqrt_float32`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

DTYPES = frozenset(np.dtype(code).name for code in "?bhiqBHIQfd")
# NumPy has the same short cuts for 2, 1, -1 and 0.5. Those for 3 and 4 multiply twice, which is
# right to within 2 units in the last place.
CHEAP_POWERS = {2: "square", 3: "cube", 4: "fourth", 1: "positive", -1: "reciprocal", 0.5: "sqrt"}

# For each maths function, NumPy's name and C's.
MATHS = {
    **{name: name for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt")},
    **{name: name for name in ("floor", "ceil", "trunc", "rint", "hypot", "copysign", "fmod")},
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "sqrt", "fabs")},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    "power": "pow",
}
COMPARISONS = {
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
}
LOGICAL = {
    "logical_and": "{0} & {1}",
    "logical_or": "{0} | {1}",
    "logical_xor": "{0} ^ {1}",
    "logical_not": "not {0}",
}
PREDICATES = ("isnan", "isinf", "isfinite")

_ANY = {
    **{name: f"{{0}} {sign} {{1}}" for name, sign in COMPARISONS.items()},
    "positive": "{0}",
    "where": "{1} if {0} else {2}",
}
_EXACT = {
    **_ANY,
    **dict.fromkeys(("floor", "ceil", "trunc"), "{0}"),
    "bitwise_and": "{0} & {1}",
    "bitwise_or": "{0} | {1}",
    "bitwise_xor": "{0} ^ {1}",
    "isnan": "False",
    "isinf": "False",
    "isfinite": "True",
}
_BOOLEAN = {
    **_EXACT,
    **LOGICAL,
    **dict.fromkeys(("add", "maximum", "fmax"), "{0} | {1}"),
    **dict.fromkeys(("multiply", "minimum", "fmin"), "{0} & {1}"),
    "absolute": "{0}",
    "invert": "not {0}",
}
# Integer arithmetic is done unsigned, because the compiler may assume that signed never wraps.
_NEGATIVE = "{T}(uint64(0) - uint64({0}))"
_IS_MINUS_ONE = "({1} < 0 and {1} == -1)"
_FITS_SHIFT = "uint64({1}) < uint64({bits})"
_INTEGER = {
    **_EXACT,
    **dict.fromkeys(("maximum", "fmax"), "{0} if {0} > {1} else {1}"),
    **dict.fromkeys(("minimum", "fmin"), "{0} if {0} < {1} else {1}"),
    "add": "uint64({0}) + uint64({1})",
    "subtract": "uint64({0}) - uint64({1})",
    "multiply": "uint64({0}) * uint64({1})",
    "negative": _NEGATIVE,
    "absolute": f"{_NEGATIVE} if {{0}} < 0 else {{0}}",
    "sign": "int64({0} > 0) - int64({0} < 0)",
    "invert": "~{0}",
    "power": "integer_power(uint64({0}), uint64({1}))",
    "floor_divide": (
        f"{{T}}(0) if {{1}} == 0 else {_NEGATIVE} if {_IS_MINUS_ONE} else {{T}}({{0}} // {{1}})"
    ),
    "remainder": f"{{T}}(0) if {{1}} == 0 or {_IS_MINUS_ONE} else {{T}}({{0}} % {{1}})",
    "left_shift": f"uint64({{0}}) << uint64({{1}}) if {_FITS_SHIFT} else uint64(0)",
    "right_shift": f"{{T}}({{0}} >> {{1}}) if {_FITS_SHIFT} else {{T}}(-int64({{0}} < 0))",
}
_MOD = "fmod_{T}({0}, {1})"
_SIGNS_DIFFER = f"({_MOD} != 0 and ({_MOD} < 0) != ({{1}} < 0))"
_QUOTIENT = f"(({{0}} - {_MOD}) / {{1}} - {{T}}({_SIGNS_DIFFER}))"
_FLOOR = f"floor_{{T}}({_QUOTIENT})"
_FLOAT = {
    **_ANY,
    **{name: f"{name}_{{T}}({{all}})" for name in MATHS},
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "multiply_{T}({0}, {1})",
    "divide": "{0} / {1}",
    "reciprocal": "{T}(1) / {0}",
    "negative": "-{0}",
    "absolute": "fabs_{T}({0})",
    "sign": "{0} if {0} != {0} else {T}({0} > 0) - {T}({0} < 0)",
    "maximum": "{0} if ({0} > {1}) | ({0} != {0}) else {1}",
    "minimum": "{0} if ({0} < {1}) | ({0} != {0}) else {1}",
    "fmax": "{0} if ({0} >= {1}) | ({1} != {1}) else {1}",
    "fmin": "{0} if ({0} <= {1}) | ({1} != {1}) else {1}",
    "isnan": "{0} != {0}",
    "isinf": "fabs_{T}({0}) == {T}(inf)",
    "isfinite": "fabs_{T}({0}) < {T}(inf)",
    "logaddexp": (
        "{0} + log_{T}({T}(2)) if {0} == {1} else "
        "({0} if {0} > {1} else {1}) + log1p_{T}(exp_{T}(-fabs_{T}({0} - {1})))"
    ),
    "remainder": (
        f"{_MOD} + {{1}} if {_SIGNS_DIFFER} else {_MOD} if {_MOD} != 0 "
        "else copysign_{T}({T}(0), {1})"
    ),
    "floor_divide": (
        f"{{0}} / {{1}} if {{1}} == 0 else {_FLOOR} + {{T}}({_QUOTIENT} - {_FLOOR} > 0.5) "
        f"if {_QUOTIENT} != 0 else copysign_{{T}}({{T}}(0), {{0}} / {{1}})"
    ),
}
FORMULAS = {"b": _BOOLEAN, "i": _INTEGER, "u": _INTEGER, "f": _FLOAT}

# Kernels cast by calling these names. `bool` is left out, because it would hide Python's own.
CASTS: dict[str, Any] = {name: np.dtype(name).type for name in DTYPES - {"bool"}}


def cast(text: str, dtype: str) -> str:
    return f"({text} != 0)" if dtype == "bool" else f"{dtype}({text})"


def formula(name: str, dtype: str, inputs: Sequence[str], result: str | None = None) -> str:
    """Return an op's text. `dtype` is the last input's, and the result's unless that is given."""
    described = np.dtype(dtype)
    text = FORMULAS[described.kind][name].format(
        *inputs, all=", ".join(inputs), T=dtype, bits=8 * described.itemsize
    )
    return f"({text})" if (result or dtype) == "bool" else cast(text, result or dtype)


def literal(value: Any, dtype: str) -> str:
    number = np.dtype(dtype).type(value).item()
    return repr(number) if dtype == "bool" else f"{dtype}({number!r})"


def identity(combiner: str, dtype: str) -> str:
    """Return the text of the value that a reduction starts from."""
    if combiner in ("add", "multiply"):
        return literal(combiner == "multiply", dtype)
    ends: tuple[Any, Any] = (False, True) if dtype == "bool" else (-np.inf, np.inf)
    if "int" in dtype:
        ends = np.iinfo(dtype).min, np.iinfo(dtype).max
    return literal(ends[combiner == "minimum"], dtype)


def compensated_add(total: str, error: str, term: str) -> list[str]:
    """Knuth's two-sum: `error` gathers exactly what rounding takes from `total`."""
    return [
        f"before = {total}",
        f"after = before + {term}",
        "taken = after - before",
        f"{error} += (before - (after - taken)) + ({term} - taken)",
        f"{total} = after",
    ]


def compensated_total(total: str, error: str) -> str:
    """Add the error to the total, unless an infinite term has made the error NaN."""
    return f"({total} + {error} if fabs_float64({error}) < inf else {total})"


def indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]
