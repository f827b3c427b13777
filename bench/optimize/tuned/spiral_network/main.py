"""GELU without a power and with its gate kept for the backward pass; buffers are reused."""

import numpy as np

config = {"classes": 5, "points": 1000, "hidden": 128, "batch": 250, "epochs": 15, "lr": 3e-3}
C1 = np.sqrt(2 / np.pi)
C3 = C1 * 0.044715

np.seterr(over="ignore")  # an overflow in the gate gives zero, which is right
rng = np.random.default_rng(0)
classes, h, batch = config["classes"], config["hidden"], config["batch"]
y = np.repeat(np.arange(classes), config["points"])
r = rng.uniform(0.1, 1.0, y.size)
angle = 2 * np.pi * y / classes + 5 * r + rng.normal(0, 0.25, y.size)
X = 3 * np.column_stack([r * np.cos(angle), r * np.sin(angle)])
W = [rng.normal(0, np.sqrt(2 / a), (a, b)) for a, b in [(2, h), (h, h), (h, classes)]]
bias = [np.zeros(w.shape[1]) for w in W]
moments = [(np.zeros_like(p), np.zeros_like(p)) for p in W + bias]
z, square, gate, active, back = np.empty((5, 2, batch, h))
rows = np.arange(batch)
ones = np.ones(batch)


def forward(x):
    for i in range(2):
        np.matmul(x, W[i], out=z[i])
        z[i] += bias[i]
        np.square(z[i], out=square[i])
        g = np.multiply(square[i], -2 * C3, out=gate[i])
        g -= 2 * C1
        g *= z[i]
        np.exp(g, out=g)
        g += 1
        np.reciprocal(g, out=g)
        x = np.multiply(z[i], g, out=active[i])
    logits = x @ W[2] + bias[2]
    exp = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exp / exp.sum(axis=1, keepdims=True)


def gradients(x, grad):
    dW, db = [active[1].T @ grad], [ones @ grad]
    for i in (1, 0):
        slope = square[i]
        slope *= 6 * C3
        slope += 2 * C1
        slope *= active[i]
        slope *= np.subtract(1, gate[i], out=z[i])
        slope += gate[i]
        grad = np.matmul(grad, W[i + 1].T, out=back[i])
        grad *= slope
        dW.insert(0, (active[0] if i else x).T @ grad)
        db.insert(0, ones @ grad)
    return dW + db


t = 0
for epoch in range(1, config["epochs"] + 1):
    for idx in rng.permutation(len(X)).reshape(-1, batch):
        x = X[idx]
        error = forward(x)
        error[rows, y[idx]] -= 1
        t += 1
        for p, g, (m, v) in zip(W + bias, gradients(x, error / batch), moments, strict=True):
            m *= 0.9
            m += (1 - 0.9) * g
            v *= 0.999
            v += (1 - 0.999) * g * g
            p -= config["lr"] / (1 - 0.9**t) * m / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
    if epoch % 5 == 0:
        probs = np.vstack([forward(x) for x in X.reshape(-1, batch, 2)])
        loss = -np.mean(np.log(probs[np.arange(len(y)), y] + 1e-12))
        print(f"epoch {epoch:3d}  loss {loss:.4f}  accuracy {np.mean(probs.argmax(1) == y):.2%}")
