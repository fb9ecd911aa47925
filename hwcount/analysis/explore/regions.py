"""Which samples fell in a marked region."""

from collections.abc import Iterator

import numpy as np

from hwcount._util.columns import Column, groups, number_rows
from hwcount.data.recording import Recording
from hwcount.data.tables import RegionIntervals

_MIN_COVERED = 0.99  # of a slot of the exact source


def _time_inside(visits: RegionIntervals, times: Column) -> Column:
    """How long one thread's visits had lasted, all told, by each of these times."""
    index = np.maximum(np.searchsorted(visits.start, times, "right") - 1, 0)
    lengths = visits.end - visits.start
    so_far = np.clip(times - visits.start[index], 0, lengths[index])
    inside: Column = (np.cumsum(lengths) - lengths)[index] + so_far
    return inside


def _covered_threads(
    recording: Recording, visits: RegionIntervals
) -> Iterator[tuple[Column, RegionIntervals]]:
    """A region that only a main thread marks holds the work of all its process's threads."""
    pids, tids = np.array(recording.catalogue.threads).reshape(-1, 2).T
    for _, in_process in groups(number_rows(visits.region, visits.pid)[0]):
        pid = visits.pid[in_process[0]]
        for tid, own in groups(visits.tid[in_process]):
            everyone = tid == pid and len(own) == len(in_process)
            threads = np.flatnonzero((pids == pid) & (everyone | (tids == tid)))
            yield threads, visits.take(in_process[own])


def samples_during(recording: Recording, visits: RegionIntervals) -> Column:
    starts, slots = recording.samples.time, np.array(recording.catalogue.run.slots, np.int64)
    ends = starts + 1
    if len(slots):
        ends = np.maximum(slots.take(np.searchsorted(slots, starts, "right"), mode="clip"), ends)
    rows_of, during = dict(groups(recording.samples.thread)), np.zeros(len(starts), bool)
    for threads, own in _covered_threads(recording, visits):
        if parts := [rows_of[thread] for thread in threads.tolist() if thread in rows_of]:
            rows = np.concatenate(parts)
            inside = _time_inside(own, ends[rows]) - _time_inside(own, starts[rows])
            during[rows] |= inside >= _MIN_COVERED * (ends[rows] - starts[rows])
    return during
