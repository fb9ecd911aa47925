"""Who took each line, as far as samples can tell."""

import numpy as np

from hwcount._util.columns import Column, History
from hwcount.analysis.classify.line_accesses import LineAccesses, cut_by_line
from hwcount.analysis.classify.reasons import FALSE, Classes
from hwcount.analysis.evidence.base import TransferRows
from hwcount.data.recording import Recording

_MAX_ACCESSES = 200_000  # more are thinned, and the counts scaled up
_MAX_WRITES_SEARCHED = 16  # each way


def _nearest_other_writers(accesses: LineAccesses) -> Column:
    """Returns the other thread that was last seen to write each access's line.

    Failing that it is the next one to do so, and failing that -1.
    """
    lines, _ = accesses.number_lines()
    writes = History(lines[accesses.writes], accesses.sample[accesses.writes])
    # A search that runs off either end lands on the -1 that is added here.
    writers = np.append(accesses.thread[accesses.writes][writes.order], [-1])
    written_lines = np.append(writes.keys, [-1])
    next_write = writes.position(lines, accesses.sample)

    found = np.full(len(accesses), -1)
    earlier = range(-1, -_MAX_WRITES_SEARCHED, -1)
    later = range(_MAX_WRITES_SEARCHED)
    for distance in (*earlier, *later):
        write = np.clip(next_write + distance, -1, len(writers) - 1)
        fits = (found < 0) & (written_lines[write] == lines) & (writers[write] != accesses.thread)
        found[fits] = writers[write[fits]]
    return found


def estimate_transfers(
    recording: Recording, classes: Classes, chosen: Column, line_size: int
) -> TransferRows:
    """Puts each chosen, contended sample down to the nearest other writer of its line."""
    contended = np.flatnonzero(classes.of_access >= FALSE)
    step = len(contended) // _MAX_ACCESSES + 1
    accesses = cut_by_line(recording, contended[::step], line_size)
    writers = _nearest_other_writers(accesses)
    counted = (recording.accesses.charged & chosen)[accesses.access] & (writers >= 0)
    return TransferRows(writers, accesses.thread, np.where(counted, step, 0))
