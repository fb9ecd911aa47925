"""The counts of a model of the caches, which saw every access.

Each sample of such a recording has one access and one `MissRows` row, so all three tables share
their row numbers.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from hwcount._util.columns import Column, distinct_values
from hwcount._util.progress import Progress
from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.exact import COUNTS, classify_misses
from hwcount.analysis.classify.line_accesses import LineAccesses, expand_line_masks
from hwcount.analysis.classify.reasons import Classes
from hwcount.analysis.classify.slot_meetings import meet_in_a_slot
from hwcount.analysis.evidence.base import (
    AccessFigures,
    BaseEvidence,
    CountedRows,
    LineUses,
    Selection,
    TransferRows,
    UseCounts,
)
from hwcount.analysis.explore.regions import RegionCoverage
from hwcount.analysis.results import SHARING_COUNTS, MissTotals
from hwcount.analysis.verdict.hand_overs import find_hand_over
from hwcount.analysis.verdict.model_doubts import check_modelled_run
from hwcount.analysis.verdict.model_parts import check_modelled_part
from hwcount.analysis.verdict.sufficiency import Sufficiency
from hwcount.analysis.verdict.weights import MissWeights, Weights
from hwcount.data.recording import Recording
from hwcount.data.tables import InstructionTotals, MissRows, ModelCounts
from hwcount.errors import UsageError

_EVICTION_COUNTS = ("capacity", "conflict")
_BITS_IN_BYTE = np.array([byte.bit_count() for byte in range(256)], np.uint8)


def _sharing_counts(rows: MissRows) -> dict[str, Column]:
    return {
        "false": np.where(rows.true, 0, rows.misses),
        "true": np.where(rows.true, rows.misses, 0),
        "false_invalidations": np.where(rows.true, 0, rows.invalidations),
        "true_invalidations": np.where(rows.true, rows.invalidations, 0),
    }


class ModelEvidence(BaseEvidence):
    unit = "misses"
    timeline_unit = "accesses"
    sees_every_access = True
    estimates_line_uses = True

    def __init__(self, recording: Recording) -> None:
        super().__init__(recording)
        assert recording.model is not None
        self._model = recording.model
        self._miss_rows = recording.model.miss_rows

    def classify(self, line_size: int, progress: Progress) -> Classes:
        recorded = self.recording.catalogue.run.line_size
        if line_size != recorded:
            raise UsageError(
                f"these misses were counted for lines of {recorded} bytes; to use another line "
                "size, run the program again with it"
            )
        return classify_misses(self.recording, self._miss_rows)

    def _make_weights(self) -> Weights:
        return MissWeights(self._model)

    def sufficiency(self, classes: Classes, line_size: int) -> Sufficiency:
        return check_modelled_run(self.recording, self._miss_rows, self.weights)

    def sufficiency_of_part(
        self, whole: Sufficiency, regions: Sequence[RegionCoverage]
    ) -> Sufficiency:
        return check_modelled_part(self._model, whole, regions, self.single_threaded)

    def is_handed_over(self, object_number: int, rows: Column) -> Column:
        return find_hand_over(self.recording, self._miss_rows, object_number, rows)

    def is_loaded(self, rows: Column) -> bool:
        """A load that hits is no miss, so the totals of the object's lines must tell."""
        if super().is_loaded(rows):
            return True
        blocks = self.recording.access_blocks
        same_blocks = np.isin(blocks, distinct_values(blocks[rows]))
        reads, writes = self._miss_rows.reads[same_blocks], self._miss_rows.writes[same_blocks]
        return bool(reads.sum() >= thresholds.MIN_LOADED_PART * writes.sum())

    @cached_property
    def _lines_per_row(self) -> Column:
        masks = np.maximum(self._miss_rows.lines, 1).astype(np.uint64)
        counts: Column = _BITS_IN_BYTE[masks.view(np.uint8)].reshape(-1, 8).sum(axis=1)
        return counts

    def use_counts(self) -> UseCounts:
        counts = self._miss_rows.reads + self._miss_rows.writes
        return UseCounts(counts, counts / self._lines_per_row)

    def would_contend(self, accesses: LineAccesses, line_size: int) -> Column:
        rows, lines = self._miss_rows.take(accesses.access), self._lines_per_row[accesses.access]
        slots = self.recording.samples.time[accesses.sample]
        return meet_in_a_slot(accesses, slots, rows.reads / lines, rows.writes / lines)

    @property
    def single_threaded(self) -> bool:
        threads = set(self.recording.catalogue.threads)  # one that calls exec is listed again
        totals = self._model.instruction_totals
        # Threads in PID namespaces of their own may be listed under the same numbers.
        has_sharing = any(getattr(totals, name).any() for name in SHARING_COUNTS)
        return 0 < len(threads) == len({thread.pid for thread in threads}) and not has_sharing

    def counts_of(self, rows: Column) -> Column:
        misses: Column = self._miss_rows.misses[rows]
        return misses

    def access_figures(self, rows: Column) -> AccessFigures:
        return AccessFigures(invalidations=int(self._miss_rows.invalidations[rows].sum()))

    def _known_totals(self) -> dict[str, Column]:
        """Returns those columns of the instructions' totals that were measured."""
        if self._model.only_sharing:
            names = list(SHARING_COUNTS)
        elif self.recording.catalogue.run.cache:
            names = COUNTS
        else:
            names = [name for name in COUNTS if name not in _EVICTION_COUNTS]
        return {name: getattr(self._model.instruction_totals, name) for name in names}

    def miss_totals(self) -> MissTotals:
        totals = {name: int(column.sum()) for name, column in self._known_totals().items()}
        sharing = sum(totals[name] for name in SHARING_COUNTS)
        accesses = totals.get("accesses")
        return MissTotals(**totals, contention_rate=sharing / accesses if accesses else None)

    def counts_by_instruction(self, classes: Classes) -> dict[str, Column]:
        counts = {}
        for name, column in self._known_totals().items():
            counts[name] = np.zeros(len(self.recording.catalogue.code), np.int64)
            np.add.at(counts[name], self._model.instruction_totals.code, column)
        return counts

    def counted_samples(self, classes: Classes) -> CountedRows:
        samples = self.recording.samples
        access = np.arange(len(samples))
        counts = _sharing_counts(self._miss_rows)
        rows = CountedRows(
            samples.thread, samples.code, self.known_callers, samples.cpu, access, counts
        )
        return rows.take(self.has_byte_address(access))

    def counted_code(self, classes: Classes) -> CountedRows:
        totals = self._model.instruction_totals
        none = np.full(len(totals), -1)
        return CountedRows(
            totals.thread, totals.code, np.zeros_like(none), none, none, self._known_totals()
        )

    def sharing_by_access(self, classes: Classes) -> tuple[Column, Column]:
        counts = _sharing_counts(self._miss_rows)
        return counts["false"], counts["true"]

    def transfers(self, classes: Classes, chosen: Column, line_size: int) -> TransferRows:
        losers = self.recording.samples.thread[chosen]
        return TransferRows(self._miss_rows.other[chosen], losers, self._miss_rows.misses[chosen])

    @cached_property
    def known_callers(self) -> Column:
        """Without a copy of the stack, some feeds know only the program's latest call. That is the
        caller of a library, but seldom that of the program's own code."""
        catalogue, samples = self.recording.catalogue, self.recording.samples
        if catalogue.run.capabilities.reports_by_calls:
            return samples.callers
        is_single = np.array([len(chain) == 1 for chain in catalogue.call_chains])
        is_own = np.array([not code.frames[-1].library for code in catalogue.code], bool)
        return np.where(is_single[samples.callers] & is_own[samples.code], 0, samples.callers)

    def line_uses(self, accesses: LineAccesses) -> LineUses:
        rows = self._miss_rows.take(accesses.access)
        by_line, origins = expand_line_masks(accesses, rows.lines)
        # The model joins lines in one row only if they were used about equally.
        counts = ((rows.reads + rows.writes) / np.bincount(origins))[origins]
        return LineUses(by_line, shown=counts, counted=counts)

    def has_byte_address(self, rows: Column) -> Column:
        # Of a line that was not shared, the model keeps no bytes by instruction.
        shared: Column = self._miss_rows.lines[rows] == 0
        return shared

    def extra_sample_columns(self) -> dict[str, Column]:
        names = ("misses", "invalidations", "reads", "writes")
        return {name: getattr(self._miss_rows, name) for name in names}

    def _totals_from_samples(self, chosen: Column) -> InstructionTotals:
        """Returns what these samples tell of their instructions, which is only the sharing."""
        samples = self.recording.samples.take(chosen)
        rows = self._miss_rows.take(chosen)
        zeros = np.zeros(len(samples), np.int64)
        return InstructionTotals(
            thread=samples.thread,
            code=samples.code,
            accesses=rows.reads + rows.writes,
            cold=zeros,
            capacity=zeros,
            conflict=zeros,
            **_sharing_counts(rows),
        )

    def narrow_own_tables(self, part: Recording, selection: Selection) -> Recording:
        totals = self._model.instruction_totals
        only_sharing = self._model.only_sharing
        if selection.threads is not None:
            totals = totals.take(selection.threads[totals.thread])
        elif selection.instructions is not None:
            whole = totals.take(selection.instructions[totals.code])
            others = selection.samples & ~selection.instructions[self.recording.samples.code]
            totals = InstructionTotals.join([whole, self._totals_from_samples(others)])
        else:
            totals = self._totals_from_samples(selection.samples)
            only_sharing = True
        miss_rows = self._miss_rows.take(selection.samples)
        return replace(part, model=ModelCounts(miss_rows, totals, only_sharing))
