"""Generates the kernel for a plan. Only `cpu` and `gpu` import Numba, and only `gpu` CuPy."""
