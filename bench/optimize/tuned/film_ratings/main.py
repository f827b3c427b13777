"""One product per epoch, read only at the known ratings; the error matrix is sparse."""

import numpy as np
from scipy.sparse import csr_array

settings = {"users": 1200, "films": 1000, "rank": 12, "epochs": 100, "lr": 0.004, "reg": 0.5}
shape = settings["users"], settings["films"]

rng = np.random.default_rng(21)
taste = rng.normal(0, 0.6, (shape[0], 6))
genre = rng.normal(0, 0.6, (shape[1], 6))
ratings = np.clip(np.round(3.2 + taste @ genre.T + rng.normal(0, 0.4, shape)), 1, 5)
u = rng.random(shape)
train, test = np.flatnonzero(u < 0.08), np.flatnonzero(u > 0.98)
print(f"{len(train)} training ratings, {len(test)} test ratings")

known, hidden = ratings.take(train), ratings.take(test)
mu = known.mean()
P = rng.normal(0, 0.1, (shape[0], settings["rank"]))
Q = rng.normal(0, 0.1, (shape[1], settings["rank"]))
error = csr_array((known.copy(), np.divmod(train, shape[1])), shape=shape)
product = P @ Q.T


def rmse(where, truth):
    return np.sqrt(np.mean((truth - np.clip(mu + product.take(where), 1, 5)) ** 2))


lr, reg = settings["lr"], settings["reg"]
centred = known - mu
history = []
for epoch in range(1, settings["epochs"] + 1):
    np.subtract(centred, product.take(train), out=error.data)
    P, Q = P + lr * (error @ Q - reg * P), Q + lr * (error.T @ P - reg * Q)
    np.matmul(P, Q.T, out=product)
    history.append(rmse(test, hidden))
    if epoch % 25 == 0:
        print(f"epoch {epoch}: train {rmse(train, known):.4f}, test {history[-1]:.4f}")
print(f"best test error {min(history):.4f} at epoch {np.argmin(history) + 1}")
