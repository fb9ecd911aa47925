"""True or false sharing, for each access."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from hwcount._util.columns import Column, groups, number_rows
from hwcount._util.progress import Progress
from hwcount.analysis.classify.exact import classes_of
from hwcount.analysis.classify.folding import OwnershipPattern, Pattern, find_spread
from hwcount.analysis.classify.hardware import from_other_cores, memory_totals
from hwcount.analysis.classify.line_accesses import LineAccesses, routines_of, touches_of, weigh
from hwcount.analysis.classify.rules import FALSE, TRUE, UNJUDGED, UNSHARED, judge
from hwcount.data.recording import Recording

_MIN_SPREAD_TOUCHES = 30
_MAX_SPREAD_OBJECTS = 32
# Contention is local in time, so a run is judged piece by piece, in bounded memory.
WINDOW_SAMPLES = 1 << 16


@dataclass(frozen=True)
class Classes:
    of_access: Column
    interleavings: dict[int, OwnershipPattern]  # by object


def _filled_in(classes: Column, folded: Column, spread: OwnershipPattern) -> Column:
    """The classes of an object's touches, given those that they have with its lines folded."""
    if spread.pattern is Pattern.IRREGULAR:
        folded = np.minimum(folded, FALSE)
    elif spread.pattern is Pattern.ROAMING:
        # Folding shows only that the threads were in the object at the same time.
        counts = np.bincount(classes, minlength=TRUE + 1)
        usual = int(counts.argmax())
        folded = np.where(folded == UNSHARED, UNSHARED, max(usual, UNJUDGED))
    return np.where(classes == UNSHARED, folded, classes)


def _written(touches: LineAccesses, presumed: Column) -> Column:
    """The hardware can sample the load of an update a hundred times as often as its store. So
    bytes that two threads were seen to write count as written whenever they are used."""
    places, _ = number_rows(touches.memory, touches.line, touches.first)
    writers = places[touches.writes][
        number_rows(places[touches.writes], touches.thread[touches.writes])[1]
    ]
    written: Column = (
        touches.writes | presumed | (np.bincount(writers, minlength=len(places))[places] > 1)
    )
    return written


class _Classifier:
    def __init__(self, recording: Recording, line_size: int) -> None:
        self._recording, self._line_size = recording, line_size
        self._routines = routines_of(recording)
        # Someone wrote a line that came modified, and most often it is those who load it.
        self._loads_only = memory_totals(recording, slice(None)).stores == 0
        self.classes = Classes(np.zeros(len(recording.accesses), np.uint8), {})

    def _judge(self, touches: LineAccesses) -> Column:
        code = self._recording.accesses.code[touches.access]
        taken = from_other_cores(self._recording, touches.sample)
        if self._recording.hardware is not None:
            touches = replace(touches, writes=_written(touches, taken & self._loads_only))
        return judge(touches, weigh(self._recording, touches), code, self._routines[code], taken)

    def _judge_spread(self, touches: LineAccesses, classes: Column) -> None:
        objects, _ = number_rows(touches.object, touches.memory)
        open_counts = np.bincount(objects, classes == UNSHARED)
        open_counts *= np.bincount(objects, touches.writes) > 0
        busiest = np.argsort(-open_counts)[:_MAX_SPREAD_OBJECTS]
        chosen = np.flatnonzero(
            np.isin(objects, busiest[open_counts[busiest] >= _MIN_SPREAD_TOUCHES])
        )
        for _, part in groups(objects[chosen]):
            rows = chosen[part]
            own = touches.take(rows)
            if spread := find_spread(own, self._line_size):
                folded = self._judge(replace(own, line=own.line % spread.period))
                classes[rows] = _filled_in(classes[rows], folded, spread)
                if spread.pattern is not Pattern.ROAMING and folded.any():
                    self.classes.interleavings[int(own.object[0])] = spread

    def add(self, accesses: Column) -> None:
        touches = touches_of(self._recording, accesses, self._line_size)
        classes = self._judge(touches)
        self._judge_spread(touches, classes)
        np.maximum.at(self.classes.of_access, touches.access, classes)


def classify(recording: Recording, line_size: int, progress: Progress) -> Classes:
    if recording.model:
        return Classes(classes_of(recording), {})
    classifier, total = _Classifier(recording, line_size), len(recording.samples)
    edges = np.linspace(0, total, total // WINDOW_SAMPLES + 2).astype(np.int32)
    bounds = np.searchsorted(recording.accesses.sample, edges).tolist()
    for start, end in pairwise(bounds):
        if start < end:
            progress("Comparing threads", start / bounds[-1])
            classifier.add(np.arange(start, end))
    return classifier.classes
