"""The file that the census writes.

"device" says where it ran, and "probes" how each probe ended. Each probe has a key of its own,
which maps its questions to what happened. The "outcome" there is the part that is judged.
"""

import json

FINISHED, UNAVAILABLE = "finished", "unavailable"


class UnavailableError(Exception):
    """This machine lacks something that a probe needs, which is no fault."""


def read(path):
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {"probes": {}}


def write(path, recorded):
    path.write_text(json.dumps(recorded, indent=1) + "\n", encoding="utf-8")
