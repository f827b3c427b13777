"""With the quadratic features made once, each half of EM is one matrix product."""

import numpy as np

K, D = 6, 8
N_ITER = 30

rs = np.random.RandomState(1)
populations = [
    rs.randn(size, 8) @ (np.eye(8) + 0.3 * rs.randn(8, 8)) + 1.5 * rs.randn(8)
    for size in (8000, 6000, 4000, 3000, 2000, 1000)
]
X = rs.permutation(np.vstack(populations))
i, j = np.triu_indices(D)
features = np.vstack([X.T[i] * X.T[j], X.T, np.ones(len(X))])
means = X[:K].copy()
covs = np.tile(np.cov(X.T), (K, 1, 1))
weights = np.ones(K) / K
resp = np.empty((K, len(X)))

for it in range(1, N_ITER + 1):
    precision = np.linalg.inv(covs)
    linear = np.einsum("kij,kj->ki", precision, means)
    log_norm = D * np.log(2 * np.pi) + np.linalg.slogdet(covs)[1]
    constant = np.log(weights) - 0.5 * (np.vecdot(linear, means) + log_norm)
    quadratic = precision[:, i, j] * np.where(i == j, -0.5, -1)
    np.matmul(np.column_stack([quadratic, linear, constant]), features, out=resp)
    top = resp.max(axis=0)
    resp -= top
    total = np.exp(resp, out=resp).sum(axis=0)
    resp /= total

    sums = resp @ features.T
    weights = sums[:, -1] / len(X)
    sums = sums / sums[:, -1:]
    means = sums[:, len(i) : -1]
    covs[:, i, j] = covs[:, j, i] = sums[:, : len(i)] - means[:, i] * means[:, j]
    if it % 10 == 0:
        print(f"iteration {it}: log-likelihood {np.mean(top + np.log(total)):.5f}")
print("population shares:", np.round(np.sort(weights), 4))
