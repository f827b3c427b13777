"""LDPC error rates, tuned: messages kept per edge, all unfinished frames decoded together."""

import numpy as np

BLOCK_LENGTH = 240
FRAMES = 30
EBN0_DB = [1.0, 2.0, 3.0, 4.0]


def parity_check_matrix(n, column_weight, row_weight, rng):
    """Stack a banded block and random column permutations of it."""
    band = np.zeros((n // row_weight, n), dtype=int)
    for i in range(len(band)):
        band[i, i * row_weight : (i + 1) * row_weight] = 1
    shuffled = [band[:, rng.permutation(n)] for _ in range(column_weight - 1)]
    return np.vstack([band, *shuffled])


def generator_matrix(h):
    """A basis of the null space of h over GF(2), by Gauss-Jordan elimination."""
    a = h.astype(np.uint8)
    n = a.shape[1]
    pivots = []
    for col in range(n):
        row = len(pivots)
        candidates = np.flatnonzero(a[row:, col])
        if len(candidates) == 0:
            continue
        other = row + candidates[0]
        a[[row, other]] = a[[other, row]]
        hit = np.flatnonzero(a[:, col])
        a[hit[hit != row]] ^= a[row]
        pivots.append(col)

    free = [col for col in range(n) if col not in pivots]
    g = np.zeros((len(free), n), dtype=int)
    for i, col in enumerate(free):
        g[i, col] = 1
        g[i, pivots] = a[: len(pivots), col]
    return g


def decode(h, llr, max_iterations=25):
    """llr has one column per frame."""
    bits = np.nonzero(h)[1]
    edges = np.argsort(bits, kind="stable").reshape(len(llr), -1)
    bits = bits.reshape(len(h), -1)
    active = np.arange(llr.shape[1])
    decoded, used = np.empty(llr.shape, dtype=bool), np.empty(len(active), dtype=int)
    to_bit = np.zeros((*bits.shape, len(active)))
    belief = llr
    for iteration in range(1, max_iterations + 1):
        t = np.tanh((belief[bits] - to_bit) / 2)
        to_bit = 2 * np.arctanh(np.clip(t.prod(axis=1, keepdims=True) / t, -0.999999, 0.999999))
        belief = llr + to_bit.reshape(bits.size, -1)[edges].sum(axis=1)
        decision = belief < 0
        decoded[:, active], used[active] = decision, iteration
        failing = np.logical_xor.reduce(decision[bits], axis=1).any(axis=0)
        if not failing.any():
            break
        if not failing.all():
            active, llr, belief, to_bit = (
                a.compress(failing, axis=-1) for a in (active, llr, belief, to_bit)
            )
    return decoded, used


def main():
    rng = np.random.default_rng(1962)
    h = parity_check_matrix(BLOCK_LENGTH, 3, 6, rng)
    g = generator_matrix(h)
    k, n = g.shape
    print(f"({n}, {k}) code, rate {k / n:.3f}")
    print("Eb/N0  raw BER  decoded BER    FER  iterations")

    for ebn0 in EBN0_DB:
        sigma = np.sqrt(n / (2 * k * 10 ** (ebn0 / 10)))
        messages, noise = np.empty((k, FRAMES)), np.empty((n, FRAMES))
        for frame in range(FRAMES):
            messages[:, frame] = rng.integers(0, 2, k)
            noise[:, frame] = rng.normal(0, sigma, n)
        codewords = (g.T @ messages).astype(int) & 1
        llr = 2 * (1 - 2 * codewords + noise) / sigma**2
        decoded, used = decode(h, llr)
        wrong = np.sum(decoded != codewords, axis=0)
        raw_errors = np.sum((llr < 0) != codewords)
        bit_errors, frame_errors, iterations = wrong.sum(), np.count_nonzero(wrong), used.sum()
        bits = FRAMES * n
        print(
            f"{ebn0:5.1f}  {raw_errors / bits:7.4f}  {bit_errors / bits:11.2e}  "
            f"{frame_errors / FRAMES:5.3f}  {iterations / FRAMES:10.1f}"
        )


if __name__ == "__main__":
    main()
