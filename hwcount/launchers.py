"""What an MPI or Slurm launcher tells a process of its place in the job."""

import os

_RANKS = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID")
_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")


def _number(names: tuple[str, ...]) -> int | None:
    texts = (os.environ.get(name, "") for name in names)
    return next((int(text) for text in texts if text.isdecimal()), None)


def rank() -> int | None:
    return _number(_RANKS)


def job_size() -> int:
    return _number(_SIZES) or 1


def host() -> str | None:
    """Outside a job, a recording need not tell where it was made."""
    return None if rank() is None else os.uname().nodename
