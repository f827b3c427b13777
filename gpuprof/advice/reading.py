"""Turns syntax into terms. An op is read only if the profile saw NumPy run it at that position."""

import ast
import dataclasses
import itertools
import math
from collections.abc import Sequence

from ..model import Apply, Operand
from ..ops.elementwise import ALIASES, ALSO_RECORDED_AS, ELEMENTWISE, OPERATORS, REDUCTIONS
from .expression import ITEM_BYTES, Leaf, Term, broadcast, number, reduction
from .sources import SourceFile

_PURE_CALLS = ("len", "float", "int")
# If shapes vary, a trial uses the largest call's. That is fair only if the mean call takes at least
# this share of the slowest call's time.
_TYPICAL_SHARE = 0.1


class Reader:
    """Reads one expression, and notes the Applies and the syntax nodes that it covers."""

    def __init__(self, source: SourceFile) -> None:
        self.source = source
        self.variables: dict[str, Term] = {}
        self.applies: dict[int, Apply] = {}
        self.understood: set[ast.AST] = set()
        # Whether NumPy wrote a result over a temporary array that is a leaf of this expression.
        self.reuses_a_leaf = False

    def read(self, syntax: ast.expr, is_root: bool = True) -> Term:
        """Return the term for some syntax. Any part that is not understood becomes a leaf."""
        if (value := literal(syntax)) is not None:
            return number(value)
        if isinstance(syntax, ast.Name) and syntax.id in self.variables:
            return self.variables[syntax.id]
        before = dict(self.applies), set(self.understood)
        if node := self.understand(syntax, is_root):
            self.understood.add(syntax)
            return node
        self.applies, self.understood = before
        return leaf(syntax)

    def understand(self, syntax: ast.expr, is_root: bool) -> Term | None:
        """Return None if the syntax is no known op. A reduction is read only at the root."""
        return self._elementwise(syntax) or (self._reduction(syntax) if is_root else None)

    def recorded(self, syntax: ast.expr | ast.stmt, op: str) -> Apply | None:
        """Return the Apply of `op` at this position, if a trial can reproduce its calls."""
        found = self.source.applies_at(syntax)
        if len(found) != 1 or found[0].op not in (op, *ALSO_RECORDED_AS.get(op, ())):
            return None
        apply = found[0]
        is_plain = apply.device == "cpu" and not apply.library_call and apply.calls
        mean_s = apply.time_s / max(apply.calls, 1)
        is_typical = not apply.shapes_vary or mean_s >= _TYPICAL_SHARE * (apply.max_s or 0)
        operands = (*apply.inputs, *apply.outputs, *apply.largest)
        if not (is_plain and is_typical and all(map(_is_supported, operands))):
            return None
        self.applies[apply.id] = apply
        return apply

    def numpy_function(self, syntax: ast.expr) -> str | None:
        match syntax:
            case ast.Call(ast.Attribute(ast.Name(module), name)):
                return name if module in self.source.numpy_names else None
        return None

    def on_scalars(self, op: str, form: str, args: list[Term]) -> Term | None:
        """Read an op whose operands are all scalars. Only a loop's reader has a use for one."""
        return None

    def _spelling(self, syntax: ast.expr) -> tuple[str, str, list[ast.expr]] | None:
        """Return the op, the template and the operands of an elementwise expression."""
        match syntax:
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                name, symbol = OPERATORS[type(op)]
                return name, f"{{0}} {symbol} {{1}}", [left, right]
            case ast.Compare(left, [test], [right]) if type(test) in OPERATORS:
                name, symbol = OPERATORS[type(test)]
                return name, f"{{0}} {symbol} {{1}}", [left, right]
            case ast.UnaryOp(sign, operand) if type(sign) in OPERATORS:
                name, symbol = OPERATORS[type(sign)]
                return name, f"{symbol}{{0}}", [operand]
            case ast.Call(ast.Name("abs"), [operand], []):
                return "absolute", "{np}.abs({0})", [operand]
            case ast.Call(_, args, []):
                name = self.numpy_function(syntax) or ""
                op_name = ALIASES.get(name, name)
                if len(args) == ELEMENTWISE.get(op_name):
                    places = ", ".join(f"{{{index}}}" for index in range(len(args)))
                    return op_name, f"{{np}}.{name}({places})", args
        return None

    def _elementwise(self, syntax: ast.expr) -> Term | None:
        if not (spelling := self._spelling(syntax)):
            return None
        op, form, operands = spelling
        if op == "power" and literal(operands[1]) is None:
            return None  # Its time depends on the exponent, which was not recorded.
        if any(map(_cannot_be_an_operand, operands)):
            return None
        apply = self.recorded(syntax, op)
        read = [self.read(each, is_root=False) for each in operands]
        if not apply or not apply.outputs or not apply.outputs[0].shape:
            return None if apply and _arrays(apply) else self.on_scalars(op, form, read)
        args = self.bind(read, apply)
        shape = args and broadcast([arg.shape for arg in args])
        if not args or not shape or (shape != apply.outputs[0].shape and not apply.shapes_vary):
            return None
        if apply.storage == "in place":
            self.reuses_a_leaf |= any(isinstance(x, Leaf) and not x.is_cheap for x in args)
        return Term(op, form, args, apply.outputs[0].dtype, shape)

    def _reduction(self, syntax: ast.expr) -> Term | None:
        if not isinstance(syntax, ast.Call) or not isinstance(syntax.func, ast.Attribute):
            return None
        op, is_function = syntax.func.attr, bool(self.numpy_function(syntax))
        given = syntax.args if is_function else [syntax.func.value, *syntax.args]
        options = {each.arg: each.value for each in syntax.keywords}
        options |= dict(zip(["axis"], given[1:], strict=False))
        if op not in REDUCTIONS or len(given) not in (1, 2) or set(options) - {"axis", "keepdims"}:
            return None
        if _cannot_be_an_operand(given[0]) or not (apply := self.recorded(syntax, op)):
            return None
        args = self.bind([self._constant(given[0]) or self.read(given[0], is_root=False)], apply)
        keepdims = options.get("keepdims", ast.Constant(False))
        if not args or not args[0].shape or not isinstance(keepdims, ast.Constant):
            return None
        axes = _axes(options.get("axis"), len(args[0].shape))
        if not axes or (apply.shapes_vary and "axis" in options):
            return None  # The number of axes may differ from call to call.
        return reduction(op, args[0], axes, bool(keepdims.value))

    def _constant(self, syntax: ast.expr) -> Term | None:
        """Read `np.full`, `np.ones` or `np.zeros` as a "full" term of a shape and a value."""
        name = self.numpy_function(syntax) or ""
        if name not in ("full", "ones", "zeros") or not isinstance(syntax, ast.Call):
            return None
        given = syntax.args[: 2 if name == "full" else 1]
        if len(given) != (2 if name == "full" else 1) or not all(map(is_pure, syntax.args)):
            return None
        if any(isinstance(each, ast.Starred) for each in given):
            return None
        apply = self.recorded(syntax, name)
        if not apply or apply.inputs or not apply.outputs or apply.shapes_vary:
            return None
        if name == "full" and len(apply.outputs[0].shape) > 1 and literal(given[1]) is None:
            return None  # the value may be a list, which is broadcast
        made = apply.outputs[0]
        size = dataclasses.replace(leaf(given[0]), extent=made.shape)
        value = leaf(given[1]) if name == "full" else number(int(name == "ones"))
        form = f"{{np}}.full({{0}}, {{1}}, {made.dtype!r})"
        return Term("full", form, (size, value), made.dtype, made.shape)

    def bind(self, args: Sequence[Term], apply: Apply) -> tuple[Term, ...] | None:
        """Give each leaf the dtype, shape and strides of the recorded operand that it stands for.

        Scalar operands are not recorded, so which leaves are arrays may have to be guessed.
        """
        arrays = _arrays(apply)

        def fits(places: tuple[int, ...]) -> bool:
            given = dict(zip(places, arrays, strict=True))
            return all(
                _is_unbound(arg) or arg.shape == (given[index].shape if index in given else ())
                for index, arg in enumerate(args)
            )

        def plausibility(places: tuple[int, ...]) -> int:
            return sum(_looks_like_an_array(args[index]) for index in places)

        choices = list(filter(fits, itertools.combinations(range(len(args)), len(arrays))))
        if not choices:
            return None
        given = dict(zip(max(choices, key=plausibility), arrays, strict=True))
        result = apply.outputs[0].dtype if apply.outputs else ""
        is_promoted = result == "float64" and {each.dtype for each in arrays} == {"float32"}
        bound = list(args)
        for index, arg in enumerate(args):
            if isinstance(arg, Leaf) and _is_unbound(arg):
                array = given.get(index, Operand("float64" if is_promoted else "", ()))
                bound[index] = dataclasses.replace(
                    arg,
                    dtype=array.dtype,
                    shape=array.shape,
                    strides=array.strides,
                    is_integer="int" in result,
                    is_guess=len(choices) > 1,
                )
        return tuple(bound)


