"""Accesses cut up by cache line, and what other threads did to each line at the time."""

from dataclasses import dataclass, replace

import numpy as np

from hwcount.columns import Column, Table, number_rows, run_starts, sort_order
from hwcount.decoding.instruction import WRITE
from hwcount.kernel.contention import TOUCH, weigh_touches
from hwcount.recording.model import Recording

# A thread has stopped work on a line after a pause this many times its usual one, or this many
# sampling periods long.
USUAL_PAUSES = 6
LONGEST_PAUSE = 500
REACH = 64  # touches each way


@dataclass(frozen=True)
class Touches(Table):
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
class Evidence(Table):
    line: Column  # a number for each line that could be contended, else -1
    # These three are those of struct hwc_evidence, in csrc/native/hwcount.h.
    rivals: Column
    overlapping: Column
    repeats: Column


def touches_of(recording: Recording, rows: Column, line_size: int) -> Touches:
    """An access that straddles two lines touches both."""
    accesses, blocks = recording.accesses, recording.blocks
    block, sample = recording.access_blocks[rows], accesses.sample[rows]
    position = accesses.address[rows] - blocks.address[block] + blocks.position[block]
    line, first = np.divmod(position.view(np.int64), line_size)
    last = (first + accesses.size[rows] - 1).astype(np.int32)
    touches = Touches(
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


def _spells(groups: Column, times: Column, longest_pause: int) -> tuple[Column, Column]:
    """The start and end of the unbroken work that each touch is part of."""
    order = sort_order(groups)
    groups, times = groups[order], times[order]
    pauses = np.diff(times, prepend=times[:1])
    new_group = run_starts(groups)
    measured = ~new_group & (pauses > 0)
    capped = np.minimum(pauses[measured], longest_pause)
    ranked = np.append(capped[sort_order(groups[measured], capped)], 0)
    counts = np.bincount(groups[measured], minlength=groups[-1] + 1)
    median = ranked[np.cumsum(counts) - counts + np.maximum(counts - 1, 0) // 2]
    breaks = new_group | (pauses > np.minimum(USUAL_PAUSES * median[groups], longest_pause))
    first = np.flatnonzero(breaks)
    spell = np.empty(len(order), np.int32)
    spell[order] = np.cumsum(breaks) - 1
    return times[first][spell], times[np.append(first[1:], len(order)) - 1][spell]


def weigh(recording: Recording, touches: Touches) -> Evidence:
    lines, firsts = number_rows(touches.memory, touches.line)
    several = np.bincount(lines, touches.thread != touches.thread[firsts][lines]) > 0
    possible = (several & (np.bincount(lines, touches.writes) > 0))[lines]
    counts = np.zeros((3, len(touches)), np.int32)
    if possible.any():
        rows = np.flatnonzero(possible)
        rows = rows[sort_order(lines[rows])]
        packed = np.empty(len(rows), TOUCH)
        for name in ("thread", "sample", "first", "last", "writes"):
            packed[name] = getattr(touches, name)[rows]
        packed["line"], packed["time"] = lines[rows], recording.samples.time[touches.sample[rows]]
        activity, _ = number_rows(packed["line"], packed["thread"], packed["writes"])
        longest = LONGEST_PAUSE * recording.catalogue.run.period
        packed["spell_start"], packed["spell_end"] = _spells(activity, packed["time"], longest)
        stints = recording.stints
        first = np.searchsorted(stints.thread, np.arange(len(recording.catalogue.threads) + 1))
        found = weigh_touches(packed, REACH, (first, stints.start, stints.end))
        counts[:, rows] = found["rivals"], found["overlapping"], found["repeats"]
    return Evidence(np.where(possible, lines, -1), *counts)
