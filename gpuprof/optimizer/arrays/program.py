"""Arrays as formulas for their elements, and the program of steps that is built from them."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from ..values import Value
from .indices import ONE, Counter, Index, Shape, Sizes, Unsupported, counters
from .steps import CHOICE, Buffer, Load, Node, Number, Op, Step, are_apart, loads, with_symbols

INTEGERS = "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32"
DTYPES = "bool", *INTEGERS, "float32", "float64", "complex64", "complex128"
PYTHON_NUMBERS = {"int": int, "float": float, "complex": complex}
SHORT_AXIS = 4  # An axis that is always this short, as for coordinates, is taken to be constant.
SHORT_AXIS_OF_GRID = 9  # The same for arrays of rank 3 or more, whose cells may have channels.


class Variant(NamedTuple):
    is_exact: bool  # Only operations that give NumPy's bits are compiled.
    # Who works out exp, sin and the like. The C library takes one number at a time, and NumPy has
    # SIMD code only for some dtypes and processors, so `library` has series that compile to it.
    functions: Literal["C library", "NumPy", "series"]


class Mask(NamedTuple):
    """A boolean index over the first `rank` axes, after `version` stores to what it reads.

    The subscript had slices for the `first` of those axes, as in `a[:, mask]`.
    """

    element: Node
    rank: int
    version: int
    first: int = 0


@dataclass(frozen=True)
class Array:
    """An array or a scalar, whose element is a formula with a counter for each axis.

    Attributes:
        dtype: a name of NumPy's, or else "int", "float" or "complex" for Python's own numbers.
        other_dtypes: what else a number from the caller may be.
        is_view: whether it is a buffer's memory, so that a store to the one changes the other.
        is_borrowed: whether it shares a buffer's memory in a way that `is_view` cannot express.
        is_transposed: whether NumPy would not lay it out in C order.
        mask: if it stands for `a[mask]`. It then keeps the shape of `a`.
        is_compact: whether such a selection has been copied, as it is once a variable holds it.
    """

    shape: Shape
    dtype: str
    element: Node
    name: str = "value"
    other_dtypes: tuple[str, ...] = ()
    is_view: bool = False
    is_borrowed: bool = False
    is_transposed: bool = False
    mask: Mask | None = None
    is_compact: bool = False

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def long_axes(self) -> list[int]:
        return [axis for axis, extent in enumerate(self.shape) if extent != ONE]

    @property
    def is_fortran(self) -> bool:
        """Whether it is transposed in the one way that a kernel can lay out, too."""
        return self.is_transposed and len(self.long_axes) == 2

    @property
    def buffer(self) -> Buffer | None:
        """The buffer that it is the whole of, if there is one."""
        load = self.element
        if isinstance(load, Load) and load.index == counters(self.rank):
            return load.buffer if load.buffer.shape == self.shape else None
        return None

    def at(self, index: Sequence[Index]) -> Node:
        return with_symbols(self.element, {Counter(n): each for n, each in enumerate(index)})

    def computed(self, element: Node, dtype: str = "") -> "Array":
        """Return a new array of the same shape and layout."""
        new = Array(self.shape, dtype or self.dtype, element, self.name, mask=self.mask)
        return replace(new, is_transposed=self.is_transposed)


def whole(buffer: Buffer) -> Array:
    element = Load(buffer, counters(len(buffer.shape)))
    return Array(buffer.shape, buffer.dtype, element, buffer.name)


def _row_stride(seen: Value, is_fortran: bool) -> int:
    import numpy as np

    size = np.dtype(seen.dtype).itemsize
    has_gaps = max(x * n for x, n in zip(seen.strides, seen.shape, strict=True)) != size * seen.size
    return size if has_gaps and seen.strides[0 if is_fortran else -1] == size else 0


@dataclass
class Repeat:
    """A loop around all of a program's steps.

    Attributes:
        carried: what each input is in the next pass. One with no axes is a running total.
        overwritten: those of the inputs of which the kernel makes a copy, to update it in place.
        tested: each mask in `if not mask.any(): break`, with the number of steps before that.
        mask: if a few elements at a time make all their passes, and stop when this is false.
    """

    variable: str
    start: Index
    stop: Index
    carried: dict[Buffer, Buffer] = field(default_factory=dict)
    overwritten: list[Buffer] = field(default_factory=list)
    tested: list[tuple[Buffer, int]] = field(default_factory=list)
    mask: Load | None = None

    @property
    def handed(self) -> dict[Buffer, Buffer]:
        return {old: new for old, new in self.carried.items() if old not in self.overwritten}


@dataclass
class Program:
    """The steps so far, and all that the guard must test for them to be right.

    Attributes:
        numpy: how the user's file spells NumPy.
        is_fixed: tells whether a dotted name in that file always means the same thing.
        premises: tests of which functions and branches run, which come before all others.
        numbers: the types that each of the caller's numbers may have.
        conditions: tests of those numbers, which run after the tests of their types.
        functions: the names of the ufuncs like exp that it applies to arrays.
        read_early: inputs that the caller reads elements of, before changes that come first.
        tables: inputs whose elements have become constants, so that nothing may change them.
        list_uses: whether it has "read" all the items of some list, or has "set" one of them.
        work: how many passes over arrays NumPy makes for what the kernel does.
    """

    variant: Variant
    numpy: str
    is_fixed: Callable[[ast.expr], bool]
    steps: list[Step] = field(default_factory=list)
    sizes: Sizes = field(default_factory=Sizes)
    inputs: dict[str, Array] = field(default_factory=dict)
    numbers: dict[str, tuple[str, ...]] = field(default_factory=dict)
    conditions: list[str] = field(default_factory=list)
    premises: list[str] = field(default_factory=list)
    functions: set[str] = field(default_factory=set)
    read_early: set[Buffer] = field(default_factory=set)
    tables: set[Buffer] = field(default_factory=set)
    list_uses: set[str] = field(default_factory=set)
    repeat: Repeat | None = None
    work: int = 0

    def copy(self) -> "Program":
        parts = {name: each.copy() for name, each in vars(self).items() if hasattr(each, "copy")}
        return replace(self, **parts)

    def spelt(self, function: str) -> str:
        """Return how the user's file can spell one of NumPy's functions or classes."""
        if not function.startswith("numpy."):
            raise Unsupported
        return self.numpy + function.removeprefix("numpy")

    @property
    def changed_inputs(self) -> list[Buffer]:
        written = (each.buffer for step in self.steps for each in step.writes)
        return list(dict.fromkeys(each for each in written if each.text))

    def input(self, text: str, name: str, seen: Value) -> Array:
        if text not in self.inputs:
            if not seen.is_array or seen.dtype not in DTYPES or not seen.ndim:
                raise Unsupported
            shape = []
            for axis in range(seen.ndim):
                extent = self.sizes.size(f"{text}.shape[{axis}]", seen.shape[axis])
                extents = {each[axis] for each in seen.shapes}
                short = SHORT_AXIS_OF_GRID if seen.ndim > 2 else SHORT_AXIS
                if len(extents) == 1 and 1 <= seen.shape[axis] <= short:
                    self.sizes.require_equal(extent, Index(seen.shape[axis]))
                shape.append(self.sizes.resolved(extent))
            strides = [abs(x) for x, n in zip(seen.strides, seen.shape, strict=True) if n > 1]
            buffer = Buffer(name, seen.dtype, tuple(shape), text)
            is_transposed = strides != sorted(strides, reverse=True)
            self.inputs[text] = replace(whole(buffer), is_view=True, is_transposed=is_transposed)
            buffer.is_fortran = self.inputs[text].is_fortran
            buffer.row_stride = _row_stride(seen, buffer.is_fortran)
        return self.inputs[text]

    def use_list(self, how: Literal["read", "set"]) -> None:
        """The guard sees a list's items as they were before the run, so none may be replaced."""
        self.list_uses.add(how)
        if len(self.list_uses) > 1:
            raise Unsupported

    def mask(self, array: Array) -> Mask:
        if array.dtype != "bool" or not array.rank:
            raise Unsupported
        element = array.element
        if (outer := self.condition(array.mask)) is not None:
            element = Op("{0} and {1}", (outer, element))
        return Mask(element, array.rank, self._version(element))

    def condition(self, mask: Mask | None) -> Node | None:
        """Return the test that selects a mask's elements, if nothing that it reads has changed."""
        if mask and mask.version != self._version(mask.element):
            raise Unsupported
        return mask.element if mask else None

    def stored(self, array: Array) -> Array:
        """Add a step that copies an array into a new buffer, and return that."""
        if array.dtype not in DTYPES:
            raise Unsupported
        buffer = Buffer(array.name, array.dtype, array.shape, is_fortran=array.is_fortran)
        target = Load(buffer, counters(array.rank))
        self.steps.append(Step(array.shape, ((target, array.element),), self.condition(array.mask)))
        return array.computed(target)

    def settled(self, array: Array) -> Array:
        """Return the array in a form that is cheap to use several times."""
        if not isinstance(array.element, Op) or not loads(array.element):
            return array
        return replace(self.stored(replace(array, name="term")), name=array.name)

    def by_numpy(self, template: str, operands: Sequence[Array], result: Array) -> Array:
        """Add a call that NumPy makes on whole arrays. `result` gives its shape, dtype and name."""
        if any(each.mask for each in operands):
            raise Unsupported
        target = Buffer(result.name, result.dtype, result.shape, is_fortran=result.is_fortran)
        is_in_place, nodes = False, []
        for array in operands:
            if not array.rank:
                nodes.append(self.settled(array).element)
                continue
            buffer = array.buffer or self.stored(replace(array, name="terms")).buffer
            assert buffer
            nodes.append(Load(buffer, ()))
            is_like_result = (buffer.shape, buffer.dtype) == (target.shape, target.dtype)
            if (
                len(operands) == 1
                and not array.buffer
                and is_like_result
                and "axis" not in template
            ):
                buffer.name, target, is_in_place = target.name, buffer, True
                template = template.removesuffix(")") + ", out={0})"
        store = Load(target, ()), Op(template, tuple(nodes))
        self.steps.append(Step((), (store,), is_numpy=True, is_in_place=is_in_place))
        return replace(whole(target), is_transposed=result.is_transposed)

    def by_numpy_like(
        self, template: str, operands: Sequence[Array], compiled: Callable[["Program"], Array]
    ) -> Array:
        """Leave to NumPy, for the sake of its bits, what an inexact kernel would have compiled."""
        trial = replace(self.copy(), variant=Variant(False, "C library"))
        result, self.sizes = compiled(trial), trial.sizes
        return self.by_numpy(template, operands, result)

    def in_place(self, template: str, array: Array) -> Array:
        """Add calls that change the rows of a new array, which holds the given one's elements."""
        element = array.element
        if (condition := self.condition(array.mask)) is not None:
            element = Op(CHOICE, (condition, element, Number(0, "0.0")))
        result = self.stored(Array(array.shape, array.dtype, element, "terms"))
        assert result.buffer
        extents = enumerate(map(self.sizes.resolved, array.shape))
        outer = max((axis for axis, each in extents if each.terms), default=0)
        row = Load(result.buffer, counters(outer))
        call = Op(
            template if outer == array.rank - 1 else template.replace("{0}", "{0}.ravel()"), (row,)
        )
        self.steps.append(Step(array.shape[:outer], ((row, call),), is_in_place=True))
        return replace(result, is_transposed=array.is_transposed, mask=array.mask)

    def store(self, target: Array, value: Array, is_apart: bool = False) -> None:
        """Add `target[...] = value`, where the value has the target's shape and dtype.

        `is_apart` promises that the value reads none of the elements that are written.
        """
        place = target.element
        if not isinstance(place, Load) or (value.mask and value.mask != target.mask):
            raise Unsupported
        if place.buffer in self.tables:
            raise Unsupported
        condition = self.condition(target.mask)

        def overlaps(node: Node) -> bool:
            others = (x for x in loads(node) if x.buffer is place.buffer and x != place)
            return not all(are_apart(each, place) for each in others)

        # NumPy works out the whole of the mask and of the value before it writes anything.
        if condition is not None and overlaps(condition):
            condition = self.stored(Array(target.shape, "bool", condition, "selected")).element
        if overlaps(value.element) and not is_apart:
            value = self.stored(replace(value, name=f"new_{place.buffer.name}"))
        if value.element != place or (not self._version(place) and place.buffer.text):
            self.steps.append(Step(target.shape, ((place, value.element),), condition))
        self.work += bool(target.rank)

    def _version(self, node: Node) -> int:
        buffers = {each.buffer for each in loads(node)}
        return sum(each.buffer in buffers for step in self.steps for each in step.writes)
