"""Predict film ratings by matrix factorisation, trained with gradient descent."""

import numpy as np
from data import make_ratings
from model import Factorization

settings = {"users": 1200, "films": 1000, "rank": 12, "epochs": 100, "lr": 0.004, "reg": 0.5}

rng = np.random.default_rng(21)
ratings, train, test = make_ratings(settings["users"], settings["films"], rng)
print(f"{int(train.sum())} training ratings, {int(test.sum())} test ratings")

model = Factorization(ratings, train, settings["rank"], rng)
history = []
for epoch in range(1, settings["epochs"] + 1):
    model.step(settings["lr"], settings["reg"])
    history.append(model.rmse(test))
    if epoch % 25 == 0:
        print(f"epoch {epoch}: train {model.rmse(train):.4f}, test {history[-1]:.4f}")
print(f"best test error {min(history):.4f} at epoch {np.argmin(history) + 1}")
