"""What a report says about a GPU."""

import contextlib
import functools
import re
from pathlib import Path
from typing import Any

import cupy
from cupy.cuda import runtime

from .events import empty_reading_s


@functools.cache
def facts_of(device: int) -> dict[str, Any]:
    """Return the current device's fields of an Environment."""
    properties = runtime.getDeviceProperties(device)
    name = properties["name"].decode()
    return {
        "gpu": name,
        "gpu_pci_bus_id": runtime.deviceGetPCIBusId(device),
        "emulated": "emulat" in name.lower(),
        "cupy": cupy.__version__,
        "timer_floor_s": empty_reading_s(device),
        "cuda": _dotted(runtime.runtimeGetVersion()),
        "driver": _driver(),
        "gpu_memory_bytes": properties["totalGlobalMem"],
    }


def _dotted(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


def _driver() -> str:
    """Return the driver's release, if the system tells it, and the newest CUDA that it runs."""
    supports = f"CUDA {_dotted(runtime.driverGetVersion())}"
    with contextlib.suppress(OSError):
        # Only the number: the rest of the file names the machine that built the driver.
        text = Path("/proc/driver/nvidia/version").read_text(errors="replace")
        if release := re.search(r" (\d{3,}(\.\d+)+) ", text):
            return f"{release[1]} ({supports})"
    return supports
