"""True or false sharing, for each access."""

from dataclasses import dataclass, replace

import numpy as np

from hwcount.analysis.interleaving import find_spread
from hwcount.analysis.touches import Evidence, Touches, touches_of, weigh
from hwcount.columns import Column, groups, number_rows
from hwcount.progress import Progress
from hwcount.recording.model import Recording

# An access that straddles two lines takes the higher of their classes.
UNSHARED, UNJUDGED, FALSE, TRUE = range(4)

FEWEST_RIVALS = 3
_FEWEST_REPEATS = 5
_TRUE_OVERLAP = 0.1
_POOLED_OVERLAP = 0.25
_LOOK_AHEAD_PART = 0.02
_FEWEST_SPREAD_TOUCHES = 30
_MOST_SPREAD_OBJECTS = 32
# Contention is local in time, so a run is judged piece by piece, in bounded memory.
WINDOW_SAMPLES = 1 << 16


@dataclass(frozen=True)
class Classes:
    of_access: Column
    periods: dict[int, int]  # in lines, for each object that threads interleave in


def _total(groups: Column, values: Column) -> Column:
    """For each row, the sum over its group."""
    totals: Column = np.bincount(groups, values)[groups]
    return totals


def _part(groups: Column, values: Column) -> Column:
    means: Column = _total(groups, values) / np.bincount(groups)[groups]
    return means


def _reads_ahead_of_true(touches: Touches, lines: Column, routines: Column, true: Column) -> Column:
    """A lock first reads a word that nobody writes, and then takes the word that all do. The
    miss falls on the first, but the line had to come anyway."""
    visit, _ = number_rows(lines, routines)
    goes_on_to_true = _part(visit, true) >= _LOOK_AHEAD_PART
    lost_to_true = 2 * _total(lines, true & touches.writes) >= _total(lines, touches.writes)
    ahead: Column = ~touches.writes & goes_on_to_true & lost_to_true
    return ahead


def _judge(touches: Touches, evidence: Evidence, code: Column, routines: Column) -> Column:
    classes = np.full(len(touches), UNSHARED, np.uint8)
    rows = np.flatnonzero(evidence.rivals >= FEWEST_RIVALS)
    touches, evidence = touches.take(rows), evidence.take(rows)
    code = code[touches.access]
    chances = np.minimum(evidence.repeats, evidence.rivals)
    true = evidence.overlapping > _TRUE_OVERLAP * chances
    # Where a thread seldom comes back to the same bytes, as in a shared table, finding no other
    # thread on them says little. Ask all the touches of that instruction.
    pool, _ = number_rows(touches.object, code)
    pooled = _total(pool, evidence.overlapping) > _POOLED_OVERLAP * _total(pool, chances)
    thin = chances < _FEWEST_REPEATS
    true |= thin & pooled
    # Bytes that are seldom sampled, such as a lock's owner, go with the rest of the visit.
    visit, _ = number_rows(evidence.line, touches.thread, routines[code])
    true |= thin & (_part(visit, true) > 0.5)
    true |= _reads_ahead_of_true(touches, evidence.line, routines[code], true)
    classes[rows] = np.where(true, TRUE, FALSE)
    return classes


class _Classifier:
    def __init__(self, recording: Recording, line_size: int) -> None:
        self._recording, self._line_size = recording, line_size
        self._routines = np.array([code.routine for code in recording.catalogue.code], np.int32)
        self.classes = Classes(np.zeros(len(recording.accesses), np.uint8), {})

    def _judge(self, touches: Touches) -> Column:
        evidence = weigh(self._recording, touches)
        return _judge(touches, evidence, self._recording.accesses.code, self._routines)

    def _judge_spread(self, touches: Touches, classes: Column) -> None:
        objects, _ = number_rows(touches.object, touches.memory)
        open_counts = np.bincount(objects, classes == UNSHARED)
        open_counts *= np.bincount(objects, touches.writes) > 0
        busiest = np.argsort(-open_counts)[:_MOST_SPREAD_OBJECTS]
        chosen = np.flatnonzero(
            np.isin(objects, busiest[open_counts[busiest] >= _FEWEST_SPREAD_TOUCHES])
        )
        for _, part in groups(objects[chosen]):
            rows = chosen[part]
            own = touches.take(rows)
            if spread := find_spread(own, self._line_size):
                folded = self._judge(replace(own, line=own.line % spread.period))
                if not spread.interleaved:
                    folded = np.minimum(folded, UNJUDGED)
                elif (folded == FALSE).any():
                    self.classes.periods[int(own.object[0])] = spread.period
                classes[rows] = np.where(classes[rows] == UNSHARED, folded, classes[rows])

    def add(self, accesses: Column) -> None:
        touches = touches_of(self._recording, accesses, self._line_size)
        classes = self._judge(touches)
        self._judge_spread(touches, classes)
        np.maximum.at(self.classes.of_access, touches.access, classes)


def classify(recording: Recording, line_size: int, progress: Progress) -> Classes:
    classifier, total = _Classifier(recording, line_size), len(recording.samples)
    edges = np.linspace(0, total, total // WINDOW_SAMPLES + 2).astype(np.int32)
    bounds = np.searchsorted(recording.accesses.sample, edges).tolist()
    for start, end in zip(bounds, bounds[1:], strict=False):
        if start < end:
            progress("Comparing threads", start / bounds[-1])
            classifier.add(np.arange(start, end))
    return classifier.classes
