"""A finding needs two threads, although the second may be outside it."""

from functools import cached_property

import numpy as np

from hwcount._util.columns import Column
from hwcount.analysis.classify.line_accesses import LineAccesses, cut_by_line
from hwcount.analysis.classify.reasons import FALSE, Reason
from hwcount.analysis.views import View


def _are_several(threads: Column) -> bool:
    return bool((threads != threads[0]).any())


class Partners:
    """It looks for the other thread in the whole run, since a filter may have left that out."""

    def __init__(self, view: View) -> None:
        self._view = view

    @cached_property
    def _accesses(self) -> LineAccesses:
        whole = self._view.whole
        rows = np.arange(len(whole.recording.accesses), dtype=np.int32)
        return cut_by_line(whole.recording, rows, whole.line_size)

    @cached_property
    def _lines(self) -> Column:
        return self._accesses.number_lines()[0]

    def exist_for(self, number: int, rows: Column) -> bool:
        """Returns whether two threads were seen at these contended accesses of an object."""
        recording, whole = self._view.recording, self._view.whole
        if recording.model:  # each of its rows is a line that another thread had
            return True
        if (self._view.classes.reasons[rows] == Reason.SPIN_ENDED).any():  # another ended it
            return True
        if _are_several(recording.samples.thread[recording.accesses.sample[rows]]):
            return True
        accesses = self._accesses
        own_lines = self._lines[np.isin(accesses.access, self._view.rows_in_whole(rows))]
        is_near = np.isin(self._lines, own_lines)
        # The lines of a large object are judged together. An area holds unrelated things.
        is_area = recording.catalogue.objects[number].is_unnamed_area
        if not is_area or number in whole.classes.interleavings:
            is_contended = whole.classes.of_access[accesses.access] >= FALSE
            is_near |= (accesses.object == number) & is_contended
        return _are_several(accesses.thread[is_near])
