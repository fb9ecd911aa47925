"""The CPU time against which the cost of hardware samples is held."""

import numpy as np

from hwcount._util.columns import Column, run_starts, sort_order
from hwcount.data.tables import Samples

# A thread has left its CPU if it gives no sample for this many typical gaps, and for this long.
_IDLE_GAPS = 10
_IDLE_NS = 10_000_000
_MIN_ACCOUNT_SECONDS = 0.05  # the kernel keeps user time in ticks


def typical_gap_ns(samples: Samples) -> int:
    """Returns the median time from a thread's sample to its next."""
    order = sort_order(samples.thread, samples.time)
    same_thread = ~run_starts(samples.thread[order])[1:]
    gaps = np.diff(samples.time[order])[same_thread]
    return max(int(np.median(gaps)), 1) if len(gaps) else 1


def cpu_times(samples: Samples, typical_gap: int, user_seconds: float | None) -> Column:
    """Returns the nanoseconds of CPU time that each sample stands for.

    That is the time since its thread's last sample. Where the run's user time is known, the times
    are scaled to add up to it.
    """
    order = sort_order(samples.thread, samples.time)
    gaps = np.diff(samples.time[order], prepend=0).astype(float)
    gaps[run_starts(samples.thread[order])] = typical_gap
    gaps = np.clip(gaps, 1, max(_IDLE_GAPS * typical_gap, _IDLE_NS))
    if len(gaps) and user_seconds and user_seconds >= _MIN_ACCOUNT_SECONDS:
        gaps *= user_seconds * 1e9 / gaps.sum()
    times = np.empty(len(gaps), np.uint64)
    times[order] = np.clip(gaps, 1, 2.0**62)
    return times
