"""Dicts and nested lists from outside, strings as numbers, and records."""

import heapq
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
from showing import show

SCORES = {"GC": 3, "AU": 2, "": 7, "a long key": 1}
CHANCES = {"sunny": {"A": 0.25, "G": 0.5}, "thunderstorm": {"A": 0.75, "G": 0.125}}


@dataclass
class Hit:
    place: int
    score: float


def compiled_pairs(text, skip):
    total, counts = 0, {}
    for i in range(len(text) - 1):
        total += SCORES.get(text[i] + text[i + 1], 0) + SCORES.get(text[i:i], 0)
        total += (text[i] in "AG") + ((text[i], text[i + 1]) in {("A", "U"), ("G", "C")})
        word = text[i : i + 3]
        if word != skip:
            counts[word] = counts.get(word, 0) + 1
    return total, list(counts.items())


def compiled_weather(states, text):
    total = 0.0
    for i, state in enumerate(states):
        total += CHANCES[state][text[i]]
        states[i] = "sunny" if state == "thunderstorm" else "rain"
    return total


def compiled_distances(edges, start):
    distances, heap = {start: 0.0}, [(0.0, start)]
    while heap:
        distance, node = heapq.heappop(heap)
        for other, length in edges[node]:
            if distance + length < distances.get(other, np.inf):
                distances[other] = distance + length
                heapq.heappush(heap, (distance + length, other))
    return list(distances.items())


def compiled_tables(values, visits, groups, n):
    for i in range(n):
        values[i % 3, i > 4][i % 2] += 1 + values[i % 2, False].max()
        visits[i % 4] += 1
        groups[i % 3].append(i)


def tables(n, first):
    values, visits = defaultdict(lambda: np.zeros(2)), Counter(first)
    groups = defaultdict(list, {1: [7]})
    held = values[1, False], groups[1]
    compiled_tables(values, visits, groups, n)
    return held, [list(each.items()) for each in (values, visits, groups)]


def compiled_views(weights, walls, n):
    best = []
    for _ in range(n):
        for key, value in weights.items():
            weights[key] = value * 0.5 + (key in walls)
        doubled = {key: 2 * weights[key] for key in weights if key != 1}
        best.append((max(doubled, key=doubled.get), Counter([1, n, n]).most_common(1)[0][0]))
    return best


def compiled_nearest(gaps):
    left, tour = set(range(1, len(gaps))), [0]
    while left:
        tour.append(min(left, key=lambda each: gaps[tour[-1], each]))
        left.remove(tour[-1])
    return tour


def compiled_growth(seen, n):
    cluster = {(0, 0)}
    for i in range(n):
        if i * 8 not in seen:
            seen.add(i * 24)
            cluster.add((i % 5, -len(seen)))
    return cluster


def gain(x):
    return x if x > 1 else 0.0


def compiled_clamps(values):
    rows = []
    for x in values:
        total = 0
        for each in values:
            total += gain(each)
        rows.append((max(0, x), min(x, 2.0), total))
    return rows


def compiled_trades(prices):
    side, log = None, {"trades": [], "prices": []}
    for i, price in enumerate(prices):
        rates = [i, 2.0 + (not log["trades"])]
        if side:
            log["trades"].append((side, price))
            log["prices"].append(price * np.array(rates))
        side = "long" if price > 1 else None
    return log


def measured(x):
    return {"twice": 2 * x, "is large": x > 1}


def compiled_records(values, rows):
    for i, x in enumerate(values):
        hit = Hit(score=measured(x)["twice"], place=i)
        rows.append((hit, measured(hit.score)))


def compiled_aliases(counts, tables, seen, neighbours):
    for i in range(3):
        seen.add(i + 5)
        counts[len(tables)] += tables[0][1] + len(neighbours[0])


def compiled_changing_keys(stack, rng, low):
    found = {}
    for _ in range(2):
        found[stack[-1]] = stack.pop() + rng.uniform(low, 1.0) + rng.uniform(size=2)[1]
    return found


def compiled_plurals(words):
    return [word + "s" for word in words]


EDGES = [[(1, 0.5), (2, 2.0)], [(2, 0.25)], []]
show(compiled_pairs, "GCAUGCAU", "CAU")
show(compiled_weather, ["sunny", "thunderstorm"], "AG")
show(compiled_distances, EDGES, 0)
show(tables, 9, [2, 2, 8])
show(compiled_views, {3: 1.0, 1: 2.0, 2: 0.5}, {2, 5}, 2)
show(compiled_nearest, np.arange(144).reshape(12, 12) % 5)
show(compiled_growth, {16, 3}, 12)
show(compiled_clamps, np.array([-1.0, 0.0, 1.5, 3.0]))
show(compiled_trades, np.array([2.0, 0.5, 3.0, 1.0]))
show(compiled_records, np.array([0.25, 3.0]), [])
show(compiled_aliases, {1: 1}, [{1: 2}], {1}, [{2}])
show(compiled_changing_keys, [1, 2, 3, 4], np.random.default_rng(0), 0.5)
show(compiled_plurals, ["", "a", "giraffe"])
if sys.argv[1:]:
    show(compiled_plurals, ["elephant"])
    table, members = {1: 1}, {1}
    show(compiled_aliases, table, [table], {1}, [{2}])
    show(compiled_aliases, {1: 1}, [{1: 2}], members, [members])
    show(compiled_changing_keys, [1, 2, 3, 4], np.random.default_rng(0), 2.0)
    for text in "", "G", "GCé\u4e2dAU", "G\0C":
        show(compiled_pairs, text, "U")
    show(compiled_weather, ["sunny", "rain"], "AG")
    show(compiled_distances, [[[1, 0.5]], []], 0)
    show(compiled_distances, [[(1, 1)], [(5, 1.0)]], 0)
    for first in [], [1.0], [True], ["a"]:
        show(tables, 5, first)
    show(compiled_tables, defaultdict(lambda: np.ones(2)), Counter(), defaultdict(list), 4)
    show(compiled_tables, {}, Counter(), defaultdict(set), 4)
    show(compiled_clamps, np.array([2.0, 0.5]))
    show(compiled_clamps, np.array([0.5]))
    show(compiled_views, {1: 1.0}, set(), 1)
    show(compiled_views, {3: 1, 2.0: 0.5}, {2.0}, 1)
