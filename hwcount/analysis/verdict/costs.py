"""Whether a finding is likely to cost time."""

import numpy as np

from hwcount._util.columns import Column
from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.reasons import Reason
from hwcount.analysis.classify.spin_waits import all_spin_at_times
from hwcount.analysis.results import Fix
from hwcount.analysis.views import View

_ONLY_STORES = (
    "The threads only store to this data, and a CPU need not wait for a store. The time that shows "
    "here may be that of the work before it."
)
_WAITS_FOR_WORK = (
    "The threads spin on this data, so the time that shows here includes waiting for each other's "
    "work. `--source exact` counts the transfers."
)


def doubt_about_cost(view: View, rows: Column, fix: Fix) -> str | None:
    """Returns why these accesses may cost nothing, or their fix gain nothing."""
    part = 1 if fix.change == "none" else fix.saves
    if doubt := view.evidence.weights.why_too_cheap(rows, part):
        return doubt
    is_spinning = (
        np.mean(view.classes.reasons[rows] == Reason.SPIN_ENDED) > thresholds.MAJORITY_PART
    )
    if is_spinning and not all_spin_at_times(view.whole.recording, view.whole.classes.of_access):
        return _WAITS_FOR_WORK
    return None if view.evidence.is_loaded(rows) else _ONLY_STORES
