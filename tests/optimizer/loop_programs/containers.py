"""Dicts, sorting, lists of dicts, and objects that share arrays."""

import copy
import itertools
import random
import sys
from collections import defaultdict

import numpy as np
from showing import show


class Particle:
    def __init__(self):
        self.place = np.random.rand(2)
        self.best, self.least = np.zeros(2), 9.0


def scaling(factor):
    def scaled(x):
        return factor * x

    return scaled


def compiled_counts(n):
    counts, states = defaultdict(int), {}
    for i in range(n):
        counts[i % 7, -i % 3] += 1
        states[i * 1024] = states[i * 1024 - 1024] * 0.5 if i else np.ones(2)
        if (i, 0) not in counts and len(states) > 2:
            states[0] += counts[5, 5] + counts.get((i, 1), 2)
    return list(counts.items()), states, counts[99, 99]


def compiled_missing_key(n):
    table = {}
    for i in range(n):
        table[i] = 1.5
        table[i % 3 * (1 + i // 4)] += 1
    return table


def compiled_sorting(values, key):
    for _ in itertools.count(1):
        pairs = [(x % 3, x) for x in values]
        by_key = sorted(values, key=key), sorted(pairs, key=lambda p: p[0], reverse=True)
        pairs.sort(reverse=True)
        twin = copy.deepcopy(values)
        twin[1:4] = reversed(twin[1:4])
        if twin != values or len({1, values[0]}) > 0:
            break
    return pairs, by_key, twin


def hit(ball, x):
    return ball["size"] - x if ball["size"] > x else None


def compiled_balls(balls, xs):
    for i in range(len(xs)):
        nearest, depths = None, [hit(each, xs[i]) for each in balls]
        for k, depth in enumerate(depths):
            if depth and depth < 1:
                nearest = balls[k]
        if nearest is not None:
            xs[i] = nearest["colour"][0] * nearest.get("shine", 2.0)
            nearest["size"] += 0.1


def compiled_swarm(swarm, n):
    leader = swarm[0].place
    for _ in range(n):
        for each in swarm:
            if each.place[0] < each.least:
                each.best, each.least, leader = each.place, each.place[0], each.place
            if each.place[1] > 0.5:
                each.place = each.place + 0.1 * (leader - each.place)
    return leader, [(each.best is each.place, each.place is leader) for each in swarm]


def compiled_chain(n):
    now, times, chain = 0, [0], [0]
    for i in range(n):
        times.append(times[-1] + random.choices([0.5, 1.5], weights=[1, 3])[0])
        if i % 3 == 2:
            now = now + random.random()
        chain.append(now)
    return times, chain


def compiled_best_tour(n):
    best, tour = None, [0, 1, 2]
    for i in range(n):
        tour = tour[1:] + tour[:1]
        if i % 2:
            best = tour
    return {"best": best, "is the last": best is tour}


def balls():
    return [{"size": 1.0, "colour": np.ones(3), "shine": 0.5}, {"size": 2.0, "colour": np.ones(3)}]


np.random.seed(0)
show(compiled_counts, 40)
show(compiled_missing_key, 4)
show(compiled_sorting, [5, 3, 8, 2, 9, 3], scaling(-1))
show(compiled_balls, balls(), np.array([0.5, 1.5, 3.0]))
show(compiled_swarm, [Particle() for _ in range(5)], 3)
show(compiled_chain, 30)
show(compiled_best_tour, 4)
if sys.argv[1:]:
    for n in 0, 1, 9:
        for function in compiled_counts, compiled_missing_key, compiled_chain, compiled_best_tour:
            show(function, n)
        show(compiled_swarm, [Particle() for _ in range(3)], n)
    for factor in 0, 2**70, 0.5:
        show(compiled_sorting, [5, 3, 8, 2], scaling(factor))
    show(compiled_balls, balls()[:1] * 2, np.array([0.5, 0.55]))
    show(compiled_balls, [{"size": 1.0}], np.array([0.5]))
