"""Kernels of our own. Each module imports only the GPU library that it needs."""
