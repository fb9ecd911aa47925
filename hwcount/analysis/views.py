"""A classified run, or a part of one.

Accesses are always classified in the whole run, where the other threads can be seen. A filter then
only chooses which of them to count.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column
from hwcount.analysis.classify.reasons import Classes
from hwcount.analysis.evidence.base import BaseEvidence, MomentFilter, Selection
from hwcount.analysis.evidence.choose import evidence_of
from hwcount.analysis.explore.regions import RegionCoverage
from hwcount.analysis.options import Options
from hwcount.analysis.replay.choice import Replay
from hwcount.analysis.waits.idleness import with_idleness
from hwcount.analysis.waits.moments import ThreadStates, thread_states
from hwcount.data.capabilities import Evidence
from hwcount.data.recording import Recording


class Replays(NamedTuple):
    results: list[Replay]
    of_access: Column  # an index in `results` for each access of the whole run, or -1


@dataclass(frozen=True)
class View:
    recording: Recording
    classes: Classes
    options: Options
    replays: Replays | None = None  # only the whole run has them
    # Only a part has these: the whole run, each access's row in it, and the filters in words.
    _whole: "View | None" = None
    _rows_in_whole: Column | None = None
    filters: tuple[str, ...] = ()
    regions: tuple[RegionCoverage, ...] = ()  # those chosen, if the run has slots of time
    moment_filters: tuple[MomentFilter | None, ...] = ()

    @cached_property
    def evidence(self) -> BaseEvidence:
        return evidence_of(self.recording)

    @cached_property
    def thread_states(self) -> ThreadStates | None:
        """Ask the whole run for these, since idleness can be told only there."""
        if not self.recording.scheduling:
            return None
        has_clock = self.recording.catalogue.run.capabilities.evidence is Evidence.CLOCK_SAMPLES
        return with_idleness(thread_states(self.recording, self.classes.of_access, has_clock))

    @property
    def line_size(self) -> int:
        return self.options.line_size or self.recording.catalogue.run.line_size

    @property
    def whole(self) -> "View":
        return self._whole or self

    def rows_in_whole(self, rows: Column) -> Column:
        return rows if self._rows_in_whole is None else self._rows_in_whole[rows]

    def chosen_in_whole(self) -> Column:
        """Returns, for each access of the whole run, whether it is in this part."""
        if self._rows_in_whole is None:
            return np.ones(len(self.recording.accesses), bool)
        chosen = np.zeros(len(self.whole.recording.accesses), bool)
        chosen[self._rows_in_whole] = True
        return chosen

    def part(self, selection: Selection, description: str) -> "View":
        """Returns the selected part. An access is kept only if its sample is."""
        old = self.recording
        kept = selection.samples[old.accesses.sample]
        if selection.accesses is not None:
            kept &= selection.accesses
        rows = np.flatnonzero(kept)
        accesses = old.accesses.take(rows)
        new_sample_numbers = np.cumsum(selection.samples, dtype=np.int32) - 1
        recording = replace(
            old,
            samples=old.samples.take(selection.samples),
            accesses=replace(accesses, sample=new_sample_numbers[accesses.sample]),
            access_blocks=old.access_blocks[rows],
            access_paths=old.access_paths[rows],
            placed_loads=None,
        )
        return View(
            recording=self.evidence.narrow_own_tables(recording, selection),
            classes=replace(self.classes, reasons=self.classes.reasons[rows]),
            options=self.options,
            _whole=self.whole,
            _rows_in_whole=self.rows_in_whole(rows),
            filters=(*self.filters, description),
            regions=(*self.regions, *selection.regions),
            moment_filters=(*self.moment_filters, selection.moments),
        )
