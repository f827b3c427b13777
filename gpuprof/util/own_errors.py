"""Makes a bug in gpuprof visible, without letting it stop the user's program."""

import os
import traceback
import warnings

_reported: set[tuple[str, int]] = set()  # the lines whose errors have been shown


def report_own_error(error: Exception, consequence: str) -> None:
    """Warn once for each line that fails. `consequence` says what gpuprof does instead.

    With GPUPROF_DEBUG=1 the warning has the traceback. With GPUPROF_DEBUG=raise, which the tests
    set, the error is raised.
    """
    debug = os.environ.get("GPUPROF_DEBUG", "")
    if debug == "raise":
        raise error
    places = [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__)]
    place = places[-1] if places else (__file__, 0)
    if place in _reported:
        return
    _reported.add(place)
    summary = f"{type(error).__name__}: {error}".partition("\n")[0]
    message = f"gpuprof has a bug ({summary}), so {consequence}."
    if debug in ("", "0"):
        message += " Set GPUPROF_DEBUG=1 for the traceback."
    else:
        message += "\n" + "".join(traceback.format_exception(error))
    # It is shown and not issued, because the program's warning filters are meant for its own.
    warnings.showwarning(message, RuntimeWarning, *place, line="")
