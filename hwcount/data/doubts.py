"""Reasons why finding nothing in a run does not show that it is clean. Any stage may raise one."""

from dataclasses import dataclass
from enum import StrEnum


class Cause(StrEnum):
    """The values are in the JSON and in recordings, and docs/reference/json.md explains them."""

    # Some of the run was not seen.
    DROPPED = "dropped"
    CUT_SHORT = "cut_short"
    STILL_RUNNING = "still_running"
    UNSEEN_CODE = "unseen_code"
    PID_NAMESPACE = "pid_namespace"
    SHARED_MEMORY = "shared_memory"
    LOW_COVERAGE = "low_coverage"
    # What was seen is too little to judge.
    TOO_FEW_SAMPLES = "too_few_samples"
    NOT_PARALLEL = "not_parallel"
    UNCLASSIFIED = "unclassified"


@dataclass(frozen=True)
class Doubt:
    cause: Cause
    message: str
