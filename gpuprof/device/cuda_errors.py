"""Tells the CUDA errors that a process can recover from apart from those that it cannot."""

import cupy
from cupy.cuda import runtime

CUDA_ERRORS = (runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError)
CAPTURE_ERRORS = range(900, 909)  # such as 906: the null stream, while a blocking stream captures

_OUT_OF_MEMORY = 2
# CUDA documents that after each of these, every later call in the process fails too.
_STICKY = {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911}
# They are matched by name, because importing their modules would load the libraries.
_LIBRARY_ERRORS = {
    *("CUBLASError", "CUSOLVERError", "CuFFTError", "CURANDError", "CuSparseError"),
    "CudaAPIError",  # Numba's
}


def is_cuda_error(error: BaseException) -> bool:
    """Whether CUDA, or one of NVIDIA's libraries, reported the error."""
    return isinstance(error, CUDA_ERRORS) or type(error).__name__ in _LIBRARY_ERRORS


def is_out_of_memory(error: BaseException) -> bool:
    """Modules and library handles need device memory too, and each has its own way to say so."""
    if isinstance(error, CUDA_ERRORS):
        return bool(error.status == _OUT_OF_MEMORY)
    if is_cuda_error(error):
        # A library that finds no memory for a new handle reports that it is not initialised.
        return any(word in str(error) for word in ("ALLOC", "NOT_INITIALIZED", "OUT_OF_MEMORY"))
    return isinstance(error, cupy.cuda.memory.OutOfMemoryError)


def has_ruined_the_device(error: BaseException) -> bool:
    """Whether the current device is unusable after this CUDA error."""
    status = error.status if isinstance(error, CUDA_ERRORS) else None
    if status in _STICKY or status in CAPTURE_ERRORS:
        return status in _STICKY
    try:
        runtime.deviceSynchronize()
    except CUDA_ERRORS as failure:
        return failure.status not in CAPTURE_ERRORS
    return False
