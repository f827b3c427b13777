"""A made-up transmission network, in per-unit values."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Line:
    start: int
    end: int
    r: float
    x: float
    b: float


def make_lines(n_bus, rng):
    pairs = [(i, (i + 1) % n_bus) for i in range(n_bus)]
    for i in range(0, n_bus, 2):
        pairs.append((i, (i + int(rng.integers(3, n_bus // 2))) % n_bus))
    lines = []
    for start, end in pairs:
        x = rng.uniform(0.04, 0.16)
        lines.append(Line(start, end, x * rng.uniform(0.15, 0.3), x, rng.uniform(0.01, 0.04)))
    return lines


def admittance_matrix(n_bus, lines):
    Y = np.zeros((n_bus, n_bus), dtype=complex)
    for line in lines:
        y = 1 / complex(line.r, line.x)
        Y[line.start, line.start] += y + 0.5j * line.b
        Y[line.end, line.end] += y + 0.5j * line.b
        Y[line.start, line.end] -= y
        Y[line.end, line.start] -= y
    return Y
