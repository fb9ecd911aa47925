"""Which objects' threads would meet on a line under another placement, leaving time aside.

This looks at a bounded part of the accesses, so that a long run costs little more than a short one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, distinct_values, number_rows
from hwcount.analysis.classify.line_accesses import LineAccesses, cut_by_line, is_shared_and_written
from hwcount.analysis.group_sums import any_by_group, largest_first, varies_by_group
from hwcount.analysis.risks.placements import WIDE_LINE_BYTES, Placement, Placer
from hwcount.data.recording import Recording

# These bound the work.
_MAX_ACCESSES = 20_000
_MAX_BLOCKS = 256
_MAX_CANDIDATES = 12
# A placement is as good as the best if this part as many uses meet under it.
_NEARLY_AS_MANY = 0.75


class Candidate(NamedTuple):
    object: int
    placement: Placement
    meeting: Column  # some of the accesses that would meet, its own and its neighbours'


def on_lines_of(accesses: LineAccesses, number: int) -> LineAccesses:
    """Returns the rows on those lines that have some of this object."""
    lines, _ = accesses.number_lines()
    return accesses.take(any_by_group(lines, accesses.object == number)[lines])


def _thinned(counts: Column) -> tuple[Column, Column]:
    """Returns some rows, chosen by their counts, and the part of all uses that each stands for."""
    rows = np.flatnonzero(counts)
    if len(rows) <= _MAX_ACCESSES:
        return rows, counts[rows] / max(counts.sum(), 1)
    totals = np.cumsum(counts)
    # Not evenly spaced, since threads' samples alternate and a fixed stride could miss one thread.
    marks = np.sort(np.random.default_rng(0).random(_MAX_ACCESSES)) * totals[-1]
    rows, times = np.unique(np.searchsorted(totals, marks, "right"), return_counts=True)
    return rows, times / _MAX_ACCESSES


def _near_other_threads(recording: Recording, rows: Column) -> Column:
    """Returns the accesses to stretches that several threads use, and that one of them writes."""
    accesses = cut_by_line(recording, rows, WIDE_LINE_BYTES)
    is_near = np.zeros(len(accesses), bool)
    for half in (0, 1):  # the stretches overlap, so that each pair of lines is in one
        stretches, firsts = number_rows(accesses.memory, (accesses.line + half) // 2)
        is_near |= is_shared_and_written(accesses, stretches, firsts)[stretches]
    return distinct_values(accesses.access[is_near])


class Screen:
    """`counts` has how many uses each access stands for."""

    def __init__(self, recording: Recording, counts: Column, line_size: int) -> None:
        self._recording = recording
        self._line_size = line_size
        self._rows, self._parts = _thinned(counts)
        near = _near_other_threads(recording, self._rows)
        blocks = recording.access_blocks
        busyness = np.bincount(blocks[near], self._parts_of(near))
        busiest = largest_first(busyness)[:_MAX_BLOCKS]
        busiest = busiest[busyness[busiest] > 0]
        self._near = near[np.isin(blocks[near], busiest)]
        self.placer = Placer(recording, self._rows[np.isin(blocks[self._rows], busiest)], line_size)

    def _parts_of(self, rows: Column) -> Column:
        parts: Column = self._parts[np.searchsorted(self._rows, rows)]
        return parts

    def _meets_anew(self, moved: LineAccesses, placement: Placement) -> Column:
        """Returns which rows are on a line that joins the bytes of two lines and of two threads."""
        lines, firsts = moved.number_lines()
        positions = moved.line * placement.line_size + moved.first_byte - placement.shift
        joins = varies_by_group(lines, firsts, positions // self._line_size)
        shared = is_shared_and_written(moved, lines, firsts)
        meets: Column = (joins & shared)[lines]
        return meets

    def _meeting(self, placement: Placement) -> LineAccesses:
        moved = self.placer.place(self._near, placement)
        return moved.take(self._meets_anew(moved, placement))

    def candidates(self, placements: Sequence[Placement], least_part: float) -> list[Candidate]:
        """Returns the objects with the most meetings, each with its first good placement."""
        if not placements or not len(self._near):
            return []
        meetings = [self._meeting(placement) for placement in placements]
        count = len(self._recording.catalogue.objects)
        parts = np.array([np.bincount(m.object, self._parts_of(m.access), count) for m in meetings])
        most = parts.max(axis=0)
        found = []
        for number in largest_first(most)[:_MAX_CANDIDATES].tolist():
            if most[number] > 0 and most[number] >= least_part:
                chosen = int((parts[:, number] >= _NEARLY_AS_MANY * most[number]).argmax())
                rows = on_lines_of(meetings[chosen], number).access
                found.append(Candidate(number, placements[chosen], rows))
        return found
