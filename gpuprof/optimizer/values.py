"""What was seen of the values that an expression gave while the program ran."""

import itertools
import math
import sys
import types
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

_MOST_SHAPES = 8
_MOST_ITEMS = 8  # that are looked at in one list, set or dict, besides a list's last
_MOST_DIGESTS, _MOST_SAMPLED = 48, 128
_DEEPEST = 3  # levels of containers
_LARGEST_TABLE = 27


@dataclass(frozen=True)
class Value:
    """One kind of value: all that were seen with the same type, dtype, rank, name and items.

    Attributes:
        type: the exact class by its public name, such as "float", "numpy.float64",
            "numpy.ndarray" or "numpy.ma.MaskedArray".
        dtype: of an array, a subclass of one or a NumPy scalar; otherwise empty.
        shapes: up to eight shapes, the largest first. A string or container has `(len,)`.
        strides: in bytes, of the largest array.
        name: the public name of a module, class or function, such as "numpy.linalg.norm", "len",
            "numpy.ndarray.sum", "numpy.add.at", "numpy.random.rand" or "list.append".
        defined_at: the file and first line of a function or method that is written in Python.
        items: each item of a short tuple, in order. For a list, a set, a longer tuple or a dict's
            values, the kinds among a few of them.
        keys: the kinds among a few of a dict's keys.
        low, high: the range of a real number.
        digests: for each of its first sightings, a hash of the value or of a sample of it.
        zeros: the share of zeros in such a sample of an array.
        table: the contents of a small integer array or list, as a literal, if they never differed.
    """

    type: str
    dtype: str = ""
    shapes: tuple[tuple[int, ...], ...] = ((),)
    strides: tuple[int, ...] = ()
    name: str = ""
    defined_at: tuple[str, int] | None = None
    items: tuple["Value", ...] = ()
    keys: tuple["Value", ...] = ()
    low: float | None = None
    high: float | None = None
    digests: tuple[int, ...] = field(default=(), compare=False)
    zeros: float = field(default=0.0, compare=False)
    table: str = field(default="", compare=False)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.shapes[0]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_array(self) -> bool:
        """Whether it is a plain NumPy array, and not a subclass."""
        return self.type == "numpy.ndarray"

    @property
    def is_number(self) -> bool:
        """Whether it is one of Python's or NumPy's own numbers or booleans."""
        is_numpy = self.type.startswith("numpy.") and not self.shape and not self.is_array
        numeric = "bool", "int", "uint", "float", "complex"
        return self.type in numeric or (is_numpy and self.dtype.startswith(numeric))

    @property
    def repeats(self) -> float:
        """The share of sightings that seemed to equal one of the few before."""
        seen = self.digests
        again = sum(each in seen[max(n - 4, 0) : n] for n, each in enumerate(seen))
        return again / max(len(seen), 1)

    @property
    def kind(self) -> tuple[object, ...]:
        inner = tuple(each.kind for each in (*self.keys, *self.items))
        return self.type, self.dtype, self.ndim, self.name, self.defined_at, inner

    def merged(self, other: "Value") -> "Value":
        """Return what is known from two values of the same kind."""
        shapes = sorted({*self.shapes, *other.shapes}, key=lambda each: (-math.prod(each), each))
        bounds = [x for x in (self.low, self.high, other.low, other.high) if x is not None]
        return replace(
            self if self.size >= other.size else other,
            shapes=(*shapes[:-1][: _MOST_SHAPES - 1], shapes[-1]),
            items=tuple(map(Value.merged, self.items, other.items)),
            low=min(bounds, default=None),
            high=max(bounds, default=None),
            digests=(self.digests + other.digests)[:_MOST_DIGESTS],
            table=self.table if self.table == other.table else "",
        )


