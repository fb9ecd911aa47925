"""Accesses cut up by cache line, and what other threads did to each line at the time."""

from dataclasses import dataclass, replace

import numpy as np

from hwcount._util.columns import Column, Table, number_rows, run_starts, sort_order
from hwcount.data.access_ops import WRITE
from hwcount.data.recording import Recording
from hwcount.kernel.contention import EVIDENCE, TOUCH, weigh_touches

# A thread has stopped work on a line after a pause this many times its usual one, or this long.
# Pauses are counted in the thread's own samples, so that time off the CPU is no pause.
USUAL_PAUSES = 6
MAX_PAUSE = 500
REACH = 64  # touches each way
# In nanoseconds. Any nearer, and one thread's interrupt would show in the other's sample.
_NEAREST = 60_000


@dataclass(frozen=True)
class LineAccesses(Table):
    """In the order of time."""

    access: Column
    sample: Column
    thread: Column
    object: Column
    memory: Column
    line: Column  # its number in that memory
    first: Column
    last: Column
    writes: Column


@dataclass(frozen=True)
class NeighbourCounts(Table):
    """See struct hwc_evidence in csrc/native/contention.h."""

    line: Column
    rivals: Column
    overlapping: Column
    repeats: Column
    # These have a column for each of two spans of time round the touch.
    near_rivals: Column
    near_overlapping: Column
    near_part: Column  # of the other threads' samples that were looked at


def routines_of(recording: Recording) -> Column:
    """For each instruction, the number of its function."""
    return np.array([code.function_id for code in recording.catalogue.code], np.int32)


def touches_of(recording: Recording, rows: Column, line_size: int) -> LineAccesses:
    """An access that straddles two lines touches both."""
    accesses, blocks = recording.accesses, recording.blocks
    block, sample = recording.access_blocks[rows], accesses.sample[rows]
    position = accesses.address[rows] - blocks.address[block] + blocks.position[block]
    line, first = np.divmod(position.view(np.int64), line_size)
    last = (first + np.maximum(accesses.size[rows], 1) - 1).astype(np.int32)
    touches = LineAccesses(
        rows,
        sample,
        recording.samples.thread[sample],
        blocks.object[block],
        blocks.memory[block],
        line,
        first.astype(np.int32),
        last,
        accesses.op[rows] & WRITE != 0,
    )
    if (straddles := last >= line_size).any():
        touches = touches.take(np.repeat(np.arange(len(rows)), 1 + straddles))
        second = ~run_starts(touches.access)
        touches = replace(
            touches,
            line=touches.line + second,
            first=touches.first * ~second,
            last=np.minimum(touches.last - line_size * second, line_size - 1),
        )
    return touches


def each_line(touches: LineAccesses, masks: Column) -> tuple[LineAccesses, Column]:
    """A row of the exact source may stand for several lines. Also returns each one's row."""
    bits = np.maximum(masks, 1).astype("<u8").view(np.uint8)
    owners, steps = np.divmod(np.flatnonzero(np.unpackbits(bits, bitorder="little")), 64)
    touches = touches.take(owners)
    return replace(touches, line=touches.line + steps), owners


def _spells(groups: Column, times: Column, ticks: Column) -> tuple[Column, Column]:
    """The start and end of the unbroken work that each touch is part of."""
    order = sort_order(groups)
    groups, times = groups[order], times[order]
    pauses = np.diff(ticks[order], prepend=0)
    new_group = run_starts(groups)
    measured = ~new_group & (pauses > 0)
    ranked = np.append(pauses[measured][sort_order(groups[measured], pauses[measured])], 0)
    counts = np.bincount(groups[measured], minlength=groups[-1] + 1)
    median = ranked[np.cumsum(counts) - counts + np.maximum(counts - 1, 0) // 2]
    breaks = new_group | (pauses > np.minimum(USUAL_PAUSES * median[groups], MAX_PAUSE))
    first = np.flatnonzero(breaks)
    spell = np.empty(len(order), np.int32)
    spell[order] = np.cumsum(breaks) - 1
    return times[first][spell], times[np.append(first[1:], len(order)) - 1][spell]


def _ticks(recording: Recording, samples: Column) -> Column:
    """Numbers that go up by one from each sample of a thread to its next."""
    first = samples.min()
    threads = recording.samples.thread[first : samples.max() + 1]
    ticks = np.empty(len(threads), np.int32)
    ticks[sort_order(threads)] = np.arange(len(threads))
    own: Column = ticks[samples - first]
    return own


def _near_parts(
    recording: Recording, samples: Column, spans: Column, nearness: tuple[int, int]
) -> Column:
    """Timers do not drift evenly, so go by how many other samples really were that near."""
    first = samples.min()
    times = recording.samples.time[first : samples.max() + 1]
    period = recording.catalogue.run.typical_gap_ns or 1
    others = [
        np.searchsorted(times, times + width, "right")
        - np.searchsorted(times, times - width)
        - (1 + width // period * 2)
        for width in nearness
    ]
    of_wider = (np.maximum(others, 0) / np.maximum(others[0], 1)).T.astype(np.float32)
    wider_part = 2 * nearness[0] / np.maximum(spans, 2 * nearness[0])
    parts: Column = of_wider[samples - first] * wider_part[:, None]
    return parts


def weigh(recording: Recording, touches: LineAccesses) -> NeighbourCounts:
    lines, firsts = number_rows(touches.memory, touches.line)
    several = np.bincount(lines, touches.thread != touches.thread[firsts][lines]) > 0
    rows = np.flatnonzero((several & (np.bincount(lines, touches.writes) > 0))[lines])
    period, found = recording.catalogue.run.typical_gap_ns or 1, np.zeros(len(touches), EVIDENCE)
    nearness = (max(period // 2, _NEAREST), _NEAREST)
    if len(rows):
        rows = rows[sort_order(lines[rows])]
        packed = np.empty(len(rows), TOUCH)
        for name in ("thread", "sample", "first", "last", "writes"):
            packed[name] = getattr(touches, name)[rows]
        samples = touches.sample[rows]
        packed["line"], packed["time"] = lines[rows], recording.samples.time[samples]
        activity, _ = number_rows(packed["line"], packed["thread"], packed["writes"])
        spells = _spells(activity, packed["time"], _ticks(recording, samples))
        packed["spell_start"], packed["spell_end"] = spells
        run_intervals = recording.run_intervals
        first = np.searchsorted(
            run_intervals.thread, np.arange(len(recording.catalogue.threads) + 1)
        )
        found[rows] = weigh_touches(
            packed, REACH, nearness, (first, run_intervals.start, run_intervals.end)
        )
    counts = ("rivals", "overlapping", "repeats", "near_rivals", "near_overlapping")
    near_part = _near_parts(recording, touches.sample, found["span"], nearness)
    return NeighbourCounts(
        line=lines, near_part=near_part, **{name: found[name] for name in counts}
    )
