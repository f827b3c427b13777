"""Hidden Markov model with log-normal steps and wrapped Cauchy turning angles."""

import numpy as np


class MovementHMM:
    def __init__(self, mu, sigma, rho):
        self.mu = np.array(mu)
        self.sigma = np.array(sigma)
        self.rho = np.array(rho)
        self.n_states = len(mu)
        self.start = np.full(self.n_states, 1 / self.n_states)
        self.trans = 0.7 * np.eye(self.n_states) + 0.3 / self.n_states

    def emission(self, steps, turns):
        z = (np.log(steps)[:, None] - self.mu) / self.sigma
        p_step = np.exp(-0.5 * z**2) / (steps[:, None] * self.sigma * np.sqrt(2 * np.pi))
        p_turn = (1 - self.rho**2) / (1 + self.rho**2 - 2 * self.rho * np.cos(turns)[:, None])
        return p_step * p_turn / (2 * np.pi)

    def forward_backward(self, b):
        """Scaled recursions: state posteriors, expected transitions, log-likelihood."""
        n = len(b)
        alpha = np.zeros_like(b)
        scale = np.zeros(n)
        for t in range(n):
            prior = self.start if t == 0 else alpha[t - 1] @ self.trans
            alpha[t] = prior * b[t]
            scale[t] = alpha[t].sum()
            alpha[t] /= scale[t]

        beta = np.ones_like(b)
        xi = np.zeros_like(self.trans)
        for t in range(n - 2, -1, -1):
            ahead = b[t + 1] * beta[t + 1] / scale[t + 1]
            beta[t] = self.trans @ ahead
            xi += np.outer(alpha[t], ahead) * self.trans
        return alpha * beta, xi, np.log(scale).sum()

    def fit(self, tracks, n_iter):
        """Baum-Welch, with a moment estimate for the persistence."""
        log_steps = np.log(np.concatenate([steps for steps, _ in tracks]))
        cosines = np.cos(np.concatenate([turns for _, turns in tracks]))
        history = []
        for _ in range(n_iter):
            gammas = []
            counts = np.zeros_like(self.trans)
            total = 0.0
            for steps, turns in tracks:
                gamma, xi, loglik = self.forward_backward(self.emission(steps, turns))
                gammas.append(gamma)
                counts += xi
                total += loglik
            history.append(total)

            self.start = np.mean([gamma[0] for gamma in gammas], axis=0)
            self.trans = counts / counts.sum(axis=1, keepdims=True)
            weights = np.vstack(gammas)
            for k in range(self.n_states):
                w = weights[:, k]
                self.mu[k] = np.average(log_steps, weights=w)
                self.sigma[k] = np.sqrt(np.average((log_steps - self.mu[k]) ** 2, weights=w))
                self.rho[k] = np.clip(np.average(cosines, weights=w), 0.0, 0.99)
        return history

    def viterbi(self, steps, turns):
        log_b = np.log(self.emission(steps, turns))
        log_a = np.log(self.trans)
        n = len(steps)
        back = np.zeros((n, self.n_states), dtype=int)
        delta = np.log(self.start + 1e-300) + log_b[0]
        for t in range(1, n):
            scores = delta[:, None] + log_a
            back[t] = scores.argmax(axis=0)
            delta = scores.max(axis=0) + log_b[t]

        path = np.zeros(n, dtype=int)
        path[-1] = delta.argmax()
        for t in range(n - 1, 0, -1):
            path[t - 1] = back[t, path[t]]
        return path
