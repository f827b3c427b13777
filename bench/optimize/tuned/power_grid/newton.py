"""Newton-Raphson load flow in polar form. Bus 0 is the slack bus."""

import numpy as np


def jacobian(Y, E):
    """Derivatives of (P, Q) in (theta, V) at complex voltages E, for one network or a stack."""
    S = E[..., :, None] * np.conj(Y * E[..., None, :])
    own = S.sum(axis=-1)[..., None] * np.eye(E.shape[-1])
    both = np.concatenate([1j * (own - S), (own + S) / np.abs(E)[..., None, :]], axis=-1)
    return np.concatenate([both.real, both.imag], axis=-2)


def load_flow(Y, P_set, Q_set, V_set, pq, tol=1e-9, max_iter=20):
    n = len(V_set)
    state = np.concatenate([np.zeros(n), V_set])
    unknown = list(range(1, n)) + [n + i for i in pq]
    for _ in range(max_iter):
        E = state[n:] * np.exp(1j * state[:n])
        S = E * np.conj(Y @ E)
        mismatch = np.concatenate([P_set - S.real, Q_set - S.imag])[unknown]
        if np.max(np.abs(mismatch)) < tol:
            return state[n:], state[:n], S.real.sum()
        state[unknown] += np.linalg.solve(jacobian(Y, E)[np.ix_(unknown, unknown)], mismatch)
    raise RuntimeError("load flow did not converge")


def outage_flows(Y, lines, P_set, Q_set, V, theta, pq, tol=1e-9, max_iter=200):
    """All outages at once, by the chord method from the base case.

    An outage changes a 4 x 4 block of the Jacobian, so Woodbury's identity lets one inverse serve.
    """
    n = len(V)
    unknown = list(range(1, n)) + [n + i for i in pq]
    E = V * np.exp(1j * theta)
    inverse = np.zeros((2 * n, 2 * n))
    inverse[np.ix_(unknown, unknown)] = np.linalg.inv(jacobian(Y, E)[np.ix_(unknown, unknown)])

    ends = np.array([(line.start, line.end) for line in lines])
    y = np.array([1 / complex(line.r, line.x) for line in lines])
    own = y + 0.5j * np.array([line.b for line in lines])
    Y_line = np.array([[own, -y], [-y, own]]).transpose(2, 0, 1)
    block = jacobian(Y_line, E[ends])
    touched = np.hstack([ends, ends + n])
    small = np.eye(4) - block @ inverse[touched[:, :, None], touched[:, None, :]]
    correction = inverse.T[touched].transpose(0, 2, 1) @ np.linalg.solve(small, block)

    case = np.arange(len(lines))[:, None]
    state = np.tile(np.concatenate([theta, V]), (len(lines), 1))
    for _ in range(max_iter):
        E = state[:, n:] * np.exp(1j * state[:, :n])
        current = E @ Y.T
        current[case, ends] -= (Y_line @ E[case, ends, None])[..., 0]
        S = E * np.conj(current)
        mismatch = np.hstack([P_set - S.real, Q_set - S.imag])
        if np.max(np.abs(mismatch[:, unknown])) < tol:
            return state[:, n:], S.real.sum(axis=1)
        delta = mismatch @ inverse.T
        state += delta + (correction @ delta[case, touched, None])[..., 0]
    raise RuntimeError("load flow did not converge")
