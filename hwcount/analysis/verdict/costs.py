"""Whether a finding is likely to cost time."""

from hwcount._util.columns import Column
from hwcount.analysis.results import Fix
from hwcount.analysis.views import View

_ONLY_STORES = (
    "The threads only store to this data, and a CPU need not wait for a store. The time that shows "
    "here may be that of the work before it."
)


def doubt_about_cost(view: View, rows: Column, fix: Fix) -> str | None:
    """Returns why these accesses may cost nothing, or their fix gain nothing."""
    part = 1 if fix.change == "none" else fix.saves
    if doubt := view.evidence.weights.why_too_cheap(rows, part):
        return doubt
    return None if view.evidence.is_loaded(rows) else _ONLY_STORES