def leaf(syntax: ast.expr) -> Leaf:
    pure = is_pure(syntax)
    return Leaf(
        "leaf",
        "",
        source=ast.unparse(syntax),
        is_pure=pure,
        is_cheap=_is_cheap(syntax),
        place=None if pure else (syntax.lineno, syntax.col_offset),
    )


def literal(syntax: ast.expr) -> float | None:
    match syntax:
        case ast.UnaryOp(ast.USub(), operand):
            return None if (value := literal(operand)) is None else -value
        case ast.Constant(int() | float() as value) if not isinstance(value, bool):
            return value if abs(value) < 2**62 and math.isfinite(value) else None
    return None


def is_pure(syntax: ast.AST) -> bool:
    return not any(
        isinstance(node, ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom)
        or (isinstance(node, ast.Call) and not makes_a_number(node))
        for node in ast.walk(syntax)
    )


def makes_a_number(syntax: ast.AST) -> bool:
    match syntax:
        case ast.Call(ast.Name(name)):
            return name in _PURE_CALLS
        case ast.Call(ast.Attribute(ast.Name("math"))):
            return True
    return False


def _is_cheap(syntax: ast.expr) -> bool:
    """Return whether evaluating it copies nothing. A name used as an index may be an array."""
    match syntax:
        case ast.Name() | ast.Constant():
            return True
        case ast.Attribute(value):
            return _is_cheap(value)
        case ast.Subscript(value, index):
            parts = index.elts if isinstance(index, ast.Tuple) else [index]
            is_basic = all(isinstance(each, ast.Slice | ast.Constant) for each in parts)
            return is_basic and is_pure(index) and _is_cheap(value)
    return False


