"""Finds the GPU, or says why there is none and how to get one."""

import functools
import importlib.util
import warnings
from typing import TYPE_CHECKING, NamedTuple

from ..errors import NoGpuError
from ..util.own_errors import comes_from_the_machine, report_own_error

if TYPE_CHECKING:
    from .gpu import Gpu

# cudaErrorDevicesUnavailable: a card in exclusive-process mode already serves another process.
DEVICE_IS_TAKEN = 46

_OLDEST_CUPY = 14  # the first to promote Python scalars as NumPy 2 does
_INSTALL = (
    "install gpuprof from its checkout with the extra for your driver: "
    'pip install ".[cuda13]" or ".[cuda12]"'
)


class GpuIdentity(NamedTuple):
    """A card, in terms that mean the same in every process. A device's index does not."""

    name: str
    pci_bus_id: str


def find_gpu() -> GpuIdentity:
    """Return the card that `open_gpu` gives, without making a context on it. Raises NoGpuError."""
    _require_cuda()
    import cupy

    is_open = open_gpu.cache_info().currsize
    return _identify(open_gpu().id if is_open else cupy.cuda.runtime.getDevice())


@functools.cache
def open_gpu() -> "Gpu":
    """Start CUDA on the device that is current at the first call. Raises NoGpuError."""
    _require_cuda()
    from .gpu import Gpu

    try:
        return Gpu()
    except Exception as error:
        if not comes_from_the_machine(error):
            report_own_error(error, "the GPU cannot be used")
            raise NoGpuError(f"gpuprof failed to start the GPU ({summarise(error)})") from error
        if getattr(error, "status", None) == DEVICE_IS_TAKEN:
            raise NoGpuError(
                f"the GPU takes no further process ({summarise(error)}). nvidia-smi shows its "
                "compute mode, and who is using it"
            ) from error
        raise NoGpuError(
            f"CuPy cannot run a kernel ({summarise(error)}). If the CUDA toolkit is missing, "
            f"{_INSTALL}"
        ) from error


@functools.cache
def _identify(device: int) -> GpuIdentity:
    from cupy.cuda import runtime

    name = runtime.getDeviceProperties(device)["name"].decode()
    return GpuIdentity(name, runtime.deviceGetPCIBusId(device))


@functools.cache
def _require_cuda() -> None:
    """None of gpuprof's code runs in the `try` blocks here, so any error is the installation's."""
    if importlib.util.find_spec("cupy") is None:
        raise NoGpuError(f"CuPy is not installed. On a machine with an NVIDIA GPU, {_INSTALL}")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the error below says what matters
            import cupy
    except Exception as error:
        raise NoGpuError(
            f"CuPy cannot be imported ({summarise(error)}). To mend it, {_INSTALL}"
        ) from error
    if int(cupy.__version__.split(".")[0]) < _OLDEST_CUPY:
        raise NoGpuError(f"CuPy {cupy.__version__} is older than {_OLDEST_CUPY}. Please {_INSTALL}")
    try:
        cupy.cuda.runtime.getDeviceCount()
    except Exception as error:
        raise NoGpuError(
            f"CUDA finds no usable GPU ({summarise(error)}). Use a machine with an NVIDIA GPU and "
            "a driver as new as CuPy's CUDA; nvidia-smi shows both"
        ) from error


def summarise(error: BaseException) -> str:
    """Return an error as one short line."""
    lines = [line.strip() for line in str(error).splitlines() if any(map(str.isalpha, line))]
    return lines[0][:160].rstrip(".") if lines else type(error).__name__
