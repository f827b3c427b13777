"""Holds a stream while the host queues work, so that events can time that work with no gaps."""

import ctypes

import cupy
import numpy as np

from .spin import cycles_per_second

# The time limit is what makes it safe: a host that waits for the stream never opens the gate.
_SOURCE = """
extern "C" __global__ void gpuprof_gate(
    volatile long long* flags, long long ticket, long long cycles
) {
    long long end = clock64() + cycles;
    while (flags[0] < ticket) {
        if (clock64() > end) {
            flags[1] = ticket;
            return;
        }
    }
}
"""
_OPENED, _EXPIRED = 0, 1  # each flag holds the last ticket to which that happened


class Gate:
    """For the current device, and one stream at a time."""

    def __init__(self) -> None:
        runtime = cupy.cuda.runtime
        # Never freed: freeing waits for the device, and a gate lasts as long as its process.
        address = runtime.hostAlloc(16, runtime.hostAllocMapped | runtime.hostAllocPortable)
        self._flags = (ctypes.c_longlong * 2).from_address(address)
        self._flags[:] = [0, 0]
        self._address = np.uintp(address)
        self._kernel = cupy.RawKernel(_SOURCE, "gpuprof_gate").kernel
        self._cycles_per_second = cycles_per_second()
        self._ticket = 0

    def close(self, stream: object, limit_s: float) -> None:
        """Hold a CuPy stream until `open`, or for about `limit_s` at the most."""
        self._ticket += 1
        cycles = int(limit_s * self._cycles_per_second)
        self._kernel((1,), (1,), (self._address, self._ticket, cycles), stream=stream)

    def open(self) -> None:
        self._flags[_OPENED] = self._ticket

    @property
    def expired(self) -> bool:
        """Whether the last hold ran out. Ask after the stream has passed the gate."""
        return bool(self._flags[_EXPIRED] == self._ticket)
