"""The opening's warning that other programs took a run's cores."""

from ...analysis.machine_load import load_of
from ...model import ProfileRecord
from .. import units
from ..document import Sentence


def warning(
    record: ProfileRecord, run: str = "run", effect: str = "so the times here are too long"
) -> Sentence | str:
    """Return "" unless the machine was busy. `effect` ends the sentence."""
    load = load_of(record)
    if not load.is_busy:
        return ""
    return Sentence(
        f"The machine was busy: the {run} had {units.seconds(load.cpu_s)} of CPU time in "
        f"{units.seconds(load.wall_s)}, and lost about {units.seconds(load.lost_s)} "
        f"({load.share:.0%}) to other programs, {effect}.",
        "warning",
    )
