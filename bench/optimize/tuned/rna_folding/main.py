"""Fold RNA by Nussinov's algorithm, and see if a sequence folds better than its shuffles."""

import numpy as np

PAIR_SCORE = {"GC": 3, "CG": 3, "AU": 2, "UA": 2, "GU": 1, "UG": 1}
COMPLEMENT = {"A": "U", "U": "A", "G": "C", "C": "G"}
MIN_LOOP = 3
N_SHUFFLES = 18


def random_bases(n, rng):
    return "".join(rng.choice(list("ACGU"), n))


def make_sequence(rng):
    """Four hairpins joined by short linkers."""
    seq = random_bases(4, rng)
    for _ in range(4):
        stem = random_bases(rng.integers(10, 15), rng)
        other_side = "".join(COMPLEMENT[base] for base in reversed(stem))
        seq += stem + random_bases(6, rng) + other_side + random_bases(5, rng)
    return seq


def fill_tables(sequences):
    """best[length, i, s] is the score of `length` bases from i in sequence s."""
    codes = np.array([["ACGU".index(base) for base in seq] for seq in sequences]).T
    scores = np.array([[PAIR_SCORE.get(a + b, -10000) for b in "ACGU"] for a in "ACGU"], np.int16)
    n = len(codes)
    best = np.zeros((n + 1, n + 1, len(sequences)), dtype=np.int16)
    closed = np.zeros_like(best)  # closed[span, j]: base j pairs with base j - span
    for span in range(MIN_LOOP + 1, n):
        m = n - span
        closed[span, span:n] = scores[codes[:m], codes[span:]] + best[span - 1, 1 : m + 1]
        paired = best[: span - MIN_LOOP, :m] + closed[span:MIN_LOOP:-1, span:n]
        np.maximum(best[span, :m], paired.max(axis=0), out=best[span + 1, :m])
    return best


def traceback(table, seq, i, j, pairs):
    if j - i <= MIN_LOOP:
        return
    if table[i, j] == table[i, j - 1]:
        traceback(table, seq, i, j - 1, pairs)
        return
    for k in range(i, j - MIN_LOOP):
        score = PAIR_SCORE.get(seq[k] + seq[j], 0)
        left = table[i, k - 1] if k > i else 0
        if score > 0 and table[i, j] == left + score + table[k + 1, j - 1]:
            pairs.append((k, j))
            traceback(table, seq, i, k - 1, pairs)
            traceback(table, seq, k + 1, j - 1, pairs)
            return


def dot_bracket(n, pairs):
    symbols = ["."] * n
    for i, j in pairs:
        symbols[i], symbols[j] = "(", ")"
    return "".join(symbols)


rng = np.random.default_rng(42)
sequence = make_sequence(rng)
shuffles = ["".join(rng.permutation(list(sequence))) for _ in range(N_SHUFFLES)]
best = fill_tables([sequence, *shuffles])
first, last = np.ogrid[: len(sequence), : len(sequence)]
table = best[np.maximum(last - first + 1, 0), first, 0]
pairs = []
traceback(table, sequence, 0, len(sequence) - 1, pairs)
structure = dot_bracket(len(sequence), pairs)
for start in range(0, len(sequence), 75):
    print(sequence[start : start + 75])
    print(structure[start : start + 75])
print(f"{len(sequence)} bases, {len(pairs)} pairs, score {table[0, -1]}")

scores = best[-1, 0, 1:].tolist()
z = (table[0, -1] - np.mean(scores)) / np.std(scores)
print(f"{N_SHUFFLES} shuffles: mean score {np.mean(scores):.2f}, best {max(scores)}, z = {z:.2f}")
