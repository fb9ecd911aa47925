"""The cache line that best shows a finding, and which of its bytes each thread used."""

from typing import NamedTuple

import numpy as np

from hwcount._util.columns import groups
from hwcount.analysis.classify.folding import fold
from hwcount.analysis.classify.line_accesses import LineAccesses
from hwcount.analysis.classify.reasons import Ownership, OwnershipPattern
from hwcount.analysis.group_sums import first_rows, varies_by_group
from hwcount.analysis.results import ByteUse, LineMap
from hwcount.analysis.views import View

# A line on which several threads were seen shows more, so it is preferred by this factor.
_SEVERAL_THREADS_FACTOR = 10


class BusiestLine(NamedTuple):
    address: int | None  # None for a line of a folded object
    accesses: LineAccesses  # the contended ones, of any object


def _row_on_busiest_line(view: View, accesses: LineAccesses) -> int:
    lines, firsts = accesses.number_lines()
    counts = np.bincount(lines, view.evidence.weights.counts[accesses.access])
    has_several_threads = varies_by_group(lines, firsts, accesses.thread)
    scores = np.where(has_several_threads, _SEVERAL_THREADS_FACTOR * counts, counts)
    return int(firsts[scores.argmax()])


def _on_line_of_row(accesses: LineAccesses, row: int) -> LineAccesses:
    same_memory = accesses.memory == accesses.memory[row]
    return accesses.take(same_memory & (accesses.line == accesses.line[row]))


def find_busiest_line(
    view: View, own: LineAccesses, all_contended: LineAccesses, pattern: OwnershipPattern | None
) -> BusiestLine:
    """`own` are the accesses of one finding, and `pattern` is its object's."""
    if pattern and pattern.ownership is Ownership.PERIODIC:
        folded = fold(own, pattern.period_lines)
        return BusiestLine(None, _on_line_of_row(folded, _row_on_busiest_line(view, folded)))

    row = _row_on_busiest_line(view, own)
    line, offset = divmod(int(view.recording.accesses.address[own.access[row]]), view.line_size)
    if offset != own.first_byte[row]:  # it is the second part of an access that straddles two lines
        line += 1
    other_objects = all_contended.take(all_contended.object != own.object[0])
    every_object = LineAccesses.join([own, other_objects])
    return BusiestLine(line * view.line_size, _on_line_of_row(every_object, row))


def _mark_bytes(accesses: LineAccesses, line_size: int) -> str:
    # Reads sort first, so that writes are drawn over them.
    distinct = accesses.take(first_rows(accesses.writes, accesses.first_byte, accesses.last_byte))
    marks = np.full(line_size, ".")
    for first, last, writes in zip(
        distinct.first_byte, distinct.last_byte, distinct.writes, strict=True
    ):
        marks[first : last + 1] = "W" if writes else "r"
    return "".join(marks.tolist())


def draw_line(view: View, line: BusiestLine) -> LineMap:
    uses = []
    for thread, rows in groups(line.accesses.thread):
        pid, tid = view.recording.catalogue.threads[thread]
        uses.append(ByteUse(pid, tid, _mark_bytes(line.accesses.take(rows), view.line_size)))
    return LineMap(line.address, uses)
