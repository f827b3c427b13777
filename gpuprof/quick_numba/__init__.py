"""Stands in for the module `numba` in the patches of `optimize`, to shorten their start-up.

Numba takes most of a second to import and to set up its compiler, even if all the code is in its
cache. This `njit` keeps the machine code that Numba makes, and in later runs loads it without
importing Numba. Every other name, and every call that it cannot serve, goes to Numba itself.

Users' programs import this package, so it imports nothing else of gpuprof.
"""

import functools
import importlib.util
from typing import Any

from .functions import CompiledFunction

if not importlib.util.find_spec("numba"):  # The first call could come hours into the run.
    raise ModuleNotFoundError("No module named 'numba'", name="numba")


def njit(*args: Any, **options: Any) -> Any:
    """Do what `numba.njit` does. Only `@njit(cache=True, ...)` starts sooner."""
    if args or not options.get("cache") or options.get("parallel"):
        return __getattr__("njit")(*args, **options)
    return functools.partial(CompiledFunction, options=options)


def __getattr__(name: str) -> Any:
    if name.startswith("__") and name != "__version__":  # Tools probe modules for such names.
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import numba

    return getattr(numba, name)
