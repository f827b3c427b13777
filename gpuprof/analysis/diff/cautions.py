"""How two runs differ, apart from their programs, in ways that change times."""

from ...model import ProfileRecord
from ..balance import children_matter
from ..tables import other_threads_s, time_of

_THREADED_SHARE = 0.05
_HOST = {
    "cpu": "CPU",
    "cpu_count": "processors",
    "blas": "BLAS",
    "blas_threads": "BLAS threads",
    "system": "system",
    "python": "Python",
    "numpy": "NumPy",
    "scipy": "SciPy",
    "numba": "Numba",
    "gpuprof": "gpuprof",
}
_DEVICE = {
    "gpu": "GPU",
    "driver": "driver",
    "cuda": "CUDA",
    "cupy": "CuPy",
    "offload": "offload",
}


def differences(before: ProfileRecord, after: ProfileRecord) -> dict[str, tuple[object, object]]:
    """Return each fact that both runs recorded, and that differs, with its two values."""
    found: dict[str, tuple[object, object]] = {}
    for name, label in (_HOST | _DEVICE).items():
        old, new = (getattr(each.environment, name) for each in (before, after))
        if old and new and _essence(name, old) != _essence(name, new):
            found[label] = old, new
    return found


def _essence(name: str, value: object) -> object:
    """Return the part of a fact that bears on speed.

    Patch releases of the system, Python and gpuprof come with every new CI image, and do not.
    """
    if name == "system":
        words = str(value).split()
        return words[:1], words[-1:]
    return str(value).split(".")[:2] if name in ("python", "gpuprof") else value


def cautions(before: ProfileRecord, after: ProfileRecord) -> list[str]:
    found = []
    if changed := differences(before, after):
        listed = "; ".join(f"{label} {old} -> {new}" for label, (old, new) in changed.items())
        found.append(f"The environments differ, which may explain a change: {listed}.")
    if before.environment.sync != after.environment.sync:
        found.append("Only one run waited for each GPU op, so their rows mean different things.")
    entries = before.totals.calls, after.totals.calls
    if all(entries) and entries[0] != entries[1]:
        found.append(
            f"The profiles cover different numbers of calls or runs: {entries[0]} -> {entries[1]}."
        )
    for side, record in ("before", before), ("after", after):
        if record.device_error:
            found.append(f"CUDA failed in the run {side}: {record.device_error}.")
        if other_threads_s(record) > _THREADED_SHARE * time_of(record.applies):
            found.append(f"Ops ran in other threads {side}: the rows have them, the total not.")
        if children_matter(record):
            found.append(f"Ops ran in other processes {side}: the rows have them, the total not.")
    if unseen := sorted(set(before.unseen) ^ set(after.unseen)):
        found.append(f"Seen in only one run, for want of hooks: {'; '.join(unseen)}.")
    return found
