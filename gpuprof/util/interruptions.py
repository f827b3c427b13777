"""Tells an error of ours, or of a library that we called, from one that the program must get."""

import itertools
import traceback


def raise_if_the_programs(error: BaseException) -> None:
    """Raise what a signal handler raised while our code ran, if `error` is or came of that."""
    if cause := _from_a_handler(error):
        raise cause from None


def is_interruption(error: BaseException) -> bool:
    return not isinstance(error, Exception) or _from_a_handler(error) is not None


def _from_a_handler(error: BaseException) -> BaseException | None:
    cause: BaseException | None = error
    while cause:
        frames = [frame for frame, _ in traceback.walk_tb(cause.__traceback__)]
        if not frames or "gpuprof" not in frames[0].f_globals.get("__name__", ""):
            return None  # the program was handling this one before it called us
        for interrupted, frame in itertools.pairwise(frames):
            # Only a handler is passed the frame that it interrupted, by name or in *args.
            for value in frame.f_locals.values():
                values = value if type(value) is tuple else [value]
                if any(each is interrupted for each in values):
                    return cause
        cause = cause.__context__
    return None
