"""What each access counts for, and what part of the run's cost some of them are."""

from abc import ABC, abstractmethod

import numpy as np

from hwcount._util.columns import Column
from hwcount.analysis.classify import thresholds
from hwcount.analysis.results import CostUnit
from hwcount.analysis.verdict.cycle_costs import access_costs
from hwcount.data.data_source import DataSources
from hwcount.data.recording import Recording
from hwcount.data.tables import HardwareInfo, ModelCounts
from hwcount.defaults import MIN_SHARE


class Weights(ABC):
    """`rows` are rows of the recording's accesses, or a mask over them."""

    share_of: str  # what a share is a part of, as the JSON names it
    total: int  # the run's samples, or its misses
    whole_cost: float  # the amount of which a share is a part
    cost_unit: CostUnit
    counts: Column  # for each access: its charged samples, or its misses and invalidations
    min_finding_count: float
    caveat: str | None = None  # a note for any report that has findings

    def count(self, rows: Column) -> int:
        return int(self.counts[rows].sum())

    @abstractmethod
    def share(self, rows: Column) -> float:
        """Returns the part of the run's cost that these accesses have."""

    def highest_share(self, rows: Column) -> float:
        """Returns the most that their share may really be."""
        return self.share(rows)

    def may_matter(self, rows: Column) -> bool:
        """Returns False only if they are known to cost too little for a finding."""
        return True

    def why_too_cheap(self, rows: Column, part: float) -> str | None:
        """Returns why removing that part of their cost may gain nothing."""
        if self.caveat:
            return "The samples do not tell how much of the time it takes."
        if self.share(rows) * part < thresholds.MIN_LIKELY_SHARE:
            return "It takes too little of the time to be sure of a gain."
        return None


class SampleWeights(Weights):
    """A sample stands for a period of a thread's time."""

    share_of = "samples"
    cost_unit: CostUnit = "seconds"
    min_finding_count = thresholds.MIN_FINDING_SAMPLES

    def __init__(self, recording: Recording) -> None:
        self.counts = recording.accesses.charged
        self.total = len(recording.samples)
        self.whole_cost = self.total * (recording.catalogue.run.typical_gap_ns or 0) / 1e9

    def share(self, rows: Column) -> float:
        return self.count(rows) / self.total


class LatencyWeights(SampleWeights):
    """For memory samples whose cost cannot be compared with the run's time.

    A load costs its latency. A store has none, but one that misses L1 has cost something. A share
    is that of the latency or that of such stores, whichever is larger.
    """

    share_of = "sampled_latency"
    cost_unit = "samples"
    caveat = (
        "These findings may cost next to nothing. Each share is a part of what was sampled, and "
        "not of the program's time, because the samples lack a period, a time or a latency. "
        "`perf c2c record` and `hwcount sharing` record all three."
    )

    def __init__(self, recording: Recording, hardware: HardwareInfo) -> None:
        super().__init__(recording)
        self.whole_cost = self.total
        of_access = hardware.take(recording.accesses.sample)
        sources = DataSources(of_access.data_source)
        self._latencies = np.where(sources.stores, 0, of_access.latency)
        self._total_latency = int(self._latencies.sum(dtype=np.int64))
        self._is_missed_store = sources.stores_missing_l1
        self._missed_stores = int(self._is_missed_store.sum())

    def share(self, rows: Column) -> float:
        shares = []
        if self._total_latency > 0:
            shares.append(int(self._latencies[rows].sum(dtype=np.int64)) / self._total_latency)
        if self._missed_stores >= thresholds.MIN_MISSED_STORES:
            shares.append(int(self._is_missed_store[rows].sum()) / self._missed_stores)
        return max(shares, default=super().share(rows))


class CycleWeights(SampleWeights):
    """A memory sample costs its period times its latency, out of all the cycles of the run."""

    share_of = "cpu_time"

    def __init__(self, recording: Recording, hardware: HardwareInfo) -> None:
        super().__init__(recording)
        self._costs = access_costs(recording, hardware)
        nanoseconds = float(hardware.cpu_time.sum(dtype=float))
        self.whole_cost = nanoseconds / 1e9
        self._run_cycles = nanoseconds * thresholds.CYCLES_PER_NS

    def _share_given(self, load_cycles: Column, rows: Column) -> float:
        # Misses overlap, so their latencies can add up to more than the run.
        loads = load_cycles[rows].sum() / max(load_cycles.sum(), self._run_cycles)
        # A store's cost is presumed, and is far too high for one that streams through private
        # data. So only the stores to shared lines may make the whole larger.
        store_cycles = self._costs.stores[rows].sum()
        stores = store_cycles / max(store_cycles, self._costs.shared_stores, self._run_cycles)
        # An update is both a load and a store, so the two are not added.
        return float(max(loads, stores))

    def share(self, rows: Column) -> float:
        return self._share_given(self._costs.loads, rows)

    def highest_share(self, rows: Column) -> float:
        return self._share_given(self._costs.highest_loads, rows)

    def may_matter(self, rows: Column) -> bool:
        return self.highest_share(rows) >= MIN_SHARE


class MissWeights(Weights):
    """Each miss and each invalidation of the cache model counts for one."""

    share_of = "misses"
    cost_unit = "misses"

    def __init__(self, model: ModelCounts) -> None:
        rows = model.miss_rows
        totals = model.instruction_totals
        other_misses = int(totals.cold.sum() + totals.capacity.sum() + totals.conflict.sum())
        self.counts = rows.misses + rows.invalidations
        self.total = other_misses + int(rows.misses.sum())
        self.whole_cost = other_misses + int(self.counts.sum())
        self._accesses = int(totals.accesses.sum())
        self.min_finding_count = max(
            thresholds.MIN_FINDING_MISSES,
            thresholds.MIN_FINDING_MISSES_PER_ACCESS * self._accesses,
        )

    def share(self, rows: Column) -> float:
        return self.count(rows) / self.whole_cost

    def why_too_cheap(self, rows: Column, part: float) -> str | None:
        count = self.count(rows)
        if count * part >= thresholds.MIN_LIKELY_MISSES_PER_ACCESS * self._accesses:
            return None
        return (
            f"It has only one miss or invalidation for every {self._accesses // count:,} accesses "
            "of the run."
        )
