"""Puts NVIDIA's own compilers, and the null driver, in the place of the emulator's.

With NUMBA_ENABLE_CUDASIM=0 this is done for Numba, and CuPy's kernels still run. With
HOSTCUDA_NULL=1 it is done for CuPy as well, and no kernel does anything.
"""

import functools
import importlib
import os
from collections.abc import Callable
from types import ModuleType

FOR_CUPY = os.environ.get("HOSTCUDA_NULL") == "1"
FOR_NUMBA = FOR_CUPY or os.environ.get("NUMBA_ENABLE_CUDASIM") == "0"
ARCHITECTURE = int(os.environ.get("HOSTCUDA_ARCH", "90"))

_RUNTIME, _DRIVER = "cupy_backends.cuda.api.runtime", "cupy_backends.cuda.api.driver"
_CUDA_MACHINE = 190  # EM_CUDA, in the header of an ELF file

Patch = Callable[[ModuleType], None]


def adjust(patches: dict[str, Patch]) -> None:
    """Change what is done to each module as it is imported."""
    patches["cuda.bindings"] = _load_null_driver
    patches[_RUNTIME] = functools.partial(_with_our_architecture, patches[_RUNTIME])
    if FOR_CUPY:
        patches[_DRIVER] = _load_null_driver
        del patches["cupy_backends.cuda.libs.nvrtc"], patches["cupy"]
    else:
        patches[_DRIVER] = functools.partial(_with_cubins, patches[_DRIVER])


def _load_null_driver(module: ModuleType) -> None:
    """The libraries open libcuda.so.1 by name, and get ours because it is loaded already."""
    importlib.import_module(f"{__package__}.null_driver")


def _with_our_architecture(emulate: Patch, backend: ModuleType) -> None:
    emulate(backend)
    runtime = importlib.import_module(f"{__package__}.runtime")
    runtime._attributes[75], runtime._attributes[76] = divmod(ARCHITECTURE, 10)


def _with_cubins(emulate: Patch, backend: ModuleType) -> None:
    """Send cubins down CuPy's own path to the driver, and other code to the emulator."""
    _load_null_driver(backend)
    handlers = importlib.import_module(f"{__package__}.driver")
    cubin_handles: set[int] = set()  # of modules and of functions

    def route(name: str, is_cubin: Callable[..., bool]) -> None:
        native, emulated = getattr(backend, name), getattr(handlers, name)

        def handler(subject: bytes | int, *arguments: object) -> int | None:
            if not is_cubin(subject):
                return emulated(subject, *arguments)
            if handle := native(subject, *arguments):
                cubin_handles.add(handle)
            return handle

        setattr(handlers, name, handler)

    route("moduleLoadData", lambda image: image[18] == _CUDA_MACHINE)
    for name in ("moduleGetFunction", "moduleUnload", "launchKernel"):
        route(name, cubin_handles.__contains__)
    emulate(backend)
