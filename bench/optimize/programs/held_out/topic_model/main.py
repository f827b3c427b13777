"""Latent Dirichlet allocation by collapsed Gibbs sampling on a synthetic corpus."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import gammaln


def make_corpus(n_docs, n_words, n_topics, rng):
    topics = rng.dirichlet(np.full(n_words, 0.04), n_topics)
    docs = []
    for _ in range(n_docs):
        mixture = rng.dirichlet(np.full(n_topics, 0.2))
        docs.append(rng.choice(n_words, size=rng.poisson(50), p=mixture @ topics))
    return docs, topics


class LDA:
    def __init__(self, docs, n_words, n_topics, rng, alpha=0.2, beta=0.05):
        self.docs = docs
        self.n_words = n_words
        self.n_topics = n_topics
        self.rng = rng
        self.alpha = alpha
        self.beta = beta

        self.doc_topic = np.zeros((len(docs), n_topics))
        self.topic_word = np.zeros((n_topics, n_words))
        self.topic_total = np.zeros(n_topics)
        self.z = [rng.integers(n_topics, size=len(doc)) for doc in docs]
        for d, doc in enumerate(docs):
            for word, topic in zip(doc, self.z[d], strict=True):
                self.count(d, word, topic, 1)

    def count(self, d, word, topic, change):
        self.doc_topic[d, topic] += change
        self.topic_word[topic, word] += change
        self.topic_total[topic] += change

    def sweep(self):
        for d, doc in enumerate(self.docs):
            for i, word in enumerate(doc):
                self.count(d, word, self.z[d][i], -1)
                p = (self.topic_word[:, word] + self.beta) * (self.doc_topic[d] + self.alpha)
                p /= self.topic_total + self.n_words * self.beta
                topic = self.rng.choice(self.n_topics, p=p / p.sum())
                self.z[d][i] = topic
                self.count(d, word, topic, 1)

    def log_likelihood(self):
        """log p(words | topic assignments)."""
        total_beta = self.n_words * self.beta
        value = self.n_topics * (gammaln(total_beta) - self.n_words * gammaln(self.beta))
        value += gammaln(self.topic_word + self.beta).sum()
        return value - gammaln(self.topic_total + total_beta).sum()

    def phi(self):
        smoothed = self.topic_word + self.beta
        return smoothed / smoothed.sum(axis=1, keepdims=True)

    def theta(self):
        smoothed = self.doc_topic + self.alpha
        return smoothed / smoothed.sum(axis=1, keepdims=True)

    def perplexity(self):
        phi, theta = self.phi(), self.theta()
        log_p = sum(np.log(theta[d] @ phi[:, doc]).sum() for d, doc in enumerate(self.docs))
        return np.exp(-log_p / self.topic_total.sum())


def main():
    rng = np.random.default_rng(2003)
    n_docs, n_words, n_topics, n_sweeps = 80, 300, 5, 20
    docs, true_topics = make_corpus(n_docs, n_words, n_topics, rng)
    print(f"{n_docs} documents, {sum(len(doc) for doc in docs)} tokens")

    model = LDA(docs, n_words, n_topics, rng)
    for sweep in range(1, n_sweeps + 1):
        model.sweep()
        if sweep % 5 == 0:
            loglik = model.log_likelihood()
            print(f"sweep {sweep:2d}: loglik {loglik:.1f}, perplexity {model.perplexity():.2f}")

    phi = model.phi()
    hellinger = np.sqrt(1 - np.sqrt(true_topics) @ np.sqrt(phi).T)
    for true, found in zip(*linear_sum_assignment(hellinger), strict=True):
        top = np.argsort(-phi[found], kind="stable")[:5]
        print(f"topic {true}: Hellinger distance {hellinger[true, found]:.3f}, top words {top}")


if __name__ == "__main__":
    main()
