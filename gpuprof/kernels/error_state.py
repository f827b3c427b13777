"""Whether np.errstate asks for something that a kernel cannot report."""

import sys

import numpy as np

# NumPy keeps this private, but it shows a change of state in a tenth of the time of `geterr`.
_error_variable = getattr(sys.modules.get("numpy._core.umath"), "_extobj_contextvar", None)
_error_state = _error_variable.get if _error_variable else object
_lenient_state: object = None


def asks_for_errors() -> bool:
    global _lenient_state
    if (state := _error_state()) is _lenient_state:
        return False
    if not set(np.geterr().values()) <= {"ignore", "warn"}:
        return True
    _lenient_state = state
    return False
