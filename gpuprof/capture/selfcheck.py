"""Proves, before they are trusted, that the hooks see each kind of op and change nothing.

They rest on things that neither CPython nor NumPy promises, so a new version may break them.
"""

import platform
import types
from collections.abc import Callable, Mapping
from typing import Any

from ..errors import UnsupportedError
from . import _core

FILE = "<gpuprof self-check>"  # the probes run under this name, as if they were the user's code
_ROUNDS = 20  # enough for the interpreter to specialise the calls, which might bypass a hook


def _core_ops(np: Any) -> object:
    for _ in range(_ROUNDS):
        x, y = np.ones(3), np.zeros(3)
        y[0] = x[1]
        answer = np.dot(x + y, x.T), np.multiply.reduce(x), x.sum()
    return answer, hash(np.zeros)


def _random_ops(np: Any) -> object:
    for _ in range(_ROUNDS):
        answer = np.random.default_rng(0).random()
    return answer


def _fft_ops(np: Any) -> object:
    for _ in range(_ROUNDS):
        answer = len(np.fft.fftfreq(4))
    return answer


PROBES: dict[str, tuple[Callable[[Any], object], str]] = {
    "numpy": (_core_ops, "ones zeros getitem setitem add transpose dot multiply.reduce sum"),
    "numpy.random": (_random_ops, "random.default_rng random.random"),
    "numpy.fft": (_fft_ops, "fft.fftfreq"),
}


def _elides_temporaries(np: Any) -> bool:
    x = np.empty(1 << 18, np.uint8)
    addresses = []

    def temporary() -> Any:
        array = np.empty_like(x)
        addresses.append(array.__array_interface__["data"])
        return array

    return bool((temporary() + x).__array_interface__["data"] == addresses[0])


def check(
    module: str, np: Any, install: Callable[[], None], recorded: Callable[[], Mapping[str, int]]
) -> None:
    """Run `module`'s probe before and after `install()`. The calling thread must be paused."""
    function, op_names = PROBES[module]
    probe = types.FunctionType(function.__code__.replace(co_filename=FILE), globals())
    plain = probe(np), _core.call_off_the_heap(_elides_temporaries, np)
    install()
    hooked = _core.probe(probe, np), _core.call_off_the_heap(_elides_temporaries, np)
    expected, seen = dict.fromkeys(op_names.split(), _ROUNDS), recorded()
    miscounted = sorted(name for name in {*expected, *seen} if expected.get(name) != seen.get(name))
    if miscounted:
        problem = f"the hooks miscount {', '.join(miscounted)}"
    elif hooked != plain:
        problem = "the hooks change a result, a hash or temporary elision"
    else:
        return
    raise UnsupportedError(
        f"cannot profile on Python {platform.python_version()} with NumPy {np.__version__}: "
        f"the self-check failed, because {problem}"
    )
