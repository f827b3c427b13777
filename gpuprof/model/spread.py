"""The median of many calls' times, in bounded memory."""

from collections.abc import Iterable

_MOST_POINTS, _KEPT_POINTS = 1024, 256

Point = tuple[float, float]  # a time, and how many calls it stands for


def quantiles(points: Iterable[Point], count: int) -> list[Point]:
    """Split the calls into `count` equal shares by time, and return the middle point of each."""
    ordered = sorted(points)
    share = sum(weight for _, weight in ordered) / count
    chosen: list[Point] = []
    passed = 0.0
    for time_s, weight in ordered:
        passed += weight
        while len(chosen) < count and passed >= (len(chosen) + 0.5) * share:
            chosen.append((time_s, share))
    return chosen


def median(points: list[Point]) -> float | None:
    middle = points and quantiles(points, 1)
    return middle[0][0] if middle else None


def thinned(points: list[Point]) -> list[Point]:
    return points if len(points) <= _MOST_POINTS else quantiles(points, _KEPT_POINTS)
