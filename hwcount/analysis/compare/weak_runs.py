"""Why a run's low cost may say nothing about its program."""

from hwcount.analysis.classify import thresholds
from hwcount.analysis.compare.measured_run import MeasuredRun
from hwcount.data.doubts import Cause

# With these, what was seen still has its right cost.
_HARMLESS_TO_COSTS = (Cause.TOO_FEW_SAMPLES, Cause.UNCLASSIFIED)


def why_kept_apart(run: MeasuredRun, which: str) -> str | None:
    if run.apart <= thresholds.MAX_APART_PART:
        return None
    return (
        f"In the {which} run, the threads did not run side by side for {run.apart:.0%} of the time "
        "in which they could have."
    )


def why_failed(run: MeasuredRun, other: MeasuredRun, which: str) -> str | None:
    if run.summary.status and run.summary.status != other.summary.status:
        return f"The {which} run failed with status {run.summary.status}, so it may have done less."
    return None


def why_costs_may_be_low(run: MeasuredRun, other: MeasuredRun, which: str) -> str | None:
    """`which` is "earlier" or "later"."""
    for doubt in run.summary.doubts:
        if doubt.cause not in _HARMLESS_TO_COSTS:
            return f"The {which} run may have missed some of it. {doubt.message}"
    if (run.summary.total or 0) < thresholds.MIN_FINDING_SAMPLES:
        return f"The {which} run is too short to show anything."
    return why_failed(run, other, which)


def why_ids_may_differ(earlier: MeasuredRun, later: MeasuredRun) -> str | None:
    if earlier.names == later.names:
        return None
    return (
        f"The earlier program has {earlier.names} and the later has {later.names}, so the same "
        "data may have another id in each."
    )
