"""The CPU time against which the cost of hardware samples is held."""

import numpy as np

from hwcount._util.columns import Column, run_starts, sort_order
from hwcount.data.tables import Samples

# A thread that gives no sample for this many usual gaps, and this long, has left its CPU.
_USUAL_GAPS, _LONG_GAP_NS = 10, 10_000_000
_MIN_ACCOUNT_SECONDS = 0.05  # the kernel keeps user time in ticks


def cpu_times(samples: Samples, usual_gap: int, user_seconds: float | None) -> Column:
    """Returns the nanoseconds of CPU time that each sample stands for: the time since its thread's
    last one. Where the run's user time is known, they are scaled to add up to it."""
    order = sort_order(samples.thread, samples.time)
    gaps = np.diff(samples.time[order], prepend=0).astype(float)
    gaps[run_starts(samples.thread[order])] = usual_gap
    gaps = np.clip(gaps, 1, max(_USUAL_GAPS * usual_gap, _LONG_GAP_NS))
    if len(gaps) and user_seconds and user_seconds >= _MIN_ACCOUNT_SECONDS:
        gaps *= user_seconds * 1e9 / gaps.sum()
    times = np.empty(len(gaps), np.uint64)
    times[order] = np.clip(gaps, 1, 2.0**62)
    return times
