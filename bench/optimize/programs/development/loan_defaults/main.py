"""Predict loan defaults with a random forest written from scratch."""

import numpy as np
from forest import RandomForest

FEATURES = ["age", "income", "amount", "term", "score", "late", "job_years", "card_use", "owner"]


def make_loans(n, rng):
    age = rng.integers(20, 70, n)
    income = np.round(rng.lognormal(3.8, 0.45, n))  # thousands
    amount = np.round(rng.lognormal(2.6, 0.6, n), 1)
    term = rng.choice([12, 24, 36, 48, 60], n)
    score = np.round(np.clip(rng.normal(670, 70, n), 300, 850))
    late = rng.poisson(0.6, n)
    job_years = np.minimum(rng.geometric(0.15, n), age - 18)
    card_use = np.round(rng.beta(2, 3, n), 2)
    owner = rng.random(n) < 0.2 + age / 120

    risk = -2.6 + 2.8 * amount / income - (score - 670) / 55 + 0.5 * late - 0.06 * job_years
    risk += 1.8 * (card_use > 0.6) * ~owner + 0.01 * term
    default = rng.random(n) < 1 / (1 + np.exp(-risk))
    X = np.column_stack([age, income, amount, term, score, late, job_years, card_use, owner])
    return X, default.astype(int)


def roc_auc(y, p):
    positive, negative = p[y == 1], p[y == 0]
    return np.mean(positive[:, None] > negative[None, :])


def main():
    X, y = make_loans(4000, np.random.default_rng(1))
    X_train, y_train, X_test, y_test = X[:3000], y[:3000], X[3000:], y[3000:]
    forest = RandomForest(n_trees=20, max_depth=7, min_leaf=10, seed=2).fit(X_train, y_train)
    p = forest.predict_proba(X_test)

    print(f"default rate {y.mean():.3f}")
    print(f"test accuracy {np.mean((p > 0.5) == y_test):.3f}, AUC {roc_auc(y_test, p):.4f}")
    print(f"Brier score {np.mean((p - y_test) ** 2):.4f}")
    for i in np.argsort(-forest.importance)[:5]:
        print(f"  {FEATURES[i]:10s} importance {forest.importance[i]:.3f}")


if __name__ == "__main__":
    main()
