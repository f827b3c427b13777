"""The trials behind `ceilings` and `calibration`: matrix products, and passes over memory."""

import contextlib
import functools
import json
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .discovery import DEVICE_IS_TAKEN

# The helper process answers so if the card is in exclusive-process mode, or if the program has
# changed CUDA_VISIBLE_DEVICES since CUDA started.
OUT_OF_REACH = "out of reach"

_NO_DEVICE, _INVALID_DEVICE = 100, 101  # CUDA's error codes
_KIB, _MIB = 2**10, 2**20
_SHORTEST_SAMPLE_S = 2e-4  # long for the clock, and short enough to fit between interruptions
_ROUNDS = 3  # a machine's speed wanders, so each rate is tried at several moments
_BUSY_BELOW = 0.75  # the share of its threads' time that the process was given


class Device(NamedTuple):
    xp: Any
    wait: Callable[[], object]  # until the work that was started is done


def best_s(device: Device, work: Callable[[], object], budget_s: float) -> float:
    """Return the least time that a call took. One sample is taken, whatever the budget."""
    best, repeats = math.inf, 1
    deadline = time.perf_counter() + budget_s
    while best == math.inf or time.perf_counter() < deadline:
        started = time.perf_counter()
        for _ in range(repeats):
            work()
        device.wait()
        took = time.perf_counter() - started
        best = min(best, took / repeats)
        if took < _SHORTEST_SAMPLE_S:
            repeats *= 4
    return best


def flops_per_s(device: Device, dtype: str, sides: Sequence[int], budget_s: float) -> float:
    """Return the best rate of square matrix products, trying larger ones as the budget allows."""
    xp, best = device.xp, 0.0
    for side in sides:
        flops = 2 * side**3
        if best and flops / best > budget_s:
            break
        left, right, out = (xp.full((side, side), 0.5, dtype) for _ in range(3))
        product = functools.partial(xp.matmul, left, right, out=out)
        best = max(best, flops / best_s(device, product, budget_s / len(sides)))
    return best


def bytes_per_s(device: Device, memory: Any, budget_s: float) -> float:
    """Return the best rate of several passes over `memory`. Which one wins depends on its size."""
    xp, whole = device.xp, memory.view("float32")
    half, third = whole.size // 128 * 64, whole.size // 192 * 64
    left, right = whole[:half], whole[half : 2 * half]
    first, second, out = (whole[i * third : (i + 1) * third] for i in range(3))
    kernels: list[tuple[int, Callable[[], object]]] = [
        (memory.nbytes, functools.partial(memory.fill, 0)),
        (whole.nbytes, whole.max),
        (2 * whole.nbytes, functools.partial(xp.negative, whole, whole)),
        (2 * left.nbytes, functools.partial(xp.copyto, left, right)),
        (3 * left.nbytes, functools.partial(xp.add, left, right, left)),
        (3 * out.nbytes, functools.partial(xp.add, first, second, out)),
    ]
    return max(moved / best_s(device, work, budget_s / len(kernels)) for moved, work in kernels)


def run(
    device: Device, sides: Sequence[int], sizes: Sequence[int], budget_s: float, threads: int = 0
) -> dict[str, Any]:
    """Return the fields of a Ceilings, and whether other work kept `threads` from running."""
    memory, share_s = device.xp.ones(max(sizes) + 64, "uint8"), budget_s / 3 / _ROUNDS
    if hasattr(memory, "ctypes"):  # vector loads that straddle cache lines are slower
        memory = memory[-memory.ctypes.data % 64 :]
    streams = dict.fromkeys(sorted(sizes), 0.0)
    for size in [*streams] * _ROUNDS:
        streams[size] = max(streams[size], bytes_per_s(device, memory[:size], share_s / len(sizes)))
    del memory
    products = {"float32": 0.0, "float64": 0.0}
    started, used_s = time.perf_counter(), time.process_time()
    for dtype in [*products] * _ROUNDS:
        products[dtype] = max(products[dtype], flops_per_s(device, dtype, sides, share_s))
    running = (time.process_time() - used_s) / (time.perf_counter() - started)
    # A smaller working set reads slower than a larger one only because of the cost of each call,
    # so it is given the larger one's rate.
    rates = list(streams.values())
    return {
        **{f"{dtype}_flops_per_s": rate for dtype, rate in products.items()},
        "bandwidths": [
            {"working_set_bytes": size, "bytes_per_s": max(rates[index:])}
            for index, size in enumerate(streams)
        ],
        "was_busy": running < _BUSY_BELOW * threads,
    }


