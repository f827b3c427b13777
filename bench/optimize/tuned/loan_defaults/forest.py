"""Classification trees and a random forest for two classes."""

import numpy as np


class Node:
    def __init__(self, value):
        self.value = value
        self.feature = None
        self.threshold = None
        self.left = None
        self.right = None


class RandomForest:
    def __init__(self, n_trees, max_depth, min_leaf, seed):
        self.n_trees = n_trees
        self.max_depth = max_depth
        self.min_leaf = min_leaf
        self.rng = np.random.default_rng(seed)

    def fit(self, X, y):
        # A code is twice the rank of a value plus the class, so one histogram scores every split.
        self.values, codes = [], []
        for column in X.T:
            values, ranks = np.unique(column, return_inverse=True)
            self.values.append(values)
            codes.append(2 * ranks + y)
        self.codes = np.array(codes)
        self.n_tried = int(np.sqrt(X.shape[1]))
        self.width = max(map(len, self.values))
        self.offsets = 2 * self.width * np.arange(self.n_tried)[:, None]
        self.importance = np.zeros(X.shape[1])
        self.trees = []
        for _ in range(self.n_trees):
            sample = self.rng.integers(0, len(y), len(y))
            self.trees.append(self.grow(sample, int(y[sample].sum()), 0))
        self.importance /= self.importance.sum()
        return self

    def grow(self, rows, positives, depth):
        n = len(rows)
        p = positives / n
        node = Node(p)
        if depth == self.max_depth or n < 2 * self.min_leaf or positives in (0, n):
            return node
        features = self.rng.choice(len(self.codes), self.n_tried, replace=False)
        codes = self.codes[features].take(rows, axis=1)
        counts = np.bincount(
            (codes + self.offsets).ravel(), minlength=2 * self.width * self.n_tried
        )
        ones = counts[1::2]
        both = counts[::2] + ones
        present = (both > 0).nonzero()[0]
        n_left = both[present].cumsum() % n
        allowed = ((n_left >= self.min_leaf) & (n_left <= n - self.min_leaf)).nonzero()[0]
        if len(allowed) == 0:
            return node
        bins, n_left = present[allowed], n_left[allowed]
        ones_left = ones[present].cumsum()[allowed] - bins // self.width * positives
        n_right = n - n_left
        pl, pr = ones_left / n_left, (positives - ones_left) / n_right
        impurity = n_left * (2 * pl * (1 - pl)) + n_right * (2 * pr * (1 - pr))
        gain = 2 * p * (1 - p) - impurity / n
        best = gain.argmax()
        if gain[best] <= 1e-9:
            return node

        slot, rank = divmod(int(bins[best]), self.width)
        node.feature = features[slot]
        node.threshold = self.values[node.feature][rank]
        self.importance[node.feature] += gain[best] * n
        mask = codes[slot] <= 2 * rank + 1
        node.left = self.grow(rows[mask], int(ones_left[best]), depth + 1)
        node.right = self.grow(rows[~mask], positives - int(ones_left[best]), depth + 1)
        return node

    def descend(self, node, columns, rows, out):
        if node.feature is None:
            out[rows] = node.value
            return
        mask = columns[node.feature][rows] <= node.threshold
        self.descend(node.left, columns, rows[mask], out)
        self.descend(node.right, columns, rows[~mask], out)

    def predict_proba(self, X):
        votes = np.empty((len(X), self.n_trees))
        columns = list(X.T.copy())
        for tree, out in zip(self.trees, votes.T, strict=True):
            self.descend(tree, columns, np.arange(len(X)), out)
        return votes.mean(axis=1)
