"""SEIR fit, tuned: many parameter sets per Runge-Kutta run, Gauss-Newton, no SciPy."""

import numpy as np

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


def daily_cases(params):
    """Expected cases as (parameter set, age group, day), by RK4 with half-day steps."""
    beta, reduction, start, seeds = np.atleast_2d(params).T
    h = 0.5
    t = np.arange(4 * DAYS + 1)[:, None] * h / 2
    rate = beta * (1 - reduction / (1 + np.exp(-(t - start) / 2)))
    rate = list(np.repeat(rate[:, None], 4, axis=1))
    # Rows: S, E, I and the new infections, four age groups each.
    flows = [
        [0, 0, 0, -1],
        [0, -1 / LATENT_DAYS, 0, 1],
        [0, 1 / LATENT_DAYS, -1 / INFECTIOUS_DAYS, 0],
    ]
    flows = np.kron(flows, np.eye(4)) * h / 2
    contacts = CONTACTS / POPULATION
    exposed = seeds * POPULATION[:, None] / POPULATION.sum()
    state = np.vstack([POPULATION[:, None] - exposed, exposed, np.zeros_like(exposed)])
    work = np.empty((16, len(beta)))
    stage, s, i, infections = work[:12], work[:4], work[8:12], work[12:]

    def half_step(k):
        np.dot(contacts, i, out=infections)
        np.multiply(infections, s, out=infections)
        np.multiply(infections, rate[k], out=infections)
        return flows.dot(work)

    history = [state]
    for k in range(0, 4 * DAYS, 2):
        stage[:] = state
        k1 = half_step(k)
        stage += k1
        k2 = half_step(k + 1)
        np.add(state, k2, out=stage)
        k3 = half_step(k + 1)
        k3 += k3
        np.add(state, k3, out=stage)
        state = state + (k1 + k2 + k2 + k3 + half_step(k + 2)) / 3
        history.append(state)
    days = np.array(history[::2])
    return -REPORTED * np.diff(days[:, :4] + days[:, 4:8], axis=0).T


def fit(observed):
    x = np.array([0.04, 0.5, 35.0, 100.0])
    scale = np.array([0.01, 0.1, 10.0, 50.0])
    target = np.sqrt(observed + 0.375)
    for _ in range(50):
        cases = daily_cases(np.vstack([x, x + np.diag(1e-6 * scale)]))
        r = 2 * (np.sqrt(cases + 0.375) - target).reshape(5, -1)
        jac = (r[1:] - r[0]) / (1e-6 * scale[:, None])
        inverse = np.linalg.inv(jac @ jac.T)
        step = inverse @ (jac @ r[0])
        size = np.abs(step / scale).max()
        x = np.clip(x - step / max(size, 1), [0.01, 0.0, 10.0, 1.0], [0.2, 1.0, 80.0, 1000.0])
        if size < 1e-5:
            break
    variance = r[0] @ r[0] / (observed.size - len(x))
    return x, variance, variance * inverse


def reproduction_number(beta):
    return beta * INFECTIOUS_DAYS * np.max(np.abs(np.linalg.eigvals(CONTACTS)))


def main():
    rng = np.random.default_rng(2020)
    observed = rng.poisson(daily_cases([0.05, 0.62, 42.0, 60.0])[0])
    print(f"{observed.sum()} reported cases, peak on day {observed.sum(axis=0).argmax()}")

    x, variance, covariance = fit(observed)
    errors = np.sqrt(np.diag(covariance))
    beta, reduction, start, seeds = x
    print(f"Reduced chi-square: {variance:.3f}")
    print(f"R0: {reproduction_number(beta):.3f} +/- {reproduction_number(errors[0]):.3f}")
    print(f"Contacts cut by {reduction:.1%} around day {start:.1f} +/- {errors[2]:.1f}")
    print(f"Initial infections: {seeds:.0f} +/- {errors[3]:.0f}")

    draws = rng.multivariate_normal(x, covariance, size=20, method="cholesky")
    shifts = (-7, 0, 7)
    cases = daily_cases(np.vstack([x, *(draws + [0, 0, shift, 0] for shift in shifts)]))
    attack = cases[0].sum(axis=1) / REPORTED / POPULATION
    print("Attack rate:", ", ".join(f"{g} {a:.1%}" for g, a in zip(GROUPS, attack, strict=True)))

    scenarios = np.sort(cases[1:].sum(axis=(1, 2)).reshape(3, -1) / 1000)
    for shift, totals in zip(shifts, scenarios, strict=True):
        low, middle, high = np.interp([5, 50, 95], np.linspace(0, 100, len(totals)), totals)
        print(f"Lockdown {shift:+d} days: {middle:.1f} thousand cases ({low:.1f} to {high:.1f})")


if __name__ == "__main__":
    main()
