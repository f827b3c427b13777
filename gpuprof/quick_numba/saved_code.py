"""Keeps compiled functions in `__pycache__`, each in a file that says what it was compiled from."""

import contextlib
import hashlib
import os
import pickle
import sys
import types
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from .machine_code import MachineCode, compiled, linked, platform

_FORMAT = 1  # Raise this when MachineCode changes.


def loaded(
    function: types.FunctionType, options: dict[str, Any], kinds: str, args: tuple[Any, ...]
) -> Callable[..., Any] | None:
    """Return the function, compiled for these arguments, or None if Numba must run it itself."""
    source = function.__code__.co_filename
    folder = os.path.join(os.path.dirname(source), "__pycache__")
    stem = os.path.splitext(os.path.basename(source))[0]
    variant = _digest(repr((function.__qualname__, function.__module__, kinds)).encode())[:12].hex()
    name = f"{stem}.{function.__name__}-{variant}.{sys.implementation.cache_tag}.machine"
    try:
        origin = _origin(function, options)
        code = _saved(os.path.join(folder, name), origin, function, options, args)
    except OSError:  # Numba's own cache has other places for code whose folder is read-only.
        return None
    return linked(code, function) if code else None


def _origin(function: types.FunctionType, options: dict[str, Any]) -> bytes:
    """Return all that the machine code depends on, apart from its arguments' kinds."""
    settings = sorted(each for each in os.environ.items() if each[0].startswith("NUMBA_"))
    settings = [each for each in settings if each[0] != "NUMBA_NUM_THREADS"]
    facts = _FORMAT, sys.version, np.__version__, platform(), settings, options
    with open(function.__code__.co_filename, "rb") as file:
        return repr((facts, function.__code__.co_firstlineno)).encode() + _digest(file.read())


def _saved(
    path: str,
    origin: bytes,
    function: types.FunctionType,
    options: dict[str, Any],
    args: tuple[Any, ...],
) -> MachineCode | None:
    """Read the file, or if it is missing, stale or damaged, compile and write it.

    None is saved too, so that code which cannot be kept is not compiled twice in every run.
    """
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        digest, content = file.read(len(_digest(b""))), file.read()
        if digest == _digest(origin + content):
            return cast(MachineCode | None, pickle.loads(content))
    os.makedirs(os.path.dirname(path), exist_ok=True)
    partial = f"{path}.{os.urandom(6).hex()}"
    try:
        with open(partial, "wb") as file:  # Opening comes first, to fail before a long compilation.
            code = compiled(function, options, args)
            content = pickle.dumps(code)
            file.write(_digest(origin + content) + content)
        os.replace(partial, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(partial)
    return code


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()
