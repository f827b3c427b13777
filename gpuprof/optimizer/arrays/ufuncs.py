"""How a kernel spells each ufunc for one element, and what that costs."""

from .indices import Unsupported
from .steps import DEAR

ARITHMETIC = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
# LLVM may assume that Numba's signed integers never overflow, whereas NumPy's wrap around.
WRAPPING = {"add": "int_sum", "subtract": "int_difference", "multiply": "int_product"}
_COMPARISONS = {
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
}
_BITWISE = {"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"}
LOGICAL = {"logical_and": "&", "logical_or": "|", "logical_xor": "^"}
_OPERATORS = ARITHMETIC | _COMPARISONS | _BITWISE | {"floor_divide": "//", "remainder": "%"}
_TEMPLATES = {name: f"{{0}} {sign} {{1}}" for name, sign in _OPERATORS.items()} | {
    "negative": "-{0}",
    "positive": "+{0}",
    "absolute": "abs({0})",
    "invert": "~{0}",
    "square": "{0} ** 2",
}
_ON_BOOLEANS = {name: _TEMPLATES[name] for name in (*_BITWISE, "equal", "not_equal")} | {
    "add": "{0} | {1}",
    "multiply": "{0} & {1}",
    "invert": "not {0}",
}
_ON_COMPLEX = {name: _TEMPLATES[name] for name in ("add", "subtract", "multiply", "negative")} | {
    "absolute": "abs({0})",
    "conjugate": "{0}.conjugate()",
    # Unlike the operator, the ufunc raises nothing when it divides by zero.
    "divide": "{np}.divide({0}, {1})",
    "square": "{np}.square({0})",
    "exp": "{np}.exp({0})",
}
_ON_ANY_REAL = {"maximum", "minimum", "sign", "left_shift", "right_shift"}
_ON_FLOATS = {
    *("sqrt", "floor", "ceil", "trunc", "rint", "fabs", "copysign", "fmax", "fmin", "fmod"),
    *("isnan", "isinf", "isfinite", "deg2rad", "rad2deg", "radians", "degrees", "hypot"),
}
# NumPy may use SIMD code for these, whose last bit differs from that of the C library.
SIMD_FUNCTIONS = {
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "logaddexp", "power", "arctan2"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan"),
    *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"),
}
SERIES = {
    name: f"{{simd_{name}}}({{0}})"
    for name in ("exp", "expm1", "log", "log1p", "sinh", "cosh", "tanh", "arcsin", "arccos")
} | {
    "log2": "{simd_log_to_base}({0}, 2.0)",
    "log10": "{simd_log_to_base}({0}, 10.0)",
    "logaddexp": "{simd_logaddexp}({0}, {1})",
    "power": "{simd_power}({0}, {1})",
    "exp2": "{simd_power}(2.0, {0})",
    "arctan": "{simd_arctan2}({0}, 1.0)",
    "arctan2": "{simd_arctan2}({0}, {1})",
}
# These series hold only for moderate numbers, and a test of each one would keep a loop from SIMD.
SERIES_IN_PLACE = {
    ("sin", "float64"): "{sin_in_place}({0}, is_cos=False)",
    ("cos", "float64"): "{sin_in_place}({0}, is_cos=True)",
    ("exp", "complex128"): "{exp_in_place}({0})",
}
COSTS = dict.fromkeys([*SIMD_FUNCTIONS, "hypot", "fmod", "remainder", "floor_divide"], DEAR)
COSTS |= {"divide": 8, "sqrt": 10}
UFUNCS = {*_TEMPLATES, *_ON_COMPLEX, *_ON_ANY_REAL, *_ON_FLOATS, *SIMD_FUNCTIONS, *LOGICAL}
UFUNCS |= {"logical_not"}
MODULUS, HYPOT = "{hypotenuse}({0}, {1})", "{real_hypotenuse}({0}, {1})"
SQUARED_HYPOT = "{squared_hypotenuse}({0}, {1})"
ANGLES = "{np}.arctan2({0}, {1})", SERIES["arctan2"]


def template_of(name: str, dtype: str, call: str) -> str:
    if dtype == "bool":
        template = _ON_BOOLEANS.get(name)
    elif dtype.startswith("complex"):
        template = _ON_COMPLEX.get(name)
    elif name == "sign" and dtype.startswith("uint"):
        template = "{0} > 0"  # Numba takes a high bit for a minus sign.
    elif name in _ON_ANY_REAL or (
        dtype.startswith("float") and name in _ON_FLOATS | SIMD_FUNCTIONS
    ):
        template = call
    else:
        template = _TEMPLATES.get(name)
    if not template:
        raise Unsupported
    return template
