"""The ufuncs that gpuprof can rewrite and fuse, and the ways in which a program spells them."""

import ast

_UNARY = """absolute arccos arccosh arcsin arcsinh arctan arctanh cbrt ceil cos cosh exp exp2 expm1
fabs floor invert isfinite isinf isnan log log10 log1p log2 logical_not negative positive
reciprocal rint sign sin sinh sqrt square tan tanh trunc"""
_BINARY = """add arctan2 bitwise_and bitwise_or bitwise_xor copysign divide equal floor_divide fmax
fmin fmod greater greater_equal hypot left_shift less less_equal logaddexp logical_and logical_or
logical_xor maximum minimum multiply not_equal power remainder right_shift subtract"""

# Each ufunc's own name, and its number of inputs. Each has one output.
UFUNCS = dict.fromkeys(_UNARY.split(), 1) | dict.fromkeys(_BINARY.split(), 2)
# The same, with the functions that work element by element but are not ufuncs.
ELEMENTWISE = UFUNCS | {"where": 3, "clip": 3}
# One of these may close an expression that is rewritten or fused.
REDUCTIONS = ("sum", "mean", "prod", "max", "min", "any", "all")

# NumPy's other names for these ufuncs. An op is recorded under the ufunc's own name.
ALIASES = {
    "abs": "absolute",
    "bitwise_invert": "invert",
    "bitwise_left_shift": "left_shift",
    "bitwise_not": "invert",
    "bitwise_right_shift": "right_shift",
    "mod": "remainder",
    "pow": "power",
    "true_divide": "divide",
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
}

# For each of Python's operators, the ufunc that it calls on arrays, and its symbol.
OPERATORS: dict[type[ast.AST], tuple[str, str]] = {
    ast.Add: ("add", "+"),
    ast.Sub: ("subtract", "-"),
    ast.Mult: ("multiply", "*"),
    ast.Div: ("divide", "/"),
    ast.FloorDiv: ("floor_divide", "//"),
    ast.Mod: ("remainder", "%"),
    ast.Pow: ("power", "**"),
    ast.BitAnd: ("bitwise_and", "&"),
    ast.BitOr: ("bitwise_or", "|"),
    ast.BitXor: ("bitwise_xor", "^"),
    ast.LShift: ("left_shift", "<<"),
    ast.RShift: ("right_shift", ">>"),
    ast.Lt: ("less", "<"),
    ast.LtE: ("less_equal", "<="),
    ast.Gt: ("greater", ">"),
    ast.GtE: ("greater_equal", ">="),
    ast.Eq: ("equal", "=="),
    ast.NotEq: ("not_equal", "!="),
    ast.UAdd: ("positive", "+"),
    ast.USub: ("negative", "-"),
    ast.Invert: ("invert", "~"),
}

# An operator may run another ufunc than its own: NumPy has short cuts for some powers, and
# Python turns `1 < x` into `x > 1`.
ALSO_RECORDED_AS = {
    "power": ("square", "sqrt", "reciprocal"),
    "less": ("greater",),
    "greater": ("less",),
    "less_equal": ("greater_equal",),
    "greater_equal": ("less_equal",),
}
