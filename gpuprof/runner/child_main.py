"""One run of a program, in a fresh process. The parent's side is `fresh_runs.py`."""

import json
import sys
from pathlib import Path

from ..errors import GpuprofError
from ..model import Check, codec, files
from . import program


def main() -> None:
    """The only argument is a JSON file with the job. The answer replaces it."""
    mailbox = Path(sys.argv[1])
    job = json.loads(mailbox.read_text())
    ending = None

    def deliver() -> None:
        answer = {"profile": profiler.to_dict(), "check": codec.encode(profiler._check)}
        files.write(mailbox, json.dumps(answer))

    try:
        target = program.Program(**job["program"])
        profiler = program.new_profiler(target, **job["options"])
        profiler._check = Check() if job["checked"] else None
        with program.delivering_if_interrupted():
            ending = program.execute(target, profiler, deliver)
            deliver()
    except GpuprofError as error:
        files.write(mailbox, json.dumps({"error": type(error).__name__, "message": str(error)}))
    raise program.as_exit(ending)
