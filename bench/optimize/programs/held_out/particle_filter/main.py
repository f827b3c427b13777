"""Monte Carlo localisation of a warehouse robot from odometry and beacon sightings."""

import numpy as np
from localiser import ParticleFilter
from world import Robot, make_beacons, wrap_angle

N_PARTICLES = 5000
N_STEPS = 700
DT = 0.5


def main():
    rng = np.random.default_rng(3)
    beacons = make_beacons(30, rng)
    robot = Robot(50.0, 20.0, 0.0, rng)
    pf = ParticleFilter(N_PARTICLES, robot.pose, beacons, rng)

    position_errors = []
    heading_errors = []
    sightings = 0
    for step in range(N_STEPS):
        speed = 1.5
        turn_rate = 0.05 + 0.04 * np.sin(step * DT / 10)
        robot.move(speed, turn_rate, DT)
        observations = robot.sense(beacons)
        sightings += len(observations)

        pf.predict(speed, turn_rate, DT)
        pf.update(observations)
        x, y, heading = pf.estimate()
        if pf.effective_size() < N_PARTICLES / 2:
            pf.resample()

        position_errors.append(np.hypot(x - robot.pose[0], y - robot.pose[1]))
        heading_errors.append(abs(wrap_angle(heading - robot.pose[2])))

    print(f"Beacons seen per step: {sightings / N_STEPS:.1f}")
    print(f"Resampled {pf.n_resamples} times in {N_STEPS} steps")
    print(f"Position RMSE: {np.sqrt(np.mean(np.square(position_errors))):.3f} m")
    print(f"Largest position error: {max(position_errors):.2f} m")
    print(f"Mean heading error: {np.degrees(np.mean(heading_errors)):.2f} deg")
    print(f"Final estimate: ({x:.2f}, {y:.2f}), true ({robot.pose[0]:.2f}, {robot.pose[1]:.2f})")


if __name__ == "__main__":
    main()
