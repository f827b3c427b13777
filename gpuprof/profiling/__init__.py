"""The profiler and its ways in: the decorator, regions, `compare`, `estimate` and `doctor`."""
