"""Gaussian process regression of wheat yield, with one length scale for each input.

The hyperparameters are fitted by gradient ascent on the log marginal likelihood.
"""

import numpy as np

INPUTS = ["rainfall", "temperature", "nitrogen", "soil pH", "sowing day"]
params = {"n_train": 600, "n_test": 1500, "iterations": 40, "rate": 0.08, "momentum": 0.7}


def field_trials(n, rng):
    X = rng.uniform(-1, 1, (n, len(INPUTS)))
    rain, temp, nitrogen, ph, _ = X.T
    tonnes = 6 + 1.5 * np.tanh(2 * rain) - 1.2 * temp**2 + np.sin(2.5 * nitrogen) * (1 + rain) / 2
    return X, tonnes - 0.4 * (ph - 0.2) ** 2 + rng.normal(0, 0.25, n)


def kernel(A, B, lengths, amplitude):
    diff = (A[:, None, :] - B[None, :, :]) / lengths
    return amplitude**2 * np.exp(-0.5 * np.sum(diff**2, axis=2))


def unpack(theta):
    return np.exp(theta[:-2]), np.exp(theta[-2]), np.exp(theta[-1])


def log_likelihood(theta, X, y):
    """The log marginal likelihood and its gradient in the log hyperparameters."""
    lengths, amplitude, noise = unpack(theta)
    n = len(y)
    K_signal = kernel(X, X, lengths, amplitude)
    K = K_signal + noise**2 * np.eye(n)
    K_inv = np.linalg.inv(K)
    alpha = K_inv @ y
    value = -0.5 * y @ alpha - 0.5 * np.linalg.slogdet(K)[1] - 0.5 * n * np.log(2 * np.pi)

    W = np.outer(alpha, alpha) - K_inv
    grad = np.zeros_like(theta)
    for d in range(len(lengths)):
        dK = K_signal * (X[:, d, None] - X[None, :, d]) ** 2 / lengths[d] ** 2
        grad[d] = 0.5 * np.sum(W * dK)
    grad[-2] = np.sum(W * K_signal)
    grad[-1] = noise**2 * np.trace(W)
    return value, grad


def predict(theta, X, y, X_new):
    lengths, amplitude, noise = unpack(theta)
    K = kernel(X, X, lengths, amplitude) + noise**2 * np.eye(len(y))
    K_cross = kernel(X_new, X, lengths, amplitude)
    mean = K_cross @ np.linalg.solve(K, y)
    cov = kernel(X_new, X_new, lengths, amplitude) - K_cross @ np.linalg.solve(K, K_cross.T)
    return mean, np.sqrt(np.diag(cov) + noise**2)


def main():
    rng = np.random.default_rng(11)
    X, y = field_trials(params["n_train"], rng)
    X_test, y_test = field_trials(params["n_test"], rng)
    offset = y.mean()

    theta = np.log([1.0] * len(INPUTS) + [1.0, 0.5])
    velocity = np.zeros_like(theta)
    for it in range(params["iterations"]):
        value, grad = log_likelihood(theta, X, y - offset)
        velocity = params["momentum"] * velocity + params["rate"] * grad / np.sqrt(len(y)) / 4
        theta = theta + velocity
        if it % 10 == 0:
            print(f"iteration {it:2d}: log likelihood {value:.2f}")

    lengths, amplitude, noise = unpack(theta)
    for name, length in zip(INPUTS, lengths, strict=True):
        print(f"  {name:12s} length scale {length:.3f}")
    print(f"amplitude {amplitude:.3f}, noise {noise:.3f} t/ha")

    mean, std = predict(theta, X, y - offset, X_test)
    error = mean + offset - y_test
    print(f"test RMSE {np.sqrt(np.mean(error**2)):.4f} t/ha")
    print(f"inside the 95 % interval: {100 * np.mean(np.abs(error) < 1.96 * std):.1f} %")


if __name__ == "__main__":
    main()
