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


def fill_table(seq):
    n = len(seq)
    table = np.zeros((n, n), dtype=int)
    for span in range(MIN_LOOP + 1, n):
        for i in range(n - span):
            j = i + span
            best = table[i, j - 1]  # j stays unpaired
            for k in range(i, j - MIN_LOOP):
                score = PAIR_SCORE.get(seq[k] + seq[j], 0)
                if score > 0:
                    left = table[i, k - 1] if k > i else 0
                    best = max(best, left + score + table[k + 1, j - 1])
            table[i, j] = best
    return table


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
table = fill_table(sequence)
pairs = []
traceback(table, sequence, 0, len(sequence) - 1, pairs)
structure = dot_bracket(len(sequence), pairs)
for start in range(0, len(sequence), 75):
    print(sequence[start : start + 75])
    print(structure[start : start + 75])
print(f"{len(sequence)} bases, {len(pairs)} pairs, score {table[0, -1]}")

scores = []
for _ in range(N_SHUFFLES):
    shuffled = "".join(rng.permutation(list(sequence)))
    scores.append(fill_table(shuffled)[0, -1])
z = (table[0, -1] - np.mean(scores)) / np.std(scores)
print(f"{N_SHUFFLES} shuffles: mean score {np.mean(scores):.2f}, best {max(scores)}, z = {z:.2f}")
