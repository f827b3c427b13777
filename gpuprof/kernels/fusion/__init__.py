"""Generates the kernel for a plan. `formulas` and `cache` import neither Numba nor CuPy."""
