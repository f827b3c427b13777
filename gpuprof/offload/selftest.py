"""Tries the page guard in a child process, where a crash or a hang harms nobody."""

import contextlib
import ctypes
import faulthandler
import functools
import os
import platform
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import cupy
import numpy as np

from ..capture import _core
from ..device import machine_notes
from ..device.discovery import DEVICE_IS_TAKEN, GpuIdentity, summarise
from ..util import helper_processes
from . import _memory

_TIME_LIMIT_S = 90
_BEGAN, _PASSED = "began", "passed"  # The child prints these as it goes.


@functools.cache
def problem(gpu: GpuIdentity) -> str | None:
    """Return why the guard cannot be used, or None. The answer is remembered on disk."""
    note = machine_notes.recall("guard", _conditions(gpu))
    if isinstance(note, dict) and isinstance(note.get("problem", 0), str | None):
        return str(note["problem"]) if note["problem"] else None
    return run(gpu)


def run(gpu: GpuIdentity) -> str | None:
    """Run the test now. Its outcome is remembered only if the child got as far as the guard.

    Call this before the process has a context: in exclusive-process mode the child then gets none.
    """
    try:
        child = helper_processes.run(__name__, gpu.pci_bus_id, "GPU runs are eager", _TIME_LIMIT_S)
    except subprocess.TimeoutExpired as expired:
        found: str | None = f"no answer in {_TIME_LIMIT_S} s"
        if not expired.stdout:
            return found
    except helper_processes.HelperError as error:
        return summarise(error)
    else:
        if child.returncode == -signal.SIGINT:
            return "it was interrupted"
        last_words = helper_processes.last_words(child.stderr, child.returncode)
        ending = signal.strsignal(-child.returncode) if child.returncode < 0 else last_words
        if _BEGAN not in child.stdout:
            return ending
        found = None if _PASSED in child.stdout else ending
    machine_notes.remember("guard", _conditions(gpu), {"problem": found})
    return found


def _conditions(gpu: GpuIdentity) -> list[object]:
    driver = ""
    with contextlib.suppress(OSError):
        driver = Path("/proc/driver/nvidia/version").read_text()
    return [
        *gpu,
        cupy.cuda.runtime.driverGetVersion(),
        driver,
        platform.release(),
        platform.libc_ver(),
        sys.version,
        machine_notes.digest(Path(_memory.__file__).read_bytes()),
    ]


# ---- in the child ----


def main(pci_bus_id: str) -> None:
    expected = np.arange(100_000.0)
    try:
        device = cupy.cuda.runtime.deviceGetByPCIBusId(pci_bus_id)
        cupy.cuda.Device(device).use()
        on_device = cupy.asarray(expected, blocking=True)
    except cupy.cuda.runtime.CUDARuntimeError as error:
        if error.status != DEVICE_IS_TAKEN:
            raise
        sys.exit("the GPU is in exclusive-process mode and in use: run gpuprof doctor on it once")
    print(_BEGAN, flush=True)
    _core.attach_numpy()
    _core.set_observer(_memory.observer)
    _memory.start_guard(device)
    for read in _by_a_fault, _by_a_new_thread, _by_a_system_call, _by_a_fork, _past_faulthandler:
        layout = expected.shape, expected.strides, expected.dtype
        source = on_device, on_device.data, on_device.data.ptr
        made = _memory.new_result(*layout, _memory.ByteMap, *source)
        if not made or read(made[0]) != expected.tobytes():
            sys.exit(f"wrong data {read.__name__.replace('_', ' ').strip()}")
    _memory.stop_guard(False)
    print(_PASSED, flush=True)


def _by_a_fault(array: np.ndarray) -> bytes:
    return ctypes.string_at(_memory.address_of(array), array.nbytes)


def _by_a_new_thread(array: np.ndarray) -> bytes:
    """Read on a thread that CUDA has never seen, and that does not hold the GIL."""
    copy = ctypes.create_string_buffer(array.nbytes)
    arguments = copy, _memory.address_of(array), array.nbytes
    thread = threading.Thread(target=ctypes.memmove, args=arguments)
    thread.start()
    thread.join()
    return copy.raw


def _by_a_system_call(array: np.ndarray) -> bytes:
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write((ctypes.c_char * array.nbytes).from_address(_memory.address_of(array)))
        file.seek(0)
        return file.read()


def _by_a_fork(array: np.ndarray) -> bytes:
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            with open(writing, "wb") as pipe:
                pipe.write(_by_a_fault(array))
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        data = pipe.read()
    os.waitpid(child, 0)
    return data


def _past_faulthandler(array: np.ndarray) -> bytes:
    faulthandler.enable()
    return _by_a_fault(array)
