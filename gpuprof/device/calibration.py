"""Measures the figures of a Card on the current GPU, in a few seconds."""

import datetime
from typing import Any

from ..model.estimate import Card, Figure
from . import ceiling_trials as trials
from .discovery import open_gpu

_MIB = 2**20
_LONG_PASS_S = 0.02  # no larger array is tried after a pass that took this long
_LAUNCHES = 200  # in a row, so that the one wait at their end counts for little
_BUDGET_S = 0.4  # for each figure


def measure() -> Card:
    """Return the current GPU's Card. Raises NoGpuError, and CuPy's errors."""
    facts = open_gpu().environment
    import cupy

    device = trials.Device(cupy, cupy.cuda.Device().synchronize)
    # A pool of its own, so that the memory goes back to the device afterwards.
    with cupy.cuda.using_allocator(cupy.cuda.MemoryPool().malloc):
        trials.run(device, [64], [_MIB // 16], 0)  # compiles, and starts cuBLAS
        room = cupy.cuda.runtime.memGetInfo()[0] // 4
        memory = _beyond_the_caches(device, min(1024 * _MIB, room))
        sides = [side for side in (256, 1024, 4096, 8192) if 3 * (4 + 8) * side**2 <= room] or [64]
        values = {
            "launch_s": _launch_s(device),
            "copy_s": trials.best_s(device, memory[:8].get, _BUDGET_S),
            "float32_flops_per_s": trials.flops_per_s(device, "float32", sides, _BUDGET_S),
            "float64_flops_per_s": trials.flops_per_s(device, "float64", sides, _BUDGET_S),
            "memory_bytes_per_s": trials.bytes_per_s(device, memory, _BUDGET_S),
            "link_bytes_per_s": _link_bytes_per_s(device, memory[: 64 * _MIB]),
            "memory_bytes": float(facts["gpu_memory_bytes"]),
        }
    source = f"gpuprof calibrate on {facts['gpu']}, CuPy {facts['cupy']}, {datetime.date.today()}"
    figures = {name: Figure(value, source) for name, value in values.items()}
    return Card(name=facts["gpu"], emulated=facts["emulated"], **figures)


def _beyond_the_caches(device: trials.Device, largest: int) -> Any:
    size = _MIB
    while True:
        memory = device.xp.zeros(size, "uint8")
        floats = memory.view("float32")
        device.wait()
        if 4 * size > largest or trials.best_s(device, floats.max, 2 * _LONG_PASS_S) > _LONG_PASS_S:
            return memory
        size *= 4


def _launch_s(device: trials.Device) -> float:
    tiny = device.xp.ones(8, "float32")

    def launches() -> None:
        for _ in range(_LAUNCHES):
            tiny + tiny

    tiny + tiny  # compiles
    return trials.best_s(device, launches, _BUDGET_S) / _LAUNCHES


def _link_bytes_per_s(device: trials.Device, memory: Any) -> float:
    """Return the rate in the faster direction, for pageable memory, which NumPy's arrays use."""
    host = memory.get()
    copies = (lambda: memory.set(host)), (lambda: memory.get(out=host))
    return float(memory.nbytes / min(trials.best_s(device, x, _BUDGET_S / 2) for x in copies))
