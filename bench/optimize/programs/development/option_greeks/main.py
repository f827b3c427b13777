"""Monte Carlo price and sensitivities of an Asian call option."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass
class Market:
    spot: float = 100.0
    rate: float = 0.03
    vol: float = 0.25


def simulate_paths(market, maturity, n_paths=32_000, n_steps=252, seed=123):
    rng = np.random.default_rng(seed)  # the same seed each time keeps the differences smooth
    dt = maturity / n_steps
    z = rng.standard_normal((n_paths, n_steps))
    log_returns = (market.rate - 0.5 * market.vol**2) * dt + market.vol * np.sqrt(dt) * z
    return market.spot * np.exp(np.cumsum(log_returns, axis=1))


def price(market, strike=100.0, maturity=1.0):
    paths = simulate_paths(market, maturity)
    payoff = np.exp(-market.rate * maturity) * np.maximum(paths.mean(axis=1) - strike, 0)
    return payoff.mean(), payoff.std() / np.sqrt(len(payoff))


def sensitivity(market, field, bump):
    up, _ = price(replace(market, **{field: getattr(market, field) + bump}))
    down, _ = price(replace(market, **{field: getattr(market, field) - bump}))
    return (up - down) / (2 * bump)


if __name__ == "__main__":
    market = Market()
    value, error = price(market)
    print(f"price {value:.4f} +/- {error:.4f}")
    print(f"delta {sensitivity(market, 'spot', 1.0):.4f}")
    print(f"vega  {sensitivity(market, 'vol', 0.01):.4f}")
    print(f"rho   {sensitivity(market, 'rate', 0.001):.4f}")
