"""Looks at NumPy's C structures, in ways that gpuprof's hooks cannot see."""

import ctypes

import numpy as np

_HAS_VECTORCALL = 1 << 11


def hooks_are_installed():
    """Hooking clears this flag of the ufunc type, so that every call goes through the hook."""
    return not np.ufunc.__flags__ & _HAS_VECTORCALL


def data_address(array):
    """PyArray_DATA, as a C extension reads it. No hook sees this."""
    return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value
