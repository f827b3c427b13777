"""A kernel of known length, against which a timer can be checked."""

import functools
from typing import Any

import cupy
import numpy as np

_SOURCE = """
extern "C" __global__ void gpuprof_spin(long long cycles) {
    long long end = clock64() + cycles;
    while (clock64() < end) {}
}
"""


@functools.cache
def _kernel() -> Any:
    return cupy.RawKernel(_SOURCE, "gpuprof_spin")


def spin(seconds: float) -> None:
    """Occupy the current stream for about `seconds`, without blocking the host.

    It counts cycles at the device's peak clock rate, so a throttled device takes longer.
    """
    _kernel()((1,), (1,), (np.int64(seconds * cycles_per_second()),))


def cycles_per_second() -> float:
    """The rate of `clock64` on the current device, at its peak."""
    runtime = cupy.cuda.runtime
    return 1e3 * int(runtime.deviceGetAttribute(runtime.cudaDevAttrClockRate, runtime.getDevice()))
