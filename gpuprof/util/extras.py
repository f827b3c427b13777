"""Imports what only an optional part needs."""

import importlib
from types import ModuleType

from ..errors import GpuprofError


class MissingExtraError(GpuprofError, ImportError):
    """An optional package is needed. The message says how to install it."""


def require(package: str, purpose: str) -> ModuleType:
    """Import a package, or raise an error that says "cannot {purpose}" and how to install it.

    The extra that holds the package must have the package's name.
    """
    try:
        return importlib.import_module(package)
    except ImportError as error:
        state = "is not installed" if error.name == package else f"fails to import ({error})"
        cure = f"pip install {package}, or gpuprof's {package} extra"
        raise MissingExtraError(f"cannot {purpose}: {package} {state}; {cure}") from None
