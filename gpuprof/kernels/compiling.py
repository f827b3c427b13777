"""Has Numba compile a kernel to a cubin whose parameters are plain pointers and numbers.

Numba's own launcher inspects every argument in Python on every call, which costs tens of times
what CuPy's launch does. So Numba only compiles, and CuPy loads and launches the result.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..util.interruptions import reraise_interruption
from .numba_setup import IS_SIMULATED, carray, cuda, numba

Function: TypeAlias = Callable[..., Any]

# A kernel is not told how long its arrays are. Numba needs some length, but never checks it.
_ANY_LENGTH = 1 << 56


class CannotCompile(NotImplementedError):
    """Numba can compile no CUDA kernel on this machine, however simple."""


class Parameter(NamedTuple):
    """An array is passed as the address of its first element, and a scalar by value."""

    dtype: str
    is_array: bool


class Cubin(NamedTuple):
    code: bytes
    entry_name: str


def device_function(function: Function) -> Function:
    """Make `function` callable from a kernel."""
    return function if IS_SIMULATED else cuda.jit(device=True)(function)


def compile_cubin(name: str, work: Function, parameters: Sequence[Parameter]) -> Cubin:
    """Compile, for the current device, a kernel that calls `work(item, ...)` for each item.

    The kernel's own parameters are the number of items, as an int64, and then `parameters`.
    """
    try:
        kernel = entry_point(name, work, parameters).compile(signature_of(parameters))
        code = kernel.library.get_cubin()
    except Exception as error:
        reraise_interruption(error)
        _require_a_working_compiler()
        raise
    # numba-cuda wraps the bytes in an object, and the target built into Numba does not.
    return Cubin(bytes(getattr(code, "code", code)), kernel.entry_name)


def entry_point(name: str, work: Function, parameters: Sequence[Parameter]) -> Any:
    """Return the Numba kernel. It views each pointer as a flat array, as `work` expects."""
    names = [f"x{place}" for place in range(len(parameters))]
    arguments = [
        f"carray({variable}, {_ANY_LENGTH})" if parameter.is_array else variable
        for variable, parameter in zip(names, parameters, strict=True)
    ]
    source = (
        f"def gpuprof_{name}(items, {', '.join(names)}):\n"
        "    for item in range(cuda.grid(1), items, cuda.gridsize(1)):\n"
        f"        work(item, {', '.join(arguments)})"
    )
    namespace = {"__name__": __name__, "cuda": cuda, "carray": carray}
    namespace["work"] = device_function(work)
    exec(source, namespace)
    return cuda.jit(namespace[f"gpuprof_{name}"])


def signature_of(parameters: Sequence[Parameter]) -> tuple[Any, ...]:
    types = [numba.int64]
    for dtype, is_array in parameters:
        if not is_array and np.dtype(dtype).kind == "c":
            raise TypeError("a complex scalar is two parameters to Numba, and one to CuPy")
        element = numba.from_dtype(np.dtype(dtype))
        types.append(numba.types.CPointer(element) if is_array else element)
    return tuple(types)


def _require_a_working_compiler() -> None:
    """Tell a fault of the installation, such as a missing NVVM, from a fault in our kernel."""

    def empty() -> None:
        pass

    try:
        cuda.jit(empty).compile(())
    except Exception as error:
        reraise_interruption(error)
        summary = f"{type(error).__name__}: {error}".strip().partition("\n")[0]
        raise CannotCompile(f"Numba cannot compile for this GPU ({summary})") from error
