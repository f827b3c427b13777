"""Fit an age-structured SEIR model with a lockdown to daily case counts."""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

GROUPS = ["0-19", "20-39", "40-64", "65+"]
POPULATION = np.array([220_000, 270_000, 320_000, 190_000])
CONTACTS = np.array(
    [
        [7.5, 2.6, 2.4, 0.5],
        [2.1, 5.4, 3.3, 0.7],
        [1.7, 2.8, 4.2, 0.9],
        [0.6, 1.0, 1.5, 1.9],
    ]
)
LATENT_DAYS = 3.5
INFECTIOUS_DAYS = 5.0
REPORTED = 0.3
DAYS = 150


def seir(t, state, beta, reduction, start):
    s, e, i, _ = state.reshape(4, -1)
    mixing = 1 - reduction / (1 + np.exp(-(t - start) / 2))
    infections = beta * mixing * s * (CONTACTS @ (i / POPULATION))
    onsets = e / LATENT_DAYS
    recoveries = i / INFECTIOUS_DAYS
    return np.concatenate([-infections, infections - onsets, onsets - recoveries, recoveries])


def daily_cases(params):
    """Expected reported cases, one row per age group."""
    beta, reduction, start, seeds = params
    exposed = seeds * POPULATION / POPULATION.sum()
    initial = np.concatenate([POPULATION - exposed, exposed, np.zeros(8)])
    solution = solve_ivp(
        seir,
        (0, DAYS),
        initial,
        args=(beta, reduction, start),
        t_eval=np.arange(DAYS + 1),
        rtol=1e-6,
        atol=1e-6,
    )
    _, _, i, r = solution.y.reshape(4, len(GROUPS), -1)
    return REPORTED * np.diff(i + r, axis=1)


def residuals(params, observed):
    """The Anscombe transform gives Poisson counts roughly unit variance."""
    return 2 * (np.sqrt(daily_cases(params) + 0.375) - np.sqrt(observed + 0.375)).ravel()


def reproduction_number(beta):
    return beta * INFECTIOUS_DAYS * np.max(np.abs(np.linalg.eigvals(CONTACTS)))


def main():
    rng = np.random.default_rng(2020)
    observed = rng.poisson(daily_cases([0.05, 0.62, 42.0, 60.0]))
    print(f"{observed.sum()} reported cases, peak on day {observed.sum(axis=0).argmax()}")

    fit = least_squares(
        residuals,
        x0=[0.04, 0.5, 35.0, 100.0],
        bounds=([0.01, 0.0, 10.0, 1.0], [0.2, 1.0, 80.0, 1000.0]),
        x_scale=[0.01, 0.1, 10.0, 50.0],
        args=(observed,),
    )
    variance = 2 * fit.cost / (observed.size - len(fit.x))
    covariance = variance * np.linalg.inv(fit.jac.T @ fit.jac)
    errors = np.sqrt(np.diag(covariance))
    beta, reduction, start, seeds = fit.x
    print(f"Reduced chi-square: {variance:.3f}")
    print(f"R0: {reproduction_number(beta):.3f} +/- {reproduction_number(errors[0]):.3f}")
    print(f"Contacts cut by {reduction:.1%} around day {start:.1f} +/- {errors[2]:.1f}")
    print(f"Initial infections: {seeds:.0f} +/- {errors[3]:.0f}")

    attack = daily_cases(fit.x).sum(axis=1) / REPORTED / POPULATION
    print("Attack rate:", ", ".join(f"{g} {a:.1%}" for g, a in zip(GROUPS, attack, strict=True)))

    # What if the lockdown had come at another time? Propagate the parameter uncertainty.
    draws = rng.multivariate_normal(fit.x, covariance, size=20, method="cholesky")
    for shift in (-7, 0, 7):
        totals = [daily_cases(draw + [0, 0, shift, 0]).sum() / 1000 for draw in draws]
        low, middle, high = np.percentile(totals, [5, 50, 95])
        print(f"Lockdown {shift:+d} days: {middle:.1f} thousand cases ({low:.1f} to {high:.1f})")


if __name__ == "__main__":
    main()
