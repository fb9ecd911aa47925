"""Samples that are each a load or a store that the CPU picked."""

from dataclasses import replace

import numpy as np

from hwcount._util.columns import Column
from hwcount._util.progress import Progress
from hwcount.analysis.classify.hardware import HardwareRules, came_from_another_core
from hwcount.analysis.classify.reasons import Classes
from hwcount.analysis.classify.sampled import classify_samples
from hwcount.analysis.evidence.base import AccessFigures, CountedRows, Selection
from hwcount.analysis.evidence.samples import SampleEvidence
from hwcount.analysis.results import MemoryTotals
from hwcount.analysis.verdict.hardware_doubts import check_memory_samples
from hwcount.analysis.verdict.sampled_doubts import SampleChecker
from hwcount.analysis.verdict.sufficiency import Sufficiency
from hwcount.analysis.verdict.weights import CycleWeights, LatencyWeights, Weights
from hwcount.data.data_source import LOCAL, REMOTE, DataSources
from hwcount.data.recording import Recording
from hwcount.data.tables import HardwareInfo


class MemorySampleEvidence(SampleEvidence):
    def __init__(self, recording: Recording) -> None:
        super().__init__(recording)
        assert recording.hardware is not None
        self._hardware = recording.hardware
        self._capabilities = recording.catalogue.run.capabilities

    def classify(self, line_size: int, progress: Progress) -> Classes:
        return classify_samples(HardwareRules(self.recording, self._hardware), line_size, progress)

    def _make_weights(self) -> Weights:
        if self._hardware.cpu_time.any():
            return CycleWeights(self.recording, self._hardware)
        return LatencyWeights(self.recording, self._hardware)

    def _checker(self) -> SampleChecker:
        # The remedy names no flag, because the samples may come from perf, whose flags differ.
        remedy = "Give the program more work, or sample more often."
        # The CPU samples by events, so no amount of time is due to give samples.
        return SampleChecker(self.recording, self.weights, remedy, seconds_due=0)

    def sufficiency(self, classes: Classes, line_size: int) -> Sufficiency:
        found = super().sufficiency(classes, line_size)
        check_memory_samples(self.recording, self._hardware, classes, self.weights, found)
        if found.coverage is None:
            return found
        return replace(found, coverage=found.coverage * self.recording.catalogue.run.watched_part)

    def _totals_of(self, hardware: HardwareInfo) -> MemoryTotals:
        sources = DataSources(hardware.data_source)
        latencies = hardware.latency[~sources.stores & (hardware.latency > 0)]
        totals = MemoryTotals(
            loads=int(sources.loads.sum()),
            stores=int(sources.stores.sum()),
            latency=float(latencies.mean()) if len(latencies) else None,
        )
        if self._capabilities.hitm:
            hitm = np.bincount(sources.hitm, minlength=REMOTE + 1).tolist()
            totals = replace(totals, hitm_local=hitm[LOCAL], hitm_remote=hitm[REMOTE])
        if self._capabilities.peer:
            peer = np.bincount(sources.peer, minlength=REMOTE + 1).tolist()
            totals = replace(totals, peer_local=peer[LOCAL], peer_remote=peer[REMOTE])
        return totals

    def memory_totals(self) -> MemoryTotals:
        return self._totals_of(self._hardware)

    def access_figures(self, rows: Column) -> AccessFigures:
        totals = self._totals_of(self._hardware.take(self.recording.accesses.sample[rows]))
        peer = None
        if totals.peer_local is not None and totals.peer_remote is not None:
            peer = totals.peer_local + totals.peer_remote
        return AccessFigures(
            seen=len(rows),
            latency=totals.latency,
            hitm_local=totals.hitm_local,
            hitm_remote=totals.hitm_remote,
            peer=peer,
        )

    def counts_by_instruction(self, classes: Classes) -> dict[str, Column]:
        counts = super().counts_by_instruction(classes)
        if self._capabilities.hitm:
            transferred = came_from_another_core(self._hardware.data_source)
            counts["hitm"] = self._by_instruction(self.recording.samples.code[transferred])
        return counts

    def counted_samples(self, classes: Classes) -> CountedRows:
        rows = super().counted_samples(classes)
        if self._capabilities.hitm:
            rows.counts["hitm"] = came_from_another_core(self._hardware.data_source)
        if self._capabilities.peer:
            rows.counts["peer"] = came_from_another_core(self._hardware.data_source)
        return rows

    def hardware_info(self) -> HardwareInfo:
        return self._hardware

    def narrow_own_tables(self, part: Recording, selection: Selection) -> Recording:
        return replace(part, hardware=self._hardware.take(selection.samples))
