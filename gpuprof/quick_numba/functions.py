"""Chooses the machine code for a call, by the types of its arguments."""

import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

_LAYOUT = 0x503  # These bits of an array's flags say: C order, Fortran order, aligned, writeable.
_NUMBERS = "?bBhHiIlLqQfdFD"  # the codes of the dtypes that Numba has
_SCALARS = {bool, float, complex, str, type(None), *(np.dtype(code).type for code in _NUMBERS)}
_OTHER = "other"


class CompiledFunction:
    """A function under `njit`.

    Its other attributes are those of Numba's dispatcher, which knows nothing of the saved code.
    """

    def __init__(self, function: types.FunctionType, options: dict[str, Any]) -> None:
        functools.update_wrapper(self, function)
        self._function, self._options = function, options
        self._by_kinds: dict[tuple[object, ...], Callable[..., Any]] = {}

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        if keywords:
            return self._dispatcher(*args, **keywords)
        kinds = tuple(map(_kind, args))
        if (compiled := self._by_kinds.get(kinds)) is None:
            compiled = self._by_kinds[kinds] = self._saved_code(kinds, args) or self._dispatcher
        return compiled(*args)

    def __getattr__(self, name: str) -> Any:
        # Numba asks for `_numba_type_` when it compiles a function that calls this one.
        if name.startswith("_") and name != "_numba_type_":
            raise AttributeError(name)
        return getattr(self._dispatcher, name)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str:
        return self._function.__qualname__

    @functools.cached_property
    def _dispatcher(self) -> Any:
        import numba

        return numba.njit(**self._options)(self._function)

    def _saved_code(self, kinds: tuple[object, ...], args: tuple[Any, ...]) -> Any:
        function = self._function
        has_every_argument = len(args) == function.__code__.co_argcount
        if function.__closure__ or not has_every_argument or not all(map(_is_plain, args)):
            return None
        from .saved_code import loaded  # A run that calls nothing compiled does not load LLVM.

        return loaded(function, self._options, repr(kinds), args)


def _kind(value: Any) -> object:
    """Return what differs between two plain values whenever their types in Numba differ.

    Machine code does not check its arguments, so it would misread one of another kind.
    """
    kind = type(value)
    if kind is ndarray:
        return value.dtype, value.ndim, value.flags.num & _LAYOUT
    if kind is int:
        return int if -(2**63) < value < 2**63 else _OTHER
    if kind is tuple:
        return tuple, *map(_kind, value)
    return kind


def _is_plain(value: Any) -> bool:
    """Whether the value's kind settles its type in Numba. That of a list depends on its items."""
    kind = type(value)
    if kind is ndarray:
        return value.dtype.char in _NUMBERS and value.dtype.isnative
    if kind is tuple:
        return all(map(_is_plain, value))
    return kind in _SCALARS or _kind(value) is int or kind is np.random.Generator
