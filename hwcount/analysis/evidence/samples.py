"""Samples that each stand for a stretch of a thread's CPU time. Memory samples build on these."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hwcount._util.columns import Column, run_starts
from hwcount._util.progress import Progress
from hwcount.analysis.classify.line_accesses import LineAccesses
from hwcount.analysis.classify.reasons import FALSE, TRUE, Classes
from hwcount.analysis.classify.rules import SampleRules
from hwcount.analysis.classify.sampled import classify_samples, classify_window
from hwcount.analysis.classify.spin_waits import with_hand_overs
from hwcount.analysis.evidence.base import (
    AccessFigures,
    BaseEvidence,
    CountedRows,
    LineUses,
    TransferRows,
    UseCounts,
)
from hwcount.analysis.evidence.last_writers import estimate_transfers
from hwcount.analysis.explore.regions import RegionCoverage
from hwcount.analysis.verdict.sampled_doubts import SampleChecker
from hwcount.analysis.verdict.sufficiency import Sufficiency
from hwcount.analysis.verdict.weights import SampleWeights, Weights


class SampleEvidence(BaseEvidence):
    unit = "samples"
    timeline_unit = "samples"
    sees_every_access = False

    def classify(self, line_size: int, progress: Progress) -> Classes:
        classes = classify_samples(SampleRules(self.recording), line_size, progress)
        return replace(classes, reasons=with_hand_overs(self.recording, classes.reasons))

    def _make_weights(self) -> Weights:
        return SampleWeights(self.recording)

    def _checker(self) -> SampleChecker:
        run = self.recording.catalogue.run
        remedy = "Give the program more work, or sample at a higher frequency."
        if run.capabilities.fixed_rate:
            remedy = "Give the program more work."
        return SampleChecker(self.recording, self.weights, remedy, run.user_seconds or 0)

    def sufficiency(self, classes: Classes, line_size: int) -> Sufficiency:
        return self._checker().check_run(classes, line_size)

    def sufficiency_of_part(
        self, whole: Sufficiency, regions: Sequence[RegionCoverage]
    ) -> Sufficiency:
        return self._checker().check_part(whole)

    def doubt_about_small_objects(
        self, small: list[Column], min_share: float, has_findings: bool
    ) -> str | None:
        return self._checker().check_small_objects(small, min_share, has_findings)

    def use_counts(self) -> UseCounts:
        # An access that hits is quick, so its sample is often charged to another instruction.
        ones = np.ones(len(self.recording.accesses), np.uint8)
        return UseCounts(ones, ones)

    def would_contend(self, accesses: LineAccesses, line_size: int) -> Column:
        classes = classify_window(SampleRules(self.recording), accesses, line_size)
        return classes.of_access >= FALSE

    def counts_of(self, rows: Column) -> Column:
        counts: Column = self.weights.counts[rows]
        return counts

    def access_figures(self, rows: Column) -> AccessFigures:
        return AccessFigures(seen=len(rows))

    def _by_instruction(self, code: Column) -> Column:
        return np.bincount(code, minlength=len(self.recording.catalogue.code))

    def counts_by_instruction(self, classes: Classes) -> dict[str, Column]:
        false, true = self.sharing_by_access(classes)
        return {
            "samples": self._by_instruction(self.recording.samples.code),
            "false": self._by_instruction(self.recording.accesses.code[false]),
            "true": self._by_instruction(self.recording.accesses.code[true]),
        }

    def counted_samples(self, classes: Classes) -> CountedRows:
        samples = self.recording.samples
        charged = np.flatnonzero(self.recording.accesses.charged)
        with_access = self.recording.accesses.sample[charged]
        access = np.full(len(samples), -1)
        access[with_access] = charged
        sample_classes = np.zeros(len(samples), np.uint8)
        sample_classes[with_access] = classes.of_access[charged]
        counts = {
            "samples": np.ones(len(samples), bool),
            "false": sample_classes == FALSE,
            "true": sample_classes == TRUE,
        }
        return CountedRows(
            samples.thread, samples.code, samples.callers, samples.cpu, access, counts
        )

    def sharing_by_access(self, classes: Classes) -> tuple[Column, Column]:
        charged = self.recording.accesses.charged
        return charged & (classes.of_access == FALSE), charged & (classes.of_access == TRUE)

    def transfers(self, classes: Classes, chosen: Column, line_size: int) -> TransferRows:
        return estimate_transfers(self.recording, classes, chosen, line_size)

    def line_uses(self, accesses: LineAccesses) -> LineUses:
        is_first_part = run_starts(accesses.access)
        counted = self.recording.accesses.charged[accesses.access] & is_first_part
        return LineUses(accesses, shown=np.ones(len(accesses)), counted=counted)
