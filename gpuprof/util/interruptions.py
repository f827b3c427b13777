"""Recognises exceptions that the program's signal handlers raise while gpuprof's code is running.

Such an exception, like a timeout's, belongs to the program, so gpuprof must never swallow it.
"""

import itertools
import traceback


def reraise_interruption(error: BaseException) -> None:
    """If a signal handler raised `error`, or an exception that led to it, raise that again."""
    if cause := _from_a_handler(error):
        raise cause from None


def is_interruption(error: BaseException) -> bool:
    """Return whether `error` is a KeyboardInterrupt or the like, or came from a signal handler."""
    return not isinstance(error, Exception) or _from_a_handler(error) is not None


def _from_a_handler(error: BaseException) -> BaseException | None:
    cause: BaseException | None = error
    while cause:
        frames = [frame for frame, _ in traceback.walk_tb(cause.__traceback__)]
        if not frames or "gpuprof" not in frames[0].f_globals.get("__name__", ""):
            return None  # The program was already handling this exception when it called us.
        for interrupted, frame in itertools.pairwise(frames):
            # Only a handler is passed the frame that it interrupted, by name or in *args.
            for value in frame.f_locals.values():
                values = value if type(value) is tuple else [value]
                if any(each is interrupted for each in values):
                    return cause
        cause = cause.__context__
    return None
