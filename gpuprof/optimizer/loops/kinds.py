"""The kinds of value that compiled code can hold. An expression has a set of them."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from types import UnionType
from typing import Any, TypeVar

_Wanted = TypeVar("_Wanted")

# Python's integers are kept below this. The gap up to 2**63 lets a counter go unchecked.
LARGEST = 9e18
USUAL_INT = 2.0**31  # The wrapper holds lengths to this, and arguments unless one was seen larger.
NO_DIMENSIONS = "an array without dimensions"  # the origin of a number that stands for one
COUNTER, SET = "Counter", "set"
FEW_ARRAYS = 12  # A list of no more arrays than this is passed as a tuple.
PYTHON_DTYPES = {"bool": "bool", "int": "int64", "float": "float64", "complex": "complex128"}
DTYPES = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
DTYPES |= {"bool", "float32", "float64", "complex128"}


class Declined(Exception):
    """Some code cannot be compiled faithfully. `statement` is the lifted one that is to blame."""

    statement: ast.stmt | None = None


class NotKnownYet(Declined):
    """A variable or list has no kind so far. A later pass over the code may give it one."""


class Ambiguous(Declined):
    """A result may have either of two types, and its value does not tell which."""


class SecondThought(Exception):
    """The translation starts again, and knows a fact that changes an input's kind."""


@dataclass(frozen=True)
class Place:
    """A variable, attribute or dict entry outside the compiled functions.

    Attributes:
        text: how the code around the loop spells it.
        words: the names along its path, from which an argument is named.
    """

    text: str
    words: tuple[str, ...] = field(compare=False)

    def attribute(self, name: str) -> "Place":
        return Place(f"{self.text}.{name}", (*self.words, name))

    def entry(self, key: str) -> "Place":
        return Place(f'{self.text}["{key}"]', (*self.words, key))


@dataclass(frozen=True)
class Number:
    """A scalar. `bound` limits the size of a Python integer.

    `origin` spells the input that it is an unchanged copy of. It starts with a star if that is some
    item of a list. `avoids` has constants that it is known not to equal. `ties` has the
    arguments of `min` and `max` as which it might equal their limits.
    """

    dtype: str
    is_python: bool = False
    constant: Any = None
    bound: float = 0.0
    origin: str = ""
    avoids: frozenset[float] = frozenset()
    ties: frozenset[ast.expr] = frozenset()


@dataclass(frozen=True)
class Array:
    """A plain array. `origin` is the input whose memory it may share."""

    dtype: str
    ndim: int
    origin: Place | None = None


@dataclass(frozen=True)
class Tuple:
    items: tuple["Kinds", ...]


@dataclass(frozen=True)
class Fields:
    """A record that compiled code makes. `maker` spells its class, unless it is a dict."""

    keys: tuple[str, ...]
    values: Tuple
    maker: str
    nodes: frozenset[ast.expr]


@dataclass(eq=False)
class ListSite:
    """What is known of the lists that one expression makes, or of those that are an input.

    Attributes:
        form: the items of all the lists that Numba gives the same type as these.
        given: the kinds of an input's items as the code begins.
        written: the kinds of each item, if the lists are written out.
        is_read: whether anything is done with them but appending.
        is_rearranged: whether they are changed by more than appending.
        outer: the input that these lists are the rows of.
        is_set: whether they stand for sets, whose items they have in Python's order.
    """

    items: "Kinds" = frozenset()
    form: "Kinds" = frozenset()
    given: "Kinds" = frozenset()
    appended: "Kinds" = frozenset()
    written: list["Kinds"] = field(default_factory=list)
    origin: Place | None = None
    outer: "ListSite | None" = None
    is_tuple: bool = False
    is_deque: bool = False
    is_set: bool = False
    is_read: bool = False
    is_changed: bool = False
    is_rearranged: bool = False


@dataclass(frozen=True)
class List:
    site: ListSite


@dataclass(frozen=True)
class Set:
    """A set that is used only to add, remove and find items. `maker` is its node or its place."""

    site: ListSite
    maker: ast.expr | Place


