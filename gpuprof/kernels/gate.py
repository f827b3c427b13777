"""Holds a stream while the host queues work, so that events can time that work with no gaps."""

import ctypes
import itertools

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
_OPENED, _EXPIRED = 0, 1  # Each flag holds the last ticket to which that happened.
_SLOTS = 64  # Holds take pairs of flags in turn, so that two threads' holds do not share one.


class Gate:
    """The gate of the device that is current when it is made."""

    def __init__(self) -> None:
        runtime, flags_type = cupy.cuda.runtime, ctypes.c_longlong * 2 * _SLOTS
        # It is never freed, because freeing waits for the device.
        address = runtime.hostAlloc(
            ctypes.sizeof(flags_type), runtime.hostAllocMapped | runtime.hostAllocPortable
        )
        ctypes.memset(address, 0, ctypes.sizeof(flags_type))
        self._flags = list(flags_type.from_address(address))
        self._addresses = [np.uintp(ctypes.addressof(pair)) for pair in self._flags]
        self._kernel = cupy.RawKernel(_SOURCE, "gpuprof_gate").kernel
        self._cycles_per_second = cycles_per_second()
        self._tickets = itertools.count(1)

    def close(self, stream: object, limit_s: float) -> int:
        """Hold a CuPy stream for about `limit_s` at the most. Return the ticket for `open`."""
        ticket, cycles = next(self._tickets), int(limit_s * self._cycles_per_second)
        self._kernel((1,), (1,), (self._addresses[ticket % _SLOTS], ticket, cycles), stream=stream)
        return ticket

    def open(self, ticket: int) -> None:
        flags = self._flags[ticket % _SLOTS]
        flags[_OPENED] = max(flags[_OPENED], ticket)

    def has_expired(self, ticket: int) -> bool:
        """Whether a hold ran out before it was opened. Ask after the stream has passed it."""
        return bool(self._flags[ticket % _SLOTS][_EXPIRED] == ticket)
