"""Which sharing was repeated, in a recording of the exact source that does not say."""

import numpy as np

from hwcount._util.columns import Column, number_rows
from hwcount.data.recording import Recording

# These are the values of the model that wrote such files.
_REPEATED_LOSSES = 3
_ROWS_IN_A_CROWDED_SLOT = 1024


def proven_repeats(recording: Recording) -> Column:
    """Returns True for the sharing of each line that some thread certainly missed repeatedly."""
    assert recording.model
    miss_rows, blocks = recording.model.miss_rows, recording.blocks
    rows = np.flatnonzero(miss_rows.misses + miss_rows.invalidations > 0)
    samples, block = recording.samples.take(rows), recording.access_blocks[rows]
    position = recording.accesses.address[rows] - blocks.address[block] + blocks.position[block]
    line_size = np.uint64(recording.catalogue.run.line_size)
    lines, _ = number_rows(blocks.memory[block], position // line_size)
    # In a crowded slot a row also holds other lines' misses, so the slot proves only one.
    slots, _ = number_rows(samples.thread, samples.time)
    crowded = np.bincount(slots)[slots] >= _ROWS_IN_A_CROWDED_SLOT
    certain = np.where(crowded, 0, miss_rows.misses[rows])
    missed = np.flatnonzero(crowded & (miss_rows.misses[rows] > 0))
    _, first_of_slot_and_line = number_rows(slots[missed], lines[missed])
    certain[missed[first_of_slot_and_line]] = 1
    users, _ = number_rows(lines, samples.thread)
    often = np.bincount(users, certain)[users] >= _REPEATED_LOSSES
    repeated = np.zeros(len(miss_rows), bool)
    repeated[rows] = np.isin(lines, lines[often])
    return repeated