@dataclass(frozen=True)
class Dict:
    """`default` is a defaultdict's factory, or COUNTER. `origin` is the input that it is.

    A set that must be copied back is a dict too, with the default SET. Python's order of a set's
    items depends on that in which they were added, and a dict keeps that.
    """

    keys: ListSite
    values: ListSite
    default: str | ast.Lambda = ""
    origin: Place | None = None


@dataclass(frozen=True)
class Text:
    """A string. `origin` is the input or the literal that it is, or is a slice of."""

    is_character: bool = False
    is_numpy: bool = False
    origin: Place | None = None


@dataclass(frozen=True)
class Items:
    """A range or an iterator."""

    items: "Kinds"


@dataclass(frozen=True)
class Record:
    """One of the objects in a list, held as its position. Each attribute is a list of its own."""

    origin: Place
    type: str  # "dict", if its entries stand for attributes


@dataclass(frozen=True)
class Nothing:
    """Python's None."""


@dataclass(frozen=True)
class Unassigned:
    """Whatever a variable held before the compiled code began, if it held anything."""


@dataclass(frozen=True)
class Clash:
    """Arrays of two dtypes have met in one variable, for which Numba has no type."""


@dataclass(frozen=True)
class Stream:
    """A source of random numbers: a "Generator", a "RandomState" or Python's "Random"."""

    family: str
    origin: Place


@dataclass(frozen=True)
class Holder:
    """An object, dict or module of the user's. It stays outside, and its parts become arguments."""

    place: Place
    is_dict: bool = False


@dataclass(frozen=True)
class Library:
    name: str


@dataclass(frozen=True)
class Function:
    """One of the user's functions. `owner` is what a method is bound to.

    `definer` is the frame that defines it, if that is translated too. Its place then has no text.
    """

    node: ast.FunctionDef | ast.Lambda
    place: Place
    owner: Holder | Record | None = None
    definer: Any = None


Static = Holder | Library | Function  # These are settled now, and leave no trace in compiled code.
Kind = (
    Number
    | Array
    | Tuple
    | Fields
    | List
    | Set
    | Dict
    | Text
    | Items
    | Record
    | Nothing
    | Unassigned
    | Clash
    | Stream
    | Static
)
Kinds = frozenset[Kind]


def one(kind: Kind) -> Kinds:
    return frozenset([kind])


def python_int(bound: float = LARGEST) -> Kinds:
    return one(Number("int64", True, bound=min(bound, LARGEST)))


def constant(value: complex) -> Kinds:
    bound = abs(value) if isinstance(value, int) else 0
    if bound > LARGEST:
        raise Declined("an integer needs more than 64 bits")
    return one(Number(PYTHON_DTYPES[type(value).__name__], True, value, bound))


BOOL = one(Number("bool", True, bound=1))
LENGTH = python_int(USUAL_INT)
FLOAT = one(Number("float64", True))
COMPLEX = one(Number("complex128", True))
NONE = one(Nothing())
UNASSIGNED = one(Unassigned())


def join(*sets: Iterable[Kind]) -> Kinds:
    """Return the union, with one kind for all varying integers and one for tuples of a length."""
    found = {kind for each in sets for kind in each}
    ints = [x for x in select(found, Number) if is_python_int(x) and is_computed(x)]
    if ints:
        found = found.difference(ints) | python_int(max(each.bound for each in ints))
    if len(tuples := select(found, Tuple)) > 1:
        if len({len(each.items) for each in tuples}) > 1:
            raise Declined("tuples differ in length")
        columns = zip(*(each.items for each in tuples), strict=True)
        found = found.difference(tuples) | {Tuple(tuple(join(*each) for each in columns))}
    if len(records := select(found, Fields)) > 1:
        if len({(each.keys, each.maker) for each in records}) > 1:
            raise Declined("records differ in their fields")
        values = single(join(each.values for each in records), Tuple)
        nodes = frozenset(node for each in records for node in each.nodes)
        found = found.difference(records) | {replace(records[0], values=values, nodes=nodes)}
    return frozenset(found)


