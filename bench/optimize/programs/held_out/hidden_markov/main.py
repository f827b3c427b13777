"""Infer an animal's behaviour from GPS steps and turns with a hidden Markov model."""

import numpy as np
from hmm import MovementHMM
from tracks import BEHAVIOURS, simulate_track

N_ANIMALS = 6
N_FIXES = 1000


def main():
    rng = np.random.default_rng(21)
    data = [simulate_track(N_FIXES, rng) for _ in range(N_ANIMALS)]
    tracks = [(steps, turns) for steps, turns, _ in data]

    model = MovementHMM(mu=[2.0, 4.0, 7.0], sigma=[1.0, 1.0, 1.0], rho=[0.1, 0.3, 0.5])
    history = model.fit(tracks, n_iter=25)
    print(f"Log-likelihood: {history[0]:.1f} -> {history[-1]:.1f}")

    for k, name in enumerate(BEHAVIOURS):
        dwell = 1 / (1 - model.trans[k, k])
        print(
            f"{name:>10}: median step {np.exp(model.mu[k]):6.1f} m, "
            f"persistence {model.rho[k]:.2f}, mean bout {dwell:.1f} fixes"
        )

    hits = [np.mean(model.viterbi(steps, turns) == states) for steps, turns, states in data]
    print(f"Decoded correctly: {np.mean(hits):.1%} (worst animal {min(hits):.1%})")


if __name__ == "__main__":
    main()
