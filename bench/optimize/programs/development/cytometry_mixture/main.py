"""Fit a Gaussian mixture to simulated flow cytometry events with the EM algorithm."""

import numpy as np
from scipy.special import logsumexp


class GaussianMixture:
    def __init__(self, n_components, n_iter=100, verbose=False):
        self.n_components = n_components
        self.n_iter = n_iter
        self.verbose = verbose

    def _e_step(self, X):
        n, d = X.shape
        log_p = np.empty((n, self.n_components))
        for k in range(self.n_components):
            diff = X - self.means_[k]
            maha = np.einsum("ni,ij,nj->n", diff, np.linalg.inv(self.covs_[k]), diff)
            log_norm = d * np.log(2 * np.pi) + np.log(np.linalg.det(self.covs_[k]))
            log_p[:, k] = np.log(self.weights_[k]) - 0.5 * (maha + log_norm)
        total = logsumexp(log_p, axis=1)
        return np.exp(log_p - total[:, None]), total.mean()

    def _m_step(self, X, resp):
        counts = resp.sum(axis=0)
        self.weights_ = counts / len(X)
        for k in range(self.n_components):
            self.means_[k] = (resp[:, k, None] * X).sum(axis=0) / counts[k]
            diff = X - self.means_[k]
            self.covs_[k] = (resp[:, k, None] * diff).T @ diff / counts[k]

    def fit(self, X):
        self.means_ = X[: self.n_components].copy()
        self.covs_ = [np.cov(X.T) for _ in range(self.n_components)]
        self.weights_ = np.ones(self.n_components) / self.n_components
        for it in range(1, self.n_iter + 1):
            resp, loglik = self._e_step(X)
            self._m_step(X, resp)
            if self.verbose and it % 10 == 0:
                print(f"iteration {it}: log-likelihood {loglik:.5f}")
        return self


rs = np.random.RandomState(1)
populations = [
    rs.randn(size, 8) @ (np.eye(8) + 0.3 * rs.randn(8, 8)) + 1.5 * rs.randn(8)
    for size in (8000, 6000, 4000, 3000, 2000, 1000)
]
events = rs.permutation(np.vstack(populations))
model = GaussianMixture(6, n_iter=30, verbose=True).fit(events)
print("population shares:", np.round(np.sort(model.weights_), 4))
