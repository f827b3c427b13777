"""Values that the kernel's caller works out, and their use as operands, indices and constants."""

import ast
import functools
import keyword
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..values import Value, describe
from . import elementwise, views
from .indices import Counter, Index, Shape, Size, Unsupported
from .program import DTYPES, PYTHON_NUMBERS, SHORT_AXIS_OF_GRID, Array, Program
from .steps import Op, Parameter

_FLOATS = {"float", "float64"}
_SIGNS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_WORDS = {ast.Add: "plus", ast.Sub: "minus", ast.Div: "over", ast.Pow: "to", ast.Mod: "mod"}
_LONGEST_NAME = 24


@dataclass(frozen=True, eq=False)
class Given:
    """An expression with no effects, in terms of the variables as they are before the kernel.

    Attributes:
        seen: the kinds of value that it had.
        operands: those of its operator, if it is arithmetic.
        constant: its value, if it is a literal or is made of literals.
        index: its value in terms of the arrays' extents, if it comes from those.
        is_named: whether `name` is one of the user's variables.
    """

    node: ast.expr
    seen: Sequence[Value]
    name: str = "factor"
    operands: tuple["Given", ...] = ()
    constant: tuple[Any] | None = None
    index: Index | None = None
    is_named: bool = False

    @functools.cached_property
    def text(self) -> str:
        return ast.unparse(self.node)

    @property
    def largest(self) -> Value:
        if not self.seen:
            raise Unsupported
        return max(self.seen, key=lambda each: (each.is_array, each.size))

    @property
    def is_number(self) -> bool:
        return bool(self.seen) and all(each.is_number for each in self.seen)

    @property
    def dtypes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.dtype or each.type for each in self.seen))


@dataclass(frozen=True, eq=False)
class Closure:
    """A lambda or inner function that the run itself makes, and the `Frame`s that it can see."""

    function: ast.FunctionDef | ast.Lambda
    frames: tuple[Any, ...]


Thing = Array | Given | Closure | tuple["Thing", ...]


# What a variable holds if neither the kernel nor its caller can tell. Nothing may read it then.
UNKNOWN: Thing = ((),)


def parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def literal(value: object, node: ast.expr | None = None) -> Given:
    return Given(node or parsed(repr(value)), [describe(value)], "", constant=(value,))


# These are the defaults of NumPy's parameters.
GIVEN_NONE, GIVEN_FALSE, GIVEN_ZERO, GIVEN_ONE, GIVEN_LAST = map(literal, (None, False, 0, 1, -1))


def of_index(index: Index) -> Given:
    def spell(symbol: Counter | Size) -> str:
        assert isinstance(symbol, Size)
        return symbol.text

    if not index.terms:
        return literal(index.constant)
    return Given(parsed(index.text(spell)), [Value("int")], "size", index=index)


def name_of(node: ast.expr, operands: Sequence[Given]) -> str:
    """Return a name such as `dt_over_dx` for some arithmetic or a call."""
    words = [each.name for each in operands if each.name]
    if isinstance(node, ast.Call):
        words.insert(0, ast.unparse(node.func).rpartition(".")[2])
    elif isinstance(node, ast.BinOp):
        if isinstance(node.op, ast.Pow) and operands[1].constant == (2,):
            words.append("squared")
        elif isinstance(node.op, ast.Div) and operands[0].constant == (1,):
            words.insert(0, "inverse")
        elif len(words) == 2:
            words.insert(1, _WORDS.get(type(node.op), ""))
        else:
            words.append("term")
    name = "_".join(filter(None, words))
    is_fit = name.isidentifier() and not keyword.iskeyword(name) and len(name) <= _LONGEST_NAME
    return name if is_fit else "factor"


def is_array(thing: Thing) -> bool:
    """Whether it is an array, or a scalar that only the kernel knows."""
    if isinstance(thing, Given):
        return any(each.is_array for each in thing.seen)
    return isinstance(thing, Array)


