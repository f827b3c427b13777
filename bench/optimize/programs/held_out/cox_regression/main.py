"""Survival analysis of a simulated trial: Kaplan-Meier, Cox model and concordance."""

import numpy as np
from scipy import stats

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
    """First time at which the Kaplan-Meier curve falls to one half."""
    survival = 1.0
    for t in np.unique(time[event]):
        survival *= 1 - np.sum((time == t) & event) / np.sum(time >= t)
        if survival <= 0.5:
            return t
    return np.inf


def partial_likelihood(beta, x, time, event):
    """Breslow log partial likelihood, its gradient and the information matrix."""
    eta = x @ beta
    risk = np.exp(eta)
    loglik = 0.0
    score = np.zeros(len(beta))
    information = np.zeros((len(beta), len(beta)))
    for i in np.flatnonzero(event):
        at_risk = time >= time[i]
        w = risk[at_risk]
        xr = x[at_risk]
        total = w.sum()
        mean = w @ xr / total
        loglik += eta[i] - np.log(total)
        score += x[i] - mean
        information += (xr.T * w) @ xr / total - np.outer(mean, mean)
    return loglik, score, information


def fit_cox(x, time, event):
    beta = np.zeros(x.shape[1])
    for _ in range(25):
        loglik, score, information = partial_likelihood(beta, x, time, event)
        step = np.linalg.solve(information, score)
        beta += step
        if np.max(np.abs(step)) < 1e-7:
            break
    return beta, np.sqrt(np.diag(np.linalg.inv(information))), loglik


def concordance(prediction, time, event):
    """Harrell's C: how often the patient who died first had the higher predicted risk."""
    agree = 0
    pairs = 0
    for i in range(len(time)):
        if not event[i]:
            continue
        for j in range(len(time)):
            if time[j] > time[i]:
                pairs += 1
                if prediction[i] > prediction[j]:
                    agree += 1
    return agree / pairs


def main():
    rng = np.random.default_rng(1972)
    x, time, event = simulate_trial(N_PATIENTS, rng)
    print(f"{N_PATIENTS} patients, {event.sum()} deaths")
    for arm, label in enumerate(["control", "treated"]):
        group = x[:, 0] == arm
        print(f"Median survival, {label}: {median_survival(time[group], event[group]):.1f} months")

    beta, se, loglik = fit_cox(x, time, event)
    print(f"Log partial likelihood: {loglik:.2f}")
    z = stats.norm.ppf(0.975)
    for name, b, s in zip(NAMES, beta, se, strict=True):
        p = 2 * stats.norm.sf(abs(b / s))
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
