"""Runs programs with NVIDIA's real compilers, on the emulator's null driver."""

import functools
import textwrap

import hostcuda
import pytest

from . import python

# It runs in a child, because loading these libraries would change the process under test.
_FIND_MISSING = """
import importlib.util
from cuda import pathfinder

if not importlib.util.find_spec("numba_cuda"):
    print("numba-cuda")
for library in ("nvvm", "nvJitLink", "nvrtc"):
    try:
        pathfinder.load_nvidia_dynamic_lib(library)
    except pathfinder.DynamicLibNotFoundError:
        print(library)
if not pathfinder.find_nvidia_header_directory("cudart"):
    print("cudart-headers")
"""
FOR_NUMBA = ("numba-cuda", "nvvm", "nvJitLink", "nvrtc")
FOR_CUPY = ("nvrtc", "cudart-headers")


@functools.cache
def _missing():
    done = python("-c", _FIND_MISSING)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def require(pieces):
    if missing := [piece for piece in pieces if piece in _missing()]:
        pytest.skip(f"this machine lacks {', '.join(missing)}")


def require_numba_kernels():
    """On the emulator they run in Numba's simulator, which needs no compiler."""
    if not hostcuda.installed():
        require(FOR_NUMBA)


def run_with_real_numba(source, *arguments, **environment):
    """Return the lines that the program prints. CuPy's kernels still run, but Numba's do not."""
    require(FOR_NUMBA)
    return _run(source, arguments, {"NUMBA_ENABLE_CUDASIM": "0"} | environment)


def run_with_real_nvrtc(source, *arguments, **environment):
    """Return the lines that the program prints. No kernel does anything."""
    require(FOR_CUPY)
    return _run(source, arguments, {"HOSTCUDA_NULL": "1"} | environment)


def _run(source, arguments, environment):
    done = python("-Werror", "-c", textwrap.dedent(source), *arguments, env=environment)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return done.stdout.splitlines()
