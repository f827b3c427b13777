"""N-1 contingency study: take out each line in turn and solve the load flow again."""

import numpy as np
from network import admittance_matrix, make_lines
from newton import load_flow

N_BUS = 44
BASE_MVA = 100
V_MIN = 0.96


def main():
    rng = np.random.default_rng(14)
    lines = make_lines(N_BUS, rng)
    generators = list(range(0, N_BUS, 5))
    pq = [i for i in range(N_BUS) if i not in generators]

    P_set, Q_set, V_set = np.zeros(N_BUS), np.zeros(N_BUS), np.ones(N_BUS)
    P_set[pq] = -rng.uniform(0.1, 0.5, len(pq))
    Q_set[pq] = 0.35 * P_set[pq]
    P_set[generators] = -P_set.sum() / len(generators)
    V_set[generators] = 1.03

    V, theta, losses = load_flow(admittance_matrix(N_BUS, lines), P_set, Q_set, V_set, pq)
    print(f"{N_BUS} buses, {len(lines)} lines, load {-P_set[pq].sum() * BASE_MVA:.1f} MW")
    print(f"base case: losses {losses * BASE_MVA:.3f} MW, lowest voltage {V.min():.4f} pu")
    print(f"angle spread {np.degrees(np.ptp(theta)):.2f} degrees")

    results = []
    for out in lines:
        Y = admittance_matrix(N_BUS, [line for line in lines if line is not out])
        V, theta, losses = load_flow(Y, P_set, Q_set, V_set, pq)
        results.append((V.min(), V.argmin(), losses, out))

    results.sort(key=lambda r: r[0])
    print(f"{sum(r[0] < V_MIN for r in results)} outages take a bus below {V_MIN} pu; the worst:")
    for v, bus, losses, out in results[:5]:
        print(
            f"  line {out.start:2d}-{out.end:2d}: {v:.4f} pu at bus {bus:2d}, "
            f"losses {losses * BASE_MVA:.2f} MW"
        )


if __name__ == "__main__":
    main()
