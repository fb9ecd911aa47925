"""What an MPI or Slurm launcher tells a process of its place in the job."""

import os
import re

_RANKS = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID")
_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
_LOCAL_SIZES = (
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "MV2_COMM_WORLD_LOCAL_SIZE",
    "PALS_LOCAL_SIZE",
)


def _first_number(names: tuple[str, ...]) -> int | None:
    for name in names:
        text = os.environ.get(name, "")
        if text.isdecimal():
            return int(text)
    return None


def rank() -> int | None:
    return _first_number(_RANKS)


def job_size() -> int:
    return _first_number(_SIZES) or 1


def ranks_on_host() -> int:
    # Slurm lists every host's count, as in `4(x2),3`, and the largest is taken.
    listed = re.findall(r"(?:^|,)(\d+)", os.environ.get("SLURM_STEP_TASKS_PER_NODE", ""))
    return _first_number(_LOCAL_SIZES) or max(map(int, listed), default=0) or job_size()


def host() -> str | None:
    """Returns None outside a job, where a recording need not tell where it was made."""
    return None if rank() is None else os.uname().nodename
