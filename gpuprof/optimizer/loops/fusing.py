"""Turns a hot array expression that is summed or stored into plain loops, with no temporaries."""

import ast
from dataclasses import dataclass, field

from ..sources import indent
from . import kinds, nests
from .frames import Frame
from .kinds import Array, Number

_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_FUNCTIONS = {"abs", "absolute", "sqrt", "square", "exp", "log", "sin", "cos", "tanh"}
_FUNCTIONS |= {"maximum", "minimum"}
_PRODUCTS = "dot", "matmul"
_TAKEN = {"result", "target", "total", "range", *nests.COUNTERS}
# The shapes are checked first, and NumPy's arrays raise no error for a division by zero.
_JIT = '@$numba.njit(cache=True, error_model="numpy")\n'


@dataclass
class _Leaf:
    """An operand. `axes` has, for each of its axes, the result's axis or None for a length of 1."""

    name: str
    text: str
    axes: list[int | None] = field(default_factory=list)

    @property
    def item(self) -> str:
        index = ", ".join("0" if x is None else nests.COUNTERS[x] for x in self.axes)
        return f"{self.name}[{index}]" if self.axes else self.name


class _UnfitError(Exception):
    pass


class _Fusion:
    """One expression of float64 arrays, for the way that its operands were seen to broadcast."""

    def __init__(self, frame: Frame, shaped: ast.expr, rank: int, target: str = "") -> None:
        self.frame, self.rank, self.leaves = frame, rank, list[_Leaf]()
        self._whole, self.ops = shaped, 0
        if target:
            self.leaves.append(_Leaf("target", target, list(range(rank))))

    def formula(self, node: ast.expr) -> str:
        """Return how one item of an expression is computed."""
        value = self.frame.found.get(node, frozenset())
        if not kinds.are(value, Array) or kinds.dtypes(value) != {"float64"}:
            return self.leaf(node)
        self.ops += 1
        match node:
            case ast.BinOp() if sign := _SIGNS.get(type(node.op)):
                return f"({self.formula(node.left)} {sign} {self.formula(node.right)})"
            case ast.BinOp(op=ast.Pow(), right=ast.Constant(value=2)) if self._is_real(node.left):
                return f"({self.formula(node.left)} ** 2)"
            case ast.UnaryOp(op=ast.USub()):
                return f"(-{self.formula(node.operand)})"
            case ast.BinOp(op=ast.MatMult()) if self._is_outer(node.left, node.right):
                return f"({self.leaf(node.left, [0, None])} * {self.leaf(node.right, [None, 1])})"
            case ast.Call(args=arguments, keywords=[]):
                name = self.frame.numpy_names.get(node, "")
                if name in _FUNCTIONS and all(map(self._is_real, arguments)):
                    return f"$np.{name}({', '.join(map(self.bare, arguments))})"
                if name in _PRODUCTS and self._is_outer(*arguments):
                    left, right = arguments
                    return f"({self.leaf(left, [0, None])} * {self.leaf(right, [None, 1])})"
                if name == "outer" and self.rank == 2 and all(map(self._is_vector, arguments)):
                    return f"({self.leaf(arguments[0], [0])} * {self.leaf(arguments[1], [1])})"
        self.ops -= 1
        return self.leaf(node)

    def bare(self, node: ast.expr) -> str:
        return ast.unparse(ast.parse(self.formula(node).replace("$", "__"))).replace("__np", "$np")

    def call(self, wanted: str, purpose: str, *lines: str) -> str:
        """Return the call of a new function, which has the result's `shape` for its lines."""
        arrays = [each for each in self.leaves if each.axes]
        lengths = [
            next((f"{x.name}.shape[{x.axes.index(axis)}]" for x in arrays if axis in x.axes), "1")
            for axis in range(self.rank)
        ]
        tests = [
            f"{each.name}.shape != {self._shape(each)}"
            for each in arrays
            if [lengths[x] if x is not None else "1" for x in each.axes]
            != [f"{each.name}.shape[{x}]" for x in range(len(each.axes))]
        ]
        checks = [f"if {' or '.join(tests)}:\n    raise ValueError"] if tests else []
        is_first = lengths == [f"{arrays[0].name}.shape[{x}]" for x in range(len(arrays[0].axes))]
        shape = f"{arrays[0].name}.shape" if is_first else _tuple(lengths)
        body = "\n".join([f'"""{purpose}"""', f"shape = {shape}", *checks, *lines])
        lifting, parameters = self.frame.lifting, ", ".join(each.name for each in self.leaves)
        name = lifting.name_for(wanted, parameters + body)
        text = f"{_JIT}def {name}({parameters}):\n{indent(body)}"
        lifting.copies[name] = lifting.support.filled(text)
        return f"{name}({', '.join(each.text for each in self.leaves)})"

    def loops(self, body: str) -> str:
        return nests.nest(((nests.COUNTERS[x], f"shape[{x}]") for x in range(self.rank)), body)

    def _shape(self, leaf: _Leaf) -> str:
        if leaf.axes == list(range(self.rank)):
            return "shape"
        return _tuple(["1" if x is None else f"shape[{x}]" for x in leaf.axes])

    def _is_real(self, node: ast.expr) -> bool:
        value = self.frame.found.get(node, frozenset())
        return kinds.dtypes(value) == {"float64"} or kinds.constant_of(value) in range(-99, 99)

    def _is_vector(self, node: ast.expr) -> bool:
        return kinds.are(value := self.frame.found[node], Array) and kinds.rank(value) == 1

    def _is_outer(self, left: ast.expr, right: ast.expr) -> bool:
        seen = self.frame.lifting.evidence.values
        columns = [x[1:] for each in seen(left) for x in each.shapes]
        is_plain = self.rank == 2 and self._is_real(left) and self._is_real(right)
        return is_plain and set(columns) == {(1,)} and kinds.rank(self.frame.found[right]) == 2

    def _seen(self, node: ast.expr, rank: int) -> list[tuple[int, ...]]:
        values = self.frame.lifting.evidence.values(node)
        if not (shapes := [x for each in values for x in each.shapes if len(x) == rank]):
            raise _UnfitError
        return shapes

    def leaf(self, node: ast.expr, axes: list[int | None] | None = None) -> str:
        value, text = self.frame.found.get(node, frozenset()), self.frame.text(node)
        is_number = kinds.are(value, Number)
        if not (is_number or kinds.are(value, Array)) or value & kinds.NONE:
            raise _UnfitError
        if isinstance(node, ast.Constant) and text == repr(node.value):
            return text
        rank = kinds.rank(value)
        if len(axes) != rank if axes is not None else rank > self.rank:
            raise _UnfitError
        if not axes and [(x.name, x.text) for x in self.leaves[:1]] == [("target", text)]:
            return self.leaves[0].item
        if axes is None:
            axes = [] if is_number else self._axes(self._seen(node, rank))
        if not (leaf := next((x for x in self.leaves if (x.text, x.axes) == (text, axes)), None)):
            self.leaves.append(leaf := _Leaf(self._name(node), text, axes))
        return leaf.item

    def _axes(self, shapes: list[tuple[int, ...]]) -> list[int | None]:
        found: list[int | None] = []
        wholes = self._seen(self._whole, kinds.rank(self.frame.found[self._whole]))
        for axis, lengths in enumerate(zip(*shapes, strict=True), -len(shapes[0])):
            is_always_one = set(lengths) == {1}
            if 1 in lengths and not is_always_one and all(x[axis] > 1 for x in wholes):
                raise _UnfitError
            found.append(None if is_always_one else self.rank + axis)
        return found

    def _name(self, node: ast.expr) -> str:
        while isinstance(node, ast.Subscript) or getattr(node, "attr", "") == "T":
            node = getattr(node, "value", node)
        word = getattr(node, "id", None) or getattr(node, "attr", "part")
        support = self.frame.lifting.support
        taken = {*_TAKEN, "shape", support.name("np"), *(each.name for each in self.leaves)}
        word = "part" if "__" in word or word.startswith("apart") else word
        choices = word, *(f"{word}{number}" for number in range(2, 99))
        return next(each for each in choices if each not in taken)


