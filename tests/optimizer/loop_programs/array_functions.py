"""NumPy's functions and keywords that Numba lacks. Each loop is also run on other shapes."""

import copy
import sys

import numpy as np
from showing import show


def compiled_rearranging(a, v):
    for i in range(1, 3):
        rolled = np.roll(a, i, axis=1) + np.roll(a, (1, -i), axis=(0, 1)) + np.flipud(a)
        tiled = np.tile(v, (i, 2)), np.repeat(a, i, axis=0), np.delete(v, -i)
        viewed = np.expand_dims(v, 1).T, v[::2].reshape(-1, 1), np.transpose(a, (1, 0))
        flat = np.reshape(a, [-1]), np.squeeze(a[:, None]), np.shape(a)[0] + np.size(v)
    return rolled, tiled, viewed, flat


def compiled_padding(a, v):
    for i in range(len(v)):
        constant = np.pad(a, ((0, i), (1, 2)), mode="constant", constant_values=1)
        others = np.pad(v, i, "edge"), np.pad(v, (i + 5, 1), "reflect"), np.pad(a, 1, "wrap")
    return constant, others


def compiled_along_axes(a, v):
    for _ in range(2):
        lanes = np.cumsum(a, axis=0), np.sort(a), np.diff(a, axis=0), a.argsort(axis=0)
        norms = np.linalg.norm(v, ord=1), np.linalg.norm(a, np.inf, 1), np.linalg.norm(a, axis=0)
        joined = np.concatenate([a, a], axis=1), np.vstack([a, v]), np.append(a, a, axis=0)
    return lanes, norms, joined


def compiled_masks_and_pairs(a, v):
    rows, grid = np.array([0, -1]), np.array([[0, 1], [2, 0]])
    for i in range(2):
        a[a < 0.2] = i
        a[a > 0.8] *= 2
        a[range(2), rows] += 1
        np.clip(a, None, 2.5, out=a)
        picked = v[grid], a[:, v > 0.5], v[np.r_[0:2]], 1.0 in a, np.round(copy.copy(v), 2)
    return picked


def compiled_products(a, v):
    for i in range(2):
        square = a @ a.T + np.eye(len(a))
        found = np.dot(v, i), np.dot(a, v) @ a, np.inner(v, v), a.T @ a[:, :1]
        solved = np.linalg.inv(square), np.linalg.solve(square, a[:, 0]), np.cross(v[:3], v[1:])
        summed = np.einsum("ij,j,kj->ki", a, v, a[::-1]), np.einsum("ii,i->", square, a[:, 0])
    return found, solved, summed


def compiled_in_place(a, v):
    total, column = 0.0, np.ones((len(a), 1))
    for i in range(2):
        a[i] += 2 * a[i, ::-1] - v
        a[:, 1:] = a[:, :-1] * column
        a -= 0.1 * np.dot(column, a[:1]) + np.outer(a[:, 0], v) / a[0, 0]
        v *= np.tanh(v) ** 2
        total += np.sum(a * v) + np.linalg.norm(a[0] - v)
        sums = np.sum(a * column, axis=0, keepdims=True)
    return total, sums


FUNCTIONS = compiled_rearranging, compiled_padding, compiled_along_axes, compiled_masks_and_pairs
FUNCTIONS += compiled_products, compiled_in_place
rng = np.random.default_rng(0)
for function in FUNCTIONS:
    show(function, rng.random((3, 4)), rng.random(4))
    if sys.argv[1:]:
        for shape, length in ((3, 4), 1), ((1, 4), 4), ((3, 1), 4), ((0, 4), 0), ((2, 5), 5):
            show(function, rng.random(shape), rng.random(length))
        whole = rng.random((3, 4))
        show(function, whole, whole[1])
