"""Train a small neural network on the spirals data set, without a framework."""

import numpy as np
from layers import GELU, Dense, Network, cross_entropy
from optim import Adam

config = {"classes": 5, "points": 1000, "hidden": 128, "batch": 250, "epochs": 15, "lr": 3e-3}


def make_spirals(rng, classes, points):
    labels = np.repeat(np.arange(classes), points)
    r = rng.uniform(0.1, 1.0, labels.size)
    angle = 2 * np.pi * labels / classes + 5 * r + rng.normal(0, 0.25, labels.size)
    return 3 * np.column_stack([r * np.cos(angle), r * np.sin(angle)]), labels


def train(cfg):
    rng = np.random.default_rng(0)
    X, y = make_spirals(rng, cfg["classes"], cfg["points"])
    h = cfg["hidden"]
    net = Network(
        [Dense(2, h, rng), GELU(), Dense(h, h, rng), GELU(), Dense(h, cfg["classes"], rng)]
    )
    optimizer = Adam(net.parameters(), lr=cfg["lr"])

    for epoch in range(1, cfg["epochs"] + 1):
        order = rng.permutation(len(X))
        for start in range(0, len(X), cfg["batch"]):
            idx = order[start : start + cfg["batch"]]
            _, grad = cross_entropy(net.forward(X[idx]), y[idx])
            net.backward(grad)
            optimizer.step(net.gradients())
        if epoch % 5 == 0:
            logits = net.forward(X)
            loss, _ = cross_entropy(logits, y)
            print(
                f"epoch {epoch:3d}  loss {loss:.4f}  accuracy {np.mean(logits.argmax(1) == y):.2%}"
            )


if __name__ == "__main__":
    train(config)
