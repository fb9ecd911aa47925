"""The samples of one event, and their totals."""

from functools import cached_property

import pandas as pd

from hwcount._util.progress import silent
from hwcount.analysis.classify.sampled import classify
from hwcount.data.data_source import DataSources
from hwcount.data.recording import Recording
from hwcount.errors import UsageError
from hwcount.reports.frames import sample_frame

_KEYS = {
    "function": ["function"],
    "line": ["file", "line", "function"],
    "instruction": ["ip", "function", "file", "line"],
    "thread": ["tid"],
    "object": ["object"],
}


class SampleTables:
    def __init__(self, recording: Recording, precise: bool, with_stores: bool) -> None:
        self._recording = recording
        assert recording.hardware is not None
        self._details, stores = (
            recording.hardware,
            DataSources(recording.hardware.data_source).stores,
        )
        self._witnesses = stores & with_stores
        addressed = not self._witnesses[recording.accesses.sample].all()
        # Loads alone do not show who writes, and would all pass for unshared.
        self._judged = precise and addressed and (with_stores or stores.any())

    @cached_property
    def samples(self) -> pd.DataFrame:
        recording = self._recording
        classes = classify(recording, recording.catalogue.run.line_size, silent)
        frame = sample_frame(recording, classes).assign(period=self._details.period)
        if not self._judged:
            frame["kind"] = None
        return frame[~self._witnesses].reset_index(drop=True)

    def by(self, key: str) -> pd.DataFrame:
        if key not in _KEYS:
            raise UsageError(f"samples are totalled by {', '.join(_KEYS)}, not by {key!r}")
        kinds = {kind: self.samples.kind == kind for kind in ("false", "true")}
        columns = self.samples.assign(samples=1, events=self.samples.period, **kinds)
        grouped = columns.groupby(_KEYS[key], observed=True, dropna=False)
        totals = grouped[["samples", "events", *kinds]].sum()
        totals["other"] = totals.samples - totals["false"] - totals["true"]
        totals.insert(2, "share", totals.events / totals.events.sum())
        if not self._judged:
            totals[[*kinds, "other"]] = pd.NA
        return totals.sort_values("events", ascending=False, kind="stable").reset_index()
