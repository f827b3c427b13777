"""Generates the kernel for a plan. `plan`, `formulas` and `cache` import neither Numba nor CuPy."""
