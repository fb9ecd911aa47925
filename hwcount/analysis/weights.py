"""What each access counts for, and what part of the run's cost some of them are."""

from typing import Protocol

import numpy as np

from hwcount.analysis.exact import MissWeights
from hwcount.columns import Column
from hwcount.recording.model import Recording
from hwcount.sources.data_sources import DataSources

FEWEST_SAMPLES = FEWEST_MISSED_STORES = 10


class Weights(Protocol):
    unit: str
    total: int
    counts: Column  # for each access, in that unit, with any invalidations
    least: float  # that a finding needs

    def share(self, rows: Column) -> float: ...


class TimeWeights:
    """A sample stands for a period of a thread's time."""

    unit = "samples"
    least: float = FEWEST_SAMPLES

    def __init__(self, recording: Recording) -> None:
        self.counts, self.total = recording.accesses.charged, len(recording.samples)

    def share(self, rows: Column) -> float:
        return int(self.counts[rows].sum()) / self.total


class LatencyWeights(TimeWeights):
    """A load costs its latency. A store has none, but one that misses L1 has cost something."""

    def __init__(self, recording: Recording) -> None:
        super().__init__(recording)
        assert recording.details is not None
        details = recording.details.take(recording.accesses.sample)
        sources = DataSources(details.data_source)
        costs = [np.where(sources.stores, 0, details.latency), sources.stores_missing_l1]
        totals = [int(cost.sum(dtype=np.int64)) for cost in costs]
        self._costs = [
            (cost, total)
            for cost, total, least in zip(costs, totals, (1, FEWEST_MISSED_STORES), strict=True)
            if total >= least
        ]

    def share(self, rows: Column) -> float:
        parts = [int(cost[rows].sum(dtype=np.int64)) / total for cost, total in self._costs]
        return max(parts, default=super().share(rows))


def weights_of(recording: Recording) -> Weights:
    if recording.exact:
        return MissWeights(recording.exact)
    return TimeWeights(recording) if recording.details is None else LatencyWeights(recording)
