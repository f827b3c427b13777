"""Level spacings of random symmetric matrices. Nearly all of the time is spent in LAPACK."""

import numpy as np

SIZE = 1200
SAMPLES = 15


def main():
    rng = np.random.default_rng(9)
    data = np.zeros((SIZE, SIZE))
    lower = np.tri(SIZE, dtype=bool)
    ratios = []
    for _ in range(SAMPLES):
        data[lower] = rng.standard_normal(SIZE * (SIZE + 1) // 2)
        gaps = np.diff(np.linalg.eigvalsh(data, UPLO="L"))
        ratios.append(np.minimum(gaps[1:], gaps[:-1]) / np.maximum(gaps[1:], gaps[:-1]))
    print(f"mean ratio of neighbouring gaps: {np.mean(ratios):.5f}")
    print(f"standard deviation: {np.std(ratios):.5f}")


if __name__ == "__main__":
    main()
