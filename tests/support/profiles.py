"""Short ways to ask a profile what it recorded."""

import collections
import sys


def calls(profile, device=None):
    """The number of calls of each op, on one device or on all."""
    counts = collections.Counter()
    for apply in profile.applies:
        if device in (None, apply.device):
            counts[apply.op] += apply.calls
    return dict(counts)


def only(profile, op):
    """The one Apply of this op. It is an error if there are several."""
    (apply,) = (apply for apply in profile.applies if apply.op == op)
    return apply


def moved(profile, op):
    """The bytes in all the rows of a transfer op."""
    return sum(apply.bytes for apply in profile.applies if apply.op == op)


def fallbacks(profile):
    return {apply.op: apply.fallback for apply in profile.applies if apply.fallback}


def next_line():
    """The number of the line after the caller's."""
    return sys._getframe(1).f_lineno + 1
