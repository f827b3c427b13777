"""What a traced function computes with, in place of its arrays and numbers."""

import operator
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ..kernels.fusion.formulas import CHEAP_POWERS
from ..kernels.fusion.plan import CannotFuse
from ..ops.elementwise import REDUCTIONS
from .expression import Expression, ExpressionNode, Reduction
from .prologue import Prologue

NUMBERS = {int, float, complex, *(np.dtype(code).type for code in "?bhilqBHILQefdgFD")}
_MAX_NODES, _MAX_TEXT = 256, 60
_ATOM = 20  # how tightly a name or a call binds

# NumPy's name, Python's name, the sign and how tightly it binds.
_ARITHMETIC = [
    ("bitwise_or", "or", "|", 2),
    ("bitwise_xor", "xor", "^", 3),
    ("bitwise_and", "and", "&", 4),
    ("left_shift", "lshift", "<<", 5),
    ("right_shift", "rshift", ">>", 5),
    ("add", "add", "+", 6),
    ("subtract", "sub", "-", 6),
    ("multiply", "mul", "*", 7),
    ("divide", "truediv", "/", 7),
    ("floor_divide", "floordiv", "//", 7),
    ("remainder", "mod", "%", 7),
    ("power", "pow", "**", 9),
]
_OTHER_OPERATORS = [
    ("less", "lt", "<", 1),
    ("less_equal", "le", "<=", 1),
    ("greater", "gt", ">", 1),
    ("greater_equal", "ge", ">=", 1),
    ("equal", "eq", "==", 1),
    ("not_equal", "ne", "!=", 1),
    ("negative", "neg", "-", 8),
    ("positive", "pos", "+", 8),
    ("invert", "invert", "~", 8),
    ("absolute", "abs", "", _ATOM),
]
_SIGNS = {
    getattr(operator, f"__{name}__"): (sign, binding)
    for _, name, sign, binding in _ARITHMETIC + _OTHER_OPERATORS
    if sign
}


def is_array(value: Any) -> bool:
    kind = type(value)
    return kind is np.ndarray or kind is getattr(sys.modules.get("cupy"), "ndarray", None)


class Tape:
    """Records a trace. Array ops become nodes, while scalar ops and views go in the prologue."""

    def __init__(self) -> None:
        self.prologue = Prologue()
        self._nodes: list[ExpressionNode] = []

    def read(self, code: str, value: Any, text: str, binding: int = _ATOM) -> Any:
        """Return a stand-in for an array, a number, a constant or a tuple of those.

        `code` is how the prologue reads the value, and `text` is how messages name it.
        """
        prologue = self.prologue
        name = prologue.variable(code)
        prologue.require(f"type({name}) is {prologue.constant(type(value))}")
        if is_array(value):
            return Array(self, text, binding, name, value)
        if type(value) in NUMBERS:
            return Scalar(self, text, binding, name, value)
        if type(value) is tuple:
            prologue.require(f"len({name}) == {len(value)}")
            return tuple(self.read(f"{name}[{i}]", x, f"{text}[{i}]") for i, x in enumerate(value))
        if not is_constant(value):
            raise CannotFuse(f"{text} is of type {type(value).__name__}")
        prologue.require(f"{name} == {prologue.constant(value)}")
        return value

    def compute(self, function: Any, *arguments: Any) -> Any:
        """Call a pure function now, and again in the prologue of each call."""
        self.prologue.calls_numpy |= isinstance(function, np.ufunc)
        code = f"{self.prologue.constant(function)}({', '.join(map(self.code_of, arguments))})"
        value = function(*(x.value if isinstance(x, Symbol) else x for x in arguments))
        return self.read(code, value, *_spell(function.__name__, function, arguments))

    def code_of(self, value: Any) -> str:
        if isinstance(value, Symbol) and value.variable:
            return value.variable
        if type(value) not in NUMBERS and not is_constant(value):
            raise CannotFuse(f"an operand is of type {value.__class__.__name__}")
        return self.prologue.constant(value)

    def apply(self, name: str, function: Any, *arguments: Any) -> Any:
        if not any(isinstance(each, Array) for each in arguments):
            return self.compute(function, *arguments)
        if name == "power" and isinstance(exponent := arguments[1], Scalar):
            if exponent.value in CHEAP_POWERS:
                arguments = arguments[0], exponent.pinned()
            else:
                cheap = self.prologue.constant(CHEAP_POWERS)
                self.prologue.require(f"{exponent.variable} not in {cheap}")
        result = Array(self, *_spell(name, function, arguments))
        result.node = self._add(ExpressionNode(name, tuple(map(self.node_of, arguments)), function))
        return result

    def node_of(self, value: Any) -> int:
        if not isinstance(value, Symbol):
            if type(value) is not bool and type(value) not in NUMBERS:
                raise CannotFuse(f"an operand is of type {value.__class__.__name__}")
            return self._add(ExpressionNode("literal", value=value))
        if value.reduction:
            raise CannotFuse(f"it goes on computing after {value.reduction.name}()")
        if value.node is None:
            value.node = self._add(ExpressionNode("operand", value=(value.variable, value.value)))
        return value.node

    def _add(self, node: ExpressionNode) -> int:
        if len(self._nodes) == _MAX_NODES:
            raise CannotFuse(f"it has more than {_MAX_NODES} ops and operands")
        self._nodes.append(node)
        return len(self._nodes) - 1

    def finish(self, result: Any) -> tuple[Expression, list[tuple[str, Any]]]:
        """Return the expression for `result`, and each operand's variable and sample value."""
        if isinstance(result, tuple | list):
            raise CannotFuse("it returns several results")
        if not isinstance(result, Array) or result.variable or result.node is None:
            raise CannotFuse("its result is not computed from an array")
        needed = {result.node}
        for index in reversed(range(result.node + 1)):
            if index in needed:
                needed.update(self._nodes[index].inputs)
        nodes: list[ExpressionNode] = []
        places: dict[int, int] = {}
        operands: dict[str, Any] = {}
        for index in sorted(needed):
            node, places[index] = self._nodes[index], len(nodes)
            if node.name == "operand":
                operands.setdefault(*node.value)
                node = node._replace(value=list(operands).index(node.value[0]))
            nodes.append(node._replace(inputs=tuple(places[used] for used in node.inputs)))
        return Expression(tuple(nodes), result.reduction, result.text), list(operands.items())


