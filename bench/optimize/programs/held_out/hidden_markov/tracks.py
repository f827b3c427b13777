"""Simulated GPS tracks of an animal that switches between three behaviours."""

import numpy as np

BEHAVIOURS = ["resting", "foraging", "travelling"]
TRANSITIONS = np.array([[0.90, 0.08, 0.02], [0.06, 0.86, 0.08], [0.03, 0.12, 0.85]])
LOG_STEP_MEAN = np.array([2.5, 4.2, 5.6])
LOG_STEP_SD = np.array([0.9, 0.8, 0.6])
PERSISTENCE = np.array([0.05, 0.25, 0.75])


def simulate_track(n, rng):
    """Return step lengths (m), turning angles (rad) and the true states."""
    states = np.zeros(n, dtype=int)
    for t in range(1, n):
        states[t] = rng.choice(3, p=TRANSITIONS[states[t - 1]])
    steps = rng.lognormal(LOG_STEP_MEAN[states], LOG_STEP_SD[states])
    turns = -np.log(PERSISTENCE[states]) * rng.standard_cauchy(n)
    turns = (turns + np.pi) % (2 * np.pi) - np.pi
    return steps, turns, states
