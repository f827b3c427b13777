"""Times CuPy and Numba-CUDA code as the user wrote it.

session       hooks the libraries as they are imported; it alone does not import CuPy
hook_points   what is hooked, with `names` for what the ops are called
watcher       takes each hooked call, and makes one of `calls` or `steps` for it
state         what those share: the `rows` so far, and each device's `timeline` for sync=False
"""
