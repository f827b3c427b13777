"""Finds a function's expression by running a copy of it that cannot reach the program.

The copy's arguments, globals and closure are all stand-ins. It can read through them, and call
what is known to be pure; anything else ends the trace. So tracing has no side effects, and the
prologue knows every value that the result depends on.
"""

import builtins
import dis
import functools
import inspect
import math
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..kernels.fusion.plan import CannotFuse
from ..ops.elementwise import REDUCTIONS, UFUNCS
from .expression import Expression, ExpressionNode
from .prologue import Prologue
from .symbols import NUMBERS, Array, Tape, is_array, is_constant, pinned

_HARMLESS = (abs, pow, min, max, sum, range, zip, enumerate, reversed, slice, tuple, list)
_ON_SCALARS = (bool, round, *NUMBERS, *filter(callable, vars(math).values()))
_FUNCTIONS = ("where", "clip", "asarray", "amax", "amin", *REDUCTIONS)
_FIELDS = (types.MemberDescriptorType, type(ExpressionNode.inputs))  # of slots, and of named tuples
_METHODS = (types.FunctionType, types.MethodDescriptorType, staticmethod, classmethod)
_FORBIDDEN = {
    "STORE_GLOBAL": "it assigns to a global",
    "DELETE_GLOBAL": "it deletes a global",
    "STORE_ATTR": "it assigns to an attribute",
    "DELETE_ATTR": "it deletes an attribute",
    "IMPORT_NAME": "it imports a module",
    "PUSH_EXC_INFO": "it has a try or with statement",
    **dict.fromkeys(("MATCH_CLASS", "MATCH_MAPPING", "MATCH_SEQUENCE"), "it has a match statement"),
}


class TracedFunction(NamedTuple):
    """The outcome of a trace. It is valid for each call for which `prologue` gives a value."""

    prologue: Callable[..., Any]
    calls_numpy: bool  # The prologue makes NumPy calls, which a profile must not show.
    expression: Expression | None
    refusal: str | None


