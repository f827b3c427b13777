"""Survival analysis, tuned: risk sets as cumulative sums over sorted times, no SciPy."""

from math import erfc, sqrt

import numpy as np

N_PATIENTS = 1700
N_FOLDS = 5
NAMES = ["treatment", "age (10 y)", "male", "smoker", "stage", "log marker"]
TRUE_BETA = np.array([-0.40, 0.30, 0.05, 0.45, 0.35, 0.20])


def simulate_trial(n, rng):
    x = np.column_stack(
        [
            rng.integers(0, 2, n),
            rng.normal(0, 1.1, n),
            rng.integers(0, 2, n),
            rng.random(n) < 0.3,
            rng.integers(0, 4, n),
            rng.normal(0, 1, n),
        ]
    )
    death = 60 * (rng.exponential(size=n) / np.exp(x @ TRUE_BETA)) ** (1 / 1.3)
    censoring = rng.uniform(12, 96, n)
    return x, np.minimum(death, censoring), death <= censoring


def median_survival(time, event):
    """Survival times are continuous, so there are no ties here or below."""
    order = np.argsort(time)
    survival = np.cumprod(1 - event[order] / np.arange(len(time), 0, -1))
    below = np.flatnonzero(survival <= 0.5)
    return time[order[below[0]]] if len(below) else np.inf


def partial_likelihood(beta, x, event):
    """Patients are in order of decreasing time."""
    eta = x @ beta
    risk = np.exp(eta)
    total = np.cumsum(risk)
    mean = np.cumsum(risk[:, None] * x, axis=0)[event] / total[event, None]
    weight = risk * np.cumsum((event / total)[::-1])[::-1]
    loglik = np.sum(eta[event] - np.log(total[event]))
    return loglik, (event - weight) @ x, (x.T * weight) @ x - mean.T @ mean


def fit_cox(x, time, event):
    order = np.argsort(-time)
    x, event = x[order], event[order]
    beta = np.zeros(x.shape[1])
    for _ in range(25):
        loglik, score, information = partial_likelihood(beta, x, event)
        step = np.linalg.solve(information, score)
        beta += step
        if np.max(np.abs(step)) < 1e-7:
            break
    return beta, np.sqrt(np.diag(np.linalg.inv(information))), loglik


def concordance(prediction, time, event):
    later = time > time[event, None]
    return np.count_nonzero(later & (prediction[event, None] > prediction)) / later.sum()


def main():
    rng = np.random.default_rng(1972)
    x, time, event = simulate_trial(N_PATIENTS, rng)
    print(f"{N_PATIENTS} patients, {event.sum()} deaths")
    for arm, label in enumerate(["control", "treated"]):
        group = x[:, 0] == arm
        print(f"Median survival, {label}: {median_survival(time[group], event[group]):.1f} months")

    beta, se, loglik = fit_cox(x, time, event)
    print(f"Log partial likelihood: {loglik:.2f}")
    z = 1.959963984540054
    for name, b, s in zip(NAMES, beta, se, strict=True):
        p = erfc(abs(b / s) / sqrt(2))
        low, high = np.exp(b - z * s), np.exp(b + z * s)
        print(f"  {name:<11} HR {np.exp(b):.2f} ({low:.2f}-{high:.2f})  p = {p:.2g}")

    fold = rng.permutation(N_PATIENTS) % N_FOLDS
    scores = []
    for k in range(N_FOLDS):
        train, test = fold != k, fold == k
        beta, _, _ = fit_cox(x[train], time[train], event[train])
        scores.append(concordance(x[test] @ beta, time[test], event[test]))
    print(f"Cross-validated concordance: {np.mean(scores):.3f} +/- {np.std(scores):.3f}")


if __name__ == "__main__":
    main()
