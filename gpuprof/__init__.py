"""A per-op profiler for unedited NumPy and CuPy programs, on the CPU and the GPU side by side.

Importing it imports next to nothing: the names of `api.py` are loaded when one is first used. That
imports none of NumPy, CuPy and Numba.

PYTEST_DONT_REWRITE: or pytest, which loads our plugin, warns if gpuprof was imported before it.
"""

import importlib
import importlib.util

TYPE_CHECKING = False  # importing `typing` for it would triple the cost
if TYPE_CHECKING:
    from .api import *  # noqa: F403


def load_ipython_extension(shell: object) -> None:
    """IPython calls this for `%load_ext gpuprof`."""
    from .integrations.ipython import register

    register(shell)


def __getattr__(name: str) -> object:
    if name.startswith("_") and name not in ("__all__", "__version__"):
        raise AttributeError(f"module 'gpuprof' has no attribute {name!r}")
    if name.isidentifier() and importlib.util.find_spec(f"gpuprof.{name}"):
        return importlib.import_module(f"gpuprof.{name}")  # a submodule, such as gpuprof.dask
    from . import api

    globals().update({each: getattr(api, each) for each in api.__all__}, __all__=api.__all__)
    if name not in globals():
        raise AttributeError(f"module 'gpuprof' has no attribute {name!r}")
    return globals()[name]


def __dir__() -> list[str]:
    from . import api

    return sorted({*globals(), *api.__all__})
