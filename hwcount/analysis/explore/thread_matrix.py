"""Who took cache lines from whom."""

import numpy as np

from hwcount._util.columns import Column, History, number_rows
from hwcount.analysis.classify.line_accesses import touches_of
from hwcount.analysis.classify.rules import FALSE
from hwcount.analysis.results import Transfer
from hwcount.analysis.views import View

MAX_PAIRS = 64 * 64
_ENOUGH_TOUCHES = 200_000
_WRITES_LOOKED_AT = 16


def _estimated(view: View) -> tuple[Column, ...]:
    """A contended sample is put down to the other thread last seen to write its line."""
    recording, line_size = view.whole.recording, view.line_size
    rows = np.flatnonzero(view.whole.classes.of_access >= FALSE)
    step = len(rows) // _ENOUGH_TOUCHES + 1
    touches = touches_of(recording, rows[::step], line_size)
    lines, _ = number_rows(touches.memory, touches.line)
    writes = History(lines[touches.writes], touches.sample[touches.writes])
    writers = np.append(touches.thread[touches.writes][writes.order], -1)
    place, takers = writes.position(lines, touches.sample), np.full(len(touches), -1)
    for back in (*range(1, _WRITES_LOOKED_AT), *range(0, -_WRITES_LOOKED_AT, -1)):
        at = np.clip(place - back, -1, len(writers) - 1)
        found = (
            (takers < 0)
            & (np.append(writes.keys, -1)[at] == lines)
            & (writers[at] != touches.thread)
        )
        takers[found] = writers[at[found]]
    counted = (recording.accesses.charged & view.chosen())[touches.access] & (takers >= 0)
    return takers, touches.thread, step * counted


def transfers(view: View) -> list[Transfer]:
    recording = view.recording
    if model := recording.model:
        takers, losers, counts = (
            model.miss_rows.other,
            recording.samples.thread,
            model.miss_rows.misses,
        )
    else:
        takers, losers, counts = _estimated(view)
    takers, losers, counts = (column[counts > 0] for column in (takers, losers, counts))
    pairs, firsts = number_rows(takers, losers)
    totals, threads = np.bincount(pairs, counts), recording.catalogue.threads
    return [
        Transfer(threads[takers[firsts[n]]].tid, threads[losers[firsts[n]]].tid, int(totals[n]))
        for n in np.argsort(-totals, kind="stable")[:MAX_PAIRS]
    ]
