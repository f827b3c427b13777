"""Imports Numba's CUDA target so that our kernels compile, also on NumPy 2.5."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

__all__ = ["IS_SIMULATED", "VERSIONS", "carray", "cuda", "numba"]


@contextlib.contextmanager
def _ignoring_timedelta_deprecation() -> Iterator[None]:
    """NumPy 2.5 warns as numba-cuda is imported, which `-W error` would turn into a failure.

    Only our own filter is taken away afterwards: other threads may have added theirs.
    """
    warnings.filterwarnings("ignore", "The 'generic' unit", DeprecationWarning, r"numba\.")
    filters: Any = warnings.filters
    ours = filters[0]
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):
            filters.remove(ours)


def _import_array_support() -> None:
    """Import the module of numba-cuda that names np.row_stack, which NumPy 2.5 removed.

    Otherwise the first compilation would import it, and fail. NumPy is left as it was found.
    """

    # It cannot be np.vstack itself, for which Numba would then hold two implementations.
    def row_stack(arrays: Any) -> Any:
        return np.vstack(arrays)

    vars(np)["row_stack"] = row_stack
    try:
        import numba.cuda.np.arrayobj  # noqa: F401
    finally:
        del vars(np)["row_stack"]


with _ignoring_timedelta_deprecation():
    import numba
    from numba import cuda

    IS_SIMULATED = bool(numba.config.ENABLE_CUDASIM)
    VERSIONS = [numba.__version__]
    if not IS_SIMULATED and getattr(cuda, "implementation", None) == "NVIDIA":
        import numba_cuda
        from numba.cuda.np.numpy_support import carray

        VERSIONS.append(numba_cuda.__version__)
        if not hasattr(np, "row_stack"):
            _import_array_support()
    else:  # This is the simulator, or the older target that is built into Numba.
        from numba import carray
