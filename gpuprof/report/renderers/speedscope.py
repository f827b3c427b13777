"""The call tree in speedscope's own format, with one profile for each run."""

import json
from typing import Any

from ...errors import ProfileFileError
from ...model import ComparisonRecord, ProfileRecord
from ...model.call_tree import Function, as_tree
from ...version import __version__
from ..runs import Runs

_SCHEMA = "https://www.speedscope.app/file-format-schema.json"
_EMULATED = "emulated device: no time here is a GPU's"


def render(record: ProfileRecord | ComparisonRecord) -> str:
    """Each chain of callers is one sample, weighted by its own time. Their order is not time's."""
    runs = Runs.of(record).measured
    if not any(run.call_tree for run in runs.values()):
        raise ProfileFileError("this profile has no call tree: record it again with this gpuprof")
    numbers: dict[Function, int] = {}
    profiles = [_profile(label, run, numbers) for label, run in runs.items()]
    frames = [{"name": each.name, "file": each.file, "line": each.line} for each in numbers]
    return json.dumps(
        {
            "$schema": _SCHEMA,
            "name": next(iter(runs.values())).name,
            "exporter": f"gpuprof@{__version__}",
            "shared": {"frames": frames},
            "profiles": profiles,
        }
    )


def _profile(label: str, run: ProfileRecord, numbers: dict[Function, int]) -> dict[str, Any]:
    """`numbers` is shared by the runs, and gains the functions that are new."""
    samples, weights = [], []
    for chain, branch in as_tree(run.call_tree).walk():
        if branch.own_s:
            samples.append([numbers.setdefault(function, len(numbers)) for function in chain])
            weights.append(branch.own_s)
    words = [
        run.name,
        f"{label} run" if label else "",
        _EMULATED if run.environment.emulated else "",
    ]
    return {
        "type": "sampled",
        "name": ", ".join(filter(None, words)),
        "unit": "seconds",
        "startValue": 0,
        "endValue": sum(weights),
        "samples": samples,
        "weights": weights,
    }
