"""Holds a recording to the documented behaviour, and the emulator's to one from hardware."""

from .questions import CALLS, FORK, MISTAKES, REDUCTIONS, SOLVERS
from .recording import FINISHED, UNAVAILABLE

_BLOCKING = {True: ["blocks"], False: ["returns"], None: ["blocks", "returns"]}
_ANY_COPIES = ["", "HtoD", "DtoH", "HtoD DtoH"]


def _outcomes(questions):
    return {each.source: [each.outcome] for each in questions if each.outcome is not None}


# For each probe and question, the outcomes that are allowed.
DOCUMENTED = {
    "blocking": {call.source: _BLOCKING[call.blocks] for call in CALLS},
    "errors": _outcomes(MISTAKES),
    "fork": _outcomes([FORK]),
    "reductions": _outcomes(REDUCTIONS),
    "cub": _outcomes(REDUCTIONS),
    "solvers": _outcomes(SOLVERS),
    "copies": {
        each.source: _ANY_COPIES if each.copies is None else [each.copies] for each in CALLS
    },
}
_NEEDED_FROM_HARDWARE = "blocking", "errors", "fork", "reductions", "solvers"
# The emulator does not pretend to know what NVIDIA's libraries copy for their own purposes.
_NOT_EMULATED = {("copies", call.source) for call in CALLS if call.copies is None}


def departures(recorded, probes):
    """Return a sentence for each way in which these probes did not find what is documented."""
    found = []
    for probe in probes:
        ending = recorded["probes"].get(probe, "did not run")
        if ending.startswith(UNAVAILABLE):
            continue
        if ending != FINISHED:
            found.append(f"{probe}: the probe {ending}")
        for question, allowed in DOCUMENTED.get(probe, {}).items():
            seen = recorded.get(probe, {}).get(question)
            if seen and seen["outcome"] not in allowed:
                expected = " or ".join(map(repr, allowed))
                found.append(f"{probe}: {question}: {_told(seen)}, where {expected} is documented")
    return found


def differences(emulator, hardware):
    """Return a sentence for each question that the two recordings answer differently.

    A question that was added after the hardware's recording was made is not compared.
    """
    if hardware["device"]["emulated"]:
        raise ValueError("this recording was made on the emulator, so it proves nothing")
    if settings := hardware["device"]["settings"]:
        raise ValueError(f"this recording was not made with CUDA's defaults, but with {settings}")
    if missing := [x for x in _NEEDED_FROM_HARDWARE if hardware["probes"].get(x) != FINISHED]:
        raise ValueError(f"in this recording, these probes did not finish: {', '.join(missing)}")
    found = []
    for probe in (*_NEEDED_FROM_HARDWARE, "copies"):
        for question, ours in emulator[probe].items():
            theirs = hardware.get(probe, {}).get(question)
            if not theirs or (probe, question) in _NOT_EMULATED:
                continue
            if ours["outcome"] != theirs["outcome"]:
                found.append(
                    f"{probe}: {question}: {_told(ours)} on the emulator, "
                    f"but {_told(theirs)} on {hardware['device']['name']}"
                )
    return found


def _told(seen):
    if "message" in seen:
        return f"{seen['outcome']!r} ({seen['message']})"
    return repr(seen["outcome"])
