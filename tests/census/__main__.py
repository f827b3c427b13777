"""Records what CUDA and its libraries do, and exits with 1 if that is not as documented."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from . import judging, recording

# Each part's probes, in order. "idle" runs twice, and its first run only fills CuPy's cache on
# disk. So a cold call is one that loads its kernels, and no time is the compiler's.
PARTS = {
    "calls": ["idle", "idle", "blocking", "fork", "errors"],
    "answers": ["reductions", "cub", "solvers"],
    "copies": ["copies"],
}
# The emulator forgives a failed kernel unless it is told not to, so that tests can share a process.
_LIKE_A_GPU = {"HOSTCUDA_STICKY": "1"}


def run(probe, path):
    """This process never starts CUDA, so that a probe can even in exclusive-process mode."""
    recorded = recording.read(path)
    recorded["probes"][probe] = "was stopped"  # The probe replaces this when it ends.
    recording.write(path, recorded)
    command = [sys.executable, "-m", "census.probes", probe, path]
    status = subprocess.run(command, env=os.environ | _LIKE_A_GPU).returncode
    recorded = recording.read(path)
    if recorded["probes"][probe] == "was stopped":
        recorded["probes"][probe] = f"ended with status {status}"
        recording.write(path, recorded)
    print(f"{probe}: {len(recorded.get(probe, ()))} questions, {recorded['probes'][probe]}")


def main():
    parser = argparse.ArgumentParser("python -m census", description=__doc__)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, help="the recording, which may exist already"
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (all)")
    options = parser.parse_args()
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}; choose from {', '.join(PARTS)}")
    probes = [probe for part in options.parts or PARTS for probe in PARTS[part]]
    for probe in probes:
        run(probe, options.output)
    departures = judging.departures(recording.read(options.output), dict.fromkeys(probes))
    print(*departures, f"Departures from the documented behaviour: {len(departures)}", sep="\n")
    return int(bool(departures))


if __name__ == "__main__":
    sys.exit(main())
