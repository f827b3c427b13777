"""Collapsed Gibbs LDA, tuned: unrolled sampler on Python floats with batched uniforms."""

from itertools import permutations
from math import lgamma

import numpy as np

ALPHA, BETA = 0.2, 0.05


def make_corpus(n_docs, n_words, n_topics, rng):
    topics = rng.dirichlet(np.full(n_words, 0.04), n_topics)
    docs = []
    for _ in range(n_docs):
        mixture = rng.dirichlet(np.full(n_topics, 0.2))
        docs.append(rng.choice(n_words, size=rng.poisson(50), p=mixture @ topics))
    return docs, topics


def gibbs_sweep(tokens, z, totals, inverse, uniforms, total_beta):
    """One pass for five topics. Each token holds its document's and its word's counts."""
    new = []
    for (d, w), k, u in zip(tokens, z, uniforms, strict=True):
        d[k] -= 1.0
        w[k] -= 1.0
        totals[k] -= 1.0
        inverse[k] = 1.0 / (totals[k] + total_beta)
        d0, d1, d2, d3, d4 = d
        w0, w1, w2, w3, w4 = w
        i0, i1, i2, i3, i4 = inverse
        c0 = d0 * w0 * i0
        c1 = c0 + d1 * w1 * i1
        c2 = c1 + d2 * w2 * i2
        c3 = c2 + d3 * w3 * i3
        u *= c3 + d4 * w4 * i4
        k = (0 if u < c0 else 1) if u < c1 else 2 if u < c2 else 3 if u < c3 else 4
        d[k] += 1.0
        w[k] += 1.0
        totals[k] += 1.0
        inverse[k] = 1.0 / (totals[k] + total_beta)
        new.append(k)
    return new


def main():
    rng = np.random.default_rng(2003)
    n_docs, n_words, n_topics, n_sweeps = 80, 300, 5, 20
    docs, true_topics = make_corpus(n_docs, n_words, n_topics, rng)
    print(f"{n_docs} documents, {sum(len(doc) for doc in docs)} tokens")

    z = np.concatenate([rng.integers(n_topics, size=len(doc)) for doc in docs])
    words = np.concatenate(docs)
    owners = np.repeat(np.arange(n_docs), [len(doc) for doc in docs])
    by_doc, by_word = np.full((n_docs, n_topics), ALPHA), np.full((n_words, n_topics), BETA)
    np.add.at(by_doc, (owners, z), 1)
    np.add.at(by_word, (words, z), 1)
    by_doc, by_word = by_doc.tolist(), by_word.tolist()
    tokens = [(by_doc[d], by_word[w]) for d, w in zip(owners.tolist(), words.tolist(), strict=True)]
    totals = np.bincount(z, minlength=n_topics).astype(float).tolist()
    total_beta = n_words * BETA
    inverse = [1 / (t + total_beta) for t in totals]
    z = z.tolist()

    for sweep in range(1, n_sweeps + 1):
        z = gibbs_sweep(tokens, z, totals, inverse, rng.random(len(z)).tolist(), total_beta)
        if sweep % 5 == 0:
            loglik = n_topics * (lgamma(total_beta) - n_words * lgamma(BETA))
            loglik += sum(lgamma(c) for row in by_word for c in row)
            loglik -= sum(lgamma(t + total_beta) for t in totals)
            phi, theta = np.rint(by_word).T + BETA, np.array(by_doc)
            phi /= phi.sum(axis=1, keepdims=True)
            theta /= theta.sum(axis=1, keepdims=True)
            perplexity = np.exp(-np.log((theta @ phi)[owners, words]).mean())
            print(f"sweep {sweep:2d}: loglik {loglik:.1f}, perplexity {perplexity:.2f}")

    hellinger = np.sqrt(1 - np.sqrt(true_topics) @ np.sqrt(phi).T)
    matchings = np.array(list(permutations(range(n_topics))))
    best = matchings[hellinger[np.arange(n_topics), matchings].sum(axis=1).argmin()]
    for true, found in enumerate(best):
        top = np.argsort(-phi[found], kind="stable")[:5]
        print(f"topic {true}: Hellinger distance {hellinger[true, found]:.3f}, top words {top}")


if __name__ == "__main__":
    main()
