"""The Python that runs before each launch, written while the function is traced.

It reads the operands from the arguments, globals and closure, does the arithmetic on scalars, and
checks everything that the trace relied on. So a number that changes costs nothing, and a change
that matters is never missed.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

# Before NumPy 2, a scalar's value could widen the dtype of a result.
VALUES_PROMOTE = np.lib.NumpyVersion(np.__version__) < "2.0.0"


def range_of(scalar: Any) -> object:
    """Return a key that is equal for scalars of one type that fit the same dtypes."""
    if isinstance(scalar, int | np.integer):
        whole = int(scalar)
        return whole.bit_length() if whole >= 0 else ~(~whole).bit_length()
    return np.min_scalar_type(scalar) if VALUES_PROMOTE else None


class Prologue:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._variables: dict[str, str] = {}
        self._constants: dict[str, Any] = {"range_of": range_of}
        self.calls_numpy = False

    def constant(self, value: Any) -> str:
        for name, known in self._constants.items():
            if known is value:
                return name
        self._constants[name := f"k{len(self._constants)}"] = value
        return name

    def variable(self, code: str) -> str:
        if code not in self._variables:
            self._variables[code] = f"v{len(self._variables)}"
            self._lines.append(f"{self._variables[code]} = {code}")
        return self._variables[code]

    def require(self, condition: str) -> None:
        if (line := f"if not ({condition}): return None") not in self._lines:
            self._lines.append(line)

    def finish(self, operands: Sequence[tuple[str, Any]]) -> Callable[..., Any]:
        """Compile the prologue. `operands` holds each operand's variable and a sample value.

        The prologue takes `(function, args, kwargs)`. It returns the operands and a key that
        is equal for calls with one plan, or None if the trace does not hold for the call.
        """
        names = key = ""
        for name, sample in operands:
            names += f"{name}, "
            if not np.isscalar(sample):
                key += f"{name}.dtype, {name}.shape, {name}.strides, "
            elif VALUES_PROMOTE or isinstance(sample, int | np.integer):
                key += f"range_of({name}), "
        body = "\n        ".join([*self._lines, f"return ({names}), ({key})"])
        source = (
            f"def prologue(function, args, kwargs):\n    try:\n        {body}\n"
            "    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):\n"
            "        return None\n"
        )
        # It gets this file's name, so that a profile does not take it for the user's code.
        exec(compile(source, __file__, "exec"), self._constants)
        prologue: Callable[..., Any] = self._constants["prologue"]
        return prologue