def as_array(program: Program, thing: Thing) -> Array:
    if isinstance(thing, Array):
        return thing
    if not isinstance(thing, Given):
        raise Unsupported
    if is_array(thing):
        return program.input(thing.text, thing.name, thing.largest)
    if not thing.is_number or not set(thing.dtypes) <= {*DTYPES, *PYTHON_NUMBERS}:
        raise Unsupported
    dtype, *others = thing.dtypes
    if thing.constant:
        value = thing.constant[0].item() if thing.largest.dtype else thing.constant[0]
        if isinstance(value, int) and abs(value) >= 2**63:
            raise Unsupported
        # Numba's integer powers are not Python's.
        text = repr(value) if isinstance(value, int) or "**" in thing.text else thing.text
        return replace(elementwise.number(value, text), dtype=dtype)
    if thing.index or (program.repeat and thing.text == program.repeat.variable):
        return Array((), "int", as_index(program, thing), thing.name)
    if (program.repeat or not thing.is_named) and _is_float_arithmetic(thing):
        return _float_arithmetic(program, thing)
    program.numbers[thing.text] = thing.dtypes
    return Array((), dtype, Parameter(thing.name, thing.text), thing.name, tuple(others))


def as_index(program: Program, thing: Thing) -> Index:
    if not isinstance(thing, Given) or not {"int", "int64"} >= set(thing.dtypes or [""]):
        raise Unsupported
    if not thing.is_number:
        raise Unsupported
    if thing.constant or thing.index:
        return thing.index or Index(int(as_constant(program, thing)))
    parts = thing.operands
    factor = next((each.constant[0] for each in parts if each.constant), 0)
    match getattr(thing.node, "op", None) if parts else None:
        case ast.Add():
            return as_index(program, parts[0]) + as_index(program, parts[1])
        case ast.Sub():
            return as_index(program, parts[0]) - as_index(program, parts[1])
        case ast.USub():
            return as_index(program, parts[0]) * -1
        case ast.Mult() if factor:
            return as_index(program, parts[bool(parts[0].constant)]) * factor
        case ast.FloorDiv() if factor > 0 and parts[1].constant:
            return as_index(program, parts[0]) // factor
    program.numbers[thing.text] = thing.dtypes
    return program.sizes.size(thing.text, int(thing.largest.high or 0), thing.name)


def as_position(program: Program, thing: Thing) -> views.Position:
    index = as_index(program, thing)
    assert isinstance(thing, Given)
    return views.Position(index, all((each.high or 0) < 0 for each in thing.seen))


def is_steady(thing: Thing) -> bool:
    """Whether it is a number that the caller gives, and that had one value all through the run."""
    if not isinstance(thing, Given) or len(thing.seen) != 1 or not thing.is_number:
        return False
    return thing.seen[0].low is not None and thing.seen[0].low == thing.seen[0].high


def as_constant(program: Program, thing: Thing) -> Any:
    """Return a value that the kernel is made for. The guard tests any that is not a literal."""
    if isinstance(thing, tuple):
        return tuple(as_constant(program, each) for each in thing)
    if isinstance(thing, Given) and thing.constant:
        return thing.constant[0]
    if not isinstance(thing, Given) or not is_steady(thing):
        raise Unsupported
    program.numbers[thing.text] = thing.dtypes
    program.conditions.append(f"({thing.text}) == {thing.largest.low!r}")
    return thing.largest.low


def as_items(program: Program, thing: Thing) -> tuple[Thing, ...]:
    """Return what a short tuple or list, or an array with a short first axis, unpacks to."""
    if isinstance(thing, tuple):
        return thing
    if is_array(thing):
        array = as_array(program, thing)
        if isinstance(thing, Given) and (length := _steady_length(thing)):
            program.sizes.require_equal(array.shape[0], Index(length))
        count = program.sizes.resolved(array.shape[0]) if array.rank else None
        if not count or count.terms or array.mask:
            raise Unsupported
        rows = (views.Position(Index(row), False) for row in range(count.constant))
        return tuple(views.subscript(program, array, [row]) for row in rows)
    if not isinstance(thing, Given):
        raise Unsupported
    seen, length = thing.largest, _steady_length(thing)
    if seen.type not in ("tuple", "list") or (seen.size and not length):
        raise Unsupported
    if seen.type == "list":
        program.use_list("read")
    program.premises.append(f"type({thing.text}) is {seen.type} and len({thing.text}) == {length}")
    is_listed = seen.type == "tuple" and len(seen.items) == length
    return tuple(
        Given(_item_of(thing.node, n), [seen.items[n]] if is_listed else seen.items, name)
        for n in range(length)
        for name in [f"{thing.name}_{n}"]
    )