def summed(frame: Frame, node: ast.expr, axes: list[int], is_kept: bool, is_squared: bool) -> str:
    """Return the call that sums an expression along some axes, or "" if it is left as it is."""
    value = frame.found.get(node, frozenset())
    is_real = kinds.are(value, Array) and kinds.dtypes(value) == {"float64"}
    if not is_real or frame.lifting.way.keeps_bits or not _is_worth_it(frame, node):
        return ""
    try:
        fusion = _Fusion(frame, node, rank := kinds.rank(value))
        term = f"{fusion.formula(node)} ** 2" if is_squared else fusion.bare(node)
    except _UnfitError:
        return ""
    if not fusion.ops:
        return ""
    shown = [x for x in range(rank) if is_kept or x not in axes]
    return _sum(fusion, term, shown, axes)


def einsum(frame: Frame, node: ast.Call) -> kinds.Kinds:
    """Translate an einsum of several float64 arrays whose subscripts are all written out."""
    subscripts, operands = getattr(next(iter(node.args), None), "value", ""), node.args[1:]
    given, arrow, wanted = str(subscripts).replace(" ", "").partition("->")
    letters = list(dict.fromkeys(wanted + given.replace(",", "")))
    values = list(map(frame.without_effects, operands))
    is_plain = arrow and "." not in letters and len(letters) <= len(nests.COUNTERS)
    is_valid = len(set(wanted) & set(given)) == len(wanted)
    if (
        not is_plain
        or not is_valid
        or node.keywords
        or not 1 < len(operands) == given.count(",") + 1
    ):
        raise kinds.Declined("einsum is given unusual arguments")
    if kinds.dtypes(kinds.join(*values)) != {"float64"} or not all(map(kinds.rank, values)):
        raise kinds.Declined("einsum is given unusual arrays")
    fusion, pairs = _Fusion(frame, node, len(letters)), zip(operands, given.split(","), strict=True)
    try:
        term = " * ".join(fusion.leaf(x, list(map(letters.index, y))) for x, y in pairs)
    except _UnfitError:
        raise kinds.Declined("einsum is given unusual arrays") from None
    frame.edits[node] = _sum(fusion, term, list(range(len(wanted))), [])
    return kinds.one(Array("float64", len(wanted)) if wanted else Number("float64"))


