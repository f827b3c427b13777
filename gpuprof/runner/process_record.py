"""Labels the record of one process among several."""

import json
import os
import platform
import sys

from ..model import ProfileRecord, codec
from ..model.processes import Process, Role, labelled


def this_process(name: str, role: Role) -> Process:
    return Process(name=name, role=role, pid=os.getpid(), host=platform.node())


def of_child(record: ProfileRecord) -> ProfileRecord:
    """Label it with multiprocessing's name for this process, or else with its pid."""
    module = sys.modules.get("multiprocessing.process")
    current = module.current_process() if module else None
    has_name = current and current.name != "MainProcess"
    name = current.name if current and has_name else f"pid {os.getpid()}"
    return labelled(record, this_process(name, "child"))


def as_text(record: ProfileRecord) -> str:
    return json.dumps(codec.encode(record))
