"""On this mesh the elements add up to a five-point stencil, solved a grid line at a time."""

import numpy as np

params = {"n": 88, "head_left": 10.0, "head_right": 4.0, "recharge": 2.0}


def conductivity(x, y):
    return np.exp(1.5 * np.sin(7 * x) * np.cos(5 * y))


n = params["n"]
print(f"{(n + 1) ** 2} nodes, {2 * n * n} elements")
i, j = np.ogrid[:n, :n]
lower = conductivity((i + 2 / 3) / n, (j + 1 / 3) / n) / 2
upper = conductivity((i + 1 / 3) / n, (j + 2 / 3) / n) / 2
along_x = np.pad(lower, ((0, 0), (0, 1))) + np.pad(upper, ((0, 0), (1, 0)))
along_y = np.pad(lower, ((1, 0), (0, 0))) + np.pad(upper, ((0, 1), (0, 0)))
f = np.zeros((n + 1, n + 1))
f[:-1, :-1] += 2
f[1:, 1:] += 2
f[1:, :-1] += 1
f[:-1, 1:] += 1
f *= params["recharge"] / (6 * n * n)

# Block elimination writes each line as head[i] = offset[i] + gain[i] @ head[i + 1].
gain = [np.zeros((n + 1, n + 1))]
offset = [np.full(n + 1, params["head_left"])]
for i in range(1, n):
    w, before = along_y[i], along_x[i - 1]
    diagonal = before + along_x[i] + np.append(w, 0) + np.append(0, w)
    block = np.diag(diagonal) - np.diag(w, 1) - np.diag(w, -1) - before[:, None] * gain[-1]
    inverse = np.linalg.inv(block)
    offset.append(inverse @ (f[i] + before * offset[-1]))
    gain.append(inverse * along_x[i])
head = np.full((n + 1, n + 1), params["head_right"])
for i in reversed(range(n)):
    head[i] = offset[i] + gain[i] @ head[i + 1]

inflow = along_x[0] @ (head[0] - head[1]) - f[0].sum()
outflow = along_x[-1] @ (head[-2] - head[-1]) + f[-1].sum()
print(f"mean head: {head.mean():.5f} m")
print(f"inflow: {inflow:.5f}, outflow: {outflow:.5f}")
