"""Movement HMM, tuned: all tracks at once, with the recursions as blocked scans."""

from bisect import bisect_right

import numpy as np

BEHAVIOURS = ["resting", "foraging", "travelling"]
TRANSITIONS = np.array([[0.90, 0.08, 0.02], [0.06, 0.86, 0.08], [0.03, 0.12, 0.85]])
LOG_STEP_MEAN = np.array([2.5, 4.2, 5.6])
LOG_STEP_SD = np.array([0.9, 0.8, 0.6])
PERSISTENCE = np.array([0.05, 0.25, 0.75])
N_ANIMALS = 6
N_FIXES = 1000
BLOCK = 25


def simulate_track(n, rng):
    cdf = TRANSITIONS.cumsum(axis=1)
    cdf = (cdf / cdf[:, -1:]).tolist()
    states = [0]
    for u in rng.random(n - 1).tolist():
        states.append(bisect_right(cdf[states[-1]], u))
    states = np.array(states)
    steps = rng.lognormal(LOG_STEP_MEAN[states], LOG_STEP_SD[states])
    turns = -np.log(PERSISTENCE[states]) * rng.standard_cauchy(n)
    turns = (turns + np.pi) % (2 * np.pi) - np.pi
    return steps, turns, states


def emission(log_steps, cosines, mu, sigma, rho):
    mu, sigma, rho = (v[:, None, None] for v in (mu, sigma, rho))
    z = (log_steps - mu) / sigma
    constant = (1 - rho**2) / (sigma * (2 * np.pi) ** 1.5)
    return constant * np.exp(-0.5 * z * z - log_steps) / (1 + rho**2 - 2 * rho * cosines)


def expectations(b, start, trans):
    """b is indexed by state, position in the block, and (block, animal)."""
    top = b.max(axis=0)
    b = b / top
    width = b.shape[2]
    product = np.repeat(trans[:, :, None], width, axis=2)
    product[:, :, :N_ANIMALS] = start[:, None]
    product *= b[:, 0]
    for t in range(1, BLOCK):
        product = trans.T @ product
        product *= b[:, t]
    product = product.transpose(2, 0, 1).reshape(-1, N_ANIMALS, 3, 3).copy()

    blocks = len(product)
    before = np.full((blocks + 1, N_ANIMALS, 1, 3), 1 / 3)
    after = np.ones((blocks, N_ANIMALS, 3, 1))
    scales = np.empty((blocks, N_ANIMALS, 1, 1))
    for k in range(blocks):
        v = before[k] @ product[k]
        scales[k] = v.sum(axis=2, keepdims=True)
        before[k + 1] = v / scales[k]
    for k in range(blocks - 1, 0, -1):
        after[k - 1] = product[k] @ after[k] / scales[k]

    alpha = np.empty((3, BLOCK + 1, width))
    beta = np.empty_like(b)
    alpha[:, 0] = before[:-1].reshape(width, 3).T
    for t in range(BLOCK):
        prior = trans.T @ alpha[:, t]
        if t == 0:
            prior[:, :N_ANIMALS] = start[:, None]
        alpha[:, t + 1] = prior * b[:, t]
    beta[:, -1] = (after / scales).reshape(width, 3).T
    for t in range(BLOCK - 1, 0, -1):
        beta[:, t - 1] = trans @ (b[:, t] * beta[:, t])
    alpha[:, 0, :N_ANIMALS] = 0
    counts = trans * (alpha[:, :-1].reshape(3, -1) @ (b * beta).reshape(3, -1).T)
    return alpha[:, 1:] * beta, counts, np.log(scales).sum() + np.log(top).sum()


def viterbi(log_b, start, trans):
    log_a = np.log(trans)[:, :, None]
    delta = np.empty((N_FIXES, 3, N_ANIMALS))
    delta[0] = np.log(start + 1e-300)[:, None] + log_b[:, 0]
    for t in range(1, N_FIXES):
        delta[t] = (delta[t - 1, :, None] + log_a).max(axis=0) + log_b[:, t]
    back = (delta[:-1, :, None] + log_a).argmax(axis=1)
    paths = []
    for animal in range(N_ANIMALS):
        path = [int(delta[-1, :, animal].argmax())]
        for row in back[::-1, :, animal].tolist():
            path.append(row[path[-1]])
        paths.append(path[::-1])
    return np.array(paths)


def main():
    rng = np.random.default_rng(21)
    data = [simulate_track(N_FIXES, rng) for _ in range(N_ANIMALS)]
    steps, turns, states = (np.array(v) for v in zip(*data, strict=True))
    log_steps, cosines = (
        v.reshape(N_ANIMALS, -1, BLOCK).T.reshape(BLOCK, -1) for v in (np.log(steps), np.cos(turns))
    )
    moments = np.stack([np.ones_like(cosines), log_steps, log_steps**2, cosines]).reshape(4, -1)

    mu, sigma, rho = np.array([2.0, 4.0, 7.0]), np.ones(3), np.array([0.1, 0.3, 0.5])
    start, trans = np.full(3, 1 / 3), 0.7 * np.eye(3) + 0.3 / 3
    history = []
    for _ in range(25):
        b = emission(log_steps, cosines, mu, sigma, rho)
        gamma, counts, loglik = expectations(b, start, trans)
        history.append(loglik)
        start = gamma[:, 0, :N_ANIMALS].mean(axis=1)
        trans = counts / counts.sum(axis=1, keepdims=True)
        sums = moments @ gamma.reshape(3, -1).T
        mu, square, rho = sums[1:] / sums[0]
        sigma, rho = np.sqrt(square - mu**2), np.clip(rho, 0.0, 0.99)
    print(f"Log-likelihood: {history[0]:.1f} -> {history[-1]:.1f}")

    for k, name in enumerate(BEHAVIOURS):
        dwell = 1 / (1 - trans[k, k])
        print(
            f"{name:>10}: median step {np.exp(mu[k]):6.1f} m, "
            f"persistence {rho[k]:.2f}, mean bout {dwell:.1f} fixes"
        )

    log_b = np.log(emission(np.log(steps).T, np.cos(turns).T, mu, sigma, rho))
    hits = (viterbi(log_b, start, trans) == states).mean(axis=1)
    print(f"Decoded correctly: {np.mean(hits):.1%} (worst animal {min(hits):.1%})")


if __name__ == "__main__":
    main()
