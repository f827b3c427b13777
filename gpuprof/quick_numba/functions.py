"""Chooses the machine code for a call, by the types of its arguments."""

import contextlib
import functools
import os
import threading
import types
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

_LAYOUT = 0x503  # These bits of an array's flags say: C order, Fortran order, aligned, writeable.
_NUMBERS = "?bBhHiIlLqQfdFD"  # the codes of the dtypes that Numba has
_SCALARS = {bool, float, complex, str, type(None), *(np.dtype(code).type for code in _NUMBERS)}
_OTHER = "other"
_loading = threading.RLock()  # Two threads would each make a linker, and one would be freed in use.


class CompiledFunction:
    """A function under `njit`.

    Its other attributes are those of Numba's dispatcher, which knows nothing of the saved code.
    """

    def __init__(self, function: types.FunctionType, options: dict[str, Any]) -> None:
        functools.update_wrapper(self, function)
        self._function, self._options = function, options
        # By the first call, the user may have edited the file, or the program changed its folder.
        self._path = os.path.abspath(function.__code__.co_filename)
        self._source = _content(self._path)
        self._by_kinds: dict[tuple[object, ...], Callable[..., Any]] = {}

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        if keywords:
            return self._dispatcher(*args, **keywords)
        kinds = tuple(map(_kind, args))
        if (compiled := self._by_kinds.get(kinds)) is None:
            with _loading:
                # If compiling fails, later calls go to Numba, which remembers that it did.
                try:
                    compiled = self._saved_code(kinds, args) or self._dispatcher
                except Exception:
                    self._by_kinds[kinds] = self._dispatcher
                    raise
            self._by_kinds[kinds] = compiled
        return compiled(*args)

    def __getattr__(self, name: str) -> Any:
        # Numba asks for `_numba_type_` when it compiles a function that calls this one.
        if name.startswith("_") and name != "_numba_type_":
            raise AttributeError(name)
        return getattr(self._dispatcher, name)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        # A name would not do, since the workers of joblib and Dask do not import the main script.
        return self._dispatcher.__reduce__()

    @functools.cached_property
    def _dispatcher(self) -> Any:
        import numba

        # Numba takes the file as it is now for the source of what it caches.
        if self._source == _content(self._function.__code__.co_filename):
            with contextlib.suppress(RuntimeError):  # It found no folder that it can write to.
                return numba.njit(**self._options)(self._function)
        return numba.njit(**self._options | {"cache": False})(self._function)

    def _saved_code(self, kinds: tuple[object, ...], args: tuple[Any, ...]) -> Any:
        function = self._function
        if function.__closure__ or self._source is None:
            return None
        if len(args) != function.__code__.co_argcount or not all(map(_is_plain, args)):
            return None
        from .saved_code import loaded  # A run that calls nothing compiled does not load LLVM.

        return loaded(function, self._options, self._path, self._source, repr(kinds), args)


def _content(path: str) -> bytes | None:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read()
    return None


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