def is_constant(value: Any) -> bool:
    return value is None or value is ... or type(value) in (bool, str) or _is_dtype(value)


def _is_dtype(value: Any) -> bool:
    return issubclass(type(value), np.dtype)


def _spell(name: str, function: Any, arguments: tuple[Any, ...]) -> tuple[str, int]:
    if function not in _SIGNS:
        return f"{name}({', '.join(_text(each, 0) for each in arguments)})", _ATOM
    sign, binding = _SIGNS[function]
    if len(arguments) == 1:
        return sign + _text(arguments[0], binding), binding
    left = _text(arguments[0], binding + (sign == "**" or binding == 1))
    return f"{left} {sign} {_text(arguments[1], binding + 1)}", binding


def _text(value: Any, binding: int) -> str:
    if not isinstance(value, Symbol):
        return str(value)
    return value.text if value.binding >= binding else f"({value.text})"


class Symbol:
    """Stands in for an array or a number while a function is traced.

    If the prologue reads or computes it, `variable` is its name there, and `value` is what it held
    in this call. `binding` says how tightly its `text` binds, which decides on brackets.
    """

    __array_ufunc__ = None  # so that NumPy's scalars leave an operator to us
    node: int | None = None
    reduction: Reduction | None = None

    def __init__(
        self, tape: Tape, text: str, binding: int, variable: str = "", value: Any = None
    ) -> None:
        self.tape, self.binding, self.variable, self.value = tape, binding, variable, value
        half = _MAX_TEXT // 2 - 2
        self.text = text if len(text) <= _MAX_TEXT else f"{text[:half]}...{text[-half:]}"

    def __getattr__(self, name: str) -> Any:
        raise CannotFuse(f"it uses .{name}")

    def __repr__(self) -> NoReturn:
        raise CannotFuse(f"it turns {self.text} into text")

    def __hash__(self) -> NoReturn:
        raise CannotFuse(f"it uses {self.text} as a key")


class Scalar(Symbol):
    def pinned(self) -> Any:
        """Return the value, and make the trace hold only for it."""
        self.tape.prologue.require(f"{self.variable} == {self.tape.code_of(self.value)}")
        return self.value

    def __bool__(self) -> bool:
        self.tape.prologue.require(self.variable if self.value else f"not {self.variable}")
        return bool(self.value)

    def __index__(self) -> int:
        return operator.index(self.pinned())


def pinned(option: Any) -> Any:
    if type(option) is tuple:
        return tuple(map(pinned, option))
    return option.pinned() if isinstance(option, Scalar) else option