def trace(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> TracedFunction:
    tape = Tape()
    prologue = tape.prologue
    keywords = f"tuple(kwargs) == {tuple(kwargs)}" if kwargs else "not kwargs"
    prologue.require(f"len(args) == {len(args)} and {keywords}")
    code = getattr(function, "__code__", None)
    names = dict(enumerate(code.co_varnames[: code.co_argcount] if code else ()))
    try:
        with np.errstate(all="ignore"):
            given = [
                _stand_in(tape, f"args[{index}]", value, names.get(index, f"args[{index}]"))
                for index, value in enumerate(args)
            ]
            named = {key: _stand_in(tape, f"kwargs[{key!r}]", x, key) for key, x in kwargs.items()}
            name = getattr(function, "__name__", type(function).__name__)
            result = _stand_in(tape, "function", function, name)(*given, **named)
    except Exception as error:  # noqa: BLE001  If it is the user's, the plain call raises it again.
        return _refused(prologue, error)
    try:  # From here on no code of the user's runs, so any other error is a bug of ours.
        with np.errstate(all="ignore"):
            expression, operands = tape.finish(result)
    except CannotFuse as error:
        return _refused(prologue, error)
    return TracedFunction(prologue.finish(operands), prologue.calls_numpy, expression, None)


def _refused(prologue: Prologue, error: Exception) -> TracedFunction:
    reason = str(error)
    if not isinstance(error, CannotFuse):
        reason = f"tracing it raised {type(error).__name__}: {error}"
    return TracedFunction(prologue.finish([]), prologue.calls_numpy, None, reason)


def _stand_in(tape: Tape, code: str, value: Any, text: str) -> Any:
    kind, prologue = type(value), tape.prologue
    if is_array(value) or kind in NUMBERS or is_constant(value):
        return tape.read(code, value, text)
    name = prologue.variable(code)
    if known := _pure_function(tape, value):
        prologue.require(f"{name} is {prologue.constant(value)}")
        return _PureFunction(known, value, text)
    prologue.require(f"type({name}) is {prologue.constant(kind)}")
    if issubclass(kind, np.ndarray):
        raise CannotFuse(f"{text} is of type {kind.__name__}")
    outside = _ProgramObject(tape, name, value, text)
    return tuple(outside) if kind is tuple else outside


def _pure_function(tape: Tape, value: Any) -> Callable[..., Any] | None:
    """Return what to call in place of one of Python's, NumPy's or CuPy's functions."""
    if not callable(value):
        return None
    if any(value is each for each in _HARMLESS):
        return value  # type: ignore[no-any-return]
    if value is len:
        return lambda sized: sized.shape[0] if isinstance(sized, Array) else len(sized)
    if any(value is each for each in _ON_SCALARS):
        return functools.partial(_on_scalars, tape, value)
    libraries = [vars(np), getattr(sys.modules.get("cupy"), "__dict__", {})]
    for name in (*UFUNCS, *_FUNCTIONS):
        if any(library.get(name) is value for library in libraries):
            return functools.partial(_on_arrays, tape, name, value is not getattr(np, name))
    return None


def _on_scalars(tape: Tape, function: Any, *args: Any) -> Any:
    if any(isinstance(each, Array) for each in args):
        raise CannotFuse(f"it calls {function.__name__} on an array")
    return tape.compute(function, *args)


def _on_arrays(tape: Tape, name: str, is_cupys: bool, /, *args: Any, **kwargs: Any) -> Any:
    function = getattr(np, name)
    arrays = [each for each in args if isinstance(each, Array)]
    if is_cupys and (not arrays or any(type(each.value) is np.ndarray for each in arrays)):
        raise CannotFuse(f"it calls cupy.{name} on data that is not on the device")
    if name in UFUNCS or name == "where":
        if kwargs or len(args) != getattr(function, "nin", 3):
            raise CannotFuse(f"{name} is given {next(iter(kwargs), 'out, or too few operands')}")
        return tape.apply(name, function, *args)
    if not arrays or args[0] is not arrays[0]:
        raise CannotFuse(f"the first argument of {name} is not an array")
    if name == "asarray":
        if kwargs or len(args) > 1:
            raise CannotFuse("asarray is given options; astype can be fused")
        return args[0]
    options = {key.removeprefix("a_"): value for key, value in kwargs.items()}
    return getattr(args[0], {"amax": "max", "amin": "min"}.get(name, name))(*args[1:], **options)


class _Opaque:
    """Refuses comparisons, hashing and the like, which would answer for the stand-in itself."""

    def __init__(self, text: str) -> None:
        self.__text = text

    def __refuse(self, *args: Any) -> NoReturn:
        raise CannotFuse(f"it uses {self.__text} in a way that cannot be traced")

    __bool__ = __eq__ = __ne__ = __hash__ = __repr__ = __setitem__ = __delitem__ = __refuse


class _PureFunction(_Opaque):
    def __init__(self, call: Callable[..., Any], original: Any, text: str) -> None:
        super().__init__(text)
        self.__call, self.__original, self.__text = call, original, text

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.__call(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name != "dtype":
            raise CannotFuse(f"it uses {self.__text}.{name}")
        return np.dtype(self.__original)


class _ProgramObject(_Opaque):
    """Stands in for a module, function, container or other object of the program's."""

    def __init__(self, tape: Tape, variable: str, value: Any, text: str) -> None:
        super().__init__(text)
        self.__tape, self.__variable, self.__value, self.__text = tape, variable, value, text

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # for messages
        return type(self.__value)

    def __part(self, code: str, value: Any, text: str) -> Any:
        return _stand_in(self.__tape, self.__variable + code, value, text)

    def __getattr__(self, name: str) -> Any:
        owner, text = self.__value, f"{self.__text}.{name}"
        found = inspect.getattr_static(owner, name, self)
        is_computed = hasattr(type(found), "__get__") and type(owner) is not types.ModuleType
        is_computed &= type(found) not in _FIELDS and not isinstance(found, _METHODS)
        is_intercepted = type(type(owner).__getattribute__) is types.FunctionType
        if found is self or is_computed or is_intercepted:
            raise CannotFuse(f"it uses {text}")
        return self.__part(f".{name}", getattr(owner, name), text)

    def __getitem__(self, key: Any) -> Any:
        self.__require_type(dict, list, tuple)
        key = pinned(key)
        code = f"[{self.__tape.code_of(key)}]"
        return self.__part(code, self.__value[key], f"{self.__text}[{key!r}]")

    def __len__(self) -> int:
        self.__require_type(dict, list, tuple)
        self.__tape.prologue.require(f"len({self.__variable}) == {len(self.__value)}")
        return len(self.__value)

    def __iter__(self) -> Iterator[Any]:
        self.__require_type(list, tuple)
        if len(self) > 256:
            raise CannotFuse(f"{self.__text} has more than 256 items")
        return (self[index] for index in range(len(self)))

    def __require_type(self, *kinds: type) -> None:
        kind = type(self.__value)
        is_named_tuple = kind.__bases__ == (tuple,) and "_fields" in vars(kind)
        if kind not in kinds and not is_named_tuple:
            raise CannotFuse(f"{self.__text} is of type {kind.__name__}")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        function, text = self.__value, self.__text
        if type(function) is types.MethodType:
            owner = self.__part(".__self__", function.__self__, "self")
            return self.__part(".__func__", function.__func__, text)(owner, *args, **kwargs)
        prologue = self.__tape.prologue
        is_python = type(function) is types.FunctionType
        if not is_python or str(function.__module__).partition(".")[0] in ("numpy", "cupy"):
            if not isinstance(function, types.BuiltinMethodType | functools.partial):
                prologue.require(f"{self.__variable} is {prologue.constant(function)}")
            raise CannotFuse(f"it calls {text}")
        code = function.__code__
        prologue.require(f"{self.__variable}.__code__ is {prologue.constant(code)}")
        if code.co_qualname == "fuse.<locals>.fused":
            return self.__part(".__wrapped__", function.__wrapped__, text)(*args, **kwargs)
        _require_no_effects(code, code.co_freevars)
        return self.__isolated(function)(*args, **kwargs)

    def __isolated(self, function: types.FunctionType) -> Callable[..., Any]:
        code = function.__code__
        cells = tuple(
            types.CellType(self.__part(f".__closure__[{i}].cell_contents", x.cell_contents, name))
            for i, (name, x) in enumerate(
                zip(code.co_freevars, function.__closure__ or (), strict=True)
            )
        )
        names = _Globals(functools.partial(self.__global, function))
        copy = types.FunctionType(code.replace(), names, closure=cells)
        defaults = function.__defaults__ or ()
        if defaults:
            self.__tape.prologue.require(f"len({self.__variable}.__defaults__) == {len(defaults)}")
        parameters = code.co_varnames[code.co_argcount - len(defaults) :]
        copy.__defaults__ = tuple(
            self.__part(f".__defaults__[{i}]", x, parameters[i]) for i, x in enumerate(defaults)
        )
        copy.__kwdefaults__ = {
            name: self.__part(f".__kwdefaults__[{name!r}]", value, name)
            for name, value in (function.__kwdefaults__ or {}).items()
        }
        return copy

    def __global(self, function: types.FunctionType, name: str) -> Any:
        if name in function.__globals__:
            return self.__part(f".__globals__[{name!r}]", function.__globals__[name], name)
        self.__tape.prologue.require(f"{name!r} not in {self.__variable}.__globals__")
        return self.__part(f".__builtins__[{name!r}]", vars(builtins)[name], name)


class _Globals(dict[str, Any]):
    def __init__(self, look_up: Callable[[str], Any]) -> None:
        self._look_up = look_up

    def __missing__(self, name: str) -> Any:
        self[name] = self._look_up(name)
        return self[name]


def _require_no_effects(code: types.CodeType, outer_names: tuple[str, ...]) -> None:
    """Refuse code with an effect that stand-ins cannot intercept, such as setting a global."""
    previous = ""
    for instruction in dis.get_instructions(code):
        name = instruction.opname
        if name in _FORBIDDEN:
            raise CannotFuse(_FORBIDDEN[name])
        if name in ("STORE_DEREF", "DELETE_DEREF") and instruction.argval in outer_names:
            raise CannotFuse(f"it assigns to the nonlocal {instruction.argval}")
        if name == "IS_OP" and previous != "LOAD_CONST":
            raise CannotFuse("it compares objects with `is`")
        previous = name
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            _require_no_effects(constant, outer_names)
