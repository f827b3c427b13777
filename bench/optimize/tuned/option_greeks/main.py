"""The Brownian paths are drawn once, in blocks; only a change of volatility needs a new exp."""

import numpy as np

N_PATHS, N_STEPS, BLOCK = 32_000, 252, 200
SPOT, RATE, VOL, STRIKE = 100.0, 0.03, 0.25, 100.0
rates = {VOL: [RATE, RATE + 0.001, RATE - 0.001], VOL + 0.01: [RATE], VOL - 0.01: [RATE]}

t = np.arange(1, N_STEPS + 1) / N_STEPS
drift = {vol: np.exp(np.outer(t, np.array(r) - vol**2 / 2)) / N_STEPS for vol, r in rates.items()}
averages = {vol: np.empty((N_PATHS, len(r))) for vol, r in rates.items()}
rng = np.random.default_rng(123)
walk, growth = np.empty((2, BLOCK, N_STEPS))
for start in range(0, N_PATHS, BLOCK):
    np.cumsum(rng.standard_normal(out=growth), axis=1, out=walk)
    for vol in rates:
        np.exp(np.multiply(walk, vol / np.sqrt(N_STEPS), out=growth), out=growth)
        averages[vol][start : start + BLOCK] = growth @ drift[vol]


def payoff(spot=SPOT, vol=VOL, rate=RATE):
    average = averages[vol][:, rates[vol].index(rate)]
    return np.exp(-rate) * np.maximum(spot * average - STRIKE, 0)


def sensitivity(field, value, bump):
    return np.mean(payoff(**{field: value + bump}) - payoff(**{field: value - bump})) / (2 * bump)


print(f"price {payoff().mean():.4f} +/- {payoff().std() / np.sqrt(N_PATHS):.4f}")
print(f"delta {sensitivity('spot', SPOT, 1.0):.4f}")
print(f"vega  {sensitivity('vol', VOL, 0.01):.4f}")
print(f"rho   {sensitivity('rate', RATE, 0.001):.4f}")
