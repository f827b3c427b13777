"""Facts about the host, for a profile's environment.

NumPy's BLAS is asked directly. threadpoolctl would look at every loaded library, which takes
milliseconds, and would not say which BLAS is NumPy's when SciPy has loaded a second one.
"""

import contextlib
import ctypes
import functools
import os
import platform
import sys
from pathlib import Path
from typing import Any

from ..model import Environment
from ..version import __version__

_THREAD_COUNTERS = (
    "scipy_openblas_get_num_threads64_",
    "scipy_openblas_get_num_threads",
    "openblas_get_num_threads64_",
    "openblas_get_num_threads",
    "MKL_Get_Max_Threads",
    "flexiblas_get_num_threads",
)
_OPENBLAS_DESCRIPTIONS = (
    "scipy_openblas_get_config64_",
    "scipy_openblas_get_config",
    "openblas_get_config64_",
    "openblas_get_config",
)


def environment(blas_threads: int | None) -> Environment:
    return Environment(
        gpuprof=__version__,
        python=platform.python_version(),
        numpy=_version_of("numpy"),
        cpu=cpu_name(),
        blas_threads=blas_threads,
        system=_system(),
        cpu_count=_cpu_count(),
        blas=blas_name(),
        scipy=_version_of("scipy"),
        numba=_version_of("numba"),
    )


def _imported(module: str, name: str) -> Any:
    """Read a module's variable, if it is loaded. `getattr` would make a lazy module load."""
    try:
        return object.__getattribute__(sys.modules.get(module), "__dict__").get(name)
    except AttributeError:
        return None


def _version_of(module: str) -> str | None:
    version = _imported(module, "__version__")
    return version if isinstance(version, str) else None


@functools.cache
def _system() -> str:
    """Leave out the suffix of the kernel's release, which may name the person who built it."""
    release = platform.release().partition("-")[0]
    return " ".join(filter(None, [platform.system(), release, platform.machine()]))


def _cpu_count() -> int | None:
    """Return how many processors this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count()


def blas_name() -> str | None:
    """Return the name and version of the loaded BLAS, or else of the one NumPy was built with."""
    if (extension := _numpy_extension()) and (loaded := _loaded_blas(extension)):
        return loaded
    config = _imported("numpy.__config__", "CONFIG") or {}
    built = config.get("Build Dependencies", {}).get("blas", {})
    words = [str(built.get(key) or "unknown") for key in ("name", "version")]
    return " ".join(word for word in words if word != "unknown") if built.get("found") else None


@functools.cache
def _loaded_blas(extension: str) -> str | None:
    if describe := _function(extension, _OPENBLAS_DESCRIPTIONS):
        describe.restype = ctypes.c_char_p
        return " ".join(describe().decode(errors="replace").split()[:2])
    if describe := _function(extension, ("MKL_Get_Version_String",)):
        text = ctypes.create_string_buffer(200)
        describe(text, len(text) - 1)
        version = text.value.decode(errors="replace").partition("Version ")[2].split()[:1]
        return " ".join(["MKL", *version])
    return None


@functools.cache
def cpu_name() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return " ".join(line.partition(":")[2].split())
    return platform.processor() or platform.machine()


def blas_threads() -> int | None:
    """Return how many threads NumPy's BLAS uses now, if it will say."""
    extension = _numpy_extension()
    counter = _function(extension, _THREAD_COUNTERS) if extension else None
    return int(counter()) if counter else None


def _numpy_extension() -> str | None:
    modules = ("numpy._core._multiarray_umath", "numpy.core._multiarray_umath")
    files = (_imported(module, "__file__") for module in modules)
    # NumPy 1 and 2 each have the extension under one name, and a Python alias under the other.
    return next((file for file in files if file and not file.endswith(".py")), None)


@functools.cache
def _function(extension: str, names: tuple[str, ...]) -> Any:
    """Find the first of `names`. The linker also searches the BLAS that the extension uses."""
    try:
        library = ctypes.PyDLL(extension)
    except OSError:
        return None
    return next((library[name] for name in names if hasattr(library, name)), None)
