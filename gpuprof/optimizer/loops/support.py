"""The small functions that a patch brings with it. `$name` stands for another one, or a module."""

import re
from collections.abc import Callable

from ..guards import IS_FUNCTION
from ..sources import Source
from . import container_support
from .array_support import ARRAYS
from .compiled_support import COMPILED
from .numerical_support import NUMERICAL
from .random_support import DRAWS
from .statistics_support import STATISTICS

_MODULES = {"np": "numpy"} | {
    x: x
    for x in (
        "numba",
        "math",
        "cmath",
        "random",
        "contextlib",
        "heapq",
        "collections",
        "bisect",
        "sys",
    )
}

_AROUND = '''
def require(condition):
    """Raise unless something is as the compiled code takes it to be."""
    if not condition:
        raise TypeError("not compiled for this case")

def require_types(types, *values, limit=2**31):
    """Raise unless the values have the exact types, and the sizes, that were compiled for."""
    for value in values:
        if type(value) not in types or (type(value) is int and abs(value) > limit):
            raise TypeError("not compiled for this number")

def require_arrays(dtypes, ndim, *values):
    """Raise unless the values are the plain arrays that were compiled for."""
    for a in values:
        if type(a) is not $np.ndarray or a.ndim != ndim or a.dtype not in dtypes or a.size >> 31:
            raise TypeError("not compiled for this array")

def require_distinct(*objects):
    """Raise if an object is there twice, since its copies would not change together."""
    $require(len(set(map(id, objects))) == len(objects))

def require_apart(*arrays):
    """Raise if arrays may overlap, since their copies would not change together."""
    end = 0
    for start, size, is_whole in sorted((a.ctypes.data, a.nbytes, a.flags.forc) for a in arrays):
        $require(is_whole and start >= end)
        end = start + size

def list_as_array(values, types, dtype, limit=2**31):
    """Copy a list of numbers into an array, which compiled code can take."""
    $require(type(values) in (list, tuple) and set(map(type, values)) <= set(types))
    array = $np.array(values, dtype)
    $require(int not in types or not $np.any((array > limit) | (array < -limit)))
    return array

def joined_arrays(arrays, dtype):
    """Copy some vectors into an array of all their numbers, and one of their ends."""
    $require(all(each.dtype == dtype for each in arrays))
    return $np.concatenate([$np.empty(0, dtype), *arrays]), $ends_of(arrays)

def own_arrays(arrays, originals, copies):
    """Put the caller's own arrays in the place of the copies that compiled code had of them."""
    for i, a in enumerate(arrays):
        k = $bisect.bisect(copies, a.ctypes.data, key=lambda each: each.ctypes.data) - 1
        if copies and $np.may_share_memory(a, copies[k]):
            $require((a.shape, a.strides) == (copies[k].shape, copies[k].strides))
            arrays[i] = originals[k]
    return arrays

def captured(function, name):
    """Return a variable of the function that another one was defined in."""
    return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents

def calls_left():
    """Return how deep a function may call itself, without an error in Python or a crash."""
    frame, count = $sys._getframe(), $sys.getrecursionlimit() - 50
    while frame := frame.f_back:
        count -= 1
    return min(count, 2000)  # A large function may take 4 KB of a stack of 8 MB.

def names_in(function):
    """Return the names in a lambda, which tell it from the others beside it."""
    code = function.__code__
    return {*code.co_varnames, *code.co_names, *code.co_freevars}

def as_type(kind, value, *others):
    """Give a result its type, or raise if it may be one of some values of another type."""
    for other in others:
        $require(type(other) is kind or (other != value and other == other))
    return kind(value)

def all_as_type(kind, values, *others):
    """Give a list's items their type, or raise if one may be among some values of another type."""
    others = {x for x in others if type(x) is not kind}
    $require(others.isdisjoint(values) and not [x for x in others if x != x])
    values[:] = map(kind, values)
    return values

def or_constant(value, *constants):
    """Return the constant that a result equals, if any, since it can then have no other type."""
    return next((each for each in constants if each == value), value)

def or_constants(values, *constants):
    """Put constants in the place of a list's items that equal them."""
    table = {each: each for each in constants}
    values[:] = map(table.get, values, values)
    return values

class undone_on_error:
    """Put arrays back as they were, if the block raises."""

    def __init__(self, *arrays):
        self.pairs = [(array, array.copy()) for array in arrays]

    def __enter__(self):
        pass

    def __exit__(self, kind, error, traceback):
        for array, saved in self.pairs if isinstance(error, Exception) else ():
            if array.flags.writeable:
                array[...] = saved

@$contextlib.contextmanager
def rewound_on_error(generator):
    """Put a random generator back as it was, if the block raises."""
    saved = generator.bit_generator.state
    try:
        yield
    except Exception:
        generator.bit_generator.state = saved
        raise
'''


