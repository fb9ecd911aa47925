"""What each access counts for, and what part of the run's cost some of them are."""

from typing import Protocol

import numpy as np

from hwcount._util.columns import Column
from hwcount.analysis.classify.exact import MissWeights
from hwcount.data.data_source import DataSources
from hwcount.data.recording import Recording
from hwcount.defaults import MIN_SHARE

MIN_SAMPLES = MIN_MISSED_STORES = 10
# The clock varies during a run, and on real machines it stays within a factor of two of this.
CYCLES_PER_NS = 3.0
USUAL_TRANSFER_CYCLES = 100
# In a real recording, Intel's load event had counted about one slow load in a hundred.
LOAD_UNDERCOUNT = 100


class Weights(Protocol):
    unit: str
    total: int
    counts: Column  # for each access, in that unit, with any invalidations
    least: float  # that a finding needs

    share_of: str  # what a share is a part of, as the JSON names it

    def share(self, rows: Column) -> float: ...


class TimeWeights:
    """A sample stands for a period of a thread's time."""

    unit = share_of = "samples"
    least: float = MIN_SAMPLES

    def __init__(self, recording: Recording) -> None:
        self.counts, self.total = recording.accesses.charged, len(recording.samples)

    def share(self, rows: Column) -> float:
        return int(self.counts[rows].sum()) / self.total


class LatencyWeights(TimeWeights):
    """For hardware samples whose cost cannot be held against time. A load costs its latency. A
    store has none, but one that misses L1 has cost something."""

    share_of = "sampled_latency"

    def __init__(self, recording: Recording) -> None:
        super().__init__(recording)
        assert recording.hardware is not None
        hardware = recording.hardware.take(recording.accesses.sample)
        sources = DataSources(hardware.data_source)
        costs = [np.where(sources.stores, 0, hardware.latency), sources.stores_missing_l1]
        totals = [int(cost.sum(dtype=np.int64)) for cost in costs]
        self._costs = [
            (cost, total)
            for cost, total, least in zip(costs, totals, (1, MIN_MISSED_STORES), strict=True)
            if total >= least
        ]

    def share(self, rows: Column) -> float:
        parts = [int(cost[rows].sum(dtype=np.int64)) / total for cost, total in self._costs]
        return max(parts, default=super().share(rows))


class CycleWeights(TimeWeights):
    """A hardware sample costs its period times its latency, out of all the cycles of the run."""

    share_of = "cpu_time"

    def __init__(self, recording: Recording) -> None:
        super().__init__(recording)
        assert recording.hardware is not None
        hardware = recording.hardware.take(recording.accesses.sample)
        sources, periods = DataSources(hardware.data_source), hardware.period.astype(float)
        self._loads = np.where(sources.stores, 0, periods * hardware.latency)
        # Most CPUs give a store no latency. One that misses waits as long as a load of such a line.
        transfers = hardware.latency[((sources.hitm | sources.peer) != 0) & (hardware.latency > 0)]
        if_missed = periods * (np.median(transfers) if len(transfers) else USUAL_TRANSFER_CYCLES)
        self._stores = np.where(sources.stores_missing_l1, if_missed, 0)
        # Where it is not known whether a store missed, it takes its time, as a timer's sample does.
        # If none at all is said to have missed, this CPU may not tell.
        unknown = sources.stores & (sources.undescribed | ~sources.stores_missing_l1.any())
        self._stores[unknown] = np.minimum(if_missed, hardware.cpu_time * CYCLES_PER_NS)[unknown]
        self._cycles = recording.hardware.cpu_time.sum(dtype=float) * CYCLES_PER_NS
        self._undercounts_loads = recording.catalogue.run.capabilities.undercounts_loads

    def _part(self, costs: Column, rows: Column) -> float:
        # Misses overlap, so their latencies can add up to more than the run.
        return float(costs[rows].sum() / max(costs.sum(), self._cycles))

    def share(self, rows: Column) -> float:
        """An update is both a load and a store, so the two are not added."""
        return max(self._part(self._loads, rows), self._part(self._stores, rows))

    def highest_share(self, rows: Column) -> float:
        """Returns what the share may be if the CPU counted only a few of the loads."""
        factor = LOAD_UNDERCOUNT if self._undercounts_loads else 1
        return max(self._part(self._loads * factor, rows), self._part(self._stores, rows))


def may_matter(recording: Recording, rows: Column) -> bool:
    """Whether these accesses could cost enough for a finding, were they all contended."""
    weights = weights_of(recording)
    return not isinstance(weights, CycleWeights) or weights.highest_share(rows) >= MIN_SHARE


def weights_of(recording: Recording) -> Weights:
    if recording.model:
        return MissWeights(recording.model)
    if recording.hardware is None:
        return TimeWeights(recording)
    return (
        CycleWeights(recording) if recording.hardware.cpu_time.any() else LatencyWeights(recording)
    )
