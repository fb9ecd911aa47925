"""Which samples fell in a marked region, and how much of the region they stand for."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, groups
from hwcount.analysis.group_sums import group_numbers
from hwcount.data.recording import Recording
from hwcount.data.tables import RegionIntervals

_MIN_COVERED_PART = 0.99  # of a sample's time, which for the cache model is a whole slot


class RegionCoverage(NamedTuple):
    """How well a source's slots of time fit one region. Times are in nanoseconds."""

    name: str
    time: int  # that the threads which were seen spent in it
    time_in_whole_slots: int
    longest_visit: int
    slot_length: int  # at the start of that visit


def _time_inside(intervals: RegionIntervals, times: Column) -> Column:
    """Returns how long one thread had been in a region, all told, by each of these times."""
    lengths = intervals.end - intervals.start
    latest = np.maximum(np.searchsorted(intervals.start, times, "right") - 1, 0)
    in_earlier = (np.cumsum(lengths) - lengths)[latest]
    in_latest = np.clip(times - intervals.start[latest], 0, lengths[latest])
    inside: Column = in_earlier + in_latest
    return inside


def _is_inside(intervals: RegionIntervals, starts: Column, ends: Column) -> Column:
    """Returns which of these spans one thread spent in a region."""
    inside = _time_inside(intervals, ends) - _time_inside(intervals, starts)
    is_inside: Column = inside >= _MIN_COVERED_PART * (ends - starts)
    return is_inside


def _thread_ids(recording: Recording) -> tuple[Column, Column]:
    pids, tids = np.array(recording.catalogue.threads).reshape(-1, 2).T
    return pids, tids


def _covered_threads(
    pids: Column, tids: Column, intervals: RegionIntervals
) -> Iterator[tuple[Column, RegionIntervals]]:
    """Yields the threads that one thread's intervals in one region cover, with those intervals.

    A region that only a main thread marks holds the work of all its process's threads.
    """
    for _, rows in groups(group_numbers(intervals.region, intervals.pid)):
        of_process = intervals.take(rows)
        pid = of_process.pid[0]
        only_main_thread = (of_process.tid == pid).all()
        for tid, of_thread in groups(of_process.tid):
            covered = pids == pid
            if not only_main_thread:
                covered &= tids == tid
            yield np.flatnonzero(covered), of_process.take(of_thread)


def _sample_ends(recording: Recording) -> Column:
    """Returns when each sample ends: with its slot if the run has slots, and otherwise at once."""
    starts = recording.samples.time
    ends: Column = starts + 1
    slot_bounds = np.array(recording.catalogue.run.slots, np.int64)
    if len(slot_bounds):
        slot_ends = slot_bounds.take(np.searchsorted(slot_bounds, starts, "right"), mode="clip")
        ends = np.maximum(slot_ends, ends)
    return ends


def samples_during(recording: Recording, intervals: RegionIntervals) -> Column:
    """Returns, for each sample, whether it lies in one of these intervals."""
    starts = recording.samples.time
    ends = _sample_ends(recording)
    samples_of_thread = dict(groups(recording.samples.thread))
    during = np.zeros(len(starts), bool)
    for threads, own in _covered_threads(*_thread_ids(recording), intervals):
        parts = [samples_of_thread[one] for one in threads.tolist() if one in samples_of_thread]
        if parts:
            rows = np.concatenate(parts)
            during[rows] |= _is_inside(own, starts[rows], ends[rows])
    return during


def moments_during(intervals: RegionIntervals, pids: Column, tids: Column, times: Column) -> Column:
    """Returns, for each of these threads and times, whether it lies in one of the intervals."""
    during = np.zeros(len(times), bool)
    for rows, own in _covered_threads(pids, tids, intervals):
        during[rows] |= _is_inside(own, times[rows], times[rows] + 1)
    return during


def slot_coverage(recording: Recording, name: str, intervals: RegionIntervals) -> RegionCoverage:
    """Returns how much of one region lies in whole slots, for a run that has slots."""
    bounds = np.array(recording.catalogue.run.slots, np.int64)
    slot_lengths = np.diff(bounds)
    # A visit that was never ended lasts until the run ends.
    intervals = replace(intervals, end=np.minimum(intervals.end, bounds[-1]))
    time = time_in_whole_slots = longest_visit = slot_length = 0
    for threads, own in _covered_threads(*_thread_ids(recording), intervals):
        if not len(threads):
            continue
        visits = own.end - own.start
        time += int(visits.sum())
        time_in_whole_slots += int(slot_lengths[_is_inside(own, bounds[:-1], bounds[1:])].sum())
        if visits.max() > longest_visit:
            longest_visit = int(visits.max())
            slot = np.searchsorted(bounds, own.start[visits.argmax()], "right") - 1
            slot_length = int(slot_lengths.take(slot, mode="clip"))
    return RegionCoverage(name, time, time_in_whole_slots, longest_visit, slot_length)
