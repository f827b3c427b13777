"""Classification trees and a random forest for two classes."""

import numpy as np


def gini(y):
    p = np.mean(y)
    return 2 * p * (1 - p)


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
        self.importance = np.zeros(X.shape[1])
        self.trees = []
        for _ in range(self.n_trees):
            sample = self.rng.integers(0, len(y), len(y))
            self.trees.append(self.grow(X[sample], y[sample], 0))
        self.importance /= self.importance.sum()
        return self

    def best_split(self, X, y):
        best_gain, best = 1e-9, None
        parent = gini(y)
        n_features = X.shape[1]
        for feature in self.rng.choice(n_features, int(np.sqrt(n_features)), replace=False):
            for threshold in np.unique(X[:, feature]):
                goes_left = X[:, feature] <= threshold
                left, right = y[goes_left], y[~goes_left]
                if len(left) < self.min_leaf or len(right) < self.min_leaf:
                    continue
                gain = parent - (len(left) * gini(left) + len(right) * gini(right)) / len(y)
                if gain > best_gain:
                    best_gain, best = gain, (feature, threshold)
        return best, best_gain

    def grow(self, X, y, depth):
        node = Node(np.mean(y))
        if depth == self.max_depth or len(y) < 2 * self.min_leaf or gini(y) == 0:
            return node
        split, gain = self.best_split(X, y)
        if split is None:
            return node
        node.feature, node.threshold = split
        self.importance[node.feature] += gain * len(y)
        mask = X[:, node.feature] <= node.threshold
        node.left = self.grow(X[mask], y[mask], depth + 1)
        node.right = self.grow(X[~mask], y[~mask], depth + 1)
        return node

    def predict_one(self, node, row):
        while node.feature is not None:
            node = node.left if row[node.feature] <= node.threshold else node.right
        return node.value

    def predict_proba(self, X):
        return np.array([np.mean([self.predict_one(t, row) for t in self.trees]) for row in X])
