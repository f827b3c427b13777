"""Chooses between guarded and eager mode, and books the downloads that the guard observed."""

import ctypes
import os
import sys
import time
from collections.abc import Sequence
from typing import Any

from ..capture import _core, user_code
from ..capture.places import Frame, frame_in
from ..capture.sites import Site, SiteDirectory, region_path
from ..device.discovery import GpuIdentity
from ..device.gpu import Gpu
from ..errors import DataLostError
from ..model import FROM_DEVICE
from ..ops import Op
from . import _memory, selftest

DOWNLOAD = Op(FROM_DEVICE, "Transfer")
_NOWHERE = Frame("<compiled code>", 0, None, None, None, "")
EXISTS = hasattr(_memory, "start_guard")

# These libraries could hand a protected page to the CUDA driver, which must not fault.
_GPU_LIBRARIES = frozenset(
    """torch jax jaxlib tensorflow mxnet paddle pycuda pyopencl cudf cuml rmm triton taichi warp
    onnxruntime tensorrt tinygrad""".split()  # noqa: SIM905
)


def why_eager(gpu: GpuIdentity, is_asked_for: bool) -> str | None:
    """Return why the guard cannot be used, or None if it can.

    The first call on a machine runs the self-test. Call it before `open_gpu`, because a card in
    exclusive-process mode admits the test's process only while this one has no context.
    """
    if is_asked_for or os.environ.get("GPUPROF_EAGER", "0") not in ("", "0"):
        return "that was asked for"
    if not EXISTS:
        return "the page guard needs 64-bit Linux"
    if loaded := _GPU_LIBRARIES.intersection(sys.modules):
        return f"{min(loaded)} is loaded"
    problem = selftest.problem(gpu)
    return f"the page guard failed its self-test ({problem})" if problem else None


def follow_ctypes() -> None:
    """Treat ctypes' loading of a library as an import, so that the guard hooks its I/O too."""
    role = _core.IS_IMPORT | _core.IS_STEP | _core.ONLY_IN_OP | _core.ONLY_OFFLOADING
    _core.add_hook(ctypes.CDLL.__init__, "", None, role)


class Guard:
    """The page guard for one period of offloading, or the reason why that period is eager."""

    def __init__(self, directory: SiteDirectory) -> None:
        self._directory = directory
        self._eager_reason: str | None = None
        self.has_started, self._device = False, 0

    def start(self, gpu: Gpu, eager_reason: str | None) -> None:
        self._eager_reason, self._device = eager_reason, gpu.id
        if eager_reason:
            return
        _core.set_observer(_memory.observer)
        try:
            _memory.start_guard(gpu.id)
        except OSError as error:
            _core.set_observer(None)
            self._eager_reason = str(error)
        else:
            self.has_started = True

    def go_eager(self, reason: str) -> None:
        if self.has_started and not self._reason():
            self._eager_reason = reason
            _memory.stop_guard(True)

    def notice_import(self, module: str) -> None:
        if (package := module.partition(".")[0]) in _GPU_LIBRARIES:
            self.go_eager(f"{package} is loaded")

    def stop(self) -> None:
        """Download all that only the device holds, and drop the device's copies."""
        if self.has_started:
            try:
                _memory.stop_guard(False)
            except _memory.DataLost as error:
                raise data_lost(error) from None
            finally:
                _core.set_observer(None)

    def _reason(self) -> str | None:
        return self._eager_reason or _memory.why_guard_stopped()

    def environment(self) -> dict[str, Any]:
        reason = self._reason()
        if not reason and _memory.ran_out_of_regions():
            reason = "more arrays were alive than can be guarded"
        return {"offload": "eager" if reason else "guarded", "eager_reason": reason}

    def take_coherence_bytes(self) -> int:
        return _memory.take_coherence_bytes() if self.has_started else 0

    def book(self, downloads: "Sequence[_memory._Download]") -> None:
        """Add each download that the guard made to a transfer row, at the line that caused it."""
        for cause, nbytes, seconds, ended, region, stack in downloads:
            frames = [frame_in(*frame) for frame in stack]
            users = [frame for frame in frames if self._is_user_code(frame.file)]
            place, *callers = users or frames[:1] or [_NOWHERE]
            site = Site(DOWNLOAD, *place, None, callers=tuple(callers), region=region_path(region))
            row = site._replace(device="transfer", cause=cause, memory="pageable")
            _core.add_transfer(number := self._directory.number(row), seconds, nbytes, True)
            _core.add_event(number, self._device, 0, seconds, time.monotonic() - ended)

    def _is_user_code(self, file: str) -> bool:
        return user_code.code_kind(file, self._directory.included) == _core.USER_CODE


def data_lost(cause: Exception) -> DataLostError:
    return DataLostError(
        f"the device failed while it held the only copy of some arrays ({cause}), whose lost "
        "elements now read as NaN or -1: run with --eager, or GPUPROF_EAGER=1"
    )
