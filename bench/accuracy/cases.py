"""The ops whose time is measured, both by gpuprof and without it."""

import time
from collections.abc import Callable

import cupy
import numpy as np

CALLS = 30

Cases = dict[str, Callable[[], object]]


def _random(side: int) -> cupy.ndarray:
    """A GPU multiplies zeros and ones faster than real data, because they draw less power."""
    return cupy.asarray(np.random.default_rng(0).random((side, side), np.float32))


def kernels(size: int) -> Cases:
    """Each makes one op that returns at once. `size` is the side of the largest matrix."""
    tiny, large = cupy.ones(8, "f"), _random(size)
    medium = large[: size // 8].copy()
    return {
        "add, 8 elements": lambda: tiny + tiny,
        "tanh, medium": lambda: cupy.tanh(medium),
        "add, large": lambda: large + large,
        "sum, large": lambda: large.sum(),
        "matmul, large": lambda: large @ large,
        "rfft, medium": lambda: cupy.fft.rfft(medium),
    }


def solvers(size: int) -> Cases:
    """Each makes one op that may wait for the device inside cuSOLVER."""
    small, large = _random(size // 32), _random(size // 4)
    return {
        "svd": lambda: cupy.linalg.svd(small),
        "eigh": lambda: cupy.linalg.eigh(small),
        "solve": lambda: cupy.linalg.solve(large, large),
    }


def warm_up(op: Callable[[], object]) -> None:
    """Compile the op, and give an idle GPU time to raise its clock."""
    op()
    end = time.perf_counter() + 0.1
    while time.perf_counter() < end:
        op()
        cupy.cuda.Device().synchronize()