def as_tuples(kinds: Kinds) -> Kinds:
    """Return the kinds with each record as the tuple that holds it."""
    if select(kinds, Fields) and not are(kinds, Fields):
        raise Declined("a value is not always a record")
    return frozenset(each.values if isinstance(each, Fields) else each for each in kinds)


def widened(kinds: Kinds) -> Kinds:
    """Return the kinds with no limit on integers that vary."""

    def widen(kind: Kind) -> Kind:
        if isinstance(kind, Fields):
            return replace(kind, values=Tuple(tuple(map(widened, kind.values.items))))
        if isinstance(kind, Tuple):
            return Tuple(tuple(map(widened, kind.items)))
        if isinstance(kind, Number) and is_python_int(kind) and is_computed(kind):
            return replace(kind, bound=LARGEST)
        return kind

    return frozenset(map(widen, kinds))


def select(kinds: Iterable[Kind], wanted: type[_Wanted]) -> list[_Wanted]:
    return [each for each in kinds if isinstance(each, wanted)]


def are(kinds: Kinds, wanted: type | UnionType) -> bool:
    """Whether all the kinds are of one class. None is let through, since using it raises."""
    rest = kinds - NONE
    return bool(rest) and all(isinstance(each, wanted) for each in rest)


def every(kinds: Kinds, wanted: type[_Wanted]) -> list[_Wanted]:
    if not kinds - NONE:
        raise NotKnownYet("a value is None, or has no kind")
    if not are(kinds, wanted):
        raise Declined(f"a value is not always a {wanted.__name__.lower()}")
    return select(kinds, wanted)


def single(kinds: Kinds, wanted: type[_Wanted]) -> _Wanted:
    if len(found := every(kinds, wanted)) > 1:
        raise Declined(f"a value is not always the same {wanted.__name__.lower()}")
    return found[0]


def is_static(kinds: Kinds) -> bool:
    return any(isinstance(each, Static) for each in kinds)


def is_python_int(number: Number) -> bool:
    return number.is_python and number.dtype == "int64"


def is_computed(number: Number) -> bool:
    return number.constant is None and not number.origin


def is_integer(dtype: str) -> bool:
    return dtype.startswith(("int", "uint"))


def is_narrow(dtype: str) -> bool:
    """Whether Numba, which computes in 64 bits, promotes this dtype differently from NumPy."""
    return dtype not in PYTHON_DTYPES.values()


def constant_of(kinds: Kinds) -> Any:
    """Return the one literal number that an expression is, or else None."""
    return getattr(next(iter(kinds)), "constant", None) if len(kinds) == 1 else None


def bound_of(kinds: Kinds) -> float:
    return max(each.bound if each.is_python else LARGEST for each in every(kinds, Number))


def require_integers(kinds: Kinds) -> None:
    if not all(is_integer(each.dtype) for each in every(kinds, Number)):
        raise Declined("a number is not always an integer")


def rank(kinds: Kinds) -> int:
    """Return the one number of dimensions that some arrays or numbers have."""
    if are(kinds, Number):
        return 0
    if len(ranks := {each.ndim for each in every(kinds, Array)}) > 1:
        raise Declined("arrays differ in their number of dimensions")
    return ranks.pop()


def dtypes(kinds: Kinds) -> set[str]:
    return {each.dtype for each in kinds if isinstance(each, Number | Array)}


def only_dtype(kinds: Kinds) -> str:
    rank(kinds)
    if len(found := dtypes(kinds)) > 1:
        raise Declined("a value is not always of the same dtype")
    return found.pop()


def common_dtype(kinds: Kinds) -> str:
    """Return the dtype of an array that can hold all of some numbers."""
    found = {each.dtype for each in every(kinds, Number)}
    if len(found) == 1:
        return found.pop()
    if "uint64" in found:
        raise Declined("Numba would turn uint64 into float64")
    if any(each.startswith("complex") for each in found):
        return "complex128"
    return "float64" if any(each.startswith("float") for each in found) else "int64"
