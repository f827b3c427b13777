"""The score matrix is filled a whole row at a time."""

import numpy as np

MATCH = 2
MISMATCH = -1
GAP = -2
LENGTH = 570


def mutate(seq, rate):
    out = []
    for base in seq:
        r = np.random.rand()
        if r < rate / 4:
            continue  # deletion
        out.append(np.random.choice(list("ACGT")) if r < rate else base)
        if r > 1 - rate / 4:
            out.append(np.random.choice(list("ACGT")))  # insertion
    return "".join(out)


def score_matrix(a, b):
    # With the gap penalties taken out, each row is a running maximum.
    letters = np.array(list(b))
    gain = {base: np.where(letters == base, MATCH, MISMATCH) - 2 * GAP for base in "ACGT"}
    F = np.zeros((len(a) + 1, len(b) + 1), dtype=int)
    for i, base in enumerate(a):
        np.maximum.accumulate(np.maximum(F[i, :-1] + gain[base], F[i, 1:]), out=F[i + 1, 1:])
    F += GAP * np.arange(len(a) + 1)[:, None]
    F += GAP * np.arange(len(b) + 1)
    return F


def traceback(F, a, b):
    i, j = len(a), len(b)
    matches = gaps = 0
    while i > 0 and j > 0:
        same = a[i - 1] == b[j - 1]
        if F[i, j] == F[i - 1, j - 1] + (MATCH if same else MISMATCH):
            matches += same
            i, j = i - 1, j - 1
        elif F[i, j] == F[i - 1, j] + GAP:
            gaps += 1
            i -= 1
        else:
            gaps += 1
            j -= 1
    return matches, gaps + i + j


if __name__ == "__main__":
    np.random.seed(42)
    gene = "".join(np.random.choice(list("ACGT"), LENGTH))
    for rate in [0.02, 0.05, 0.1, 0.2, 0.4]:
        other = mutate(gene, rate)
        F = score_matrix(gene, other)
        matches, gaps = traceback(F, gene, other)
        print(f"mutation rate {rate:.2f}: score {F[-1, -1]}, {matches} matches, {gaps} gaps")
