"""A judged run, or a part of one. Sharing is always judged in the whole run, where a thread's
rivals can be seen."""

from dataclasses import dataclass, replace

import numpy as np

from hwcount._util.columns import Column
from hwcount._util.progress import Progress
from hwcount.analysis.classify.sampled import Classes, classify
from hwcount.analysis.options import Options
from hwcount.data.recording import Recording
from hwcount.data.tables import ModelCounts
from hwcount.errors import UsageError


@dataclass(frozen=True)
class View:
    recording: Recording
    classes: Classes
    options: Options
    # Of a part: the run, each access's row in it, and what chose them.
    _whole: "View | None" = None
    _rows: Column | None = None
    filters: tuple[str, ...] = ()

    @property
    def line_size(self) -> int:
        return self.options.line_size or self.recording.catalogue.run.line_size

    @property
    def whole(self) -> "View":
        return self._whole or self

    def in_whole(self, rows: Column) -> Column:
        return rows if self._rows is None else self._rows[rows]

    def chosen(self) -> Column:
        """For each access of the whole run, whether it is in this part."""
        chosen = np.zeros(len(self.whole.recording.accesses), bool)
        chosen[slice(None) if self._rows is None else self._rows] = True
        return chosen

    def part(
        self, samples: Column, accesses: Column, model: ModelCounts | None, words: str
    ) -> "View":
        """`samples` and `accesses` are masks. An access goes only with its sample."""
        old = self.recording
        rows = np.flatnonzero(accesses & samples[old.accesses.sample])
        kept, numbers = old.accesses.take(rows), np.cumsum(samples, dtype=np.int32) - 1
        recording = replace(
            old,
            samples=old.samples.take(samples),
            accesses=replace(kept, sample=numbers[kept.sample]),
            access_blocks=old.access_blocks[rows],
            access_paths=old.access_paths[rows],
            hardware=None if old.hardware is None else old.hardware.take(samples),
            model=model,
        )
        classes = replace(self.classes, of_access=self.classes.of_access[rows])
        filters = (*self.filters, words)
        return View(recording, classes, self.options, self.whole, self.in_whole(rows), filters)


def classify_recording(recording: Recording, options: Options, progress: Progress) -> View:
    recorded = recording.catalogue.run.line_size
    line_size = options.line_size or recorded
    if recording.model and line_size != recorded:
        raise UsageError(
            f"these misses were counted for lines of {recorded} bytes; run it again for others"
        )
    return View(recording, classify(recording, line_size, progress), options)
