"""Who took cache lines from whom."""

import numpy as np

from hwcount._util.columns import number_rows
from hwcount.analysis.group_sums import largest_first
from hwcount.analysis.results import Transfer
from hwcount.analysis.views import View

MAX_PAIRS = 64 * 64


def count_transfers(view: View) -> list[Transfer]:
    """Returns the busiest pairs of threads, the busiest first."""
    whole = view.whole
    rows = whole.evidence.transfers(whole.classes, view.chosen_in_whole(), view.line_size)
    counted = rows.times > 0
    taken_by = rows.taken_by[counted]
    taken_from = rows.taken_from[counted]
    pairs, firsts = number_rows(taken_by, taken_from)
    totals = np.bincount(pairs, rows.times[counted])

    threads = view.recording.catalogue.threads
    transfers = []
    for pair in largest_first(totals)[:MAX_PAIRS]:
        taker = threads[taken_by[firsts[pair]]]
        loser = threads[taken_from[firsts[pair]]]
        transfers.append(Transfer(taker.tid, loser.tid, int(totals[pair])))
    return transfers