def is_table(thing: Thing) -> bool:
    """Whether it is a few integers from the caller, which were the same all through the run."""
    if not isinstance(thing, Given) or len(thing.seen) != 1:
        return False
    return bool(thing.largest.table and thing.largest.ndim)


def as_table(program: Program, thing: Given) -> tuple[Thing, ...]:
    """Return the integers of a table as constants, which the guard tests."""
    import numpy as np

    seen = thing.largest
    if seen.is_array:
        buffer = as_array(program, thing).buffer
        if not buffer or buffer in program.changed_inputs:
            raise Unsupported
        program.tables.add(buffer)
        program.read_early.add(buffer)
        program.conditions.append(f"({thing.text}).tolist() == {seen.table}")
    else:
        program.use_list("read")
        if not program.is_fixed(ast.Name("repr")):
            raise Unsupported
        # Unlike `==`, this tells 1 from 1.0 and from True.
        program.premises.append(f"repr({thing.text}) == {seen.table!r}")

    def items(table: Any, node: ast.expr) -> Any:
        if isinstance(table, int):
            return literal(np.dtype(seen.dtype).type(table) if seen.dtype else table, node)
        return tuple(items(each, _item_of(node, number)) for number, each in enumerate(table))

    return tuple(items(ast.literal_eval(seen.table), thing.node))


def _item_of(node: ast.expr, number: int) -> ast.expr:
    return ast.Subscript(node, ast.Constant(number))


def _steady_length(thing: Given) -> int:
    lengths = {shape[0] for each in thing.seen for shape in each.shapes if shape}
    return lengths.pop() if len(lengths) == 1 and max(lengths) <= SHORT_AXIS_OF_GRID else 0


def as_axes(program: Program, axis: Thing) -> list[int] | None:
    chosen = as_constant(program, axis)
    return None if chosen is None else list(chosen) if isinstance(chosen, tuple) else [chosen]


def as_indices(program: Program, things: Thing) -> Shape:
    is_one = isinstance(things, Given) and things.is_number
    return tuple(as_index(program, x) for x in ((things,) if is_one else as_items(program, things)))


def _is_float_arithmetic(given: Given) -> bool:
    """Whether it is arithmetic that raises nothing, and that Numba does just as Python does."""
    parts, operator = given.operands, type(getattr(given.node, "op", None))
    if not parts or (operator not in _SIGNS and operator is not ast.USub):
        return False
    if operator is ast.Div and not (parts[1].constant and parts[1].constant[0]):
        return False
    is_real = all(set(each.dtypes) <= {"int", *_FLOATS} for each in parts)
    return is_real and any(set(each.dtypes) <= _FLOATS for each in parts)


def _float_arithmetic(program: Program, given: Given) -> Array:
    parts = [as_array(program, each) for each in given.operands]
    nodes = [
        part.element if operand.constant else elementwise.cast(program, part, "float64")
        for part, operand in zip(parts, given.operands, strict=True)
    ]
    sign = _SIGNS.get(type(getattr(given.node, "op", None)))
    element = Op(f"{{0}} {sign} {{1}}" if sign else "-{0}", tuple(nodes), 0)
    if any(each.dtype == "float64" and not each.other_dtypes for each in parts):
        return Array((), "float64", element, given.name)
    may_be_numpy = any("float64" in (each.dtype, *each.other_dtypes) for each in parts)
    return Array((), "float", element, given.name, ("float64",) if may_be_numpy else ())
