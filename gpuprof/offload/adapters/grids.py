"""Adapters for ops that make an array from a few numbers."""

import math
from typing import Any

import cupy
import numpy as np

_COSINE_WEIGHTS = {"hanning": (0.5, 0.5), "hamming": (0.54, 0.46), "blackman": (0.42, 0.5, 0.08)}


def linspace(name: str, start: float, stop: float, num: int = 50, endpoint: bool = True) -> Any:
    """Multiply and add in separate kernels, because fusing them misses exact points like 0."""
    grid = cupy.arange(num, dtype=float)
    grid *= (float(stop) - float(start)) / (num - bool(endpoint))
    grid += float(start)
    if endpoint:
        grid[-1] = stop
    return grid


def logspace(
    name: str, start: float, stop: float, num: int = 50, endpoint: bool = True, base: float = 10.0
) -> Any:
    return cupy.power(float(base), linspace(name, start, stop, num, endpoint))


def geomspace(name: str, start: float, stop: float, num: int = 50, endpoint: bool = True) -> Any:
    first, last = np.log10([abs(float(start)), abs(float(stop))])
    grid = logspace(name, first, last, num, endpoint)
    if start < 0:
        grid *= -1
    grid[0] = start
    if endpoint:
        grid[-1] = stop
    return grid


def window(name: str, length: int, beta: float = 0.0) -> Any:
    """Compute a window in float64. CuPy's own have only the precision of float32."""
    position = cupy.arange(1 - length, length, 2, dtype=float) / (length - 1)
    if name == "bartlett":
        return 1 - abs(position)
    if name == "kaiser":
        return cupy.i0(float(beta) * cupy.sqrt(1 - position * position)) / float(np.i0(beta))
    level, *weights = _COSINE_WEIGHTS[name]
    waves = (weight * cupy.cos(k * math.pi * position) for k, weight in enumerate(weights, 1))
    return sum(waves, level)