class Array(Symbol):
    def __getattr__(self, name: str) -> Any:
        if name in REDUCTIONS:
            return lambda *args, **kwargs: self._reduce(name, *args, **kwargs)
        if name not in ("shape", "ndim", "size", "dtype", "T"):
            raise CannotFuse(f"it uses .{name}")
        self._require_operand(f".{name}")
        self.tape.prologue.calls_numpy |= name == "T"
        code, text = f"{self.variable}.{name}", f"{self.text}.{name}"
        return self.tape.read(code, getattr(self.value, name), text)

    def _require_operand(self, use: str) -> None:
        if not self.variable:
            raise CannotFuse(f"it takes {use} of a computed array")

    def __getitem__(self, key: Any) -> Any:
        self._require_operand("a part")
        codes, values, texts = [], [], []
        for index in key if type(key) is tuple else (key,):
            parts = (index.start, index.stop, index.step) if type(index) is slice else (index,)
            plain = [part.value if isinstance(part, Scalar) else part for part in parts]
            if not all(x is None or x is ... or _is_integer(x) for x in plain):
                raise CannotFuse("it indexes with an array or a mask")
            code = ", ".join(map(self.tape.code_of, parts))
            text = ":".join("" if part is None else _text(part, 0) for part in parts)
            codes.append(f"slice({code}), " if type(index) is slice else f"{code}, ")
            values.append(slice(*plain) if type(index) is slice else plain[0])
            texts.append(text.removesuffix(":").replace("Ellipsis", "...") or "None")
        self.tape.prologue.calls_numpy = True
        code, text = f"{self.variable}[({''.join(codes)})]", f"{self.text}[{', '.join(texts)}]"
        return self.tape.read(code, self.value[tuple(values)], text)

    def astype(self, dtype: Any) -> Any:
        wanted = _dtype(dtype)
        result = self.tape.apply("astype", operator.methodcaller("astype", wanted), self)
        return self._renamed(result, f"astype({wanted})")

    def clip(self, min: Any = None, max: Any = None) -> Any:
        if min is None:
            return self.tape.apply("minimum", lambda x, high: np.clip(x, None, high), self, max)
        if max is None:
            return self.tape.apply("maximum", lambda x, low: np.clip(x, low, None), self, min)
        return self.tape.apply("clip", np.clip, self, min, max)

    def _reduce(self, name: str, axis: Any = None, *args: Any, **options: Any) -> "Array":
        axis, keepdims = pinned(axis), bool(options.pop("keepdims", False))
        dtype = options.pop("dtype", None) if name in ("sum", "mean", "prod") else None
        if args or options:
            raise CannotFuse(f"{name}() is given {next(iter(options), 'more than an axis')}")
        result = Array(self.tape, "", _ATOM)
        result.node = self.tape.node_of(self)
        result.reduction = Reduction(name, axis, None if dtype is None else _dtype(dtype), keepdims)
        return self._renamed(result, f"{name}({'' if axis is None else axis})")

    def _renamed(self, result: "Array", method: str) -> "Array":
        result.text = f"{_text(self, _ATOM)}.{method}"
        return result

    def update(self, name: str, function: Any, other: Any) -> "Array":
        """Trace an operator such as `+=`. It changes this symbol, so all its names see that."""
        if self.variable:
            raise CannotFuse(f"it changes {self.text} in place")
        new = self.tape.apply(name, function, self, other)
        self.node = self.tape.apply("assign", _assigned, self, new).node
        self.text, self.binding = new.text, new.binding
        return self

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise CannotFuse(f"it assigns to a part of {self.text}")

    def __bool__(self) -> NoReturn:
        raise CannotFuse("it branches on the values of an array; np.where can be fused")

    def __iter__(self) -> NoReturn:
        raise CannotFuse("it loops over an array")

    def __matmul__(self, other: Any) -> NoReturn:
        raise CannotFuse("it has a matrix product")


def _is_integer(value: Any) -> bool:
    return type(value) in NUMBERS and isinstance(value, int | np.integer)


def _dtype(given: Any) -> np.dtype[Any]:
    """Return the dtype that is meant. A type, such as np.float32, arrives as its stand-in."""
    dtype: np.dtype[Any] = np.dtype(given if is_constant(given) else given.dtype)
    return dtype


def _assigned(old: Any, new: Any) -> Any:
    """Do what an in-place operator does to its result: keep the old dtype and layout."""
    if type(old) is not np.ndarray or old.shape != new.shape:
        raise CannotFuse("an in-place operator is used on a scalar, or changes the shape")
    result = np.empty_like(old)
    np.copyto(result, new, casting="same_kind")
    return result


def _define_operator(name: str, method: str, has_variants: bool) -> None:
    function: Callable[..., Any] = getattr(operator, f"__{method}__")
    setattr(Symbol, f"__{method}__", lambda x, *y: x.tape.apply(name, function, x, *y))
    if has_variants:
        setattr(Symbol, f"__r{method}__", lambda x, y: x.tape.apply(name, function, y, x))
        setattr(Array, f"__i{method}__", lambda x, y: x.update(name, function, y))


for _entry in _ARITHMETIC + _OTHER_OPERATORS:
    _define_operator(*_entry[:2], has_variants=_entry in _ARITHMETIC)
