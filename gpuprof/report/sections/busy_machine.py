"""The opening's warning that other programs took a run's cores."""

from ...analysis.machine_load import load_of
from ...model import ProfileRecord
from .. import units
from ..document import Sentence

_OTHER_THREADS_MATTER = 1.2  # the process's CPU time over that of the thread whose time is given


def warning(
    record: ProfileRecord, run: str = "run", effect: str = "so the times here are too long"
) -> Sentence | str:
    """Return "" unless the machine was busy. `effect` ends the sentence."""
    load = load_of(record)
    if not load.is_busy:
        return ""
    if record.totals.user_s + record.totals.system_s > _OTHER_THREADS_MATTER * load.cpu_s:
        run += "'s main thread"
    return Sentence(
        f"The machine was busy: the {run} had {units.seconds(load.cpu_s)} of CPU time in "
        f"{units.seconds(load.wall_s)}, and lost about {units.seconds(load.lost_s)} "
        f"({load.share:.0%}) to other programs, {effect}.",
        "warning",
    )
