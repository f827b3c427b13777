"""Launches a plain Numba kernel as the user's own program would, and explains a failure.

It runs in a new process. Importing our own kernels works round numba-cuda's fault on NumPy 2.5 for
the whole process, so in this one a kernel might compile that fails everywhere else.
"""

import importlib.metadata
import json
import subprocess
from typing import Any, Literal

from ..device.discovery import GpuIdentity, summarise
from ..util import helper_processes

Outcome = tuple[Literal["ok", "absent", "failed"], str]

_TIME_LIMIT_S = 120
_ANSWER = "answer: "  # It marks our line among whatever the libraries print.
_INSTALL = 'from gpuprof\'s checkout, pip install ".[cuda13]" or ".[cuda12]"'
# The first of these texts that is in the error decides the advice.
_CURES = {
    "row_stack": 'numba-cuda needs np.row_stack, which NumPy 2.5 removed: pip install "numpy<2.5"',
    "OUTDATED_LIBRARY": "nvJitLink is older than NVVM: pip install --upgrade nvidia-nvjitlink "
    "(nvidia-nvjitlink-cu12 for CUDA 12)",
    "UNSUPPORTED_PTX_VERSION": "The CUDA toolkit is newer than the driver: update the driver, or "
    "install the cuda-toolkit version that nvidia-smi shows",
}


def run(gpu: GpuIdentity) -> Outcome:
    """Call this before the process has a context. In exclusive-process mode a child gets none."""
    try:
        child = helper_processes.run(__name__, gpu.pci_bus_id, "Numba is not tried", _TIME_LIMIT_S)
    except subprocess.TimeoutExpired:
        return "failed", f"a plain kernel gave no answer in {_TIME_LIMIT_S} s"
    except helper_processes.HelperError as error:
        return "absent", f"it could not be tried: {error}"
    _, has_answered, rest = child.stdout.partition(_ANSWER)
    if not has_answered:
        return _explain(helper_processes.last_words(child.stderr, child.returncode), child.stderr)
    answer = json.loads(rest.splitlines()[0])
    if "error" in answer:
        return _explain(answer["summary"], answer["error"])
    if answer["is_simulated"]:
        return "absent", "its simulator is on (NUMBA_ENABLE_CUDASIM), so no kernel is compiled"
    return "ok", f"a plain kernel compiles, links and launches, with {_versions()}"


def _explain(summary: str, error: str) -> Outcome:
    if "DEVICE_UNAVAILABLE" in error or "DevicesUnavailable" in error:
        return "absent", "it could not be tried, because the GPU takes no further process"
    if _version_of("numba-cuda") is None:  # A program that uses only CuPy does not need it.
        return "absent", f"numba-cuda is not installed. To get it, {_INSTALL}"
    cures = (cure for text, cure in _CURES.items() if text in error)
    cure = next(cures, f"For a set that works, {_INSTALL}")
    return "failed", f"your own kernels cannot run with {_versions()} ({summary}). {cure}"


def _versions() -> str:
    found = {name: _version_of(name) for name in ("numba", "numba-cuda", "numpy")}
    return ", ".join(f"{name} {version}" for name, version in found.items() if version)


def _version_of(distribution: str) -> str | None:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None


# ---- in the child ----


def main(pci_bus_id: str) -> None:
    answer: dict[str, object]
    try:
        answer = {"is_simulated": _launch(pci_bus_id)}
    except Exception as error:  # noqa: BLE001  Only the libraries' code runs, so it is theirs.
        answer = {"summary": f"{type(error).__name__}: {summarise(error)}", "error": str(error)}
    print(_ANSWER + json.dumps(answer), flush=True)


def _launch(pci_bus_id: str) -> bool:
    """Return whether Numba's simulator is on, in which case there is nothing to try."""
    import numba

    if numba.config.ENABLE_CUDASIM:
        return True
    import cupy
    import numpy as np
    from numba import cuda

    def double(values: Any) -> None:
        values[cuda.grid(1)] *= 2

    cuda.select_device(cupy.cuda.runtime.deviceGetByPCIBusId(pci_bus_id))
    cuda.jit(double)[128, 32](cuda.to_device(np.ones(128 * 32)))
    cuda.synchronize()
    return False
