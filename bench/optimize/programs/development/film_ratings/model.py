import numpy as np


class Factorization:
    def __init__(self, ratings, mask, rank, rng):
        self.R = ratings
        self.mask = mask
        self.mu = np.sum(ratings * mask) / np.sum(mask)
        self.P = rng.normal(0, 0.1, (ratings.shape[0], rank))
        self.Q = rng.normal(0, 0.1, (ratings.shape[1], rank))

    def predict(self):
        return self.mu + self.P @ self.Q.T

    def step(self, lr, reg):
        error = self.mask * (self.R - self.predict())
        grad_P = -error @ self.Q + reg * self.P
        grad_Q = -error.T @ self.P + reg * self.Q
        self.P -= lr * grad_P
        self.Q -= lr * grad_Q

    def rmse(self, mask):
        error = self.R - np.clip(self.predict(), 1, 5)
        return np.sqrt(np.sum(mask * error**2) / np.sum(mask))
