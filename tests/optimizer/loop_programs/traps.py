"""The rule sees only the usual calls. The patched program is run with the unusual ones too."""

import math
import sys

import numpy as np
from showing import show

LIMIT = 3


class Doubling(np.ndarray):
    def __getitem__(self, index):
        return 2 * super().__getitem__(index)


class Account:
    def __init__(self):
        self.balance = 10

    def fee(self):
        return 1


class Premium(Account):
    def fee(self):
        return 5


def compiled_factorial(n):
    product = 1
    for k in range(1, n + 1):
        product *= k
    return product


def compiled_shift(a, n, rng):
    for i in range(n):
        a[i] += a[i + 1] * LIMIT + rng.integers(3) + np.random.randint(3)


def compiled_roots(values, out):
    for x in values:
        out.append(math.sqrt(x) + 1 / x + int(x) + (x - 1) ** 0.5)


def compiled_transfer(giver, taker, n):
    for _ in range(n):
        giver.balance -= 2 + giver.fee()
        taker.balance += giver.balance


def compiled_rows(grid, other):
    for i in range(len(grid)):
        grid[i][0] += 1
        other[0] += grid[i][0]


def compiled_last(values):
    total = 0
    for x in values:
        if x > 0:
            last = x
            total += x
    return total, last


def compiled_bytes(pixels, step):
    for i in range(len(pixels)):
        pixels[i] = i * step


def compiled_rare_branch(values):
    total = 0.0
    for x in values:
        if x < 0:
            print("negative:", {x})
        elif x > 99:
            continue
        total += x
    return total


def compiled_hashes(keys):
    count = 0
    for i in range(len(keys)):
        count += int(keys[i] * 1103515245 > 0) + int(np.sum(keys * keys % 1009))
    return count


def compiled_conjugate(values):
    for _ in range(3):
        same = values.conj()
        same += 1.0
    return values


rng = np.random.default_rng(0)
show(compiled_hashes, np.arange(4))
show(compiled_conjugate, np.ones(2))
show(compiled_factorial, 10)
show(compiled_shift, np.arange(4), 3, rng)
show(compiled_roots, [1.0, 4.0], [])
show(compiled_transfer, Account(), Account(), 3)
show(compiled_rows, [[0], [1]], [5])
show(compiled_last, np.array([1.5, -2.0]))
show(compiled_bytes, np.zeros(4, np.uint8), 3)
show(compiled_rare_branch, [1.0, 2.0])
if sys.argv[1:]:
    for keys in 3**22 + np.arange(9) ** 9 // 9, 3**39 + np.arange(9) ** 15:
        show(compiled_hashes, keys)
    for n in 0, 25, True, np.int8(6), 2.0:
        show(compiled_factorial, n)
    show(compiled_shift, np.arange(4), 4, rng)
    show(compiled_shift, np.arange(4, dtype=np.int8) * 40, 3, rng)
    show(compiled_shift, np.arange(4).view(Doubling), 3, rng)
    show(compiled_shift, np.broadcast_to(1, 4), 3, rng)
    for LIMIT in 7, 0.5, 2**70:
        show(compiled_shift, np.arange(4), 3, rng)
    for bad in -1.0, 0.0, 0.5, math.inf, math.nan, 1e30, 2, "x":
        show(compiled_roots, [4.0, bad], [0])
    account = Account()
    show(compiled_transfer, account, account, 3)
    show(compiled_transfer, Premium(), Account(), 3)
    row = [1]
    show(compiled_rows, [row, row], [5])
    show(compiled_rows, [row, [2]], row)
    show(compiled_rows, [[1], []], [2**80])
    show(compiled_rows, [[1], []], [2])
    show(compiled_last, np.array([-1.0]))
    show(compiled_last, np.array([]))
    show(compiled_bytes, np.zeros(4, np.uint8), 100)
    show(compiled_bytes, np.zeros(4, np.uint8), -1)
    show(compiled_rare_branch, [1.0, -2.0, 100.0])
    show(compiled_rare_branch, [1.0, 100.0])
