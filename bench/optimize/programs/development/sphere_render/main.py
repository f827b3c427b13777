"""Ray trace a scene of shiny spheres, all pixels at once."""

import numpy as np
from geometry import Sphere, normalize
from shading import trace

WIDTH, HEIGHT = 560, 420


def random_scene(count):
    rng = np.random.default_rng(4)
    scene = [Sphere(np.array([0.0, -101.0, 5.0]), 100.0, np.array([0.7, 0.7, 0.7]))]
    for _ in range(count):
        center = rng.uniform([-3, -0.5, 4], [3, 1.5, 9])
        scene.append(Sphere(center, rng.uniform(0.3, 0.7), rng.random(3)))
    return scene


def camera_rays():
    x, y = np.meshgrid(np.linspace(-0.8, 0.8, WIDTH), np.linspace(0.6, -0.6, HEIGHT))
    return normalize(np.stack([x, y, np.ones_like(x)], axis=-1).reshape(-1, 3))


if __name__ == "__main__":
    directions = camera_rays()
    image = trace(np.zeros_like(directions), directions, random_scene(30), bounces=3)
    image = np.clip(image, 0, 1) ** (1 / 2.2)
    print("mean colour:", np.round(image.mean(axis=0), 4))
    print(f"contrast: {image.std():.4f}")