def describe(thing: Any, depth: int = 0) -> Value:
    """Describe a value without running any of the program's own code."""
    kind: Any = type(thing)
    name, numpy = public_name(kind), sys.modules.get("numpy")
    if kind in (int, bool) or (kind is float and thing == thing):
        return Value(name, low=thing, high=thing)
    if issubclass(kind, getattr(numpy, "ndarray", ())):
        plain = numpy.asarray(thing)  # type: ignore[union-attr]
        is_table = plain.size <= _LARGEST_TABLE and plain.dtype.kind == "i"
        table = repr(plain.tolist()) if is_table else ""
        return Value(name, str(plain.dtype), (plain.shape,), plain.strides, table=table)
    if issubclass(kind, getattr(numpy, "generic", ())):
        is_real = thing.dtype.kind in "biuf" and thing.itemsize <= 8 and thing == thing
        number = thing.item() if is_real else None
        return Value(
            name, "str" if thing.dtype.kind == "U" else str(thing.dtype), low=number, high=number
        )
    if kind in (str, bytes):
        return Value(name, shapes=((len(thing),),))
    if kind in (list, tuple, set, dict) and depth < _DEEPEST:
        if kind is tuple and len(thing) <= _MOST_ITEMS:
            items = tuple(describe(each, depth + 1) for each in thing)
        else:
            last = thing[-1:] if kind in (list, tuple) else ()
            items = _kinds(thing.values() if kind is dict else thing, last, depth)
        keys = _kinds(thing, (), depth) if kind is dict else ()
        table = repr(thing) if _is_table(thing) else ""
        return Value(name, shapes=((len(thing),),), items=items, keys=keys, table=table)
    function = thing.__func__ if kind is types.MethodType else thing
    place = None
    if type(function) is types.FunctionType:
        place = function.__code__.co_filename, function.__code__.co_firstlineno
    return Value(name, name=_callable_name(thing, name), defined_at=place)


def public_name(thing: Any) -> str:
    """Return the shortest dotted name that leads to a class or function."""
    name = getattr(thing, "__qualname__", None) or thing.__name__
    path = (getattr(thing, "__module__", None) or "numpy").split(".")
    if path == ["builtins"]:
        return str(name)
    modules = [".".join(path[:length]) for length in range(1, len(path) + 1)]
    for module in (*modules, "scipy.special"):  # SciPy's ufuncs do not know their module.
        if getattr(sys.modules.get(module), "__dict__", {}).get(name) is thing:
            return f"{module}.{name}"
    return ".".join([*path, name])


def _callable_name(thing: Any, type_name: str) -> str:
    kind: Any = type(thing)
    if issubclass(kind, types.ModuleType):
        return str(thing.__name__)
    if kind in (types.MethodType, types.BuiltinMethodType):
        owner, method = thing.__self__, getattr(thing, "__name__", "")
        for module in "numpy.random", "random":  # Their functions are methods of one generator.
            if getattr(sys.modules.get(module), "__dict__", {}).get(method) is thing:
                return f"{module}.{method}"
        if owner is None or issubclass(type(owner), types.ModuleType):
            return public_name(thing)
        is_named = issubclass(type(owner), type) or public_name(type(owner)) == "numpy.ufunc"
        return f"{public_name(owner if is_named else type(owner))}.{method}"
    library_functions = "numpy.ufunc", "numpy._ArrayFunctionDispatcher", "uarray._Function"
    is_function = kind is types.FunctionType or type_name.endswith("cython_function_or_method")
    if is_function or issubclass(kind, type) or type_name in library_functions:
        return public_name(thing)
    return ""


def _is_table(thing: Any, depth: int = 0) -> bool:
    if type(thing) not in (list, tuple) or len(thing) > _LARGEST_TABLE or depth > 1:
        return type(thing) is int and abs(thing) < 2**63
    return all(_is_table(each, depth + 1) for each in thing)


def _kinds(things: Iterable[Any], more: Iterable[Any], depth: int) -> tuple[Value, ...]:
    found: dict[object, Value] = {}
    for thing in (*itertools.islice(things, _MOST_ITEMS), *more):
        add_to(found, describe(thing, depth + 1))
    return tuple(sorted(found.values(), key=lambda value: repr(value.kind)))


def add_to(found: dict[object, Value], value: Value) -> None:
    known = found.get(kind := value.kind)
    is_known = known == value and not value.digests
    found[kind] = value if known is None or is_known else known.merged(value)


def with_digest(value: Value, thing: Any) -> Value:
    if value.type.startswith("scipy.sparse."):
        thing = getattr(thing, "__dict__", {}).get("data")
    if type(thing) is getattr(sys.modules.get("numpy"), "ndarray", None):
        sample = thing.flat[:: thing.size // _MOST_SAMPLED | 1]
        if sample.size and sample.dtype.kind in "fc":
            value = replace(value, zeros=1 - sample.nonzero()[0].size / sample.size)
        thing = thing.shape, sample.tobytes()
    elif value.type in ("tuple", "list") and all(each.is_number for each in value.items):
        thing = len(thing), *(repr(x) for x in thing[:_MOST_ITEMS] if type(x) in (int, float))
    elif not value.is_number and value.type not in ("str", "NoneType"):
        return value
    return replace(value, digests=(hash(thing),))
