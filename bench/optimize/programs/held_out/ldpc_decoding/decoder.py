"""Belief propagation on the Tanner graph of a parity-check matrix."""

import numpy as np


class SumProductDecoder:
    def __init__(self, h, max_iterations):
        self.h = h
        self.max_iterations = max_iterations
        self.bits_of_check = [np.flatnonzero(row) for row in h]

    def is_codeword(self, bits):
        return not np.any(self.h @ bits % 2)

    def decode(self, llr):
        """Return the hard decisions and the number of iterations used."""
        to_bit = np.zeros(self.h.shape)
        belief = llr
        for iteration in range(1, self.max_iterations + 1):
            for check, bits in enumerate(self.bits_of_check):
                t = np.tanh((belief[bits] - to_bit[check, bits]) / 2)
                others = np.prod(t) / t
                to_bit[check, bits] = 2 * np.arctanh(np.clip(others, -0.999999, 0.999999))

            belief = llr + to_bit.sum(axis=0)
            decision = (belief < 0).astype(int)
            if self.is_codeword(decision):
                return decision, iteration
        return decision, self.max_iterations
