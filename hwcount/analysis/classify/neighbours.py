"""What other threads were doing to each sampled access's line at the time."""

from dataclasses import dataclass

import numpy as np

from hwcount._util.columns import Column, Table, run_starts, sort_order
from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.line_accesses import LineAccesses, is_shared_and_written
from hwcount.analysis.group_sums import group_numbers
from hwcount.data.recording import Recording
from hwcount.kernel.contention import LINE_ACCESS, NEIGHBOUR_COUNTS, count_packed_neighbours


@dataclass(frozen=True)
class NeighbourCounts(Table):
    """Counts of the samples before and after each access on its line.

    Another thread's sample counts only if one of the two accesses writes, and that thread was on a
    CPU at this access's moment. A burst is a time in which a thread keeps using the line.
    """

    line: Column  # equal for the accesses to one line
    contenders: Column  # other threads' samples whose burst spans that moment
    overlapping: Column  # other threads' samples that share a byte with the access
    repeats: Column  # other samples of its own thread on these bytes
    # These have two columns: for within half a sampling period, and for within SIMULTANEOUS_NS.
    near_contenders: Column
    near_overlapping: Column
    near_part: Column  # the part of the other threads' samples that were that near


def _sampling_period_ns(recording: Recording) -> int:
    return recording.catalogue.run.typical_gap_ns or 1


def _own_sample_numbers(recording: Recording, samples: Column) -> Column:
    """Returns numbers for these samples that go up by one from a thread's sample to its next."""
    first = samples.min()
    threads = recording.samples.thread[first : samples.max() + 1]
    numbers = np.empty(len(threads), np.int32)
    numbers[sort_order(threads)] = np.arange(len(threads))
    chosen: Column = numbers[samples - first]
    return chosen


def _median_by_group(groups: Column, values: Column, group_count: int) -> Column:
    """Returns each group's lower median. That of a group with no values means nothing."""
    ranked = np.append(values[sort_order(groups, values)], 0)
    sizes = np.bincount(groups, minlength=group_count)
    starts = np.cumsum(sizes) - sizes
    medians: Column = ranked[starts + np.maximum(sizes - 1, 0) // 2]
    return medians


def _burst_bounds(groups: Column, times: Column, sample_numbers: Column) -> tuple[Column, Column]:
    """Cuts each group at its long pauses. Returns the start and the end of each row's burst."""
    order = sort_order(groups)
    groups = groups[order]
    times = times[order]
    pauses = np.diff(sample_numbers[order], prepend=0)
    starts_group = run_starts(groups)

    is_pause = ~starts_group & (pauses > 0)
    medians = _median_by_group(groups[is_pause], pauses[is_pause], groups[-1] + 1)
    longest = np.minimum(thresholds.MAX_PAUSE_MEDIANS * medians, thresholds.MAX_PAUSE_SAMPLES)
    starts_burst = starts_group | (pauses > longest[groups])

    firsts = np.flatnonzero(starts_burst)
    lasts = np.append(firsts[1:], len(order)) - 1
    burst = np.empty(len(order), np.int32)
    burst[order] = np.cumsum(starts_burst) - 1
    return times[firsts][burst], times[lasts][burst]


def _pack(recording: Recording, accesses: LineAccesses, lines: Column, rows: Column) -> Column:
    """Returns these rows as the C loop takes them."""
    packed = np.empty(len(rows), LINE_ACCESS)
    for name in ("thread", "sample", "first_byte", "last_byte", "writes"):
        packed[name] = getattr(accesses, name)[rows]
    samples = accesses.sample[rows]
    packed["line"] = lines[rows]
    packed["time"] = recording.samples.time[samples]
    packed["burst_start"], packed["burst_end"] = _burst_bounds(
        group_numbers(packed["line"], packed["thread"], packed["writes"]),
        packed["time"],
        _own_sample_numbers(recording, samples),
    )
    return packed


def _near_parts(
    recording: Recording, samples: Column, spans_ns: Column, near_ns: tuple[int, int]
) -> Column:
    """Returns the part of the samples in each access's span that lie within each of `near_ns`.

    Timers do not drift evenly, so this goes by how many other samples really were that near.
    """
    first = samples.min()
    times = recording.samples.time[first : samples.max() + 1]

    def other_samples_within(reach_ns: int) -> Column:
        every = np.searchsorted(times, times + reach_ns, "right")
        every -= np.searchsorted(times, times - reach_ns)
        # The sample itself, and those of its own thread on each side of it.
        own = 1 + reach_ns // _sampling_period_ns(recording) * 2
        return every - own

    others = [other_samples_within(reach_ns) for reach_ns in near_ns]
    # The wider reach is long enough for samples to fall evenly in it, so its part of the span goes
    # by time. The narrower one gets the part of that which its samples really were.
    part_of_wider = (np.maximum(others, 0) / np.maximum(others[0], 1)).T.astype(np.float32)
    wider_ns = 2 * near_ns[0]
    wider_part_of_span = wider_ns / np.maximum(spans_ns, wider_ns)
    parts: Column = part_of_wider[samples - first] * wider_part_of_span[:, None]
    return parts


def count_neighbours(recording: Recording, accesses: LineAccesses) -> NeighbourCounts:
    half_period_ns = max(_sampling_period_ns(recording) // 2, thresholds.SIMULTANEOUS_NS)
    near_ns = (half_period_ns, thresholds.SIMULTANEOUS_NS)
    lines, firsts = accesses.number_lines()
    counts = np.zeros(len(accesses), NEIGHBOUR_COUNTS)
    rows = np.flatnonzero(is_shared_and_written(accesses, lines, firsts)[lines])
    if len(rows):
        rows = rows[sort_order(lines[rows])]
        counts[rows] = count_packed_neighbours(
            _pack(recording, accesses, lines, rows),
            thresholds.NEIGHBOUR_REACH_ACCESSES,
            near_ns,
            recording.run_intervals,
            len(recording.catalogue.threads),
        )
    return NeighbourCounts(
        line=lines,
        contenders=counts["contenders"],
        overlapping=counts["overlapping"],
        repeats=counts["repeats"],
        near_contenders=counts["near_contenders"],
        near_overlapping=counts["near_overlapping"],
        near_part=_near_parts(recording, accesses.sample, counts["span_ns"], near_ns),
    )