def _cannot_be_an_operand(syntax: ast.expr) -> bool:
    """Return whether it is neither an array nor a number, so that a trial has no stand-in."""
    is_odd_constant = isinstance(syntax, ast.Constant) and literal(syntax) is None
    return is_odd_constant or isinstance(syntax, ast.Starred | ast.List | ast.Tuple | ast.ListComp)


def _is_unbound(node: Term) -> bool:
    return isinstance(node, Leaf) and not node.dtype


def _looks_like_an_array(node: Term) -> int:
    source = node.source if isinstance(node, Leaf) else ""
    if source.startswith(("math.", *(f"{name}(" for name in _PURE_CALLS))):
        return -1
    return int(":" in source or "@" in source)


def _arrays(apply: Apply) -> list[Operand]:
    inputs = apply.largest if apply.shapes_vary and apply.inputs else apply.inputs
    return [each for each in inputs if each.shape]


def _is_supported(operand: Operand) -> bool:
    size = ITEM_BYTES.get(operand.dtype)
    if not size or 0 in operand.shape or len(operand.shape) > 16:
        return False
    strides = operand.strides
    return not strides or (
        len(strides) == len(operand.shape) and not any(x % size for x in strides)
    )


def _axes(syntax: ast.expr | None, rank: int) -> tuple[int, ...] | None:
    if syntax is None:
        return tuple(range(rank))
    values = map(literal, syntax.elts if isinstance(syntax, ast.Tuple) else [syntax])
    axes = [x % rank if isinstance(x, int) and -rank <= x < rank else -1 for x in values]
    return None if -1 in axes else tuple(sorted(set(axes)))
