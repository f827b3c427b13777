import numpy as np
from geometry import dot, normalize

SUN = normalize(np.array([0.5, 1.0, -0.6]))
SKY = np.array([0.4, 0.6, 0.9])
REFLECTIVITY = 0.3


def trace(origins, directions, scene, bounces):
    colors = np.tile(SKY, (len(origins), 1))
    distances = np.array([s.intersect(origins, directions) for s in scene])
    nearest = distances.min(axis=0)
    hit = np.isfinite(nearest)
    which = distances.argmin(axis=0)[hit]

    d = directions[hit]
    points = origins[hit] + nearest[hit, None] * d
    normals = normalize(points - np.array([s.center for s in scene])[which])
    lit = np.all([np.isinf(s.intersect(points, SUN)) for s in scene], axis=0)
    brightness = 0.1 + 0.7 * lit * np.maximum(dot(normals, SUN), 0)
    colors[hit] = np.array([s.color for s in scene])[which] * brightness[:, None]

    if bounces > 0:
        reflected = d - 2 * dot(d, normals)[:, None] * normals
        colors[hit] += REFLECTIVITY * trace(points, reflected, scene, bounces - 1)
    return colors
