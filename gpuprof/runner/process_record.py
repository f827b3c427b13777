"""Takes the record of one process among several."""

import json
import os
import platform
import sys

from ..device.ceilings import with_ceilings
from ..model import ProfileRecord, codec
from ..model.processes import Process, Role, labelled
from ..profiling.profiler import Profiler


def finish(profiler: Profiler) -> ProfileRecord:
    """Stop it, from any thread, if it still runs."""
    profiler._finish()
    return snapshot(profiler)


def snapshot(profiler: Profiler) -> ProfileRecord:
    """No ceiling is measured: with others running, it would be too low, and kept for good."""
    record = profiler._record_so_far()
    record.environment = with_ceilings(record.environment, False)
    return record


def this_process(name: str, role: Role) -> Process:
    return Process(name=name, role=role, pid=os.getpid(), host=platform.node())


def of_child(record: ProfileRecord) -> ProfileRecord:
    """A child of a plain `os.fork` has only its parent's name."""
    module = sys.modules.get("multiprocessing.process")
    current = module.current_process() if module else None
    has_name = current and current.name != "MainProcess"
    name = current.name if current and has_name else f"pid {os.getpid()}"
    return labelled(record, this_process(name, "child"))


def as_text(record: ProfileRecord) -> str:
    return json.dumps(codec.encode(record))
