"""Error rates of a regular LDPC code with BPSK on a Gaussian channel."""

import numpy as np
from decoder import SumProductDecoder
from gallager import generator_matrix, parity_check_matrix

BLOCK_LENGTH = 240
FRAMES = 30
EBN0_DB = [1.0, 2.0, 3.0, 4.0]


def transmit(codeword, sigma, rng):
    """Send the bits as +1 and -1 and return the received log-likelihood ratios."""
    received = 1 - 2 * codeword + rng.normal(0, sigma, len(codeword))
    return 2 * received / sigma**2


def main():
    rng = np.random.default_rng(1962)
    h = parity_check_matrix(BLOCK_LENGTH, 3, 6, rng)
    g = generator_matrix(h)
    k, n = g.shape
    decoder = SumProductDecoder(h, max_iterations=25)
    print(f"({n}, {k}) code, rate {k / n:.3f}")
    print("Eb/N0  raw BER  decoded BER    FER  iterations")

    for ebn0 in EBN0_DB:
        sigma = np.sqrt(n / (2 * k * 10 ** (ebn0 / 10)))
        raw_errors = bit_errors = frame_errors = iterations = 0
        for _ in range(FRAMES):
            codeword = rng.integers(0, 2, k) @ g % 2
            llr = transmit(codeword, sigma, rng)
            decoded, used = decoder.decode(llr)
            wrong = np.sum(decoded != codeword)
            raw_errors += np.sum((llr < 0) != codeword)
            bit_errors += wrong
            frame_errors += wrong > 0
            iterations += used
        bits = FRAMES * n
        print(
            f"{ebn0:5.1f}  {raw_errors / bits:7.4f}  {bit_errors / bits:11.2e}  "
            f"{frame_errors / FRAMES:5.3f}  {iterations / FRAMES:10.1f}"
        )


if __name__ == "__main__":
    main()