def _functions(text: str, decorator: str = "") -> dict[str, str]:
    each_text = re.split(r"\n\n(?=def |class |@)", text.strip())
    return {re.findall(r"(?:def|class) (\w+)", each)[0]: decorator + each for each in each_text}


JIT = "@$numba.njit(cache=True, boundscheck=True)\n"
FUNCTIONS = _functions(_AROUND + container_support.AROUND) | _functions(DRAWS[0])
FUNCTIONS |= _functions(
    COMPILED + container_support.COMPILED + ARRAYS + NUMERICAL + STATISTICS + DRAWS[1], JIT
)
FUNCTIONS["is_function"] = IS_FUNCTION
# These check their shapes first, and run faster if the compiler may reorder their sums.
for _name in "inner", "matrix_vector", "matrix_product", "quick_sum":
    FUNCTIONS[_name] = FUNCTIONS[_name].replace("boundscheck=True", 'fastmath={"reassoc"}')
# Once these are inlined, Numba no longer counts the references to their lists.
for _name in "position_of", "entry", "entry_or", "entry_or_new", "set_entry":
    FUNCTIONS[_name] = FUNCTIONS[_name].replace("boundscheck=True", "forceinline=True")
FUNCTIONS["selected"] = FUNCTIONS["selected"].replace(", boundscheck=True", "")


class Support:
    """Collects the imports and definitions that one rewrite needs, each under a free name."""

    def __init__(
        self, source: Source, module: Callable[[str], tuple[str, tuple[str, ...]]]
    ) -> None:
        self._source, self._module = source, module
        self._known: dict[str, tuple[str, list[str], list[str]]] = {}
        self.imports: dict[str, None] = {}
        self.definitions: dict[str, None] = {}

    def clear(self) -> None:
        self.imports, self.definitions = {}, {}

    def name(self, wanted: str, template: str = "") -> str:
        """Return how the patch spells a module or function, and see that the patch has it."""
        name, imports, definitions = self._resolved(wanted, template)
        self.imports |= dict.fromkeys(imports)
        self.definitions |= dict.fromkeys(definitions)
        return name

    def filled(self, template: str) -> str:
        return re.sub(r"\$(\w+)", lambda found: self.name(found[1]), template)

    def _resolved(self, wanted: str, template: str = "") -> tuple[str, list[str], list[str]]:
        if wanted in self._known:
            return self._known[wanted]
        if wanted in _MODULES:
            name, needed = self._module(_MODULES[wanted])
            return self._known.setdefault(wanted, (name, list(needed), []))
        imports, definitions = list[str](), list[str]()

        def spelling(found: re.Match[str]) -> str:
            name, its_imports, its_definitions = self._resolved(found[1])
            imports.extend(its_imports)
            definitions.extend(its_definitions)
            return name

        text = re.sub(r"\$(\w+)", spelling, template or FUNCTIONS[wanted])
        name, own = self._source.helper(wanted, text)
        return self._known.setdefault(wanted, (name, imports, [*definitions, *own]))
