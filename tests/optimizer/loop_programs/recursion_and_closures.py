"""Functions that call themselves, functions that are defined in a loop, and sums that wrap."""

import math
import sys

import numpy as np
from showing import show


def root(parents, x):
    if parents[x] != x:
        parents[x] = root(parents, parents[x])
    return parents[x]


def compiled_roots(parents):
    return [root(parents, x) for x in range(len(parents) - 1, -1, -1)]


def area(f, a, b, tolerance):
    middle = (a + b) / 2
    coarse, fine = (b - a) * f(middle), (b - a) * (f(a) + f(b)) / 2
    if abs(coarse - fine) < tolerance:
        return fine
    return area(f, a, middle, tolerance / 2) + area(f, middle, b, tolerance / 2)


def scaled_area(k):
    def wave(x):
        return math.sin(k * x)

    return area(wave, 0, 1, 0.01)


def compiled_areas(n, shift):
    out = np.zeros(n)
    for k in range(n):
        out[k] = scaled_area(k) + area(lambda x: (x + shift) ** 2, 0.0, 1.0, 0.1)
    return out


def ways(steps, left, known):
    if left <= 0:
        return int(left == 0)
    if left not in known:
        known[left] = sum(ways(steps, left - each, known) for each in steps)
    return known[left]


def largest(values):
    if len(values) == 1:
        return values[0]
    return max(largest(values[::2]), largest(values[1::2]))


def compiled_ways(steps, known, values, n):
    return [(ways(steps, left, known), largest(values)) for left in range(n, n + 2)]


def neighbours(i, n):
    yield (i + 1) % n
    if i:
        yield i - 1


class Walker:
    def step(self, i):
        return np.random.randint(i + 1)


class Jumper(Walker):
    length = 2

    def step(self, i):
        return self.length * i % 3


def compiled_visits(walker, counts):
    for i in range(len(counts)):
        for j in neighbours(i, len(counts)):
            counts[walker.step(j)] += j


def compiled_rows(a):
    for i, row in enumerate(a):
        row[i] = sum([x + 1 for x in row])


def compiled_wrapping(a, out):
    for i in range(len(a)):
        out[i, 0], out[i, 1] = a[i] + a[1] > a[i], a[i] - 1 < a[i]
        out[i, 2] = (a + 1 > a)[i]


show(compiled_roots, [0, 0, 1, 2, 4])
show(compiled_areas, 3, 0.5)
show(compiled_ways, [1, 2], {}, np.array([1.0, 5.0, 2.0]), 20)
for walker in Walker(), Jumper():
    show(compiled_visits, walker, np.zeros(5, int))
show(compiled_rows, np.ones((2, 2)))
show(compiled_wrapping, np.array([2**63 - 1, 5, -(2**63)]), np.zeros((3, 3), bool))
if sys.argv[1:]:
    try:
        show(compiled_roots, [0, *range(3000)])
    except RecursionError:
        print("too deep")
    show(compiled_ways, [1, 2], {3: 0.5}, np.broadcast_to(1.0, 3), 5)
    show(compiled_ways, [1, 2], {}, np.ones(2), 100)