def _sum(fusion: _Fusion, term: str, shown: list[int], axes: list[int]) -> str:
    """The result has the axes in `shown`. Those that are in `axes` too have a length of 1."""
    purpose = "Add up an expression, with no temporary arrays."
    if not shown:
        lines = "total = 0.0", fusion.loops(f"total += {term}"), "return total"
        return fusion.call("sum_of_items", purpose, *lines)
    shape = _tuple(["1" if x in axes else f"shape[{x}]" for x in shown])
    index = ", ".join("0" if x in axes else nests.COUNTERS[x] for x in shown)
    lines = (
        f"result = $np.zeros({shape})",
        fusion.loops(f"result[{index}] += {term}"),
        "return result",
    )
    return fusion.call("sums_of_items", purpose, *lines)


def stored(frame: Frame, target: str, rank: int, op: ast.operator | None, node: ast.expr) -> str:
    """Return the call that assigns an expression to a float64 array, or "" if none is better."""
    sign = _SIGNS.get(type(op), "?") if op else ""
    if not _is_worth_it(frame, node) or sign == "?":
        return ""
    try:
        fusion = _Fusion(frame, node, rank, target)
        line = f"target[{nests.index(rank)}] {sign}= {fusion.bare(node)}"
    except _UnfitError:
        return ""
    lines = []
    for each in (each for each in fusion.leaves[1:] if each.axes):
        is_small = len(set(each.axes) - {None}) < rank
        safe = f"{each.name}.copy()" if is_small else f"$apart({each.name}, target)"
        lines.append(f"{each.name} = {safe}")
    lines.append(fusion.loops(line))
    return fusion.call("update_items", "Assign an expression, with no temporary arrays.", *lines)


def _tuple(items: list[str]) -> str:
    return f"({', '.join(items)}{',' if len(items) == 1 else ''})"


def _is_worth_it(frame: Frame, node: ast.expr) -> bool:
    """Whether an expression is hot, and it does not matter when its parts are evaluated."""
    around = (each for each in frame.source.ancestors(node) if isinstance(each, ast.stmt))
    statement = next(around, None)
    is_hot = bool(statement and frame.lifting.evidence.is_hot([statement]))
    return is_hot and node not in frame.with_effects and kinds.rank(frame.found[node]) <= 4
