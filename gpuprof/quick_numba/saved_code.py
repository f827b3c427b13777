"""Keeps compiled functions in `__pycache__`, each in a file that says what it was compiled from."""

import contextlib
import functools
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
    function: types.FunctionType,
    options: dict[str, Any],
    source_path: str,
    source: bytes,
    kinds: str,
    args: tuple[Any, ...],
) -> Callable[..., Any] | None:
    """Return the function, compiled for these arguments, or None if Numba must run it itself."""
    folder, file_name = os.path.split(source_path)
    if elsewhere := os.environ.get("NUMBA_CACHE_DIR"):
        folder = os.path.join(elsewhere, _short_digest(folder))
    stem = os.path.splitext(file_name)[0]
    variant = _short_digest((function.__qualname__, function.__module__, kinds, sys.flags.optimize))
    name = f"{stem}.{function.__name__}-{variant}.{sys.implementation.cache_tag}.machine"
    path = os.path.join(folder, "__pycache__", name)
    try:
        origin = _origin(function, options) + _digest(source)
        code = _saved(path, origin, functools.partial(compiled, function, options, args))
    except OSError:  # Numba's own cache has other places for code whose folder is read-only.
        return None
    return linked(code, function) if code else None


def _origin(function: types.FunctionType, options: dict[str, Any]) -> bytes:
    """Return what the machine code depends on, apart from its file and its arguments' kinds."""
    settings = sorted(each for each in os.environ.items() if each[0].startswith("NUMBA_"))
    settings = [each for each in settings if each[0] != "NUMBA_NUM_THREADS"]
    facts = _FORMAT, sys.version, np.__version__, platform(), settings, options
    # The file may have been edited after Python read it, while its first imports ran.
    code = function.__code__
    constants = [each for each in code.co_consts if isinstance(each, int | float | complex | str)]
    return repr((facts, code.co_firstlineno, code.co_code, code.co_names, constants)).encode()


def _saved(
    path: str, origin: bytes, compile_code: Callable[[], MachineCode | None]
) -> MachineCode | None:
    """Read the file, or if it is missing, stale or damaged, compile and write it.

    None is saved too, so that code which cannot be kept is not compiled twice in every run.
    """
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        digest, content = file.read(len(_digest(b""))), file.read()
        if digest == _digest(origin + content):
            return cast(MachineCode | None, pickle.loads(content))
    os.makedirs(folder := os.path.dirname(path), exist_ok=True)
    if not os.access(folder, os.W_OK):
        return None
    code = compile_code()
    content, partial = pickle.dumps(code), f"{path}.{os.urandom(6).hex()}"
    try:
        with open(partial, "wb") as file:
            file.write(_digest(origin + content) + content)
        os.replace(partial, path)
    except OSError:  # The disk is full, but this run can still use the code.
        with contextlib.suppress(OSError):
            os.remove(partial)
    return code


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def _short_digest(value: object) -> str:
    return _digest(repr(value).encode())[:12].hex()
