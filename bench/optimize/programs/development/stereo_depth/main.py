"""Compare matching costs and window sizes for depth from a stereo pair."""

import numpy as np
from matching import best_disparity, cost_volume, sad_cost, zncc_cost
from scene import make_pair
from scipy import ndimage

HEIGHT, WIDTH = 360, 480
MAX_DISPARITY = 48
FOCAL_PX = 700.0
BASELINE_M = 0.12


def main():
    rng = np.random.default_rng(8)
    left, right, truth = make_pair(HEIGHT, WIDTH, MAX_DISPARITY, rng)
    print(f"{WIDTH}x{HEIGHT} pair, true disparities {truth.min()} to {truth.max()}")

    for name, cost in [("SAD", sad_cost), ("ZNCC", zncc_cost)]:
        for window in (5, 11):
            volume = cost_volume(left, right, cost, window, MAX_DISPARITY)
            disparity = ndimage.median_filter(best_disparity(volume), size=5)
            error = np.abs(disparity - truth)
            depth = FOCAL_PX * BASELINE_M / disparity
            print(
                f"{name:4s} window {window:2d}: bad pixels {100 * np.mean(error > 1):5.2f} %, "
                f"mean error {error.mean():.3f} px, median depth {np.median(depth):.2f} m"
            )


if __name__ == "__main__":
    main()
