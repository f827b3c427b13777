"""Which of a parallel job's processes this is, under `mpirun` or SLURM."""

import os
import re
from typing import NamedTuple

# SLURM's come last, because an mpirun inside a SLURM job sets both kinds. A batch script is not a
# rank: it has a SLURM_PROCID, but no SLURM_STEP_NUM_TASKS.
_VARIABLES = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
_DEFAULT_OUTPUT = "gpuprof.json"


class Rank(NamedTuple):
    number: int
    size: int


def current() -> Rank | None:
    """Return None outside a parallel job, and in a job of only one process."""
    for names in _VARIABLES:
        number, size = (os.environ.get(name, "") for name in names)
        if number.isdecimal() and size.isdecimal():
            return Rank(int(number), int(size)) if int(size) > 1 else None
    return None


def own_output(output: str | None) -> str | None:
    """Return this rank's file: run.json becomes run.rank0.json. Ranks never print reports."""
    rank = current()
    return _with_rank(output, str(rank.number)) if rank else output


def announcement(output: str | None) -> str | None:
    """Return the message about all the ranks' files, which only the first rank prints."""
    if (rank := current()) is None or rank.number:
        return None
    pattern = _with_rank(output, "*")
    is_data = pattern.lower().endswith("*.json")
    merging = f"; to merge them: gpuprof report {pattern}" if is_data else ""
    return f"each of the {rank.size} ranks writes its own {_with_rank(output, 'N')}{merging}"


def _with_rank(output: str | None, rank: str) -> str:
    ending = r"(?i)(\.trace\.json|\.speedscope\.json|\.\w+)?$"
    return re.sub(ending, rf".rank{rank}\1", output or _DEFAULT_OUTPUT, count=1)
