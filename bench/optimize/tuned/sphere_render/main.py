"""Rays go in blocks that fit the cache, with roots taken only where a ray meets a sphere."""

import numpy as np

WIDTH, HEIGHT = 560, 420
BLOCK = 8192
SUN = np.array([[0.5], [1.0], [-0.6]]) / np.linalg.norm([0.5, 1.0, -0.6])
SKY = np.array([[0.4], [0.6], [0.9]])

rng = np.random.default_rng(4)
scene = [([0.0, -101.0, 5.0], 100.0, [0.7, 0.7, 0.7])]
for _ in range(30):
    scene.append((rng.uniform([-3, -0.5, 4], [3, 1.5, 9]), rng.uniform(0.3, 0.7), rng.random(3)))
centers, radii, paints = (np.array(column) for column in zip(*scene, strict=True))
ones = np.ones(len(scene))
along = np.column_stack([centers, -ones])
outside = np.column_stack([-2 * centers, ones, (centers**2).sum(axis=1) - radii**2])
work = np.empty((3, len(scene) * BLOCK))


def meetings(o, d):
    n = o.shape[1]
    b, c, square = (w[: len(scene) * n].reshape(len(scene), n) for w in work)
    np.matmul(along, np.vstack([d, (o * d).sum(axis=0)]), out=b)
    np.matmul(outside, np.vstack([o, (o * o).sum(axis=0), np.ones(n)]), out=c)
    at = np.flatnonzero(np.square(b, out=square) > c)
    t = b.take(at) - np.sqrt(square.take(at) - c.take(at))
    ahead = t > 1e-6
    return *np.divmod(at[ahead], max(n, 1)), t[ahead]


def trace(o, d, bounces):
    colors = np.tile(SKY, o.shape[1])
    sphere, ray, t = meetings(o, d)
    nearest = np.full(o.shape[1], np.inf)
    np.minimum.at(nearest, ray, t)
    first = t == nearest[ray]
    sphere, ray, t = sphere[first], ray[first], t[first]
    d = d.take(ray, axis=1)
    points = o.take(ray, axis=1) + t * d
    normals = points - centers.T.take(sphere, axis=1)
    normals /= np.sqrt((normals * normals).sum(axis=0))
    light = np.maximum(SUN[:, 0] @ normals, 0)
    light[meetings(points, np.broadcast_to(SUN, points.shape))[1]] = 0
    shade = paints.T.take(sphere, axis=1) * (0.1 + 0.7 * light)
    if bounces and len(ray):
        shade += 0.3 * trace(points, d - 2 * (d * normals).sum(axis=0) * normals, bounces - 1)
    colors[:, ray] = shade
    return colors


x, y = np.meshgrid(np.linspace(-0.8, 0.8, WIDTH), np.linspace(0.6, -0.6, HEIGHT))
rays = np.stack([x.ravel(), y.ravel(), np.ones(x.size)])
rays /= np.sqrt((rays * rays).sum(axis=0))
blocks = [rays[:, k : k + BLOCK] for k in range(0, x.size, BLOCK)]
image = np.hstack([trace(np.zeros_like(d), d, 3) for d in blocks])
image = np.clip(image, 0, 1) ** (1 / 2.2)
print("mean colour:", np.round(image.mean(axis=1), 4))
print(f"contrast: {image.std():.4f}")
