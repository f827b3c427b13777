import numpy as np


def make_ratings(users, films, rng):
    """Return star ratings, and masks of the ones known for training and for testing."""
    taste = rng.normal(0, 0.6, (users, 6))
    genre = rng.normal(0, 0.6, (films, 6))
    ratings = np.clip(np.round(3.2 + taste @ genre.T + rng.normal(0, 0.4, (users, films))), 1, 5)
    u = rng.random((users, films))
    return ratings, (u < 0.08).astype(float), (u > 0.98).astype(float)
