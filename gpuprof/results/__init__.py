"""Profiles, comparisons and diffs, as users hold them."""