def working_sets(smallest: int, largest: int) -> list[int]:
    sizes = [smallest]
    while sizes[-1] * 8 <= largest:
        sizes.append(sizes[-1] * 4)
    return [*sizes, largest // _KIB * _KIB] if largest >= 2 * smallest else sizes


def on_cpu(threads: int) -> dict[str, Any]:
    import numpy as np

    largest = min(max(4 * _last_cache_bytes(), 128 * _MIB), 1024 * _MIB, _free_bytes() // 4)
    sizes = working_sets(24 * _KIB, largest)
    return run(Device(np, lambda: None), (256, 512, 1024, 2048, 4096), sizes, 0.7, threads)


def on_gpu(
    pci_bus_id: str, sides: Sequence[int] = (2048, 4096, 8192), largest: int = 1024 * _MIB
) -> dict[str, Any]:
    import cupy

    runtime = cupy.cuda.runtime
    # This may run in the program's own process, whose memory pool must not grow.
    own_pool = cupy.cuda.using_allocator(cupy.cuda.MemoryPool().malloc)
    with cupy.cuda.Device(runtime.deviceGetByPCIBusId(pci_bus_id)) as gpu, own_pool:
        room = runtime.memGetInfo()[0] // 4  # the program still holds its own arrays
        # The pool keeps the float32 matrices beside the float64 ones.
        sides = [side for side in sides if 3 * (4 + 8) * side**2 <= room] or [256]
        largest = min(largest, room)
        device, sizes = Device(cupy, gpu.synchronize), working_sets(largest // 256, largest)
        run(device, sides[:1], sizes[:1], 0)  # compiles, and starts cuBLAS
        return run(device, sides, sizes, 0.9)


def _last_cache_bytes() -> int:
    with contextlib.suppress(OSError, ValueError):
        files = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
        return max(int(file.read_text().strip().removesuffix("K")) for file in files) * _KIB
    return 64 * _MIB


def _free_bytes() -> int:
    """Return the free memory. If it ran out, the system might kill the program and not us."""
    limits = [4096 * _MIB]
    with contextlib.suppress(OSError, ValueError, IndexError):
        available = Path("/proc/meminfo").read_text().partition("MemAvailable:")[2]
        limits.append(int(available.split()[0]) * _KIB)
    with contextlib.suppress(OSError, ValueError):
        group = Path("/sys/fs/cgroup")
        in_use = int((group / "memory.stat").read_text().split()[1])  # anon: all but file caches
        limits.append(int((group / "memory.max").read_text()) - in_use)
    return min(limits)


def _open_card(pci_bus_id: str) -> bool:
    """Make the card current for good, since going back would open a context on device 0."""
    from cupy.cuda import runtime

    try:
        runtime.setDevice(runtime.deviceGetByPCIBusId(pci_bus_id))
        runtime.deviceSynchronize()
    except runtime.CUDARuntimeError as error:
        if error.status not in (DEVICE_IS_TAKEN, _NO_DEVICE, _INVALID_DEVICE):
            raise
        return False
    return True


def main(request: dict[str, Any]) -> None:
    """Run in the helper process. The request holds the arguments of `on_cpu` or of `on_gpu`."""
    if "threads" in request:
        print(json.dumps(on_cpu(**request)))
    else:
        print(json.dumps(on_gpu(**request) if _open_card(**request) else OUT_OF_REACH))
