"""Decides which calls of an op are timed behind a hold, from what its earlier calls showed.

A hold separates kernel time from launch time. It must outlast the launch, and it cannot if the op
waits for its own stream: the host then stands still until the hold expires.
"""

from typing import Any

_SHORTEST_HOLD_S, _LONGEST_HOLD_S = 2e-3, 50e-3
_MARGIN = 4  # A hold lasts this many times as long as the last launch took.
_MAX_EXPIRED = 3  # One hold may expire on a busy machine, so it takes this many in a row.
# A hold costs more than a tiny kernel does, so a site that repeats one is only sampled.
_TINY_KERNEL_S, _STEADY_CALLS, _SAMPLE_EVERY = 50e-6, 32, 8


class CallHistory:
    """What the earlier calls at one site took, in seconds."""

    def __init__(self, is_known_to_wait: bool, is_always_sampled: bool = False) -> None:
        """With `is_always_sampled`, only one call in eight is held, however long its kernel is."""
        self.waits_in_library = is_known_to_wait
        self._is_always_sampled = is_always_sampled
        self._calls = self._expired_in_a_row = 0
        self._has_been_held = self._has_just_expired = False
        self._launch_s = 0.0
        # The rest describe the calls since the shapes last changed.
        self.shapes: Any = None
        self._steady_calls = 0
        self.warm_time_s = self.kernel_s = 0.0

    def note_shapes(self, shapes: Any) -> bool:
        """Take the next call's shapes, and return whether they differ from the last call's."""
        self._calls += 1
        if shapes == self.shapes:
            self._steady_calls += 1
            return False
        self.shapes, self._steady_calls = shapes, 0
        self.warm_time_s = self.kernel_s = 0.0
        return True

    def choose_hold_s(self) -> float:
        """Return how long to hold the stream for the next call, which must be warm, or 0."""
        if self.waits_in_library or self._expired_in_a_row >= _MAX_EXPIRED:
            return 0.0
        if self._has_just_expired:  # A call without a hold shows what the op really takes.
            return 0.0
        is_tiny = self._steady_calls > _STEADY_CALLS and self.kernel_s < _TINY_KERNEL_S
        was_tried = self._has_been_held or self._expired_in_a_row
        if (is_tiny or (self._is_always_sampled and was_tried)) and self._calls % _SAMPLE_EVERY:
            return 0.0
        hold_s = max(_MARGIN * self._launch_s, _SHORTEST_HOLD_S)
        if hold_s > _LONGEST_HOLD_S and not self.warm_time_s:
            return 0.0  # It may well expire, and no earlier call could then stand in for it.
        return min(hold_s, _LONGEST_HOLD_S)

    def note_expired(self) -> None:
        """The call's times include the hold, so the next hold must not be reckoned from them."""
        self._has_just_expired = True
        self._expired_in_a_row += 1
        self.waits_in_library = self._expired_in_a_row >= _MAX_EXPIRED and not self._has_been_held

    def note_call(self, launch_s: float, warm_time_s: float, held_kernel_s: float | None) -> None:
        self._has_just_expired, self._launch_s, self.warm_time_s = False, launch_s, warm_time_s
        if held_kernel_s is not None:
            self._has_been_held, self._expired_in_a_row, self.kernel_s = True, 0, held_kernel_s
