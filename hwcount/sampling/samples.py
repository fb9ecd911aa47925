"""The samples of one event, and their totals."""

from functools import cached_property

import pandas as pd

from hwcount._util.progress import silent
from hwcount.analysis.evidence.choose import evidence_of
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
    """With `with_stores`, the recording also has stores that were sampled only to show who writes
    to each line. They are classified with the rest, and then left out."""

    def __init__(self, recording: Recording, precise: bool, with_stores: bool) -> None:
        assert recording.hardware is not None
        self._recording = recording
        self._periods = recording.hardware.period
        stores = DataSources(recording.hardware.data_source).stores
        self._is_extra_store = stores & with_stores
        event_has_addresses = not self._is_extra_store[recording.accesses.sample].all()
        # Loads alone do not show who writes, and would all pass for unshared.
        shows_writers = with_stores or stores.any()
        self._can_classify = precise and event_has_addresses and shows_writers

    @cached_property
    def samples(self) -> pd.DataFrame:
        recording = self._recording
        classes = evidence_of(recording).classify(recording.catalogue.run.line_size, silent)
        frame = sample_frame(recording, classes).assign(period=self._periods)
        if not self._can_classify:
            frame["kind"] = None
        return frame[~self._is_extra_store].reset_index(drop=True)

    def by(self, key: str) -> pd.DataFrame:
        if key not in _KEYS:
            raise UsageError(f"samples are totalled by {', '.join(_KEYS)}, not by {key!r}")
        samples = self.samples
        counts = samples.assign(
            samples=1,
            events=samples.period,
            false=samples.kind == "false",
            true=samples.kind == "true",
        )
        grouped = counts.groupby(_KEYS[key], observed=True, dropna=False)
        totals = grouped[["samples", "events", "false", "true"]].sum()
        totals["other"] = totals.samples - totals["false"] - totals["true"]
        totals.insert(2, "share", totals.events / totals.events.sum())
        if not self._can_classify:
            totals[["false", "true", "other"]] = pd.NA
        return totals.sort_values("events", ascending=False, kind="stable").reset_index()
