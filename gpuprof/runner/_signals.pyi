from collections.abc import Callable
from typing import NoReturn

def guard(rescue: Callable[[], object], /) -> None:
    """Put a deadline on the Python handler that SIGTERM has now. It does nothing except on Linux.

    A second after the signal, `rescue` is called on a new thread, unless saving has begun. Two
    seconds later, or twenty after the signal if saving has begun, the process dies of it.
    """

def begin_saving() -> None: ...
def die() -> NoReturn:
    """Die of SIGTERM, from any thread."""

def die_at_exit(signal: int, /) -> None:
    """Die of this signal once Python has shut down, as Python does after Ctrl-C."""
