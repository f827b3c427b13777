"""Asks how NumPy rounds on this processor, for the kernels that are to give the same bits."""

import functools
import math


@functools.cache
def uses_c_library(name: str, dtype: str) -> bool:
    """Whether a function such as exp gives the C library's bits, as it does in a kernel."""
    import numpy as np

    function = getattr(math, name.replace("arc", "a").replace("power", "pow"), None)
    if dtype != "float64" or not function:
        return False
    operands = np.random.default_rng(0).random((getattr(np, name).nin, 2000))
    operands += name == "arccosh"
    return bool(getattr(np, name)(*operands).tolist() == list(map(function, *operands.tolist())))


@functools.cache
def fuses_products() -> bool:
    """Whether a product of complex arrays rounds one of the two terms of each part only once."""
    import numpy as np

    diagonal = np.full(16, 0.1 + 0.1j)
    return bool((diagonal * diagonal).real.all())
