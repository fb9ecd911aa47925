"""Buffers that one thread fills and another then takes. They move, but are not contended."""

import numpy as np

from hwcount._util.columns import Column
from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.line_accesses import (
    cut_by_line,
    expand_line_masks,
    is_shared_and_written,
    objects_of,
)
from hwcount.data.recording import Recording
from hwcount.data.tables import MissRows


def _count_shared_lines(recording: Recording, miss_rows: MissRows, object_number: int) -> int:
    # A long sweep's misses are booked on only a sample of its lines, so go by all the object's use.
    rows = np.flatnonzero(objects_of(recording) == object_number)
    accesses = cut_by_line(recording, rows, recording.catalogue.run.line_size)
    accesses, _ = expand_line_masks(accesses, miss_rows.lines[accesses.access])
    return int(is_shared_and_written(accesses, *accesses.number_lines()).sum())


def find_hand_over(
    recording: Recording, miss_rows: MissRows, object_number: int, rows: Column
) -> Column:
    """Returns which of an object's contended rows are only a hand-over.

    Repeated sharing never is. The rest is if it has too few misses for the lines that are shared.
    """
    not_repeated: Column = ~miss_rows.repeated[rows]
    misses = int(miss_rows.misses[rows[not_repeated]].sum())
    lines = _count_shared_lines(recording, miss_rows, object_number)
    if misses < thresholds.MIN_CONTENDED_MISSES_PER_LINE * lines:
        return not_repeated
    return np.zeros(len(rows), bool)
