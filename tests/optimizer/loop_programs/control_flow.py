"""Generators, handlers, rare branches that only Python can run, and state that helpers replace."""

import sys

import numpy as np
from showing import show

STEPS = {"left": -1, "right": 1}


class Walker:
    def __init__(self):
        self.moves, self.path, self.place = ["left", "right"], [7], 0

    def reset(self):
        self.path = [self.place]

    def windows(self, a, size=2):
        for i in range(len(a) - 1):
            for j in range(len(a) - 1):
                yield a[i : i + size, j : j + size], a[i, j], j


def counted(n):
    k = 0
    while k < n:
        k += 1
        yield k * np.random.rand()


def scaled(x, *factors):
    for each in factors:
        x = x * each
    return x


def compiled_windows(walker, a):
    for window, corner, i in walker.windows(a):
        window[1, 1] += corner + i
    return a


def compiled_stopping(n):
    total = 0.0
    for k in counted(n):
        if total > 3:
            break
        total += scaled(k, 1.5, np.random.rand())
    return total


def compiled_handled(a, n):
    for i in range(n):
        try:
            with np.errstate(all="ignore"):
                a[i] += a[i + 1] if isinstance(n, int) else 0.0
        except IndexError:
            a[0] = -1


def compiled_reports(a, n, stop):
    total, log = 0, {}
    for i in range(0, n, 2):
        total += a[i % 3] + np.random.rand()
        if i % 80 == 0:
            log[f"turn {i}"] = total
            a[0] += 1
            if i == stop:
                break
        a[1] += 0.5
        if i == stop:
            break
    return total, log, i


def compiled_settling(x, limit):
    count, log = 0, {}
    while x < limit:
        x, count = x + 0.5, count + 1
        if count % 50 == 0:
            log[str(count)] = x
            continue
        x += 0.25
    return x, count, log


def compiled_episodes(walker, n):
    for turn in range(n):
        walker.path.append(turn)
        if turn == 2:
            walker.reset()
        move = np.random.choice(walker.moves)
        walker.place += STEPS[move] if move != "stay" else 0
    return move


def compiled_in_parts(a, names):
    """Only some of these statements can be compiled."""
    global CALLS
    CALLS += 1
    b = a[0] * 2 + CALLS
    names[f"call {CALLS % 2}"] = b
    a[1] += b / 3
    return a[1] - b


CALLS, shared = 0, (np.ones(2), {})
for _ in range(600):
    compiled_in_parts(*shared)
show(compiled_in_parts, *shared)
print(compiled_in_parts.__doc__)
show(compiled_windows, Walker(), np.ones((4, 4)))
show(compiled_stopping, 9)
show(compiled_handled, np.ones(4), 3)
show(compiled_reports, np.ones(3), 400, -1)
show(compiled_settling, 0.0, 150)
show(compiled_episodes, Walker(), 6)
if sys.argv[1:]:
    show(compiled_windows, Walker(), np.ones((4, 3)))
    show(compiled_stopping, 0)
    show(compiled_handled, np.ones(4), 6)
    for n, stop in (0, 0), (1, -1), (400, 160), (400, 162), (400, 158), (161, -1):
        show(compiled_reports, np.ones(3), n, stop)
    show(compiled_reports, np.ones(2), 400, -1)
    show(compiled_reports, [1, 2, 3], 400, -1)
    for x, limit in (0, 37), (0.0, 37.25), (9.0, 1), (np.float32(0), 99):
        show(compiled_settling, x, limit)
    for n in 0, 2, 4:
        old = (walker := Walker()).path
        show(compiled_episodes, walker, n)
        print(old, old is walker.path)
